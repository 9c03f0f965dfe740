import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftkeel import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.summaries.window import Window
from driftkeel.verdict.as_json import verdict_json
from driftkeel.verdict.judge import judge
from driftkeel.verdict.memo import Memo
from driftkeel.verdict.settings import VerdictSettings
from tests.support.simulated.summaries import DAY, NOW, calibrated, reading, spread_over

BASELINE = Baseline.from_predictions(*calibrated(np.random.default_rng(0), 3000))


def read(rows, now):
    window = Window.ending(now, 7 * DAY)
    inside = spread_over(rows.shape[1]) > window.start
    return reading(BASELINE, *rows[:, inside], times=spread_over(rows.shape[1])[inside], window=window)


@given(st.sampled_from([0, 1.5]), st.lists(st.tuples(st.sampled_from([1, 600, 4000]), st.booleans()), max_size=6))
def test_it_says_what_a_fresh_verdict_would(shift, steps):
    rows, now, memo = np.array(calibrated(np.random.default_rng(1), 2000, shift)), NOW, Memo()
    for seconds, corrected in steps:
        now += seconds
        rows[1, -50:] = 1 - rows[1, -50:] if corrected else rows[1, -50:]
        memo.next_cycle()
        arguments = "m", Evidence(BASELINE, read(rows, now), now), VerdictSettings(), True
        assert verdict_json(memo.judge(*arguments)) == verdict_json(judge(*arguments))


def test_nothing_new_is_not_judged_again():
    rows, memo = np.array(calibrated(np.random.default_rng(1), 2000)), Memo()
    first = memo.judge("m", Evidence(BASELINE, read(rows, NOW + 1), NOW + 1), VerdictSettings(), True)
    memo.next_cycle()
    assert (
        memo.judge("m", Evidence(BASELINE, read(rows, NOW + 61), NOW + 61), VerdictSettings(), True).insight
        is first.insight
    )
