# Each alert has a runbook entry of the same name in docs/monitoring.md.
groups:
  - name: askwhen-service
    rules:
      - alert: AskwhenDown
        expr: up{job="askwhen"} == 0 or absent(up{job="askwhen"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: Prometheus cannot reach the daemon.}
      - alert: AskwhenBrokerUnreachable
        expr: askwhen_broker_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The daemon is not connected to its broker.}
      - alert: AskwhenClientIdTakenOver
        expr: increase(askwhen_disconnects_total{reason="taken_over"}[10m]) > 0
        labels: {severity: critical}
        annotations: {summary: Another client seems to use the daemon's client id.}
      - alert: AskwhenCannotCommit
        expr: rate(askwhen_commit_failures_total[2m]) > 0 and askwhen_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The daemon cannot write its state.}
      - alert: AskwhenFallingBehind
        expr: |
          max by (job, instance) (
            (askwhen_ready == 0 and askwhen_broker_connected == 1 unless rate(askwhen_commit_failures_total[2m]) > 0)
            or askwhen_waiting_messages > 500
            or askwhen_outbox_messages > 10000
          )
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The daemon has had a backlog for ten minutes.}
      - alert: AskwhenDroppingMessages
        expr: increase(askwhen_rejected_total{reason="overload"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: QoS 0 messages were lost to overload.}
      - alert: AskwhenReloadFailed
        expr: askwhen_config_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The daemon still runs on its old config.}
      - alert: AskwhenEntityLimitNear
        expr: sum without (action) (askwhen_entities) > ignoring (model) group_left 0.9 * askwhen_entities_limit
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} has over 90% of the entities allowed."}

  - name: askwhen-input
    rules:
      - alert: AskwhenNoObservations
        expr: increase(askwhen_observations_total[6h]) == 0 and askwhen_observations_total offset 6h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} has had no observation for six hours."}
      - alert: AskwhenRejectingInput
        expr: |
          rate(askwhen_rejected_total{reason!="overload"}[15m])
          > ignoring (reason) group_left 0.05 * sum without (model) (rate(askwhen_observations_total[15m]))
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "Much of the input is rejected as {{ $labels.reason }}."}
      - alert: AskwhenSourceOffline
        expr: askwhen_sources_offline > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A gateway or a device says that it is offline.}
      # A failed gateway gives the alert above, and not one more for each kind of sensor behind it.
      - alert: AskwhenSensorsFailing
        expr: |
          sum without (health) (
            askwhen_sensors{health=~"stale|stuck|shifted"}
            or (askwhen_sensors{health="offline"} unless on (job, instance) askwhen_sources_offline > 0)
          ) > 0.2 * sum without (health) (askwhen_sensors)
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of {{ $labels.model }}'s {{ $labels.sensor }} sensors are failing."}

  - name: askwhen-queries
    rules:
      - alert: AskwhenQueriesHeldBack
        expr: sum without (reason) (askwhen_held_entities{reason=~"capacity|rate_limit"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} has had queries waiting for a responder for an hour."}
      - alert: AskwhenQueriesUnanswered
        expr: |
          sum without (status) (increase(askwhen_queries_closed_total{status=~"expired|declined|escalated"}[6h]))
          > 4 + increase(askwhen_answers_total[6h])
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Most of {{ $labels.model }}'s {{ $labels.query }} queries go unanswered."}
      # Against the same hour of the day before as well, so that each morning's rush is no surge.
      - alert: AskwhenQuerySurge
        expr: |
          increase(askwhen_queries_total[1h]) > 20 + 5 * increase(askwhen_queries_total[1d] offset 1h) / 24
          and increase(askwhen_queries_total[1h]) > 3 * increase(askwhen_queries_total[1h] offset 1d)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} asks {{ $labels.query }} far more often than usual."}

  - name: askwhen-model
    rules:
      # One answer counts for 20 bits at most, so a single mistake by a responder cannot set this off.
      - alert: AskwhenModelSurprised
        expr: |
          increase(askwhen_answer_surprise_total[1d])
          > 25 + 1.5 * increase(askwhen_answer_expected_surprise_total[1d])
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Answers keep contradicting {{ $labels.model }}'s beliefs."}
      - alert: AskwhenImpossibleEvidence
        expr: increase(askwhen_impossible_evidence_total[1h]) > 10
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} gets readings that it calls impossible."}
