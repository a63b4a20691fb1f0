# Is anyone in the room? Use whichever of these sensors the room has.
step: 1m
states:
  empty: {lasts: 3h}
  occupied: {lasts: 1h}
sensors:
  motion:  # passive infrared, which misses people who sit still
    kind: level
    values: [off, on]
    likelihood: {empty: {on: 0.02}, occupied: {on: 0.5}}
    persists: 10m
  presence:  # radar, which a fan can fool
    kind: level
    values: [off, on]
    likelihood: {empty: {on: 0.05}, occupied: {on: 0.9}}
    persists: 20m
  door:
    kind: event
    per_hour: {empty: 0.3, occupied: 1.5}
  co2:  # ppm; it lags behind the people
    kind: sample
    typical: {empty: 480, occupied: 750}
    spread: {empty: 120, occupied: 220}
    every: 5m
    persists: 45m
actions:
  setback: {occupied: 36/h}
  condition: {empty: 12/h}
queries:
  look: {cost: 0.25, cooldown: 10m, per_day: 36}  # a camera snapshot, or a people counter woken up
adapt: true
audit_every: 1d
