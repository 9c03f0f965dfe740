"""What a Recorder exposes, whatever it is given and whoever calls it."""

import enum
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.parser import text_string_to_metric_families

from driftkeel import Recorder
from driftkeel.recording.series import OUTPUT_BOUNDS


class Intent(enum.Enum):
    SPAM = "spam"


class Hostile:
    def __iter__(self):
        raise RuntimeError("s3cret")


@pytest.fixture
def registry():
    return CollectorRegistry()


def exposed(registry, metric="predictions", zeros=False, **wanted):
    """A scrape's values, by the labels that follow the model and the version."""
    samples = [
        one for family in text_string_to_metric_families(generate_latest(registry).decode()) for one in family.samples
    ]
    return {
        " ".join(filter(None, (one.labels.get(f"ml_{name}") for name in ("result", "range", "class")))): one.value
        for one in samples
        if one.name == f"driftkeel_recorded_{metric}_total"
        and (zeros or one.value)
        and wanted.items() <= one.labels.items()
    }


@pytest.mark.parametrize(
    ("given", "counts"),
    [
        (0.83, {"0.825..0.85": 1}),
        (np.float32(0.3), {"0.275..0.3": 1}),
        (Decimal("0.3"), {"0.275..0.3": 1}),
        ([0.0, 1.0], {"-1e-06..0.0": 1, "0.999999..1.0": 1}),
        ([312_000.0, -2.05, 1e300], {"310000.0..320000.0": 1, "-2.1..-2.0": 1, "975000000000.0..inf": 1}),
        (np.array([[0.5], [0.5]]), {"0.475..0.5": 2}),
        (pd.DataFrame({"score": [0.5, 0.5]}), {"0.475..0.5": 2}),
        (pd.Series([0.5, None], dtype="Float64"), {"0.475..0.5": 1, "": 1}),
        ((score for score in [np.float32(0.5), 1]), {"0.475..0.5": 1, "0.999999..1.0": 1}),
        ("spam", {"spam": 1}),
        ([b"spam", np.str_(" spam "), Intent.SPAM], {"spam": 3}),
        (pd.Series(["spam", None, pd.NA], dtype="category"), {"spam": 1, "": 2}),
        ([np.int64(3), 3.0, True, np.False_], {"3": 2, "true": 1, "false": 1}),
        ('\ud800\n"', {'?\n"': 1}),
        ("x" * 10_000, {"x" * 100: 1}),
        ([None, math.nan, -math.inf, pd.NaT, object(), {"a": 0.5}, 1j], {"": 7}),
        (None, {"": 1}),
        (np.array([[0.2, 0.8]]), {"": 1}),
        ([], {}),
    ],
    ids=range(19),
)
def test_each_prediction_is_counted_once(registry, given, counts):
    Recorder("m", registry=registry).predicted(given)
    assert exposed(registry) == counts


@pytest.mark.parametrize(
    ("task", "given", "counts"),
    [("regression", [42, "42", "many"], {"40.0..42.5": 2, "": 1}), ("multiclass", [2.0, "2"], {"2": 2})],
)
def test_the_task_says_what_a_whole_number_is(registry, task, given, counts):
    Recorder("m", task=task, registry=registry).predicted(given)
    assert exposed(registry) == counts


@pytest.mark.parametrize(
    ("prediction", "label", "outcomes", "losses"),
    [
        (0.8, 1, {"positive 0.775..0.8": 1}, {"positive": -math.log(0.8)}),
        (np.full(3, 0.8), ["No", False, 0.0], {"negative 0.775..0.8": 3}, {"negative": -3 * math.log(0.2)}),
        (0.0, "yes", {"positive -1e-06..0.0": 1}, {"positive": -math.log(1e-6)}),
        ([10.5, 10.5], pd.Series([8, 11]), {"over 2.0..3.0": 1, "under 0.3..0.5": 1}, {"over": 2.5, "under": 0.5}),
        (["a", "a", True], ["a", "b", 1], {"right a": 1, "wrong b": 1, "right 1": 1}, {}),
        ([0.8] * 4, [None, math.nan, "", pd.NA], {}, {}),
        ([0.8, None, math.nan], ["fraud", 1, 1], {"unusable": 3}, {}),
        ([0.8, 0.2], [1], {"unusable": 1}, {}),
        (1e308, -1e308, {"over 700000000000.0..inf": 1}, {"over": 1.4e12}),
    ],
)
def test_each_outcome_is_counted_with_its_loss(registry, prediction, label, outcomes, losses):
    Recorder("m", registry=registry).observed(prediction, label=label)
    assert (exposed(registry, "outcomes"), exposed(registry, "loss")) == (outcomes, pytest.approx(losses))
    assert not exposed(registry)


def test_nothing_is_raised_and_each_problem_is_logged_once_without_its_value(registry, caplog):
    recorder = Recorder("m", registry=registry)
    for _ in range(3):
        recorder.predicted(Hostile())
        recorder.observed(0.5, Hostile())
        recorder.observed(0.5, "s3cret")
        recorder.observed(0.5, 10**400)
    assert len(caplog.messages) == 3
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("wrong", [{"model": ""}, {"version": "a\ud800"}, {"task": "ranking"}, {"buckets": [math.nan]}])
def test_a_wrong_argument_fails_at_start_up(registry, wrong):
    with pytest.raises(ValueError, match=r"needs|must"):
        Recorder(**{"model": "m", "registry": registry} | wrong)


def test_series_are_there_at_zero_before_the_first_call(registry):
    Recorder("plain", registry=registry)
    Recorder("router", classes=["a", "b"], registry=registry)
    Recorder("pressure", buckets=[1000, 1010], registry=registry)
    assert [exposed(registry, name, True, ml_model="plain") for name in ("predictions", "outcomes", "loss")] == [
        {"": 0},
        {"unusable": 0},
        {"unusable": 0},
    ]
    assert exposed(registry, zeros=True, ml_model="router") == {"": 0, "a": 0, "b": 0}
    assert exposed(registry, zeros=True, ml_model="pressure").keys() == {"", "-inf..1000.0", "1000.0..1010.0"}
    assert b"_created" not in generate_latest(registry)


def test_series_are_bounded_across_recorders_of_one_model(registry):
    for part in range(3):
        recorder, ids = Recorder("ids", registry=registry), [f"{part}-{number}" for number in range(900)]
        recorder.predicted(ids)
        recorder.observed(ids, ids[::-1])
    Recorder("wild", registry=registry).predicted(np.random.default_rng(0).standard_cauchy(20_000) ** 9)
    for metric in ("predictions", "outcomes"):
        counts = exposed(registry, metric, ml_model="ids")
        assert (len(counts), sum(counts.values())) == (1001, 2700)
    assert len(exposed(registry, ml_model="wild")) <= len(OUTPUT_BOUNDS) + 1 < 1700


def test_recorders_share_a_process(registry):
    for model, version in (("a", "v1"), ("a", "v1"), ("a", 2), ("b", None)):
        Recorder(model, version, registry=registry).predicted("x")
    counts = [
        exposed(registry, ml_model=model, ml_version=version) for model, version in (("a", "v1"), ("a", "2"), ("b", ""))
    ]
    assert counts == [{"x": 2}, {"x": 1}, {"x": 1}]


def test_threads_lose_nothing(registry):
    def serve(_):
        recorder = Recorder("m", registry=registry)
        for step in range(2000):
            recorder.predicted(step / 2000)
            recorder.observed(0.5, step % 2)
        generate_latest(registry)

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(serve, range(8)))
    finally:
        sys.setswitchinterval(usual)
    assert sum(exposed(registry).values()) == sum(exposed(registry, "outcomes").values()) == 16_000
    assert sum(exposed(registry, "loss").values()) == pytest.approx(16_000 * math.log(2))


FORKING_APP = """
import os, sys, driftkeel
recorder = driftkeel.Recorder("m", version="v1")
recorder.predicted(0.5)
for _ in range(3):
    if not os.fork():
        recorder.predicted([0.5] * 10)
        driftkeel.Recorder("m", version="v1").observed(0.5, 1)
        os._exit(0)
    os.wait()
print(*{name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names)
"""


def test_forked_workers_add_up_and_import_only_prometheus_client(registry, tmp_path):
    def imported(program):
        environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}
        return set(subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split())

    bare = imported("import sys, prometheus_client\n" + FORKING_APP.splitlines()[-1])
    assert imported(FORKING_APP) - bare == {"driftkeel"}
    MultiProcessCollector(registry, str(tmp_path))
    assert (exposed(registry), exposed(registry, "outcomes")) == ({"0.475..0.5": 31}, {"positive 0.475..0.5": 3})
    assert exposed(registry, "loss") == {"positive": pytest.approx(3 * math.log(2))}
