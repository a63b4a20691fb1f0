"""YAML and the environment, compiled to specs."""
