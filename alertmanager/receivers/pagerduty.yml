  pagerduty_configs:
  - routing_key_file: /secrets/pagerduty-routing-key
    description: '{{ template "driftkeel.title" . }}'
    severity: '{{ template "driftkeel.pagerduty.severity" . }}'
    class: '{{ template "driftkeel.pagerduty.class" . }}'
    component: '{{ .CommonLabels.model }}'
    details:
      # Alertmanager reads a detail as YAML if it can, and "churn v7:" would be a key. No YAML begins with a tab.
      firing: '{{ "\t" }}{{ template "driftkeel.text" . }}'
      resolved: ''
    links:
    - {text: Dashboard, href: '{{ (index .Alerts 0).Annotations.dashboard_url }}'}
    - {text: Runbook, href: '{{ template "driftkeel.runbook_url" . }}'}
    - {text: Silence, href: '{{ template "driftkeel.silence_url" . }}'}
