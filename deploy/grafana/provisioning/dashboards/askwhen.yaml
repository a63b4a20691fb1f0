apiVersion: 1
providers:
  - name: askwhen
    type: file
    options: {path: /etc/grafana/dashboards}
