"""When groups run, on a clock that the test sets."""

import pytest

from driftkeel.service.scheduler import LONGEST_TURN, SAMPLING, TURNS, Scheduler
from tests.support.running.owner import SetClock


@pytest.fixture
def clock():
    return SetClock()


def scheduled(clock, groups):
    scheduler = Scheduler(clock)
    scheduler.configure(groups, 60)
    return scheduler


def test_a_group_runs_once_an_interval_counted_from_its_start(clock):
    scheduler = scheduled(clock, "a")
    assert scheduler.start_due() == ["a"]
    clock.advance(10)
    assert (scheduler.finished("a"), scheduler.start_due(), scheduler.wait()) == (10, [], 50)
    clock.wall += 86400
    assert scheduler.start_due() == []
    clock.advance(50)
    assert scheduler.start_due() == ["a"]


def test_a_group_never_runs_beside_itself_and_a_wish_made_meanwhile_is_kept(clock):
    scheduler = scheduled(clock, "a")
    scheduler.start_due()
    scheduler.run_soon("a", 2)
    clock.advance(3)
    assert scheduler.start_due() == []
    scheduler.finished("a")
    assert scheduler.start_due() == ["a"]


@pytest.mark.parametrize(("busy", "turn"), [(True, LONGEST_TURN), (False, SAMPLING)])
def test_groups_take_turns_only_while_they_compute(clock, busy, turn):
    scheduler = scheduled(clock, range(TURNS + 1))
    assert len(scheduler.start_due()) == TURNS
    while not scheduler.start_due():
        clock.advance(1.01 * scheduler.wait(), busy)
    assert turn <= clock.monotonic() < turn + 2 * SAMPLING


def test_quick_groups_go_first(clock):
    scheduler = scheduled(clock, ["slow", "quick"])
    scheduler.start_due()
    for group in ("quick", "slow"):
        clock.advance(1)
        scheduler.finished(group)
    clock.advance(60)
    assert scheduler.start_due() == ["quick", "slow"]


def test_a_group_that_was_removed_while_it_ran_does_not_return(clock):
    scheduler = scheduled(clock, "a")
    scheduler.start_due()
    scheduler.configure("b", 60)
    scheduler.finished("a")
    clock.advance(100)
    assert scheduler.start_due() == ["b"]
