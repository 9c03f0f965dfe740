# One model cannot be judged, or is judged on doubtful data. Each alert takes the model's labels, for routing.
groups:
- name: driftkeel-models
  rules:
  - record: signal:driftkeel_info:last_known
    expr: |
      label_replace(model:driftkeel_info:last_known, "signal", "psi", "", "")
      or label_replace(model:driftkeel_info:last_known, "signal", "shift", "", "")
      or label_replace(model:driftkeel_info:last_known, "signal", "outcome", "", "")

  - alert: ModelMonitorBlind
    expr: |
      signal:driftkeel_info:last_known
      and on (model, version, signal) driftkeel_signal_state{state="error"} == 1
      unless on (model, version, signal) driftkeel_signal_reason{reason="stale"} == 1
    for: 10m
    keep_firing_for: 5m
    labels: &warning
      job: driftkeel
      severity: warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: the {{ $labels.signal }} signal cannot be read.'
      description: >-
        {{ if printf "driftkeel_signal_reason{model=%q,version=%q,reason='bad_baseline'} == 1" $labels.model $labels.version | query -}}
        Its baseline is unusable, so drift
        {{- else if eq $labels.signal "shift" }}Its past cannot be read, so a sudden shift
        {{- else }}Its source fails, so drift{{ end }} would go unseen.
        The exporter's status page names the cause.
      dashboard_url: &dashboard http://localhost:3000/d/driftkeel-model?var-model={{ urlquery $labels.model }}
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=3

  # Errors count too, so that a signal that swings between the two states still reaches someone.
  - alert: ModelDataInsufficient
    expr: |
      signal:driftkeel_info:last_known
      and on (model, version, signal) driftkeel_signal_state{state=~"insufficient|error"} == 1
      unless on (model, version, signal) driftkeel_signal_reason{reason=~"warming_up|usually_quiet"} == 1
      unless on (model) driftkeel_signal_reason{reason="predictions_stopped"} == 1
    for: 1h
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: too little data to judge the {{ $labels.signal }} signal.'
      description: >-
        {{ range printf "topk(1, driftkeel_signal_reason{model=%q,version=%q,signal=%q} == 1)" $labels.model $labels.version $labels.signal | query -}}
        {{ if eq .Labels.reason "no_data" }}The window is empty.
        {{- else if eq .Labels.reason "too_few" }}The window holds too few rows.
        {{- else if eq .Labels.reason "noisy" }}Chance alone can pass the limit, or a histogram's buckets are too coarse.
        {{- else if eq .Labels.reason "labels_stalled" }}Labels have stopped coming.
        {{- else if eq .Labels.reason "reading_past" }}The exporter is still reading the model's past.
        {{- else if eq .Labels.reason "predictions_stopped" }}Predictions have stopped.
        {{- else if eq .Labels.reason "usually_quiet" }}The model is usually quiet at these hours.
        {{- else if eq .Labels.reason "warming_up" }}The window is still filling.
        {{- else }}The last read failed.{{ end }} {{ end }}Drift may go unseen.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=4

  # The exporter has already waited, for as long as this model's rhythm calls for.
  - alert: ModelPredictionsStopped
    expr: |
      model:driftkeel_info:last_known
      and on (model, version) driftkeel_signal_reason{reason="predictions_stopped"} == 1
    for: 5m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: predictions have stopped.'
      description: >-
        {{ with printf "max(driftkeel_last_prediction_timestamp_seconds{model=%q,version=%q})" $labels.model $labels.version | query -}}
        The newest is from {{ (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" }}.
        {{ end -}}
        {{ $unmatched := printf "driftkeel_unmatched_predictions{model=%q}" $labels.model -}}
        {{ with printf "topk(1, %[1]s - min_over_time(%[1]s[1h]) > 0)" $unmatched | query -}}
        Version {{ . | first | label "version" }} has made predictions, and nothing checks them: give it a baseline.
        {{- else }}More were due by now. Check that the model serves, and that its predictions are recorded.{{ end }}
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=22

  # The exporter says so itself. The timestamp is there for when it cannot.
  - alert: ModelEvaluationStale
    expr: |
      model:driftkeel_info:last_known and on (model, version) (
        driftkeel_signal_reason{reason="stale"} == 1
        or time() - driftkeel_last_evaluation_timestamp_seconds
        > on (job, instance) group_left () 3 * driftkeel_evaluation_interval_seconds + 900
      )
    for: 5m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: evaluations have stopped.'
      description: >-
        {{ with printf "time() - max(driftkeel_last_evaluation_timestamp_seconds{model=%q})" $labels.model | query -}}
        The last one ended {{ . | first | value | humanizeDuration }} ago. {{ end }}Drift would go unseen.
      dashboard_url: http://localhost:3000/d/driftkeel-health
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=5

  # A week's window goes on reading stable for days after its feed has broken.
  - alert: ModelInputBroken
    expr: model:driftkeel_info:last_known and on (model, version) driftkeel_input_broken == 1
    for: 30m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: its input looks broken.'
      description: >-
        {{ range printf "group by (cause) (driftkeel_input_broken{model=%q,version=%q} == 1)" $labels.model $labels.version | query | sortByLabel "cause" -}}
        {{ if eq .Labels.cause "missing_values" }}Missing values have surged.
        {{- else if eq .Labels.cause "constant_feature" }}A feature is constant.
        {{- else }}The output is constant.{{ end }} {{ end }}Retrains are held meanwhile.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=6

  - alert: ModelLabelsStalled
    expr: model:driftkeel_info:last_known and on (model, version) driftkeel_label_feed_stalled == 1
    for: 30m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}: labels have stopped coming.'
      description: >-
        {{ with printf "max(driftkeel_last_label_date_timestamp_seconds{model=%q})" $labels.model | query -}}
        The newest is from {{ (. | first | value | toTime).Format "Mon 2 Jan" }}.
        {{ else }}{{ with printf "max(driftkeel_last_label_timestamp_seconds{model=%q})" $labels.model | query -}}
        The newest is from {{ (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" }}.
        {{ end }}{{ end }}The outcome signal says nothing about later predictions.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=7

  # Only while the count grows: a retired version's predictions stay in the window for days.
  - alert: ModelVersionUnmonitored
    expr: |
      model:driftkeel_info:last_known and on (model)
      max by (model) (driftkeel_unmatched_predictions - min_over_time(driftkeel_unmatched_predictions[6h]))
      > (0.01 * max by (model) (driftkeel_samples{signal="psi"}) or 0 * group by (model) (driftkeel_model_info))
    for: 1h
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}: a version with no baseline is making predictions.'
      description: Nothing checks them. The exporter's status page names the version.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=8

  - alert: ModelBaselineUnreadable
    expr: |
      model:driftkeel_info:last_known and on (model) driftkeel_baseline_readable == 0
      unless on (model) driftkeel_signal_reason{reason="bad_baseline"} == 1
    for: 10m
    keep_firing_for: 5m
    labels: *warning
    annotations:
      summary: '{{ $labels.model }}: its baseline cannot be read, and the last good one stands in.'
      description: If a new model was deployed, it is being judged against the old one's baseline.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=20
