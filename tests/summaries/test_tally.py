import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

entries = st.lists(st.tuples(st.integers(-3, 10**6), st.sampled_from(["", "a", "b", "c"]), st.integers(1, 99)))


def tally(rows):
    buckets, names, amounts = zip(*rows, strict=True) if rows else ((), (), ())
    return Counts.of(buckets, range(len(rows)), amounts, names=names)


def content(counts):
    return [(b, counts.names[c], n) for b, c, n in zip(counts.buckets, counts.cells, counts.counts, strict=True)]


@given(entries, entries, entries)
def test_tallies_add_in_any_order_to_the_tally_of_all_rows(a, b, c):
    whole = content(tally(a + b + c))
    assert content((tally(a) + tally(b)) + tally(c)) == whole
    assert content(tally(c) + (tally(b) + tally(a)) + Counts.empty()) == whole
    assert whole == sorted(whole)


@given(entries, st.integers(-3, 10**6))
def test_a_tally_is_the_sum_of_its_stretches(rows, middle):
    whole = tally(rows)
    assert content(whole.within(range(-3, middle)) + whole.within(range(middle, 10**7))) == content(whole)
    assert whole.pooled().by_name() == whole.by_name()


@given(st.floats(1e9, 2e9), st.integers(1, 400 * 86400))
def test_a_window_starts_on_the_grid_within_one_bucket_of_its_length(end, length):
    window = Window.ending(end, length)
    assert window.start % window.width == 0
    assert -1e-6 <= end - length - window.start < window.width
    assert (window.start_of(window.buckets[0]), window.end_of(window.buckets[-1])) == (window.start, end)


def test_a_week_has_hourly_buckets_and_none_from_before_deployment():
    assert Window.ending(1e9, 7 * 86400).width == 3600
    assert Window.ending(1e9, 7 * 86400, not_before=1e9 - 5).start == pytest.approx(1e9 - 5, abs=0)
    assert not np.size(Window.ending(1e9, 60, not_before=2e9).buckets)
