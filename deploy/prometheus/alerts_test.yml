# promtool test rules alerts_test.yml
# Each alert is first quiet, and then fires.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="askwhen"}', values: 1x5 0x10}
    alert_rule_test:
      - {alertname: AskwhenDown, eval_time: 10m}
      - alertname: AskwhenDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: askwhen}
            exp_annotations: {summary: Prometheus cannot reach the daemon.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_broker_connected', values: 1x5 0x10}
    alert_rule_test:
      - {alertname: AskwhenBrokerUnreachable, eval_time: 10m}
      - alertname: AskwhenBrokerUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The daemon is not connected to its broker.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_disconnects_total{reason="taken_over"}', values: 0x5 1+1x5}
      - {series: 'askwhen_disconnects_total{reason="lost"}', values: 0+1x10}
    alert_rule_test:
      - {alertname: AskwhenClientIdTakenOver, eval_time: 5m}
      - alertname: AskwhenClientIdTakenOver
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, reason: taken_over}
            exp_annotations: {summary: Another client seems to use the daemon's client id.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_commit_failures_total', values: 0x5 120+120x10}
      - {series: 'askwhen_ready', values: 0x16}
    alert_rule_test:
      - {alertname: AskwhenCannotCommit, eval_time: 5m}
      - alertname: AskwhenCannotCommit
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The daemon cannot write its state.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_ready', values: 1x20 0x20}
      - {series: 'askwhen_broker_connected', values: 1x41}
      - {series: 'askwhen_waiting_messages', values: 0x5 900x3 0x31}
    alert_rule_test:
      - {alertname: AskwhenFallingBehind, eval_time: 15m}
      - alertname: AskwhenFallingBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The daemon has had a backlog for ten minutes.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_rejected_total{reason="overload"}', values: 0x5 40x5}
    alert_rule_test:
      - {alertname: AskwhenDroppingMessages, eval_time: 5m}
      - alertname: AskwhenDroppingMessages
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, reason: overload}
            exp_annotations: {summary: QoS 0 messages were lost to overload.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_config_reload_successful', values: 1x5 0x10}
    alert_rule_test:
      - {alertname: AskwhenReloadFailed, eval_time: 10m}
      - alertname: AskwhenReloadFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The daemon still runs on its old config.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_entities{model="zone",action="alarm"}', values: 10x20 60x20}
      - {series: 'askwhen_entities{model="zone",action="stand_down"}', values: 850x41}
      - {series: 'askwhen_entities_limit', values: 1000x41}
    alert_rule_test:
      - {alertname: AskwhenEntityLimitNear, eval_time: 20m}
      - alertname: AskwhenEntityLimitNear
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, model: zone}
            exp_annotations: {summary: zone has over 90% of the entities allowed.}

  - interval: 5m
    input_series:
      - {series: 'askwhen_observations_total{model="zone"}', values: 0x6 5x90}
    alert_rule_test:
      - {alertname: AskwhenNoObservations, eval_time: 25m}
      - alertname: AskwhenNoObservations
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: warning, model: zone}
            exp_annotations: {summary: zone has had no observation for six hours.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_rejected_total{reason="not_json"}', values: 0+1x40 60+20x40}
      - {series: 'askwhen_observations_total{model="zone"}', values: 0+100x81}
    alert_rule_test:
      - {alertname: AskwhenRejectingInput, eval_time: 40m}
      - alertname: AskwhenRejectingInput
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, reason: not_json}
            exp_annotations: {summary: Much of the input is rejected as not_json.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_sources_offline', values: 0x5 1x20}
    alert_rule_test:
      - {alertname: AskwhenSourceOffline, eval_time: 10m}
      - alertname: AskwhenSourceOffline
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A gateway or a device says that it is offline.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_sensors{model="zone",sensor="motion",health="ok"}', values: 20x81}
      - {series: 'askwhen_sensors{model="zone",sensor="motion",health="offline"}', values: 80x81}
      - {series: 'askwhen_sources_offline', values: 1x40 0x40}
    alert_rule_test:
      - {alertname: AskwhenSensorsFailing, eval_time: 40m}
      - alertname: AskwhenSensorsFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: zone, sensor: motion}
            exp_annotations: {summary: Over a fifth of zone's motion sensors are failing.}

  - interval: 5m
    input_series:
      - {series: 'askwhen_held_entities{model="zone",reason="capacity"}', values: 0x20 3x20}
      - {series: 'askwhen_held_entities{model="zone",reason="cooldown"}', values: 5x41}
    alert_rule_test:
      - {alertname: AskwhenQueriesHeldBack, eval_time: 100m}
      - alertname: AskwhenQueriesHeldBack
        eval_time: 200m
        exp_alerts:
          - exp_labels: {severity: warning, model: zone}
            exp_annotations: {summary: zone has had queries waiting for a responder for an hour.}

  - interval: 5m
    input_series:
      - {series: 'askwhen_queries_closed_total{model="zone",query="guard",status="expired"}', values: 0+1x161}
      - {series: 'askwhen_answers_total{model="zone",query="guard"}', values: 0+3x80 240x80}
    alert_rule_test:
      - {alertname: AskwhenQueriesUnanswered, eval_time: 6h}
      - alertname: AskwhenQueriesUnanswered
        eval_time: 13h
        exp_alerts:
          - exp_labels: {severity: warning, model: zone, query: guard}
            exp_annotations: {summary: Most of zone's guard queries go unanswered.}

  - interval: 5m
    input_series:
      - {series: 'askwhen_queries_total{model="zone",query="guard"}', values: 0+2x320 660+20x20}
    alert_rule_test:
      - {alertname: AskwhenQuerySurge, eval_time: 26h}
      - alertname: AskwhenQuerySurge
        eval_time: 28h
        exp_alerts:
          - exp_labels: {severity: warning, model: zone, query: guard}
            exp_annotations: {summary: zone asks guard far more often than usual.}

  - interval: 5m
    input_series:
      - {series: 'askwhen_answer_surprise_total{model="zone"}', values: 0+1x40 61+1x9 74+4x49}
      - {series: 'askwhen_answer_expected_surprise_total{model="zone"}', values: 0+1x100}
    alert_rule_test:
      - {alertname: AskwhenModelSurprised, eval_time: 4h}
      - alertname: AskwhenModelSurprised
        eval_time: 8h
        exp_alerts:
          - exp_labels: {severity: warning, model: zone}
            exp_annotations: {summary: Answers keep contradicting zone's beliefs.}

  - interval: 1m
    input_series:
      - {series: 'askwhen_impossible_evidence_total{model="zone"}', values: 0x10 1x10 2+2x10}
    alert_rule_test:
      - {alertname: AskwhenImpossibleEvidence, eval_time: 20m}
      - alertname: AskwhenImpossibleEvidence
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, model: zone}
            exp_annotations: {summary: zone gets readings that it calls impossible.}
