# Accounts, with an MFA challenge for the logins that deserve one.
models:
  account:
    preset: account_takeover
    queries:
      mfa: {then: null}  # the simulated attackers stay, whatever happens to a challenge
