# These alerts end when a verdict says that the change is over, when their baseline is replaced, or when their version
# retires. They do not end because the data, or the exporter, went away. The recording rules remember, and must stay
# ahead of the alerts.
groups:
- name: driftkeel-drift
  rules:
  - record: instance:driftkeel_models:unreported
    expr: |
      driftkeel_models - on (job, instance) (
        count by (job, instance) (group by (job, instance, model) (driftkeel_model_info))
        or on (job, instance) 0 * driftkeel_models
      )

  # Present only while every exporter reports all of its models: then a model that is gone was removed on purpose.
  - record: job:driftkeel_reports:complete
    expr: |
      group(driftkeel_models)
      unless on () up{job="driftkeel"} == 0
      unless on () instance:driftkeel_models:unreported > 0
      unless on () driftkeel_discovery_successful == 0
      unless on () count(group by (shard) (driftkeel_shards)) < max(driftkeel_shards)

  # Each baseline's labels, less those that change when the exporter restarts or moves.
  - record: model:driftkeel_info:last_known
    expr: |
      group without (job, instance, pod, pod_template_hash, controller_revision_hash, kubernetes_pod_name, node) (
        driftkeel_model_info
      )
      or on (model) (model:driftkeel_info:last_known unless on () job:driftkeel_reports:complete)
      or on (model, version) group by (model, version) (psi_score or driftkeel_signal_state)

  # A window too noisy to judge ends the drift too: a small model may never read anything better.
  # A PSI just under its limit does not, or it would page each time that it crosses.
  # `shift` has no series while there are no predictions to read. Then `psi` has the reason.
  - record: signal:driftkeel_drift:last_known
    expr: |
      group by (model, version, baseline, signal) (
        (driftkeel_signal_state{state="drift"} == 1)
        * on (job, instance, model, version) group_left (baseline) driftkeel_model_info
      )
      or (
        signal:driftkeel_drift:last_known
        and on (model, version, signal) driftkeel_signal_reason{reason!~"noisy|warming_up"} == 1
        or signal:driftkeel_drift:last_known{signal="psi"} and on (model, version) driftkeel_psi_just_under_limit
        or signal:driftkeel_drift:last_known{signal="shift"}
        and on (model, version) driftkeel_signal_reason{signal="psi", reason!~"noisy|warming_up"} == 1
        unless on (model, version, signal) driftkeel_signal_state
        or signal:driftkeel_drift:last_known unless on (model) driftkeel_model_info
      ) and on (model, version, baseline) model:driftkeel_info:last_known

  # A baseline without a version is labeled with the start of its hash. Pages leave that out, since it reads like a commit.
  - alert: ModelDataDrift
    expr: |
      model:driftkeel_info:last_known * on (model, version) group_left () (
        max by (model, version) (psi_score) > (
          max by (model, version) (driftkeel_psi_threshold) or 0.2 * group by (model, version) (psi_score)
        )
      )
      or model:driftkeel_info:last_known
      and on (model, version, baseline) signal:driftkeel_drift:last_known{signal="psi"}
    for: 2m
    keep_firing_for: 5m
    labels: &drift_labels
      job: driftkeel
      severity: '{{ or $labels.severity "critical" }}'
    annotations:
      summary: >-
        {{ $of := printf "model=%q,version=%q" $labels.model $labels.version -}}
        {{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}{{ with $labels.team }} ({{ . }}){{ end }}:
        {{ if eq $labels.task "binary" }}scores{{ else }}predictions{{ end }} shifted
        {{- with printf "min(driftkeel_drift_onset_timestamp_seconds{%s,signal='psi'})" $of | query }}
        since {{ (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" }}
        {{- if printf "0.98 * driftkeel_window_start_timestamp_seconds{%[1]s} + 0.02 * driftkeel_window_end_timestamp_seconds{%[1]s} > %[2]f
        unless on () driftkeel_drift_onset_timestamp_seconds{%[3]s} == %[2]f"
        (print $of ",signal='psi'") (first . | value) (print $of ",signal='shift'") | query }}
        or earlier{{ end }}{{ end }}.
      description: >-
        {{ $of := printf "model=%q,version=%q" $labels.model $labels.version -}}
        {{ $window := "" }}{{ $labeled := "" -}}
        {{ with printf "min(driftkeel_first_row_timestamp_seconds{%s,signal='psi'})" $of | query -}}
        {{ $window = (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" | print " in the window from " }}{{ end -}}
        {{ with printf "min(driftkeel_first_row_timestamp_seconds{%s,signal='outcome'})" $of | query -}}
        {{ $labeled = (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" | print " for predictions from " -}}
        {{ with printf "min({__name__=~'driftkeel_(last_row|window_end)_timestamp_seconds',%s,signal='outcome'})" $of | query -}}
        {{ $labeled = (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" | print $labeled " to " }}{{ end }}{{ end -}}
        {{ if printf "driftkeel_other_version_sound{%[1]s} == 1 unless on () driftkeel_retrain_state{%[1]s,state='promoted'} == 1" $of | query -}}
        {{ if printf "driftkeel_newer_version_sound{%s} == 1" $of | query }}Finish the rollout: a newer
        {{- else }}Roll back: another{{ end }} version is sound on the same traffic. {{ end -}}
        {{ with printf "max(psi_score{%s})" $of | query }}PSI {{ . | first | value | printf "%.2f" }}{{ $window }}
        {{- with printf "max(driftkeel_psi_threshold{%s})" $of | query }},
        limit {{ . | first | value | printf "%.2f" }}{{ end }}
        {{- with printf "max(driftkeel_samples{%s,signal='psi'})" $of | query }},
        {{ . | first | value | printf "%.0f" }} predictions{{ end }}.
        {{- if printf "driftkeel_psi_just_under_limit{%s}" $of | query }}
        It was above the limit, and this lasts until it is a tenth under.{{ end }}
        {{- else }}Drift was the last verdict, and there is no newer one.{{ end }}
        {{- $was := printf "max by (bin) (driftkeel_bin_share_ratio{%s,of='baseline'})" $of }}
        {{- $is := printf "max by (bin) (driftkeel_bin_share_ratio{%[1]s,of='since_onset'} or on () driftkeel_bin_share_ratio{%[1]s,of='current'})" $of }}
        {{- range printf "topk(1, (%[1]s - %[2]s > 0) * ln((%[1]s + 1e-4) / (%[2]s + 1e-4)))" $is $was | query }}
        {{- $bin := printf "%s,bin=%q" $of .Labels.bin }}
        {{ if eq .Labels.bin "missing" }}Missing predictions
        {{- else if and (ne $labels.task "multiclass") (match "^[0-9]{2,3}: " .Labels.bin) -}}
        {{ if eq $labels.task "binary" }}Scores{{ else }}Predictions{{ end }}
        {{ .Labels.bin | reReplaceAll "^[0-9]+: " "" }}
        {{- else }}Class {{ .Labels.bin }}{{ end }} went
        {{- with printf "100 * max(driftkeel_bin_share_ratio{%s,of='baseline'})" $bin | query }}
        from {{ . | first | value | printf "%.0f%%" }}{{ end }}
        {{- with printf "100 * max(driftkeel_bin_share_ratio{%s,of='since_onset'})" $bin | query }}
        to {{ . | first | value | printf "%.0f%%" }} since the change
        {{- else }}{{ with printf "100 * max(driftkeel_bin_share_ratio{%s,of='current'})" $bin | query }}
        to {{ . | first | value | printf "%.0f%%" }}{{ $window }}{{ end }}{{ end }}.{{ end }}
        {{- range printf "topk(1, (driftkeel_segment_psi_since_onset{%[1]s} or driftkeel_segment_psi{%[1]s}) and driftkeel_segment_moved)" $of | query }}
        It moved most in {{ .Labels.segment }} {{ .Labels.value }} (PSI {{ .Value | printf "%.2f" }}
        {{- if match "onset" .Labels.__name__ }} since the change{{ else }}{{ $window }}{{ end }}).{{ end }}
        {{- range printf "topk(1, (driftkeel_feature_psi_since_onset{%[1]s} or driftkeel_feature_psi{%[1]s}) and driftkeel_feature_moved)" $of | query }}
        {{- $span := $window }}{{ $side := "current" }}
        {{- if match "onset" .Labels.__name__ }}{{ $span = " since the change" }}{{ $side = "since_onset" }}{{ end }}
        {{- $missing := printf "100 * max(driftkeel_feature_missing_ratio{%s,feature=%q" $of .Labels.feature }}
        {{- $now := printf "%s,of=%q})" $missing $side }}{{ $usual := printf "%s,of='baseline'})" $missing }}
        Feature {{ .Labels.feature }}
        {{ with printf "%s > 5 + %s" $now $usual | query }}is {{ . | first | value | printf "%.0f%%" }} null{{ $span }},
        normally {{ query $usual | first | value | printf "%.0f%%" }}
        {{- else }}moved most (PSI {{ .Value | printf "%.2f" }}{{ $span }}){{ end }}.{{ end }}
        {{- with printf "max({__name__=~'outcome_logloss_ratio|driftkeel_outcome_(error_rate|absolute_error)_ratio',%s})" $of | query }}
        The loss is {{ . | first | value | printf "%.2f" }} times the baseline's{{ $labeled }}.{{ end }}
      # While an alert only keeps firing, as after a promotion, its text stays as it last was.
      retrain: &retrain >-
        {{ $of := printf "model=%q,version=%q" $labels.model $labels.version -}}
        {{ $held := "" }}{{ $state := "" -}}
        {{ range printf "driftkeel_retrain_held{%s} == 1" $of | query }}{{ $held = .Labels.reason }}{{ end -}}
        {{ range printf "driftkeel_retrain_state{%s} == 1" $of | query }}{{ $state = .Labels.state }}{{ end -}}
        {{ $broken := printf "driftkeel_input_broken{%s} == 1" $of | query -}}
        {{ if eq $state "promoted" }}The retrain is done, and its new version has yet to take over.
        {{- else if eq $labels.retrain "off" }}{{ if $broken }}This looks like broken input. {{ end }}No retrain is set up.
        {{- else if printf "driftkeel_retrain_stopped{%s} == 1" $of | query -}}
        Retraining has stopped: two retrains in a row did not end the drift.
        {{- else if eq $held "broken_input" }}Retrain held: this looks like broken input.
        {{- else if eq $held "other_version_sound" }}Retrain held: another version is sound.
        {{- else if eq $held "sudden_shift" }}Retrain held: the change was sudden, and may be a bad deploy or a passing fault.
        {{- else if eq $held "few_labels" }}Retrain held: too few labels have come in since the change.
        {{- else if eq $held "cooldown" }}Retrain held: the last one was too recent.
        {{- else if eq $held "fleet_cap" }}Retrain held: too many models are retraining.
        {{- else if eq $held "paused" }}Retrain held: retraining is paused.
        {{- else if eq $held "awaiting_alert" }}The retrain starts with Alertmanager's next notification.
        {{- else if eq $state "held" }}Retrain held.
        {{- else if eq $state "sending" }}The retrain request has not reached the pipeline yet.
        {{- else if eq $state "delivered" }}Retrain started.
        {{- else if eq $state "rejected" }}The pipeline rejected the retrained model.
        {{- else if eq $state "failed" }}The retrain failed.
        {{- else if eq $state "expired" }}The pipeline never answered the retrain request.
        {{- else if eq $state "cancelled" }}The retrain was cancelled.
        {{- else if $broken }}This looks like broken input.
        {{- else if printf "driftkeel_other_version_sound{%s} == 1" $of | query }}No retrain starts meanwhile.
        {{- else if printf "driftkeel_outcome_cause{%[1]s,cause='mix'} unless on () psi_score{%[1]s} > driftkeel_psi_threshold" $of | query -}}
        Harder cases alone start no retrain.
        {{- else }}The dashboard shows whether a retrain has started.{{ end }}
      dashboard_url: &dashboard >-
        http://localhost:3000/d/driftkeel-model?var-model={{ urlquery $labels.model }}&var-version={{ urlquery $labels.version }}
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1

  # The state, and not the bare ratio: it allows for the number of labels, the ranking, and the model's own swings.
  - alert: ModelOutcomeDrift
    expr: |
      model:driftkeel_info:last_known
      and on (model, version) driftkeel_signal_state{signal="outcome", state="drift"} == 1
      or model:driftkeel_info:last_known
      and on (model, version, baseline) signal:driftkeel_drift:last_known{signal="outcome"}
    for: 2m
    keep_firing_for: 5m
    labels: *drift_labels
    annotations:
      summary: >-
        {{ $of := printf "model=%q,version=%q" $labels.model $labels.version -}}
        {{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}{{ with $labels.team }} ({{ . }}){{ end }}: predictions got worse
        {{- with printf "min(driftkeel_drift_onset_timestamp_seconds{%s,signal='outcome'})" $of | query }}
        since {{ (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" }}
        {{- if printf "0.98 * driftkeel_window_start_timestamp_seconds{%[1]s} + 0.02 * driftkeel_window_end_timestamp_seconds{%[1]s} > %[2]f"
        (print $of ",signal='outcome'") (first . | value) | query }}
        or earlier{{ end }}{{ end }}.
      description: >-
        {{ $of := printf "model=%q,version=%q" $labels.model $labels.version -}}
        {{ $window := "" }}{{ $labeled := "" -}}
        {{ with printf "min(driftkeel_first_row_timestamp_seconds{%s,signal='psi'})" $of | query -}}
        {{ $window = (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" | print " in the window from " }}{{ end -}}
        {{ with printf "min(driftkeel_first_row_timestamp_seconds{%s,signal='outcome'})" $of | query -}}
        {{ $labeled = (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" | print " for predictions from " -}}
        {{ with printf "min({__name__=~'driftkeel_(last_row|window_end)_timestamp_seconds',%s,signal='outcome'})" $of | query -}}
        {{ $labeled = (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" | print $labeled " to " }}{{ end }}{{ end -}}
        {{ if printf "driftkeel_other_version_sound{%[1]s} == 1 unless on () driftkeel_retrain_state{%[1]s,state='promoted'} == 1" $of | query -}}
        {{ if printf "driftkeel_newer_version_sound{%s} == 1" $of | query }}Finish the rollout: a newer
        {{- else }}Roll back: another{{ end }} version is sound on the same traffic. {{ end -}}
        {{ $ratio := printf "topk(1, {__name__=~'outcome_logloss_ratio|driftkeel_outcome_(error_rate|absolute_error)_ratio',%s})" $of | query -}}
        {{ $cause := printf "topk(1, driftkeel_outcome_cause{%s} == 1)" $of | query -}}
        {{ $broken := printf "driftkeel_input_broken{%s} == 1" $of | query -}}
        {{ if $broken }}The input looks broken. {{ end -}}
        {{ range printf "max by (measure) (driftkeel_quality_limit{%[1]s} and driftkeel_quality_missed{%[1]s} == 1)" $of | query -}}
        {{ .Labels.measure }} is {{ printf "max(driftkeel_%s{%s})" .Labels.measure $of | query | first | value | printf "%.3g" }}{{ $labeled }},
        under its limit of {{ .Value }}. {{ end -}}
        {{ $since := printf "max(driftkeel_quality_since_onset{%s,measure=" $of -}}
        {{ $auc := "" }}{{ $rates := "" -}}
        {{ with print $since "'auc'})" | query }}{{ $auc = . | first | value | printf "AUC %.2f since the change" -}}
        {{ with printf "max(driftkeel_baseline_auc{%s})" $of | query }}{{ $auc = . | first | value | printf "%s, was %.2f" $auc }}{{ end }}{{ end -}}
        {{ with print "100 * " $since "'observed_rate'})" | query }}{{ $rates = . | first | value | printf "%.3g%% positive since the change" -}}
        {{ with print "100 * " $since "'predicted_rate'})" | query }}{{ $rates = . | first | value | printf "%s, against %.3g%% predicted" $rates }}{{ end }}{{ end -}}
        {{ range $cause }}{{ if not (and $broken (eq .Labels.cause "mix")) -}}
        {{ if eq .Labels.cause "ranking" }}The model has lost ranking skill{{ with $auc }}: {{ . }}{{ $auc = "" }}{{ end }}
        {{- if printf "max(driftkeel_outcome_skill_ratio{%s}) < -0.5" $of | query }}.
        It ranks backwards, so check the labels{{ end }}
        {{- else if eq .Labels.cause "base_rate" }}The base rate moved{{ with $rates }}: {{ . }}{{ $rates = "" }}{{ end }}
        {{- else if eq .Labels.cause "calibration" }}The ranking holds, but the scores are off
        {{- else }}The inputs have moved to harder cases{{ end }}. {{ end }}{{ end -}}
        {{ with $ratio -}}
        {{ $name := . | first | label "__name__" -}}
        {{ if match "logloss" $name }}Log loss{{ else if match "rate" $name }}The error rate{{ else }}Absolute error{{ end }} is
        {{- with printf "max(driftkeel_outcome_ratio_since_onset{%s})" $of | query }}
        {{ . | first | value | printf "%.2f" }} times the baseline's since the change, and{{ end }}
        {{ . | first | value | printf "%.2f" }} times the baseline's{{ $labeled }}
        {{- with printf "max(driftkeel_samples{%s,signal='outcome'})" $of | query }},
        {{ . | first | value | printf "%.0f" }} labels{{ end }}.
        {{- else }}{{ if $cause }}Too few labels are mature to tell the loss.
        {{- else }}Drift was the last verdict, and there is no newer one.{{ end }}{{ end }}
        {{- with $auc }} {{ . }}.{{ end }}
        {{- with $rates }} {{ . }}.{{ end }}
        {{- with printf "max(psi_score{%s})" $of | query }}
        PSI {{ . | first | value | printf "%.2f" }}{{ $window }}.{{ end }}
      retrain: *retrain
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=2

  # Most often a bad deploy, so it asks for no retrain.
  - alert: ModelSuddenShift
    expr: |
      model:driftkeel_info:last_known
      and on (model, version) driftkeel_signal_state{signal="shift", state="drift"} == 1
      or model:driftkeel_info:last_known
      and on (model, version, baseline) signal:driftkeel_drift:last_known{signal="shift"}
    for: 2m
    keep_firing_for: 5m
    labels: *drift_labels
    annotations:
      summary: >-
        {{ $of := printf "model=%q,version=%q" $labels.model $labels.version -}}
        {{ $labels.model }}{{ if ne $labels.version (printf "%.8s" $labels.baseline) }} {{ $labels.version }}{{ end }}{{ with $labels.team }} ({{ . }}){{ end }}:
        sudden shift in {{ if eq $labels.task "binary" }}scores{{ else }}predictions{{ end }}
        {{- with printf "min(driftkeel_drift_onset_timestamp_seconds{%s,signal='shift'})" $of | query }}
        since {{ (. | first | value | toTime).Format "Mon 2 Jan 15:04 MST" }}{{ end }}.
      description: >-
        {{ $of := printf "model=%q,version=%q" $labels.model $labels.version -}}
        {{ if printf "driftkeel_retrain_state{%s,state='promoted'} == 1" $of | query }}A retrained version has yet to take over.
        {{- else if printf "driftkeel_other_version_sound{%s} == 1" $of | query -}}
        {{ if printf "driftkeel_newer_version_sound{%s} == 1" $of | query }}Finish the rollout: a newer
        {{- else }}Roll back: another{{ end }} version is sound on the same traffic.
        {{- else if printf "driftkeel_input_broken{%s} == 1" $of | query }}The input looks broken: mend what feeds the model.
        {{- else }}Look at what was deployed when it began, and roll back if that is the cause.{{ end }}
        {{ with printf "max(driftkeel_recent_psi{%s})" $of | query }}PSI {{ . | first | value | printf "%.2f" }} against the usual
        {{ if printf "driftkeel_window_start_timestamp_seconds{%s,signal='shift'} > driftkeel_drift_onset_timestamp_seconds" $of | query -}}
        in the last 7 days{{ else }}since the change{{ end }}
        {{- with printf "max(driftkeel_recent_psi_limit{%s})" $of | query }},
        limit {{ . | first | value | printf "%.2f" }}{{ end }}
        {{- with printf "max(driftkeel_samples{%s,signal='shift'})" $of | query }},
        {{ . | first | value | printf "%.0f" }} predictions{{ end }}.
        {{- else }}A shift was the last verdict, and there is no newer one.{{ end }}
        {{- $grown := "driftkeel_recent_share_ratio{of='current'} > ignoring (of) driftkeel_recent_share_ratio{of='usual'}" }}
        {{- range printf "topk(1, driftkeel_recent_bin_psi{%s} and %s)" $of $grown | query }}
        {{- $bin := printf "%s,bin=%q" $of .Labels.bin }}
        {{ if eq .Labels.bin "missing" }}Missing predictions
        {{- else if and (ne $labels.task "multiclass") (match "^[0-9]{2,3}: " .Labels.bin) -}}
        {{ if eq $labels.task "binary" }}Scores{{ else }}Predictions{{ end }}
        {{ .Labels.bin | reReplaceAll "^[0-9]+: " "" }}
        {{- else }}Class {{ .Labels.bin }}{{ end }} went
        {{- with printf "100 * max(driftkeel_recent_share_ratio{%s,of='usual'})" $bin | query }}
        from the usual {{ . | first | value | printf "%.0f%%" }}{{ end }}
        {{- with printf "100 * max(driftkeel_recent_share_ratio{%s,of='current'})" $bin | query }}
        to {{ . | first | value | printf "%.0f%%" }}{{ end }} in those hours.{{ end }}
        {{- range printf "topk(1, driftkeel_feature_psi_since_onset{%s} and driftkeel_feature_moved)" $of | query }}
        Feature {{ .Labels.feature }} moved most (PSI {{ .Value | printf "%.2f" }} since the change).{{ end }}
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=21
