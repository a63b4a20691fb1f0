# Is there an intruder in the zone? Motion with no badge is what gives one away.
step: 30s
states:
  empty: {lasts: 4h, then: {staff: 49, intruder: 1}}
  staff: {lasts: 40m, then: empty}
  intruder: {lasts: 30m, then: empty}
sensors:
  # Staff and intruders move alike, so a busy zone is not taken for a safe one.
  motion: {kind: event, per_hour: {empty: 0.2, staff: 30, intruder: 30}}
  door: {kind: event, per_hour: {empty: 0.02, staff: 3, intruder: 3}}
  badge: {kind: event, per_hour: {empty: 0.01, staff: 4, intruder: 0.01}}
actions:
  stand_down: {intruder: 2000/h}
  alarm: {empty: 300/h, staff: 300/h}
queries:
  guard: {cost: 15, takes: 3m, cooldown: 10m}
adapt: true
