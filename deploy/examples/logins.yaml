# Logins: challenge the doubtful ones, but no account more than three times an hour.
mqtt: {url: "mqtt://localhost:1883", username: askwhen}   # the password is the secret mqtt__password
limits: {evict_after: 90d}
responders:
  idp: {per_hour: 5000}   # the identity provider answers on askwhen/answer/idp
models:
  login:
    preset: account_takeover
    queries:
      mfa: {responder: idp, per_hour: 3, otherwise: block}
