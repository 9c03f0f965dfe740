# A dead Prometheus or Alertmanager cannot report itself. Leave this file out if your stack has a watchdog already.
groups:
- name: driftkeel-heartbeat
  rules:
  - alert: DriftkeelHeartbeat
    expr: vector(1)
    labels:
      job: driftkeel
      severity: none
    annotations:
      summary: Prometheus and Alertmanager are alive.
      description: This always fires. Send it to a service that pages when it stops.
      dashboard_url: http://localhost:3000/d/driftkeel-health
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=19
