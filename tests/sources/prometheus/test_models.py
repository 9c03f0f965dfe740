"""Selectors, versions and histograms, and queries that models share."""

from dataclasses import replace

import numpy as np
import pytest

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.prometheus import quoted
from driftkeel.errors import ConfigError
from driftkeel.sources.prometheus.inventory import models_in
from driftkeel.sources.prometheus.reader import group_key
from tests.support.services.proxy import proxy
from tests.support.simulated.counters import DAY, HOUR, NOW, TRAINED, Monitor, counter

UNUSED = "http://prometheus.invalid"
VERSIONS = [replace(Baseline.from_distribution(TRAINED, name), effective_from=NOW - 60) for name in ("v1", "v2")]


def histogram(server, name):
    baseline = Baseline.from_predictions(np.random.default_rng(0).beta(2, 5, 5000))
    return Monitor(server, {"m": {"predictions": {"histogram": name}}}, baselines=[baseline]).read()


@pytest.mark.parametrize(
    "selector",
    ["sum(x)", "x[5m]", "x{a=b}", 'x{a="b"', 'x{a="b"} or y{c="d"}', '{a="b"}', '{__name__=~"x.*"}', r'x{a="\d"}'],
)
def test_a_selector_that_does_not_parse_is_a_config_error(selector):
    with pytest.raises(ConfigError, match=r"models\.m\.predictions\.counter: "):
        Monitor(UNUSED, {"m": counter(selector)})


def test_by_is_one_label():
    with pytest.raises(ConfigError, match=r"models\.m\.predictions\.by: "):
        Monitor(UNUSED, {"m": counter("x", by="a) (up")})


@pytest.mark.parametrize(
    "selector",
    ["{__name__='steady_total'}", '{"steady_total", job=`app`,}', r'steady_total { job =~ "a\\w+", env != "dev" }'],
)
def test_every_way_to_write_a_selector(server, scrapes, selector):
    counts = Monitor(server, {"m": counter(selector)}).read().output.by_name()
    assert counts == scrapes.truth("steady_total", NOW - DAY, NOW)


def test_label_values_stay_text(server, scrapes, odd_values):
    models = {f"m{number}": counter(f"odd_total{{site={quoted(site)}}}") for number, site in enumerate(odd_values)}
    for site, summary in zip(odd_values, Monitor(server, models).read_all(), strict=True):
        assert summary.output.by_name() == scrapes.truth("odd_total", NOW - DAY, NOW, site=site)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (counter("steady"), "no series steady in the window; check predictions.counter (a counter's name usually"),
        (counter('steady_total{job="other"}'), 'no series steady_total{job="other"}'),
        (counter("steady_total", by="class"), "has no label class; set predictions.by. Its labels: instance, intent"),
        (counter('steady_total{job=~"("}'), "a regular expression in the selector is not valid"),
        ({"predictions": {"histogram": "steady_total"}}, "no series steady_total_bucket"),
        ({"predictions": {"histogram": 'score{le="0.1"}'}}, 'no bucket le="+Inf"'),
    ],
)
def test_a_wrong_selector_says_so_and_spares_the_other_models(server, model, message):
    wrong, right = Monitor(server, {"wrong": model, "right": counter("steady_total")}).read_all()
    assert message in wrong.message
    assert right.output.rows > 0


def test_every_server_lists_its_models(server, odd_values):
    config = Monitor(server, {"m": counter("odd_total", columns={"model": "site"})}).config
    found = models_in(config.prometheus, config.models["m"], ["job", "team"], NOW, DAY)
    assert found == {site: {"job": "app"} for site in odd_values}


def test_the_largest_batch_of_metrics_fits_in_one_query(server):
    models = {f"m{n}": counter(f"{'long_' * 15}{n}_total", columns={"model": "model"}) for n in range(47)}
    with proxy(server) as front:
        summaries = Monitor(front.url, models | {"m1": counter("shared_total", columns={"model": "model"})}).read_all()
    assert summaries[1].output.rows > 0
    assert all("long_" in one.form["query"] for one in front.requests if "shared_total" in one.form["query"])


def test_a_label_of_ids_is_refused(real_prometheus, monkeypatch):
    monkeypatch.setattr("driftkeel.limits.CLASSES", 20)
    failure = Monitor(real_prometheus, {"m": counter("pods_total", by="instance")}).read()
    assert "over 20 values of instance" in failure.message


def test_models_share_queries_and_a_warm_cycle_asks_only_for_what_is_new(front, scrapes):
    models = {f"m{n}": counter("shared_total", columns={"model": "model"}) for n in range(12)}
    models |= {f"own{n}": counter(f"own{n}_total") for n in range(12)}
    monitor = Monitor(front.url, models)
    monitor.read_all(NOW - 90)
    assert len(front.requests) <= 20
    front.requests.clear()
    summaries = monitor.read_all(NOW - 30)
    assert [request.path for request in front.requests] == ["/api/v1/query"] * 4
    start = summaries[0].window.start
    truths = [scrapes.truth("shared_total", start, NOW - 30, model=f"m{n}") for n in range(12)]
    truths += [scrapes.truth(f"own{n}_total", start, NOW - 30) for n in range(12)]
    assert [summary.output.by_name() for summary in summaries] == truths


def test_the_rhythms_last_week_costs_no_query_beside_the_default_window(front):
    monitor = Monitor(front.url, {"m": counter("steady_total", window="7d")}, windows=("predictions", "last_week"))
    monitor.read(NOW - 90)
    front.requests.clear()
    monitor.read(NOW - 30)
    assert len(front.requests) == 2


def test_pod_churn_needs_few_queries(front):
    assert Monitor(front.url, {"m": counter("pods_total")}).read().output.rows > 0
    assert len(front.requests) <= 10


def test_a_thousand_metrics_make_a_few_groups():
    models = {f"m{n}": counter(f"m{n}_total") for n in range(1000)}
    assert 1 < len(set(map(group_key, Monitor(UNUSED, models).config.models.values()))) <= 8


def test_each_version_is_counted_alone_and_strangers_are_reported_once(server, scrapes):
    model = counter("versions_total", columns={"version": "release"})
    first, second = Monitor(server, {"m": model}, baselines=VERSIONS).read_all()
    truth = {name: scrapes.truth("versions_total", NOW - DAY, NOW, release=name) for name in ("v1", "v2", "v3")}
    assert (first.output.by_name(), second.output.by_name()) == (truth["v1"], truth["v2"])
    assert (first.unmatched_versions, second.unmatched_versions) == ({"v3": sum(truth["v3"].values())}, {})


def test_without_a_version_label_the_time_of_deployment_decides(server, scrapes):
    summary = Monitor(server, {"m": counter("steady_total")}, baselines=VERSIONS[:1]).read()
    assert summary.output.by_name() == scrapes.truth("steady_total", NOW - 60, NOW)


def test_a_version_label_that_was_named_must_exist(server):
    model = counter("steady_total", columns={"version": "release"})
    assert "set columns.version" in Monitor(server, {"m": model}, baselines=VERSIONS[:1]).read().message


@pytest.mark.parametrize(
    ("name", "bounds", "note"),
    [
        ("score", (0.1, 0.2, 0.3, 0.5, 1), None),
        ("score_bucket", (0.1, 0.2, 0.3, 0.5, 1), None),
        ("mixed", (0.2, 0.5), "only the 2 bounds in common"),
        ("coarse", (0.5, 1), None),
        ("gappy", (0.1, 0.5), None),
    ],
)
def test_histograms_are_counted_between_their_bounds(server, scrapes, name, bounds, note):
    summary = histogram(server, name)
    cells = np.searchsorted(bounds, scrapes.scores(name.removesuffix("_bucket"), NOW - DAY, NOW)) + 1
    assert summary.histogram_bounds == bounds
    assert np.bincount(summary.output.cells, summary.output.counts).tolist() == np.bincount(cells).tolist()
    assert note in summary.notes[0] if note else not summary.notes


def test_samples_that_arrive_late_still_count(front, scrapes):
    def five_minutes_behind(request):
        if "time" in request.form and float(request.form["time"]) > visible:
            request.form["time"] = str(visible)

    monitor = Monitor(front.url, {"m": counter("restarts_total")})
    front.fault = five_minutes_behind
    for now in range(NOW - 2 * HOUR - 590, NOW - 2 * HOUR + 900, 60):
        visible = now - 300
        summary = monitor.read(now)
    assert summary.output.by_name() == scrapes.truth("restarts_total", summary.window.start, visible)
