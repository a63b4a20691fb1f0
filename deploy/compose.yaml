# ./make-secrets.sh, then: docker compose up -d
# With a simulated building: docker compose --profile simulate up -d
name: askwhen

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-askwhen: &askwhen
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}
  tmpfs: [/tmp]

services:
  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2.0.20
    user: "1883:1883"
    working_dir: /mosquitto/data
    entrypoint: [sh, /mosquitto/config/start.sh, /run/accounts, /etc/mosquitto]
    tmpfs: ["/etc/mosquitto:uid=1883,gid=1883,mode=700"]
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - {type: bind, source: ./secrets/mqtt, target: /run/accounts, read_only: true, bind: {create_host_path: false}}
      - mosquitto:/mosquitto/data
    ports: ["${MQTT_ADDRESS:-127.0.0.1}:1883:1883"]

  askwhen:
    <<: *askwhen
    depends_on: [mosquitto]
    environment:
      ASKWHEN_MQTT__URL: mqtt://mosquitto:1883
      ASKWHEN_MQTT__USERNAME: askwhen
    secrets:
      - {source: askwhen_password, target: mqtt__password}
      - {source: token, target: http__token}
    volumes:
      - ./config:/etc/askwhen:ro
      - state:/var/lib/askwhen
    ports: ["${CONSOLE_ADDRESS:-127.0.0.1}:9464:9464"]
    stop_grace_period: 1m

  # It has no login, so it has no published port.
  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.4
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.time=30d]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:11.6.3
    depends_on: [prometheus]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_AUTH_ANONYMOUS_ENABLED: "false"
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/askwhen.json
    secrets: [grafana_password]
    tmpfs: [/tmp]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["${GRAFANA_ADDRESS:-127.0.0.1}:3000:3000"]

  site:
    <<: *askwhen
    profiles: [simulate]
    depends_on:
      askwhen: {condition: service_healthy}
    command: [simulate, live, building, /etc/askwhen/askwhen.yaml, --entities, "200"]
    environment:
      ASKWHEN_MQTT__URL: mqtt://mosquitto:1883
      ASKWHEN_MQTT__USERNAME: simulator
    secrets:
      - {source: simulator_password, target: mqtt__password}
    volumes:
      - ./config:/etc/askwhen:ro
    healthcheck: {disable: true}

secrets:
  askwhen_password: {file: ./secrets/mqtt/askwhen}
  simulator_password: {file: ./secrets/mqtt/simulator}
  token: {file: ./secrets/token}
  grafana_password: {file: ./secrets/grafana}

volumes:
  state:
  mosquitto:
  prometheus:
  grafana:
