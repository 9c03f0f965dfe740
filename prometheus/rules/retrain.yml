# A retrain that did not start, did not arrive, or did not help. A sudden shift asks for none.
groups:
- name: driftkeel-retrain
  rules:
  # With a wrong token or address in Alertmanager's retrain route, nothing else would show.
  - alert: RetrainNotRequested
    expr: |
      model:driftkeel_info:last_known{retrain=~"alertmanager|direct"}
      and on (model, version) driftkeel_signal_state{signal!="shift", state="drift"} == 1
      unless on (model, version) (
        driftkeel_retrain_state == 1 unless on (model, version) driftkeel_retrain_held{reason="awaiting_alert"} == 1
      )
    for: 30m
    keep_firing_for: 5m
    labels: &warning
      job: driftkeel
      severity: warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: it drifts, but no retrain was requested.'
      description: The drift alert is silenced, or the exporter does not get it.
      dashboard_url: &dashboard http://localhost:3000/d/driftkeel-model?var-model={{ urlquery $labels.model }}
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=9

  - alert: RetrainDeliveryFailing
    expr: |
      model:driftkeel_info:last_known
      and on (model, version) driftkeel_retrain_delivery_failures > 0
      and on (model, version) driftkeel_retrain_state{state="sending"} == 1
    for: 10m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: the retrain request does not get through.'
      description: The exporter keeps trying. `driftkeel retrain list` shows the last error.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=10

  - alert: RetrainYieldedNoBaseline
    expr: |
      model:driftkeel_info:last_known
      and on (model, version) driftkeel_retrain_state{state=~"rejected|failed|expired"} == 1
      and on (model, version) signal:driftkeel_drift:last_known{signal!="shift"}
    for: 2m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: the retrain gave no new baseline.'
      description: >-
        {{ range printf "topk(1, driftkeel_retrain_state{model=%q,version=%q} == 1)" $labels.model $labels.version | query -}}
        The request ended as {{ .Labels.state }}. {{ end }}The drifting model is still in use.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=11

  - alert: RetrainLoopStopped
    expr: model:driftkeel_info:last_known and on (model, version) driftkeel_retrain_stopped == 1
    for: 2m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: two retrains in a row did not end the drift.'
      description: No further retrain starts by itself.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=12
