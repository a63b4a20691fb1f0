# What each `format` sets. Every key can also be written on a source, where it wins.

zigbee2mqtt:
  reports: state
  cached: true
  time: last_seen
  missing: ignore_on_wildcard       # lamps and plugs share the tree with the sensors
  availability: [./availability, "{base}/bridge/state"]
  slashes: true
  ignore_levels: [bridge, availability, set, get, action]
  fields:
    contact: {map: {false: [open, on], true: [closed, off]}}
    # Button presses are the one thing that the bridge does not cache.
    action: {reports: events, map: {"": ignore, null: ignore}, otherwise: true}

statestream:                        # Home Assistant's mqtt_statestream
  payload: bare
  reports: state
  cached: true                      # the state is sent again when only an attribute changes

esphome:
  payload: bare
  reports: state
  availability: ../../../status

tasmota:
  reports: state
  time: Time
  missing: ignore_on_wildcard
  availability: ../LWT

shelly:                             # second generation and later
  reports: state
  root: params
  time: ts
  where: {method: [NotifyStatus, NotifyFullStatus]}
  missing: ignore
  availability: ../../online

zwave:                              # Z-Wave JS UI, with named topics and time-value payloads
  reports: state
  cached: true
  time: time
  # A value's topic ends in a property, or in a property and its key.
  availability: [../../../../status, ../../../status]
  availability_field: value
  fields:
    Motion_sensor_status: {map: {0: off, 7: on, 8: on}}
    Door_state: {map: {22: [open, on], 23: [closed, off]}}

frigate:
  reports: state
  root: after
  entity: /after/current_zones
  entity_before: /before/current_zones
  time: frame_time
  tracks: /after/id
  ends: {/type: end}
  where: {false_positive: {none_of: true}}
  missing: ignore
  availability: ../available
  ignore_levels: [snapshot]

ttn:                                # The Things Stack
  reports: state
  root: /uplink_message/decoded_payload
  entity: /end_device_ids/device_id
  time: received_at
  missing: ignore

suricata:
  entity: /src_ip
  time: timestamp
  missing: ignore

zeek:
  entity: /id.orig_h
  time: ts
  missing: ignore

keycloak:
  entity: /userId
  time: time
  id: id
  missing: ignore
