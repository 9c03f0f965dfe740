"""Which baselines are in force after each kind of change."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.history import KEPT_BASELINES, KEPT_CONTENTS, BaselineHistory
from driftkeel.summaries.readings import Failure

UNREADABLE = Failure("half written")


def version(number):
    return Baseline.from_distribution({"a": 100 + number, "b": 100}, f"v{number}")


V1, V2, V3, V4 = map(version, range(1, 5))


def in_force(history):
    return [(kept.baseline().label, kept.baseline().effective_from) for kept in history.in_force]


@given(st.lists(st.tuples(st.sampled_from(["file", "api", "unreadable", "reread"]), st.sampled_from([V1, V2, V3]))))
def test_the_later_change_wins_and_takes_effect_when_it_is_first_seen(events):
    history, file, expected, changes = BaselineHistory().following([V1], 0), V1, ("v1", None), 0
    for now, (event, baseline) in enumerate(events, 1):
        if (event == "api" or (event == "file" and baseline is not file)) and baseline.label != expected[0]:
            expected, changes = (baseline.label, now), changes + 1
        file = baseline if event == "file" else file
        if event == "api":
            history = history.pushing(baseline, 0, now)
        history = history.following([UNREADABLE if event == "unreadable" else file], now)
        assert (in_force(history), history.changes) == ([expected], changes)


def test_a_declared_time_of_deployment_stands():
    history = BaselineHistory().following([V1], 10).following([replace(V2, effective_from=5.0)], 20)
    assert in_force(history) == [("v2", 5)]
    assert in_force(history.following([replace(V1, effective_from=25.0)], 30)) == [("v1", 25)]


def test_another_version_label_is_no_new_baseline():
    history = BaselineHistory().following([V1], 10).following([replace(V1, version="renamed")], 20)
    assert (in_force(history), history.changes) == ([("renamed", None)], 0)


def test_entries_of_a_list_keep_their_own_history_however_it_is_edited():
    history = BaselineHistory().following([V1, V2], 10).pushing(V3, 0, 20)
    assert in_force(history.following([V2, V1], 30)) == [("v2", None), ("v3", 20)]
    assert in_force(history.following([UNREADABLE, V1], 30)) == [("v2", None), ("v3", 20)]
    assert in_force(history.following([V4, V1, V2], 30)) == [("v4", 30), ("v3", 20), ("v2", None)]
    assert in_force(history.following([V1, V3], 30)) == [("v1", 30), ("v3", 20)]
    assert in_force(history.following([V2], 30)) == [("v2", None)]


def test_a_baseline_can_be_put_where_the_file_was_never_readable():
    history = BaselineHistory().following([UNREADABLE], 10).pushing(V2, 0, 20)
    assert in_force(history.following([UNREADABLE], 30)) == [("v2", 20)]
    assert [record.stamp.label for record in history.as_of([UNREADABLE], 30).records] == ["v2"]


def test_a_look_from_outside_hides_no_fault_and_dates_no_change():
    history = BaselineHistory().following([V1], 10)
    assert history.as_of([UNREADABLE], 20).records == [None]
    assert history.as_of([V2], 20).records == [None]


def test_a_baseline_from_a_clock_that_was_ahead_does_not_warm_up_until_then():
    history = BaselineHistory().following([V1], 10).following([V2], 1e9)
    assert in_force(history.following([V2], 30)) == [("v2", 30)]


def test_the_history_is_bounded():
    history = BaselineHistory()
    for number in range(3 * KEPT_BASELINES):
        history = history.following([version(number)], number)
    assert (len(history.past), sum(kept.content is not None for kept in history.past)) == (
        KEPT_BASELINES,
        KEPT_CONTENTS,
    )
