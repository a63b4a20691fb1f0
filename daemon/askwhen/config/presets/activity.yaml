# What is a person at home doing?
step: 1m
states:
  away: {lasts: 5h, then: {active: 9, resting: 1}}
  asleep: {lasts: 6h, then: {active: 3, resting: 1}}
  resting: {lasts: 1h, then: {active: 8, asleep: 1, away: 1}}
  active: {lasts: 30m, then: {resting: 7, away: 2, asleep: 1}}
sensors:
  motion: {kind: event, per_hour: {away: 0.05, asleep: 0.3, resting: 3, active: 30}, persists: 3m}
  door: {kind: event, per_hour: {away: 0.05, asleep: 0.01, resting: 0.05, active: 0.8}}
  phone:
    kind: level
    values: [still, moving]
    likelihood: {away: {moving: 0.35}, asleep: {moving: 0.01}, resting: {moving: 0.08}, active: {moving: 0.6}}
    persists: 20m
  bed:
    kind: level
    values: [off, on]
    likelihood: {away: {on: 0.01}, asleep: {on: 0.93}, resting: {on: 0.12}, active: {on: 0.02}}
    persists: 1h
    stuck_after: 14h  # a bed sensor may say nothing all night
actions:
  say_away: {asleep: 60/h, resting: 60/h, active: 60/h}
  say_asleep: {away: 60/h, resting: 60/h, active: 60/h}
  say_resting: {away: 60/h, asleep: 60/h, active: 60/h}
  say_active: {away: 60/h, asleep: 60/h, resting: 60/h}
queries:
  prompt: {cost: 5, cooldown: 30m, per_day: 8}
adapt: true
