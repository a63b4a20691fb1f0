# Is someone else using the account? Send one event for each attempt to log in.
step: 1m
states:
  normal: {lasts: 60d}
  compromised: {lasts: 12h}
initial: {compromised: 0.0002}  # a new account is no more suspect than a quiet one
sensors:
  # The owner goes on logging in during a takeover, so a quiet login never counts against one.
  login: {kind: event, per_hour: {normal: 0.5, compromised: 0.55}}
  risky_login: {kind: event, per_hour: {normal: 0.01, compromised: 1}, persists: 2h}  # as long as a trip
  failed_login: {kind: event, per_hour: {normal: 0.05, compromised: 0.2}, persists: 10m}
actions:
  allow: {compromised: 600/h}
  block: {normal: 120/h}
queries:
  mfa:
    cost: 1
    answers: [pass, fail]
    likelihood: {normal: {pass: 0.97}, compromised: {pass: 0.05}}
    then: {fail: {compromised: {normal: 0.9}}}  # a failed challenge usually locks the intruder out
    when: observed
    expires: 2m
    fresh_after: 1m
    per_hour: 3  # repeated prompts are themselves an attack
    per_day: 8
    otherwise: block
adapt: true
audit_every: 30d  # an audit prompts someone who has done nothing odd
