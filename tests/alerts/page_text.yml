rule_files:
- ../../prometheus/rules/drift.yml

tests:
- name: a score shift with everything known about it
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7", baseline="b1", task="binary", retrain="alertmanager", team="growth", instance="a:1"}'}
  - {values: 0.41x9, series: 'psi_score{model="churn", version="v7"}'}
  - {values: 0.2x9, series: 'driftkeel_psi_threshold{model="churn", version="v7"}'}
  - {values: 18200x9, series: 'driftkeel_samples{model="churn", version="v7", signal="psi"}'}
  - {values: 1777945200x9, series: 'driftkeel_drift_onset_timestamp_seconds{model="churn", version="v7", signal="psi"}'}
  - {values: 0.3x9, series: 'driftkeel_bin_psi{model="churn", version="v7", bin="01: up to 0.05"}'}
  - {values: 0.1x9, series: 'driftkeel_bin_psi{model="churn", version="v7", bin="02: over 0.05"}'}
  - {values: 0.1x9, series: 'driftkeel_bin_share_ratio{model="churn", version="v7", bin="01: up to 0.05", of="baseline"}'}
  - {values: 0.34x9, series: 'driftkeel_bin_share_ratio{model="churn", version="v7", bin="01: up to 0.05", of="current"}'}
  - {values: 0.9x9, series: 'driftkeel_segment_psi{model="churn", version="v7", segment="region", value="EU"}'}
  - {values: 0.02x9, series: 'driftkeel_segment_psi_noise_floor{model="churn", version="v7", segment="region", value="EU"}'}
  - {values: 2x9, series: 'driftkeel_segment_psi{model="churn", version="v7", segment="region", value="tiny"}'}
  - {values: 3x9, series: 'driftkeel_segment_psi_noise_floor{model="churn", version="v7", segment="region", value="tiny"}'}
  - {values: 2.5x9, series: 'driftkeel_feature_psi{model="churn", version="v7", feature="tenure"}'}
  - {values: 0.02x9, series: 'driftkeel_feature_psi_noise_floor{model="churn", version="v7", feature="tenure"}'}
  - {values: 0x9, series: 'driftkeel_feature_missing_ratio{model="churn", version="v7", feature="tenure", of="baseline"}'}
  - {values: 0.31x9, series: 'driftkeel_feature_missing_ratio{model="churn", version="v7", feature="tenure", of="current"}'}
  - {values: 1.02x9, series: 'outcome_logloss_ratio{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_retrain_state{model="churn", version="v7", state="held"}'}
  - {values: 1x9, series: 'driftkeel_retrain_held{model="churn", version="v7", reason="broken_input"}'}
  alert_rule_test:
  - alertname: ModelDataDrift
    eval_time: 5m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, baseline: b1, task: binary, retrain: alertmanager, team: growth, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7 (growth): scores shifted since Tue 5 May 01:40 UTC.'
        description: >-
          PSI 0.41, limit 0.20, 18.2k predictions. Scores up to 0.05 went from 10% to 34%. It moved most in region EU.
          Feature tenure is 31% null, normally 0%. Last outcome ratio 1.02.
        retrain: 'Retrain held: this looks like broken input.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1

- name: names that would break a query or a link
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="a\"} & b\\", version="1", task="multiclass", retrain="off"}'}
  - {values: 0.5x9, series: 'psi_score{model="a\"} & b\\", version="1"}'}
  - {values: 0.3x9, series: 'driftkeel_bin_psi{model="a\"} & b\\", version="1", bin="10: \"%s\""}'}
  - {values: 0.4x9, series: 'driftkeel_bin_share_ratio{model="a\"} & b\\", version="1", bin="10: \"%s\"", of="baseline"}'}
  - {values: 0.7x9, series: 'driftkeel_bin_share_ratio{model="a\"} & b\\", version="1", bin="10: \"%s\"", of="current"}'}
  alert_rule_test:
  - alertname: ModelDataDrift
    eval_time: 5m
    exp_alerts:
    - exp_labels: {model: 'a"} & b\', version: '1', task: multiclass, retrain: 'off', job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'a"} & b\ 1: predictions shifted.'
        description: 'PSI 0.50. Class 10: "%s" went from 40% to 70%.'
        retrain: No retrain is set up.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=a%22%7D+%26+b%5C&var-version=1
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1

- name: worse outcomes, and then no verdict
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7", retrain="direct"}'}
  - {values: 1x5 0x4, series: 'driftkeel_signal_state{model="churn", version="v7", signal="outcome", state="drift"}'}
  - {values: _x6 1x4, series: 'driftkeel_signal_reason{model="churn", version="v7", signal="outcome", reason="read_failed"}'}
  - {values: 1.71x5 stale, series: 'outcome_logloss_ratio{model="churn", version="v7"}'}
  - {values: 1777945200x5 stale, series: 'driftkeel_drift_onset_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 1777945200x9, series: 'driftkeel_window_start_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 1778550000x9, series: 'driftkeel_window_end_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 1.3x9, series: 'driftkeel_outcome_threshold{model="churn", version="v7"}'}
  - {values: 940x5 stale, series: 'driftkeel_samples{model="churn", version="v7", signal="outcome"}'}
  - {values: 2.4x5 stale, series: 'driftkeel_outcome_ratio_since_onset{model="churn", version="v7"}'}
  - {values: 1x5 stale, series: 'driftkeel_outcome_cause{model="churn", version="v7", cause="ranking"}'}
  - {values: 0.55x5 stale, series: 'driftkeel_auc{model="churn", version="v7"}'}
  - {values: 0.84x9, series: 'driftkeel_baseline_auc{model="churn", version="v7"}'}
  - {values: 0.262x5 stale, series: 'driftkeel_observed_rate{model="churn", version="v7"}'}
  - {values: 0.25x5 stale, series: 'driftkeel_predicted_rate{model="churn", version="v7"}'}
  - {values: 0.03x5 stale, series: 'psi_score{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_retrain_state{model="churn", version="v7", state="delivered"}'}
  alert_rule_test:
  - alertname: ModelOutcomeDrift
    eval_time: 5m
    exp_alerts:
    - exp_labels: &labels {model: churn, version: v7, retrain: direct, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: predictions got worse since Tue 5 May 01:40 UTC or earlier.'
        description: >-
          Log loss is 1.71 times the baseline's, limit 1.30, 940 labels. Since the change it is 2.40 times.
          The model has lost ranking skill. AUC 0.55, normally 0.84. Observed rate 26.2%, predicted 25%. PSI 0.03.
        retrain: Retrain started.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=2
  - alertname: ModelOutcomeDrift
    eval_time: 9m
    exp_alerts:
    - exp_labels: *labels
      exp_annotations:
        summary: 'churn v7: predictions got worse.'
        description: Drift was the last verdict, and there is no newer one.
        retrain: Retrain started.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=2
