# The config that compose.yaml runs: zones that share two guards. It sets the broker, the port and the secrets itself.
timezone: UTC
responders:
  guards: {capacity: 2}
models:
  zone:
    preset: intruder_zone
    queries:
      guard: {responder: guards}
