rule_files:
- ../../prometheus/rules/drift.yml
- ../../prometheus/rules/models.yml

group_eval_order: [driftkeel-drift, driftkeel-models]

tests:
- name: a score shift with everything known about it
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7", baseline="b1", task="binary", retrain="alertmanager", team="growth", instance="a:1"}'}
  - {values: 0.41x9, series: 'psi_score{model="churn", version="v7"}'}
  - {values: 0.2x9, series: 'driftkeel_psi_threshold{model="churn", version="v7"}'}
  - {values: 18200x9, series: 'driftkeel_samples{model="churn", version="v7", signal="psi"}'}
  - {values: 1777945200x9, series: 'driftkeel_drift_onset_timestamp_seconds{model="churn", version="v7", signal="psi"}'}
  - {values: 1777856400x9, series: 'driftkeel_first_row_timestamp_seconds{model="churn", version="v7", signal="psi"}'}
  - {values: 1777860000x9, series: 'driftkeel_first_row_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 1777946400x9, series: 'driftkeel_window_end_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 0.1x9, series: 'driftkeel_bin_share_ratio{model="churn", version="v7", bin="01: up to 0.05", of="baseline"}'}
  - {values: 0.27x9, series: 'driftkeel_bin_share_ratio{model="churn", version="v7", bin="01: up to 0.05", of="current"}'}
  - {values: 0.34x9, series: 'driftkeel_bin_share_ratio{model="churn", version="v7", bin="01: up to 0.05", of="since_onset"}'}
  - {values: 0.9x9, series: 'driftkeel_segment_psi{model="churn", version="v7", segment="region", value="EU"}'}
  - {values: 1x9, series: 'driftkeel_segment_moved{model="churn", version="v7", segment="region", value="EU"}'}
  - {values: 2x9, series: 'driftkeel_segment_psi{model="churn", version="v7", segment="region", value="tiny"}'}
  - {values: 2.5x9, series: 'driftkeel_feature_psi{model="churn", version="v7", feature="tenure"}'}
  - {values: 1x9, series: 'driftkeel_feature_moved{model="churn", version="v7", feature="tenure"}'}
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
          PSI 0.41 in the window from Mon 4 May 01:00 UTC, limit 0.20, 18200 predictions. Scores up to 0.05 went from 10% to 34% since
          the change. It moved most in region EU (PSI 0.90 in the window from Mon 4 May 01:00 UTC).
          Feature tenure is 31% null in the window from Mon 4 May 01:00 UTC, normally 0%.
          The loss is 1.02 times the baseline's for predictions from Mon 4 May 02:00 UTC to Tue 5 May 02:00 UTC.
        retrain: 'Retrain held: this looks like broken input.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1

- name: a PSI that has dipped under its limit
  interval: 1m
  input_series:
  - {values: 1x20, series: 'driftkeel_model_info{model="churn", version="v7", baseline="b1", task="binary", retrain="off"}'}
  - {values: 1x4 0x15, series: 'driftkeel_signal_state{model="churn", version="v7", signal="psi", state="drift"}'}
  - {values: 0.21x4 0.19x15, series: 'psi_score{model="churn", version="v7"}'}
  - {values: _x5 1x15, series: 'driftkeel_psi_just_under_limit{model="churn", version="v7"}'}
  - {values: 0.2x20, series: 'driftkeel_psi_threshold{model="churn", version="v7"}'}
  - {values: 18200x20, series: 'driftkeel_samples{model="churn", version="v7", signal="psi"}'}
  alert_rule_test:
  - alertname: ModelDataDrift
    eval_time: 15m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, baseline: b1, task: binary, retrain: 'off', job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: scores shifted.'
        description: PSI 0.19, limit 0.20, 18200 predictions. It was above the limit, and this lasts until it is a tenth under.
        retrain: No retrain is set up.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1

- name: names that would break a query or a link
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="a\"} & b\\", version="1", task="multiclass", retrain="off"}'}
  - {values: 0.5x9, series: 'psi_score{model="a\"} & b\\", version="1"}'}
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
  - {values: 1777945200x9, series: 'driftkeel_first_row_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 1778202000x9, series: 'driftkeel_first_row_timestamp_seconds{model="churn", version="v7", signal="psi"}'}
  - {values: 1.3x9, series: 'driftkeel_outcome_threshold{model="churn", version="v7"}'}
  - {values: 940x5 stale, series: 'driftkeel_samples{model="churn", version="v7", signal="outcome"}'}
  - {values: 2.4x5 stale, series: 'driftkeel_outcome_ratio_since_onset{model="churn", version="v7"}'}
  - {values: 1x5 stale, series: 'driftkeel_outcome_cause{model="churn", version="v7", cause="ranking"}'}
  - {values: 0.04x5 stale, series: 'driftkeel_outcome_skill_ratio{model="churn", version="v7"}'}
  - {values: 0.6x9, series: 'driftkeel_quality_limit{model="churn", version="v7", measure="recall"}'}
  - {values: 1x5 stale, series: 'driftkeel_quality_missed{model="churn", version="v7", measure="recall"}'}
  - {values: 0.412x5 stale, series: 'driftkeel_recall{model="churn", version="v7"}'}
  - {values: 0.51x5 stale, series: 'driftkeel_quality_since_onset{model="churn", version="v7", measure="auc"}'}
  - {values: 0.84x9, series: 'driftkeel_baseline_auc{model="churn", version="v7"}'}
  - {values: 0.262x5 stale, series: 'driftkeel_quality_since_onset{model="churn", version="v7", measure="observed_rate"}'}
  - {values: 0.25x5 stale, series: 'driftkeel_quality_since_onset{model="churn", version="v7", measure="predicted_rate"}'}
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
          recall is 0.412 for predictions from Tue 5 May 01:40 UTC to Tue 12 May 01:40 UTC, under its limit of 0.6.
          The model has lost ranking skill: AUC 0.51 since the change, was 0.84.
          Log loss is 2.40 times the baseline's since the change, and 1.71 times the baseline's for predictions from
          Tue 5 May 01:40 UTC to Tue 12 May 01:40 UTC, 940 labels.
          26.2% positive since the change, against 25% predicted. PSI 0.03 in the window from Fri 8 May 01:00 UTC.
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

- name: a base rate that the window would dilute
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7", retrain="direct"}'}
  - {values: 1x9, series: 'driftkeel_signal_state{model="churn", version="v7", signal="outcome", state="drift"}'}
  - {values: 1.1x9, series: 'outcome_logloss_ratio{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_outcome_cause{model="churn", version="v7", cause="base_rate"}'}
  - {values: 0.29x9, series: 'driftkeel_observed_rate{model="churn", version="v7"}'}
  - {values: 0.52x9, series: 'driftkeel_quality_since_onset{model="churn", version="v7", measure="observed_rate"}'}
  - {values: 0.25x9, series: 'driftkeel_quality_since_onset{model="churn", version="v7", measure="predicted_rate"}'}
  - {values: 0.8x9, series: 'driftkeel_quality_since_onset{model="churn", version="v7", measure="auc"}'}
  alert_rule_test:
  - alertname: ModelOutcomeDrift
    eval_time: 5m
    exp_alerts:
    - exp_labels: *labels
      exp_annotations:
        summary: 'churn v7: predictions got worse.'
        description: >-
          The base rate moved: 52% positive since the change, against 25% predicted. Log loss is 1.10 times the baseline's.
          AUC 0.80 since the change.
        retrain: The dashboard shows whether a retrain has started.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=2

- name: harder cases
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7", retrain="direct"}'}
  - {values: 1x9, series: 'driftkeel_signal_state{model="churn", version="v7", signal="outcome", state="drift"}'}
  - {values: 1.35x9, series: 'outcome_logloss_ratio{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_outcome_cause{model="churn", version="v7", cause="mix"}'}
  - {values: 0.15x9, series: 'psi_score{model="churn", version="v7"}'}
  - {values: 0.2x9, series: 'driftkeel_psi_threshold{model="churn", version="v7"}'}
  alert_rule_test:
  - alertname: ModelOutcomeDrift
    eval_time: 5m
    exp_alerts:
    - exp_labels: *labels
      exp_annotations:
        summary: 'churn v7: predictions got worse.'
        description: The inputs have moved to harder cases. Log loss is 1.35 times the baseline's. PSI 0.15.
        retrain: Harder cases alone start no retrain.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=2

- name: a stuck output, which is not harder cases
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7", retrain="direct"}'}
  - {values: 1x9, series: 'driftkeel_signal_state{model="churn", version="v7", signal="outcome", state="drift"}'}
  - {values: 1.35x9, series: 'outcome_logloss_ratio{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_outcome_cause{model="churn", version="v7", cause="mix"}'}
  - {values: 1x9, series: 'driftkeel_input_broken{model="churn", version="v7", cause="constant_output"}'}
  - {values: 1777860000x9, series: 'driftkeel_first_row_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 1777946400x9, series: 'driftkeel_last_row_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  - {values: 1778550000x9, series: 'driftkeel_window_end_timestamp_seconds{model="churn", version="v7", signal="outcome"}'}
  alert_rule_test:
  - alertname: ModelOutcomeDrift
    eval_time: 5m
    exp_alerts:
    - exp_labels: *labels
      exp_annotations:
        summary: 'churn v7: predictions got worse.'
        description: >-
          The input looks broken. Log loss is 1.35 times the baseline's for predictions from Mon 4 May 02:00 UTC to
          Tue 5 May 02:00 UTC.
        retrain: This looks like broken input.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=2

- name: a sudden shift of a class, and then no predictions to read
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7", task="multiclass", team="growth"}'}
  - {values: 1x5 stale, series: 'driftkeel_signal_state{model="churn", version="v7", signal="shift", state="drift"}'}
  - {values: _x6 1x4, series: 'driftkeel_signal_reason{model="churn", version="v7", signal="psi", reason="read_failed"}'}
  - {values: 1777945200x5 stale, series: 'driftkeel_drift_onset_timestamp_seconds{model="churn", version="v7", signal="shift"}'}
  - {values: 1.3x5 stale, series: 'driftkeel_recent_psi{model="churn", version="v7"}'}
  - {values: 0.25x5 stale, series: 'driftkeel_recent_psi_limit{model="churn", version="v7"}'}
  - {values: 1200x5 stale, series: 'driftkeel_samples{model="churn", version="v7", signal="shift"}'}
  - {values: 2.1x5 stale, series: 'driftkeel_feature_psi_since_onset{model="churn", version="v7", feature="usage"}'}
  - {values: 1x5 stale, series: 'driftkeel_feature_moved{model="churn", version="v7", feature="usage"}'}
  - {values: 3x5 stale, series: 'driftkeel_feature_psi_since_onset{model="churn", version="v7", feature="hour"}'}
  - {values: 0.9x5 stale, series: 'driftkeel_recent_bin_psi{model="churn", version="v7", bin="REFUND"}'}
  - {values: 0.4x5 stale, series: 'driftkeel_recent_bin_psi{model="churn", version="v7", bin="SEARCH"}'}
  - {values: 0.1x5 stale, series: 'driftkeel_recent_share_ratio{model="churn", version="v7", bin="REFUND", of="usual"}'}
  - {values: 0.6x5 stale, series: 'driftkeel_recent_share_ratio{model="churn", version="v7", bin="REFUND", of="current"}'}
  alert_rule_test:
  - alertname: ModelSuddenShift
    eval_time: 5m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: multiclass, team: growth, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7 (growth): sudden shift in predictions since Tue 5 May 01:40 UTC.'
        description: >-
          Look at what was deployed when it began, and roll back if that is the cause. PSI 1.30 against the usual since
          the change, limit 0.25, 1200 predictions. Class REFUND went from the usual 10% to 60% in those hours.
          Feature usage moved most (PSI 2.10 since the change).
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=21
  - alertname: ModelSuddenShift
    eval_time: 9m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: multiclass, team: growth, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7 (growth): sudden shift in predictions.'
        description: >-
          Look at what was deployed when it began, and roll back if that is the cause. A shift was the last verdict, and
          there is no newer one.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=21

- name: beside a sound version that is newer
  interval: 1m
  input_series:
  - {values: 1x5, series: 'driftkeel_model_info{model="churn", version="v7", task="binary", retrain="alertmanager"}'}
  - {values: 0.5x5, series: 'psi_score{model="churn", version="v7"}'}
  - {values: 1x5, series: 'driftkeel_other_version_sound{model="churn", version="v7"}'}
  - {values: 1x5, series: 'driftkeel_newer_version_sound{model="churn", version="v7"}'}
  alert_rule_test:
  - alertname: ModelDataDrift
    eval_time: 4m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: binary, retrain: alertmanager, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: scores shifted.'
        description: 'Finish the rollout: a newer version is sound on the same traffic. PSI 0.50.'
        retrain: 'No retrain starts meanwhile.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1

- name: beside a sound version, then held as sudden, then retrained
  interval: 1m
  input_series:
  - {values: 1x20, series: 'driftkeel_model_info{model="churn", version="v7", task="binary", retrain="alertmanager"}'}
  - {values: 0.5x20, series: 'psi_score{model="churn", version="v7"}'}
  - {values: 1x20, series: 'driftkeel_signal_state{model="churn", version="v7", signal="shift", state="drift"}'}
  - {values: 0.8x20, series: 'driftkeel_recent_psi{model="churn", version="v7"}'}
  - {values: 0.5x20, series: 'driftkeel_recent_bin_psi{model="churn", version="v7", bin="10: over 0.9"}'}
  - {values: 0.1x20, series: 'driftkeel_recent_share_ratio{model="churn", version="v7", bin="10: over 0.9", of="usual"}'}
  - {values: 0.45x20, series: 'driftkeel_recent_share_ratio{model="churn", version="v7", bin="10: over 0.9", of="current"}'}
  - {values: 1x9 0x4 1x5, series: 'driftkeel_other_version_sound{model="churn", version="v7"}'}
  - {values: _x5 1x9 0x5, series: 'driftkeel_retrain_state{model="churn", version="v7", state="held"}'}
  - {values: _x5 0x9 1x5, series: 'driftkeel_retrain_state{model="churn", version="v7", state="promoted"}'}
  - {values: _x5 1x4 stale, series: 'driftkeel_retrain_held{model="churn", version="v7", reason="other_version_sound"}'}
  - {values: _x10 1x4 stale, series: 'driftkeel_retrain_held{model="churn", version="v7", reason="sudden_shift"}'}
  alert_rule_test:
  - alertname: ModelSuddenShift
    eval_time: 4m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: binary, retrain: alertmanager, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: sudden shift in scores.'
        description: >-
          Roll back: another version is sound on the same traffic. PSI 0.80 against the usual since the change.
          Scores over 0.9 went from the usual 10% to 45% in those hours.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=21
  - alertname: ModelDataDrift
    eval_time: 4m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: binary, retrain: alertmanager, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: scores shifted.'
        description: 'Roll back: another version is sound on the same traffic. PSI 0.50.'
        retrain: 'No retrain starts meanwhile.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1
  - alertname: ModelDataDrift
    eval_time: 9m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: binary, retrain: alertmanager, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: scores shifted.'
        description: 'Roll back: another version is sound on the same traffic. PSI 0.50.'
        retrain: 'Retrain held: another version is sound.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1
  - alertname: ModelDataDrift
    eval_time: 14m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: binary, retrain: alertmanager, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: scores shifted.'
        description: 'PSI 0.50.'
        retrain: 'Retrain held: the change was sudden, and may be a bad deploy or a passing fault.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1
  - alertname: ModelDataDrift
    eval_time: 19m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: binary, retrain: alertmanager, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: scores shifted.'
        description: 'PSI 0.50.'
        retrain: 'The retrain is done, and its new version has yet to take over.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1
  - alertname: ModelSuddenShift
    eval_time: 19m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, task: binary, retrain: alertmanager, job: driftkeel, severity: critical}
      exp_annotations:
        summary: 'churn v7: sudden shift in scores.'
        description: >-
          A retrained version has yet to take over. PSI 0.80 against the usual since the change.
          Scores over 0.9 went from the usual 10% to 45% in those hours.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=21

- name: stopped predictions, until the newest has left the window
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_signal_reason{model="churn", version="v7", signal="psi", reason="predictions_stopped"}'}
  - {values: 1777945200x6 stale, series: 'driftkeel_last_prediction_timestamp_seconds{model="churn", version="v7"}'}
  alert_rule_test:
  - alertname: ModelPredictionsStopped
    eval_time: 6m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, job: driftkeel, severity: warning}
      exp_annotations:
        summary: 'churn v7: predictions have stopped.'
        description: >-
          The newest is from Tue 5 May 01:40 UTC. More were due by now. Check that the model serves, and that its
          predictions are recorded.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=22
  - alertname: ModelPredictionsStopped
    eval_time: 9m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, job: driftkeel, severity: warning}
      exp_annotations:
        summary: 'churn v7: predictions have stopped.'
        description: 'More were due by now. Check that the model serves, and that its predictions are recorded.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=22

- name: stopped predictions, because a version with no baseline took over
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_signal_reason{model="churn", version="v7", signal="psi", reason="predictions_stopped"}'}
  - {values: 500+50x9, series: 'driftkeel_unmatched_predictions{model="churn", version="v8"}'}
  alert_rule_test:
  - alertname: ModelPredictionsStopped
    eval_time: 6m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, job: driftkeel, severity: warning}
      exp_annotations:
        summary: 'churn v7: predictions have stopped.'
        description: 'Version v8 has made predictions, and nothing checks them: give it a baseline.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=22

- name: stopped predictions, while a retired version is still in the window
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_model_info{model="churn", version="v7"}'}
  - {values: 1x9, series: 'driftkeel_signal_reason{model="churn", version="v7", signal="psi", reason="predictions_stopped"}'}
  - {values: 500x9, series: 'driftkeel_unmatched_predictions{model="churn", version="v6"}'}
  alert_rule_test:
  - alertname: ModelPredictionsStopped
    eval_time: 6m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, job: driftkeel, severity: warning}
      exp_annotations:
        summary: 'churn v7: predictions have stopped.'
        description: 'More were due by now. Check that the model serves, and that its predictions are recorded.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=22

- name: a past that cannot be read
  interval: 1m
  input_series:
  - {values: 1x12, series: 'driftkeel_model_info{model="churn", version="v7"}'}
  - {values: 1x12, series: 'driftkeel_signal_state{model="churn", version="v7", signal="shift", state="error"}'}
  alert_rule_test:
  - alertname: ModelMonitorBlind
    eval_time: 12m
    exp_alerts:
    - exp_labels: {model: churn, version: v7, signal: shift, job: driftkeel, severity: warning}
      exp_annotations:
        summary: 'churn v7: the shift signal cannot be read.'
        description: >-
          Its past cannot be read, so a sudden shift would go unseen. The exporter's status page names the cause.
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=3

- name: promoted before a scrape saw the request, so that the alert keeps its first text
  interval: 1m
  input_series:
  - {values: 1x9, series: 'driftkeel_models{job="driftkeel"}'}
  - {values: 1x3 stale, series: 'driftkeel_model_info{job="driftkeel", model="churn", version="v7", retrain="direct"}'}
  - {values: 0.5x3 stale, series: 'psi_score{model="churn", version="v7"}'}
  - {values: _x4 1x5, series: 'driftkeel_model_info{job="driftkeel", model="churn", version="v8", retrain="direct"}'}
  alert_rule_test:
  - alertname: ModelDataDrift
    eval_time: 7m
    exp_alerts:
    - exp_labels: *labels
      exp_annotations:
        summary: 'churn v7: predictions shifted.'
        description: PSI 0.50.
        retrain: 'The dashboard shows whether a retrain has started.'
        dashboard_url: http://localhost:3000/d/driftkeel-model?var-model=churn&var-version=v7
        runbook_url: http://localhost:3000/d/driftkeel-runbooks?viewPanel=1
