# People who get a prompt on their phone when their sensors leave doubt.
models:
  person:
    preset: activity
