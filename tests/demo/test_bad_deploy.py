"""The time-lapse must tell the same story whenever the demo is started."""

from contextlib import closing
from itertools import groupby

import pytest

from driftkeel.config.loading import load_config
from driftkeel.demo.bad_deploy import SECONDS_AN_HOUR, BadDeploy
from driftkeel.demo.moderation import DECISIONS, HELD_OUT_MIX
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.times import parse_time
from tests.support.files.logs import write_config

MOMENTS = {
    "a weekday noon": "2026-10-28T12:31:00Z",
    "as the day begins": "2026-10-28T06:59:55Z",
    "as the weekend begins": "2026-10-30T23:59:45Z",
    "a Sunday night": "2026-11-01T03:00:01Z",
}


@pytest.mark.parametrize("moment", MOMENTS.values(), ids=MOMENTS)
def test_it_is_one_shift_that_lasts_until_the_page_and_then_ends(tmp_path, moment):
    deploy = BadDeploy(tmp_path / "predictions.csv", parse_time(moment))
    baseline = {"file": None, "distribution": dict(zip(DECISIONS, HELD_OUT_MIX, strict=True))}
    config = load_config(write_config(tmp_path, {"moderation": {"baseline": baseline}}))
    paged_at, verdicts = 4, []
    with closing(ModelRegistry(config)) as registry:
        for hour in range(-1, 11):
            now = deploy.at + hour * SECONDS_AN_HOUR
            deploy.live(now, is_paged=hour >= paged_at)
            verdicts += registry.evaluate(now)
    assert [state for state, _ in groupby(one.shift.state for one in verdicts)] == ["stable", "drift", "stable"]
    assert verdicts[1 + paged_at].shift.onset == (deploy.at // 3600 - 2) * 3600
    assert {one.psi.state for one in verdicts} == {"stable"}
