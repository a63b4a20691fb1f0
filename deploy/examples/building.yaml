# A guarded building: a broker over TLS, guards who answer in the console, and one guard kept back for the panic button.
instance: north-site
timezone: Europe/London
mqtt: {url: "mqtts://broker.example.org:8883", username: askwhen}   # the password is the secret mqtt__password
http: {listen: "127.0.0.1:9464"}   # phones reach it through a proxy that adds TLS
responders:
  guards: {capacity: 3, per_hour: 12, reserve: 1}
models:
  zone:
    preset: intruder_zone
    sensors:
      panic: {kind: event, per_hour: {empty: 0.0001, staff: 0.001, intruder: 0.1}}
    queries:
      guard: {responder: guards, takes: 5m, must_ask: {sensor: panic}}
    schedule:
      - during: [weekends, "20:00-06:00"]
        states: {empty: {lasts: 2d, then: {staff: 3, intruder: 1}}}
metrics: {entities: [zone/server-room]}
