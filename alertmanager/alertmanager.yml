templates:
- templates/*.tmpl

# The routes for pages name no receiver, so in another config they lead to that one's default.
route:
  receiver: driftkeel-page
  routes:
  - matchers: [alertname="DriftkeelHeartbeat"]
    receiver: driftkeel-heartbeat
    group_wait: 0s
    group_interval: 30s
    repeat_interval: 1m

  # The exporter turns any number of these into one request. A held request goes out only on a later one.
  - matchers: [alertname=~"ModelDataDrift|ModelOutcomeDrift", retrain!~"direct|off"]
    receiver: driftkeel-retrain
    group_by: [model, version]
    group_wait: 5s
    group_interval: 1m
    repeat_interval: 2m
    continue: true

  # One page per model version, however many signals show the change. They are grouped and not inhibited, since an
  # inhibited alert would not reach the route above either. The page waits until Prometheus has seen what came of
  # the retrain request, since Alertmanager never sends a page again just because its text has changed.
  # An alert with retrain_only="true" is for the exporter alone, as is the probe of `driftkeel doctor`.
  - matchers: [alertname=~"ModelSuddenShift|ModelDataDrift|ModelOutcomeDrift", retrain_only!="true"]
    group_by: [model, version]
    group_wait: 2m
    group_interval: 5m
    repeat_interval: 12h
    # Routes by a model's own labels go in this list, which also serves the route below. For example:
    #   [{matchers: [team="growth"], receiver: growth}]
    routes: &teams []

  # One dead database blinds many models, and makes one message.
  - matchers: [job="driftkeel", retrain_only!="true"]
    group_by: [alertname]
    group_wait: 1m
    group_interval: 5m
    repeat_interval: 24h
    routes: *teams

inhibit_rules:
- source_matchers: [alertname=~"DriftkeelDown|DriftkeelNotScraped"]
  target_matchers: [job="driftkeel", alertname=~"Model.+|Retrain.+|Driftkeel(ModelsUnreported|ConfigRefused|StoreFailing)"]
  equal: [shard]
- source_matchers: [alertname="ModelEvaluationStale"]
  target_matchers: [alertname=~"ModelMonitorBlind|ModelDataInsufficient"]
  equal: [model, version]
- source_matchers: [alertname="ModelMonitorBlind"]
  target_matchers: [alertname="ModelDataInsufficient"]
  equal: [model, version, signal]
- source_matchers: [alertname="ModelPredictionsStopped"]
  target_matchers: [alertname=~"ModelDataInsufficient|ModelLabelsStalled"]
  equal: [model]
- source_matchers: [alertname="ModelLabelsStalled"]
  target_matchers: [alertname="ModelDataInsufficient", signal="outcome"]
  equal: [model, version]

receivers:
# Add a webhook here to a service that pages when the calls stop.
- name: driftkeel-heartbeat

- name: driftkeel-retrain
  webhook_configs:
  - url: http://exporter:9794/api/v1/alerts
    send_resolved: false
    http_config:
      authorization:
        credentials_file: /secrets/token

# Last in the file, so that a file from receivers/ can be appended to it.
- name: driftkeel-page
  webhook_configs:
  - url: http://exporter:9795/page
