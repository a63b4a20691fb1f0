# Many zones share two guards.
responders:
  guards: {capacity: 2}
models:
  zone:
    preset: intruder_zone
    queries:
      guard: {responder: guards}
