from dataclasses import replace

import numpy as np
import pytest

from driftkeel.baselines.baseline import Baseline
from tests.support.simulated.counters import DAY, HOUR, MINUTE, NOW, TRAINED, Monitor, counter

EXACT = [
    "steady",
    "restarts",
    "crash_loop",
    "long_restart",
    "pods",
    "gap",
    "new_class_start",
    "new_class_up",
    "new_class_None",
    "first_ever_start",
    "first_ever_up",
    "busy_pods",
    "slow_pods",
]


def entries(summary):
    output = summary.output
    return [(b, output.names[c], n) for b, c, n in zip(output.buckets, output.cells, output.counts, strict=True)]


def assert_exact(summary, scrapes, metric, **labels):
    assert summary.output.by_name() == scrapes.truth(metric, summary.window.start, summary.window.end, **labels)


@pytest.mark.parametrize("window", ["1d", "7d"])
def test_every_event_is_counted_once(server, scrapes, window):
    models = {name: counter(f"{name}_total", window=window) for name in EXACT}
    for name, summary in zip(EXACT, Monitor(server, models).read_all(NOW - 77.3), strict=True):
        assert (name, summary.discarded) == (name, 0)
        assert_exact(summary, scrapes, f"{name}_total")


@pytest.mark.parametrize(
    ("metric", "window"), [("fast", "30s"), ("fast", "4m"), ("crash_loop", "1h"), ("month", "30d")]
)
def test_short_and_long_windows(server, scrapes, metric, window):
    summary = Monitor(server, {"m": counter(f"{metric}_total", window=window)}).read(NOW - 20.25)
    assert_exact(summary, scrapes, f"{metric}_total")
    assert summary.coverage == 1


def test_events_fall_in_their_own_bucket(server, scrapes):
    summary = Monitor(server, {"m": counter("restarts_total")}).read()
    window = summary.window
    truths = {b: scrapes.truth("restarts_total", window.start_of(b), window.end_of(b)) for b in window.buckets}
    assert entries(summary) == [(b, *item) for b, truth in truths.items() for item in sorted(truth.items())]


@pytest.mark.parametrize("witness", ["start", "up", None])
def test_the_history_of_an_old_process_is_not_traffic(server, scrapes, witness):
    summary = Monitor(server, {"m": counter(f"found_{witness}_total")}).read()
    assert summary.output.by_name() == scrapes.truth(f"found_{witness}_total", NOW - 5 * HOUR - 140, NOW)
    assert summary.discarded == pytest.approx(3 * 10**6, abs=50)


def test_a_first_scrape_that_took_longer_than_minutes_is_not_traffic(server):
    summary = Monitor(server, {"m": counter("hour_old_total")}).read()
    assert summary.discarded == pytest.approx(305, abs=8)


def test_a_running_exporter_counts_the_first_scrapes_of_pods_without_a_start_time(server, scrapes):
    monitor = Monitor(server, {"m": counter("busy_pods_total")})
    for now in range(NOW - 2 * HOUR - 600, NOW - HOUR, 45):
        summary = monitor.read(now)
    assert_exact(summary, scrapes, "busy_pods_total")
    assert entries(summary) == entries(Monitor(server, {"m": counter("busy_pods_total")}).read(now))


def test_a_first_value_that_nothing_can_date_is_reported(server):
    summary = Monitor(server, {"m": counter("first_ever_None_total")}).read()
    assert (summary.output.rows, summary.discarded > 0) == (0, True)
    assert "process_start_time_seconds" in summary.notes[0]


def test_relabelling_does_not_count_history_again(server, scrapes):
    summary = Monitor(server, {"m": counter("relabelled_total")}).read()
    assert summary.output.rows == pytest.approx(scrapes.truth("relabelled_total", NOW - DAY, NOW)["a"], abs=15)
    assert summary.discarded > 10**6


def test_a_small_step_back_is_no_restart(server):
    assert Monitor(server, {"m": counter("wobble_total")}).read().output.rows == 5 * 1440


def test_replicas_count_once_even_while_one_is_down(server, scrapes):
    summary = Monitor({"url": server, "replica_label": "replica"}, {"m": counter("replicas_total")}).read()
    assert_exact(summary, scrapes, "replicas_total")
    assert summary.coverage == 1


def test_a_gap_across_the_start_pulls_nothing_earlier_in(server, scrapes):
    summary = Monitor(server, {"m": counter("early_gap_total")}).read()
    assert summary.output.by_name() == scrapes.truth("early_gap_total", NOW - 22 * HOUR + MINUTE, NOW)


@pytest.mark.parametrize(("metric", "window", "share"), [("gap", "1d", 21 / 24), ("steady", "7d", 30 / 168)])
def test_coverage_is_the_share_of_the_window_with_samples(server, metric, window, share):
    summary = Monitor(server, {"m": counter(f"{metric}_total", window=window)}).read()
    assert summary.coverage == pytest.approx(share, abs=0.01)


def test_flat_counters_are_an_empty_window_with_full_coverage(server):
    summary = Monitor(server, {"m": counter("idle_total")}).read()
    assert (summary.output.rows, summary.coverage, summary.newest) == (0, 1, None)


def test_classes_get_their_usual_spelling(server, scrapes):
    truth = scrapes.truth("spellings_total", NOW - DAY, NOW)
    counts = Monitor(server, {"m": counter("spellings_total")}).read().output.by_name()
    assert counts == {"1": truth["1"] + truth["1.0"], "true": truth["True"], "": truth[""]}


@pytest.mark.parametrize("ago", [5 * HOUR + 123.4, 200, -50])
def test_only_predictions_since_the_baseline_count(server, scrapes, ago):
    baseline = replace(Baseline.from_distribution(TRAINED), effective_from=NOW - 400 - ago)
    monitor = Monitor(server, {"m": counter("crash_loop_total")}, baselines=[baseline])
    for now in (NOW - 400, NOW - 290, NOW):
        assert monitor.read(now).output.by_name() == scrapes.truth("crash_loop_total", NOW - 400 - ago, now)


@pytest.mark.parametrize(("early", "late"), [(0, 0.0003), (0.0003, 70)])
def test_a_window_with_a_gap_that_passes_a_buckets_edge_by_under_a_millisecond(server, scrapes, early, late):
    since, now = NOW // HOUR * HOUR - 12 * HOUR - early, NOW // HOUR * HOUR - HOUR + late
    baseline = replace(Baseline.from_distribution(TRAINED), effective_from=since)
    summary = Monitor(server, {"m": counter("gap_total")}, baselines=[baseline]).read(now)
    assert summary.output.by_name() == scrapes.truth("gap_total", since, now)
    assert 0.7 < summary.coverage < 0.9


@pytest.mark.parametrize(("window", "seed"), [("2h", 1), ("12h", 2), ("1d", 3)])
def test_cached_and_fresh_readings_agree(real_prometheus, window, seed):
    metrics = [*EXACT, "replicas", "early_gap", "found_start", "relabelled", "wobble"]
    models = {name: counter(f"{name}_total", window=window) for name in metrics}
    settings = {"url": real_prometheus, "replica_label": "replica"}
    monitor, random = Monitor(settings, models), np.random.default_rng(seed)
    moments = NOW - 11 * HOUR + random.choice([1.5, 60, 61.7, 600, 2500], 60).cumsum()
    for number, now in enumerate([*moments[moments < NOW], NOW - 3 * HOUR]):
        cached = monitor.read_all(now)
        if number % 6 == 0 or now == NOW - 3 * HOUR:
            for name, warm, cold in zip(metrics, cached, Monitor(settings, models).read_all(now), strict=True):
                if hasattr(cold, "output") or hasattr(warm, "output"):
                    assert (name, entries(warm), warm.coverage) == (name, entries(cold), cold.coverage)
