"""Each alert's life, through `promtool test rules`. A series has one sample a minute."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from driftkeel.baselines.baseline import Baseline, named_version
from driftkeel.config.values import parse_duration
from driftkeel.replay.events import PAGE_LINGERS, WARNING_DELAYS
from tests.support.project.catalog import CATALOG
from tests.support.services.servers import debian_program

RULES = sorted(Path(__file__).parents[2].glob("prometheus/rules/*.yml"))
TARGET = {"job": "driftkeel", "instance": "a:9794"}
CHURN = {"model": "churn", "version": "v7"}
ALWAYS = "1x200"


def series(name, values, **labels):
    pairs = ",".join(f'{key}="{value}"' for key, value in (TARGET | labels).items())
    return {"series": f"{name}{{{pairs}}}", "values": values}


def exporter(values=ALWAYS, up=ALWAYS, **labels):
    return [series("up", up, **labels), series("driftkeel_models", values, **labels)]


def of_churn(name, values, **labels):
    return series(name, values, **(CHURN | labels))


def info(values=ALWAYS, **labels):
    return of_churn("driftkeel_model_info", values, **({"baseline": "b1", "retrain": "off"} | labels))


def state(name, values, signal="psi", **labels):
    return of_churn("driftkeel_signal_state", values, signal=signal, state=name, **labels)


def reason(name, values, signal="psi"):
    return of_churn("driftkeel_signal_reason", values, signal=signal, reason=name)


def drift(signal, values, **labels):
    """What the exporter publishes for a signal, where 1 in `values` is drift and 0 is stable."""
    score = re.sub(r"(?<![x\d])1(?!\d)", "0.5", values)
    return [state("drift", values, signal, **labels), *[of_churn("psi_score", score, **labels)] * (signal == "psi")]


def promtool(*words):
    result = subprocess.run([debian_program("promtool", package="prometheus"), *words], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def expect(tmp_path):
    """Check, at each minute named, all the alerts that are active, as {"Name": "firing" or "pending"}."""

    def run(inputs, timeline, by="alertname"):
        query = f'count by ({by}, alertstate) (ALERTS{{alertname!="DriftkeelHeartbeat"}})'
        checks = [
            {
                "expr": query,
                "eval_time": f"{minute}m",
                "exp_samples": [
                    {"labels": f'{{{by}="{name}",alertstate="{phase}"}}', "value": 1} for name, phase in active.items()
                ],
            }
            for minute, active in timeline.items()
        ]
        document = {
            "rule_files": list(map(str, RULES)),
            "group_eval_order": [f"driftkeel-{path.stem}" for path in RULES],
            "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}],
        }
        (tmp_path / "test.yml").write_text(yaml.safe_dump(document))
        promtool("test", "rules", tmp_path / "test.yml")

    return run


@pytest.mark.parametrize(
    ("signal", "alert"), [("psi", "ModelDataDrift"), ("shift", "ModelSuddenShift"), ("outcome", "ModelOutcomeDrift")]
)
class TestDrift:
    def test_is_quiet_then_pending_firing_and_recovered(self, expect, signal, alert):
        inputs = [*exporter(), info(), *drift(signal, "0x4 1x9 0x20")]
        expect(inputs, {4: {}, 5: {alert: "pending"}, 7: {alert: "firing"}, 19: {alert: "firing"}, 21: {}})

    def test_one_reading_pages_nobody(self, expect, signal, alert):
        expect([*exporter(), info(), *drift(signal, "0 1 0x9")], {1: {alert: "pending"}, 2: {}, 4: {}})

    def test_one_dip_does_not_end_it(self, expect, signal, alert):
        expect([*exporter(), info(), *drift(signal, "1x4 0 1x9")], {key: {alert: "firing"} for key in (5, 6, 7)})

    @pytest.mark.parametrize("before", [0, 4], ids=["while pending", "while firing"])
    def test_one_missed_scrape_changes_nothing(self, expect, signal, alert, before):
        gap = f"1x{before} stale 1x20"
        inputs = [*exporter(gap, up=f"1x{before} 0 1x20"), info(gap), *drift(signal, gap)]
        expect(inputs, {key: {alert: "firing"} for key in range(2, 9)})

    def test_outlasts_a_failing_source(self, expect, signal, alert):
        inputs = [*exporter(), info(), *drift(signal, "1x4 stale _x39 0x20")]
        inputs.append(reason("read_failed", "_x5 1x39 stale", signal))
        expect(inputs, {44: {alert: "firing"}, 51: {}})

    def test_ends_when_the_window_is_only_noisy(self, expect, signal, alert):
        inputs = [*exporter(), info(), *drift(signal, "1x4 stale"), reason("noisy", "_x5 1x20", signal)]
        expect(inputs, {4: {alert: "firing"}, 11: {}})

    def test_outlasts_a_dead_exporter_and_its_slow_start(self, expect, signal, alert):
        inputs = exporter("1x4 stale _x24 1x40", up="1x4 0x24 1x40")
        inputs += [info("1x4 stale _x34 1x30"), *drift(signal, "1x4 stale _x34 0x30")]
        timeline = {
            29: {alert: "firing", "DriftkeelDown": "firing"},
            39: {alert: "firing", "DriftkeelModelsUnreported": "pending"},
            46: {},
        }
        expect(inputs, timeline)

    @pytest.mark.parametrize("version", ["v8", "v7"])
    def test_ends_with_its_baseline(self, expect, signal, alert, version):
        inputs = [*exporter(), info("1x4 stale"), *drift(signal, "1x4 stale")]
        inputs += [info("_x5 1x20", version=version, baseline="b2"), reason("no_data", "_x5 1x20", signal)]
        expect(inputs, {4: {alert: "firing"}, 11: {}})

    def test_ends_when_the_model_is_removed(self, expect, signal, alert):
        inputs = [*exporter("2x4 1x20"), info(model="other"), info("1x4 stale"), *drift(signal, "1x4 stale")]
        expect(inputs, {4: {alert: "firing"}, 11: {}})

    @pytest.mark.parametrize("up", [ALWAYS, "1x4 0x9 1x20"], ids=["at once", "while the exporter is down"])
    def test_ends_when_its_version_retires(self, expect, signal, alert, up):
        back = 5 if up == ALWAYS else 15
        reported = ALWAYS if up == ALWAYS else "1x4 stale _x9 1x20"
        inputs = [*exporter(reported, up), info(reported, version="v8", baseline="b2")]
        inputs += [info("1x4 stale"), *drift(signal, "1x4 stale")]
        expect(inputs, {4: {alert: "firing"}, back + 6: {}})

    def test_outlasts_a_restart_that_reads_the_past(self, expect, signal, alert):
        inputs = [*exporter(), info(), *drift(signal, "1x4 0x40"), reason("reading_past", "_x5 1x19 stale", signal)]
        expect(inputs, {24: {alert: "firing"}, 31: {}})

    def test_stays_one_alert_when_the_exporter_moves(self, expect, signal, alert):
        old, new = {"instance": "a:1", "pod": "a"}, {"instance": "b:1", "pod": "b"}
        inputs = [*exporter("1x5 stale", "1x5 stale", **old), info("1x5 stale", **old)]
        inputs += [*exporter("_x4 1x20", "_x4 1x20", **new), info("_x4 1x20", **new)]
        inputs += [*drift(signal, "1x5 stale", **old), *drift(signal, "_x4 1x20", **new)]
        expect(inputs, {key: {alert: "firing"} for key in range(2, 14)})

    def test_judges_a_canary_alone(self, expect, signal, alert):
        inputs = [*exporter(), info(), info(version="v8"), *drift(signal, "0x9"), *drift(signal, "1x9", version="v8")]
        expect(inputs, {5: {"v8": "firing"}}, by="version")

    @pytest.mark.parametrize(("own", "used"), [({}, "critical"), ({"severity": "info"}, "info")])
    def test_takes_the_models_own_severity(self, expect, signal, alert, own, used):
        expect([*exporter(), info(**own), *drift(signal, "1x9")], {5: {used: "firing"}}, by="severity")


@pytest.mark.parametrize("why", ["read_failed", "no_data", "usually_quiet", "predictions_stopped"])
def test_a_shift_outlasts_the_loss_of_its_predictions(expect, why):
    inputs = [*exporter(), info(), *drift("shift", "1x4 stale _x39 0x20"), reason(why, "_x5 1x39 stale")]
    warning = {"ModelPredictionsStopped": "firing"} if why == "predictions_stopped" else {}
    expect(inputs, {44: {"ModelSuddenShift": "firing"} | warning, 51: {}})


@pytest.mark.parametrize(
    ("shift", "psi"),
    [("1x4 0x20", [reason("too_few", ALWAYS)]), ("1x4 stale", []), ("1x4 stale", [reason("noisy", ALWAYS)])],
    ids=["stable while psi is unknown", "left out", "left out while psi is noisy"],
)
def test_a_shift_ends_while_predictions_are_read(expect, shift, psi):
    expect([*exporter(), info(), *drift("shift", shift), *psi], {4: {"ModelSuddenShift": "firing"}, 11: {}})


@pytest.mark.parametrize("earlier", [[], [of_churn("driftkeel_retrain_state", ALWAYS, state="failed")]])
def test_a_shift_raises_no_alert_about_retrains(expect, earlier):
    inputs = [*exporter(), info(retrain="alertmanager"), *drift("shift", ALWAYS), *earlier]
    expect(inputs, {40: {"ModelSuddenShift": "firing"}})


@pytest.mark.parametrize(
    ("threshold", "score", "fires"),
    [(None, 0.2, False), (None, 0.21, True), (0.5, 0.4, False), (0.5, 0.51, True), (0.05, 0.06, True)],
)
def test_data_drift_needs_only_the_score_and_its_threshold(expect, threshold, score, fires):
    inputs = [series("up", ALWAYS), series("driftkeel_models", "0x9"), of_churn("psi_score", f"{score}x9")]
    if threshold:
        inputs.append(of_churn("driftkeel_psi_threshold", f"{threshold}x9"))
    expect(inputs, {5: {"ModelDataDrift": "firing"} if fires else {}})


def test_a_high_ratio_that_noise_explains_pages_nobody(expect):
    expect([*exporter(), info(), of_churn("outcome_logloss_ratio", "2x9"), state("watch", "1x9", "outcome")], {9: {}})


ON = "0x4 1x69 0x20"
TROUBLES = {
    "ModelDataInsufficient": (60, [state("insufficient", ON), reason("too_few", ON)]),
    "ModelPredictionsStopped": (5, [state("insufficient", ON), reason("predictions_stopped", ON)]),
    "ModelEvaluationStale": (5, [reason("stale", ON)]),
    "ModelInputBroken": (30, [of_churn("driftkeel_input_broken", ON, cause=cause) for cause in "ab"]),
    "ModelLabelsStalled": (30, [of_churn("driftkeel_label_feed_stalled", ON)]),
    "RetrainLoopStopped": (2, [of_churn("driftkeel_retrain_stopped", ON)]),
    "RetrainDeliveryFailing": (
        10,
        [of_churn("driftkeel_retrain_delivery_failures", ON), of_churn("driftkeel_retrain_state", ON, state="sending")],
    ),
    "ModelBaselineUnreadable": (10, [series("driftkeel_baseline_readable", "1x4 0x69 1x20", model="churn")]),
    "DriftkeelConfigRefused": (5, [series("driftkeel_config_last_reload_successful", "1x4 0x69 1x20")]),
    "DriftkeelModelsUnmonitored": (15, [series("driftkeel_unmonitored_models", "0x4 2x69 0x20")]),
    "DriftkeelStoreFailing": (5, [series("driftkeel_store_healthy", "1x4 0x69 1x20")]),
}


@pytest.mark.parametrize("alert", TROUBLES)
def test_trouble_is_quiet_then_pending_firing_and_recovered(expect, alert):
    wait, inputs = TROUBLES[alert]
    timeline = {4: {}, 4 + wait: {alert: "pending"}, 5 + wait: {alert: "firing"}, 79: {alert: "firing"}, 81: {}}
    expect([*exporter(), info(), *inputs], timeline)


def test_a_restart_whose_discovery_fails_ends_no_page(expect):
    found = "1x9 stale"
    inputs = [
        *exporter("1x9 0x60"),
        info(found),
        *drift("psi", found),
        series("driftkeel_discovery_successful", "1x9 0x60"),
    ]
    expect(inputs, {40: {"ModelDataDrift": "firing", "DriftkeelModelsUnmonitored": "firing"}})


def test_every_signal_can_be_blind(expect):
    signals = ("psi", "shift", "outcome")
    inputs = [*exporter(), info(), *(state("error", "1x20", signal) for signal in signals)]
    inputs += [reason("warming_up", "1x20", signal) for signal in signals]
    expect(inputs, {9: dict.fromkeys(signals, "pending"), 10: dict.fromkeys(signals, "firing")}, by="signal")


def test_a_past_that_takes_an_hour_to_read_is_reported(expect):
    inputs = [*exporter(), info(), state("insufficient", ALWAYS, "shift"), reason("reading_past", ALWAYS, "shift")]
    expect(inputs, {59: {"shift": "pending"}, 60: {"shift": "firing"}}, by="signal")


def test_stopped_predictions_raise_one_alert(expect):
    inputs = [*exporter(), info(), state("insufficient", ALWAYS), reason("predictions_stopped", ALWAYS)]
    inputs += [state("insufficient", ALWAYS, "outcome"), reason("no_data", ALWAYS, "outcome")]
    expect(inputs, {120: {"ModelPredictionsStopped": "firing"}})


def test_stopped_predictions_outlast_a_short_gap_and_give_way_to_a_dead_exporter(expect):
    reported = "1x9 stale _ 1x9 stale"
    inputs = [*exporter(reported, up="1x9 0 0 1x9 0x20"), info(reported), reason("predictions_stopped", reported)]
    timeline = {minute: {"ModelPredictionsStopped": "firing"} for minute in (9, 11, 13)}
    expect(inputs, timeline | {30: {"DriftkeelDown": "firing"}})


def test_a_signal_that_swings_between_error_and_no_data_is_reported(expect):
    inputs = [*exporter(), info(), state("error", "1 0 " * 40), state("insufficient", "0 1 " * 40)]
    expect(inputs, {61: {"ModelDataInsufficient": "firing"}})


@pytest.mark.parametrize("why", ["warming_up", "usually_quiet"])
def test_an_expected_lack_of_data_pages_nobody(expect, why):
    expect([*exporter(), info(), state("insufficient", ALWAYS), reason(why, ALWAYS)], {0: {}, 120: {}})


def test_a_frozen_timestamp_is_stale(expect):
    inputs = [*exporter(), info(), series("driftkeel_evaluation_interval_seconds", "60x60")]
    inputs.append(of_churn("driftkeel_last_evaluation_timestamp_seconds", "0+60x10 600x50"))
    expect(inputs, {28: {}, 34: {"ModelEvaluationStale": "firing"}})


@pytest.mark.parametrize(("counts", "active"), [("0+50x99", {"ModelVersionUnmonitored": "firing"}), ("5000-9x99", {})])
def test_a_version_without_a_baseline_is_reported_while_it_serves(expect, counts, active):
    inputs = [
        of_churn("driftkeel_unmatched_predictions", counts, version="v8"),
        of_churn("driftkeel_samples", "900x99", signal="psi"),
    ]
    expect([*exporter(), info(), *inputs], {70: active})


@pytest.mark.parametrize(
    ("retrain", "request_state", "alert"),
    [
        ("alertmanager", None, "RetrainNotRequested"),
        ("off", None, None),
        ("alertmanager", "held", None),
        ("alertmanager", "delivered", None),
        ("alertmanager", "promoted", None),
        *(("direct", ended, "RetrainYieldedNoBaseline") for ended in ("rejected", "failed", "expired")),
    ],
)
def test_what_came_of_the_retrain(expect, retrain, request_state, alert):
    inputs = [*exporter(), info(retrain=retrain), *drift("psi", "1x39 0x20")]
    if request_state:
        inputs.append(of_churn("driftkeel_retrain_state", ALWAYS, state=request_state))
    expect(inputs, {35: {"ModelDataDrift": "firing"} | ({alert: "firing"} if alert else {}), 46: {}})


def test_a_request_that_waits_for_an_alert_that_never_comes(expect):
    inputs = [*exporter(), info(retrain="alertmanager"), *drift("psi", ALWAYS)]
    inputs.append(of_churn("driftkeel_retrain_state", ALWAYS, state="held"))
    inputs.append(of_churn("driftkeel_retrain_held", ALWAYS, reason="awaiting_alert"))
    expect(inputs, {30: {"ModelDataDrift": "firing", "RetrainNotRequested": "firing"}})


def test_down_is_quiet_then_pending_firing_and_recovered(expect):
    timeline = {9: {}, 13: {"DriftkeelDown": "pending"}, 15: {"DriftkeelDown": "firing"}, 24: {}}
    expect([*exporter(up="1x9 0x9 1x9"), info()], timeline)


def test_a_crash_loop_is_down(expect):
    expect([*exporter(up="0 0 0 1 " * 9), info()], {key: {"DriftkeelDown": "firing"} for key in range(8, 20)})


def test_an_exporter_that_was_never_scraped(expect):
    expect([], {4: {"DriftkeelNotScraped": "pending"}, 5: {"DriftkeelNotScraped": "firing"}})


@pytest.mark.parametrize("inputs", [exporter(), [series("up", ALWAYS)]], ids=["no model", "another program"])
def test_a_target_that_answers_without_its_models(expect, inputs):
    expect(inputs, {15: {"DriftkeelModelsUnreported": "firing"}})


def test_one_of_two_exporters_down_does_not_mute_the_other(expect):
    other = [*exporter("1x4 stale", up="1x4 0x30", instance="b:1"), info("1x4 stale", instance="b:1", model="fraud")]
    expect([*exporter(), info(), *other], {20: {"DriftkeelPartlyDown": "firing"}})


def test_one_replica_down_is_a_warning_and_the_page_goes_on(expect):
    other = [*exporter("1x4 stale", up="1x4 0x30", instance="b:1"), info("1x4 stale", instance="b:1")]
    drifting = [*drift("psi", ALWAYS), *drift("psi", "1x4 stale", instance="b:1")]
    timeline = {4: {"ModelDataDrift": "firing"}, 20: {"ModelDataDrift": "firing", "DriftkeelReplicaDown": "firing"}}
    expect([*exporter(), info(), *other, *drifting], timeline)


def test_a_dead_shard_is_named(expect):
    inputs = [*exporter(shard=0), info(shard=0), series("driftkeel_shards", "2x20", shard=0)]
    expect([*inputs, series("up", "0x20", instance="b:1", shard=1)], {10: {"1": "firing"}}, by="shard")


def test_a_shard_without_a_target(expect):
    inputs = [*exporter(shard=0), info(shard=0), series("driftkeel_shards", "2x20", shard=0)]
    expect(inputs, {10: {"DriftkeelPartlyDown": "firing"}})


def test_the_text_of_pages():
    promtool("test", "rules", Path(__file__).with_name("page_text.yml"))


def test_each_summary_leaves_out_a_version_that_is_only_a_hash_as_the_exporter_does():
    baseline = Baseline.from_predictions([0.1, 0.9] * 50)
    assert (named_version(baseline.label, baseline.identity), named_version("v7", baseline.identity)) == (None, "v7")
    rule = '{{ if ne $labels.version (printf "%.Ns" $labels.baseline) }} {{ $labels.version }}{{ end }}'
    rules = [one for path in RULES for group in yaml.safe_load(path.read_text())["groups"] for one in group["rules"]]
    summaries = [one["annotations"]["summary"] for one in rules if "alert" in one]
    named = [text for text in summaries if "{{ $labels.version }}" in text]
    assert len(named) > 10
    assert all(rule.replace("N", str(len(baseline.label))) in text for text in named)


@pytest.mark.parametrize("more", [[], [reason("noisy", "1x9 stale _x4 1x60")]], ids=["threshold", "noise floor"])
def test_a_psi_just_under_its_limit_keeps_a_page_and_starts_none(expect, more):
    inputs = [*exporter(), info(), state("drift", "0x9 1x4 0x60"), *more]
    inputs.append(of_churn("driftkeel_psi_just_under_limit", "1x9 stale _x4 1x29 stale _x9 1x20"))
    expect(inputs, {9: {}, **{minute: {"ModelDataDrift": "firing"} for minute in (12, 30, 49)}, 51: {}, 64: {}})


def test_a_psi_just_under_its_limit_does_not_keep_the_page_of_a_replaced_baseline(expect):
    inputs = [*exporter(), info("1x4 stale"), info("_x5 1x20", baseline="b2"), state("drift", "1x4 0x20")]
    inputs.append(of_churn("driftkeel_psi_just_under_limit", "_x5 1x20"))
    expect(inputs, {4: {"ModelDataDrift": "firing"}, 11: {}})


def test_rules_use_only_declared_metrics():
    text = "".join(path.read_text() for path in RULES)
    assert set(re.findall(r"(?<![:\w])driftkeel_\w+(?![:\w(])", text)) <= CATALOG.keys()


def test_a_backtest_waits_as_long_as_each_warning_does():
    groups = [group for path in RULES for group in yaml.safe_load(path.read_text())["groups"]]
    waits = {rule.get("alert"): rule.get("for") for group in groups for rule in group["rules"]}
    assert {alert: parse_duration(waits[alert]) for alert in WARNING_DELAYS} == WARNING_DELAYS
    assert {parse_duration(rule["keep_firing_for"]) for rule in groups[0]["rules"] if "alert" in rule} == {PAGE_LINGERS}
