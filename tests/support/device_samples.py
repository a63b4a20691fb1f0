"""A made-up message in each producer's format."""

SAMPLES = {
    "zigbee2mqtt motion": (
        "zigbee2mqtt/Ground floor/Den motion",
        '{"battery":87,"occupancy":true,"last_seen":"2026-01-05T10:00:00.120Z"}',
    ),
    "zigbee2mqtt availability": ("zigbee2mqtt/Ground floor/Den motion/availability", '{"state":"offline"}'),
    "zigbee2mqtt door": ("zigbee2mqtt/Porch door", '{"contact":false,"battery":64}'),
    "zigbee2mqtt bridge": ("zigbee2mqtt/bridge/state", '{"state":"online"}'),
    "statestream": ("ha/binary_sensor/den_motion/state", "on"),
    "esphome": ("loft-node/binary_sensor/loft_radar/state", "ON"),
    "tasmota": ("tele/shed/SENSOR", '{"Time":"2026-01-05T11:00:00","DS18B20":{"Temperature":7.4}}'),
    "tasmota will": ("tele/shed/LWT", "Offline"),
    "shelly": (
        "shellyi4-aabb/events/rpc",
        '{"method":"NotifyStatus","params":{"ts":1767607200.25,"input:0":{"state":true}}}',
    ),
    "zwave": (
        "zwave/Annex/Stair/notification/endpoint_0/Home_Security/Motion_sensor_status",
        '{"time":1767607200120,"value":8}',
    ),
    "frigate": (
        "frigate/events",
        '{"type":"update","after":{"id":"1767607200.1-k3x9qa","camera":"dock","label":"person","score":0.81,'
        '"frame_time":1767607203.4,"current_zones":["ramp","gate"]}}',
    ),
    "ttn": (
        "v3/campus/devices/desk-17/up",
        '{"end_device_ids":{"device_id":"desk-17"},"received_at":"2026-01-05T10:00:00.123456789Z",'
        '"uplink_message":{"decoded_payload":{"occupied":1}}}',
    ),
    "suricata": (
        "ids/suricata",
        '{"timestamp":"2026-01-05T11:00:00.120456+0100","event_type":"alert","src_ip":"192.0.2.15",'
        '"alert":{"severity":2}}',
    ),
    "zeek": ("ids/zeek/conn", '{"ts":1767607200.120456,"uid":"Cq1madeUp7","id.orig_h":"192.0.2.15","conn_state":"S0"}'),
    "keycloak": (
        "keycloak/events",
        '{"time":1767607200120,"type":"LOGIN_ERROR","userId":"5f0c-0003","error":"invalid_user_credentials"}',
    ),
}
