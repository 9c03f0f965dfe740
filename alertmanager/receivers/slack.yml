  slack_configs:
  - api_url_file: /secrets/slack-webhook-url
    send_resolved: true
    color: '{{ template "driftkeel.slack.color" . }}'
    title: '{{ template "driftkeel.slack.title" . }}'
    title_link: '{{ (index .Alerts 0).Annotations.dashboard_url }}'
    fallback: '{{ template "driftkeel.slack.title" . }}'
    text: '{{ template "driftkeel.slack.text" . }}'
