# A home: two rooms on Zigbee2MQTT, shown in Home Assistant, and a few prompts a day at most.
timezone: Europe/Berlin
mqtt: {url: "mqtt://localhost:1883", username: askwhen}   # the password is the secret mqtt__password
home_assistant: {discovery: true}
responders:
  residents: {per_day: 6, quiet_hours: "22:00-07:00"}
models:
  room:
    preset: room_occupancy
    sensors: {door: null, co2: null}
    queries:
      look: {responder: residents, expires: 10m, cooldown: 1h, per_day: 4}
sources:
  - {topic: "zigbee2mqtt/Den motion", format: zigbee2mqtt, model: room, entity: den, sensors: {motion: occupancy}}
  - {topic: "zigbee2mqtt/Study radar", format: zigbee2mqtt, model: room, entity: study, sensors: {presence: presence}}
