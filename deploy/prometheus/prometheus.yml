global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# To be told of alerts, name your Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  # The alerts and the dashboard rely on this job name.
  - job_name: askwhen
    static_configs:
      - targets: ["askwhen:9464"]
