"""The running daemon: MQTT, HTTP, metrics and systemd."""
