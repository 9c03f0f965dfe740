global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
- rules/*.yml

alerting:
  alertmanagers:
  - static_configs:
    - targets: [alertmanager:9093]

scrape_configs:
# The rules know the exporter by this job name.
- job_name: driftkeel
  # Otherwise a target label called model, version or team would displace the model's own.
  honor_labels: true
  static_configs:
  - targets: [exporter:9794]

- job_name: alertmanager
  static_configs:
  - targets: [alertmanager:9093]

- job_name: demo-app
  static_configs:
  - targets: [exporter:9795]
