# The monitor itself is down or unwell.
groups:
- name: driftkeel-exporter
  rules:
  # A share of the scrapes, so that a crash loop counts as down. This alert mutes its models' alerts, so it
  # fires only when no exporter of the shard answers.
  - alert: DriftkeelDown
    expr: max by (shard) (avg_over_time(up{job="driftkeel"}[5m])) < 0.5
    for: 2m
    labels: &critical
      job: driftkeel
      severity: critical
    annotations:
      summary: driftkeel{{ with $labels.shard }} shard {{ . }}{{ end }} is down.
      description: Prometheus cannot scrape it. Its models are not checked, and no retrain can start.
      dashboard_url: &dashboard http://localhost:3000/d/driftkeel-health
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=13

  # An exporter that is down beside one of the same shard which is not.
  - record: instance:driftkeel_up:down_beside_another
    expr: |
      avg_over_time(up{job="driftkeel"}[5m]) < 0.5
      and up{job="driftkeel"}
      and on (shard) avg_over_time(up{job="driftkeel"}[5m]) >= 0.5

  # The other is no replica if it lacks models. A shard whose pod is gone has no target, so it has no `up` either.
  - alert: DriftkeelPartlyDown
    expr: |
      group(
        instance:driftkeel_up:down_beside_another
        and on () (model:driftkeel_info:last_known unless on (model) driftkeel_model_info)
        or count(group by (shard) (driftkeel_shards or up{job="driftkeel", shard!=""})) < max(driftkeel_shards)
      )
    for: 5m
    labels: *critical
    annotations:
      summary: Some of driftkeel's exporters are down or missing.
      description: Their models are not checked. The others carry on.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=14

  - alert: DriftkeelReplicaDown
    expr: |
      group by (instance, shard) (instance:driftkeel_up:down_beside_another)
      unless on () ALERTS{alertname="DriftkeelPartlyDown"}
    for: 5m
    labels:
      job: driftkeel
      severity: warning
    annotations:
      summary: driftkeel's replica at {{ $labels.instance }} is down.
      description: Another checks its models and sends their retrains. If that one fails too, nothing does.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=24

  - alert: DriftkeelNotScraped
    expr: absent(up{job="driftkeel"})
    for: 5m
    labels: *critical
    annotations:
      summary: Prometheus has no target for driftkeel.
      description: No scrape job called driftkeel finds an exporter, so silence means nothing.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=15

  # `or`: the target answers, but is some other program, or its metrics are dropped on the way.
  - alert: DriftkeelModelsUnreported
    expr: |
      max by (instance, shard) (
        instance:driftkeel_models:unreported > 0
        or up{job="driftkeel"} == 1 unless on (job, instance) driftkeel_models
      )
    for: 15m
    keep_firing_for: 5m
    labels: *critical
    annotations:
      summary: driftkeel at {{ $labels.instance }} answers, but models are missing from its metrics.
      description: Their first evaluation has not ended, or their series are dropped. They are not checked.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=16

  - alert: DriftkeelConfigRefused
    expr: min by (instance, shard) (driftkeel_config_last_reload_successful) == 0
    for: 5m
    keep_firing_for: 5m
    labels:
      job: driftkeel
      severity: warning
    annotations:
      summary: driftkeel at {{ $labels.instance }} refused its changed config.
      description: It runs on the old one, and would not start again after a restart.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=17

  - alert: DriftkeelStoreFailing
    expr: min by (instance, shard) (driftkeel_store_healthy) == 0
    for: 5m
    keep_firing_for: 5m
    labels: *critical
    annotations:
      summary: driftkeel at {{ $labels.instance }} cannot use its store.
      description: It cannot record retrain requests or new baselines.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=18

  - alert: DriftkeelModelsUnmonitored
    expr: |
      max(driftkeel_unmonitored_models) > 0 or min(driftkeel_discovery_successful) == 0
    for: 15m
    keep_firing_for: 5m
    labels:
      job: driftkeel
      severity: warning
    annotations:
      summary: Models may be predicting that driftkeel does not monitor.
      description: >-
        {{ with query "max(driftkeel_unmonitored_models) > 0" -}}
        Their source has {{ . | first | value }} that the config does not cover.
        {{- else }}Discovery fails, or finds no model.{{ end }} The exporter's status page says more.
      dashboard_url: *dashboard
      runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=23
