"""What holds for the state machine whatever happens, in whatever order."""

import contextlib
from collections import Counter
from dataclasses import replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from driftkeel.retrain import gate, lifecycle
from driftkeel.retrain.lifecycle import Conflict
from driftkeel.store.request import KEPT_REQUESTS, Stage
from tests.support.simulated.verdicts import DAY, HOUR, Story, broken

ENDS = {Stage.PROMOTED, Stage.REJECTED, Stage.FAILED}
NEXT = {
    None: {Stage.HELD, Stage.SENDING},
    Stage.HELD: {Stage.SENDING, Stage.CANCELLED},
    Stage.SENDING: {Stage.DELIVERED, Stage.CANCELLED, *ENDS},
    Stage.DELIVERED: {Stage.EXPIRED, *ENDS},
}
states = st.sampled_from(["drift", "drift", "drift", "stable", "watch", "insufficient", "error"])


class Life(RuleBasedStateMachine):
    @initialize(trigger=st.sampled_from(["alertmanager", "direct"]), cooldown=st.sampled_from(["0", "1h", "1d"]))
    def start(self, trigger, cooldown):
        self.story = Story(trigger=trigger, cooldown=cooldown)
        self.before = self.story.retrains
        self.ever = {}
        self.alerted = False

    @rule(psi=states, outcome=states, rows=st.sampled_from([0, 99, 100, 1000, 5000]))
    def evaluate(self, psi, outcome, rows):
        self.story.see(60, psi=psi, outcome=outcome, rows=rows)

    @rule(seconds=st.sampled_from([1, HOUR, DAY, 4 * DAY, 30 * DAY]))
    def wait(self, seconds):
        self.story.see(seconds)

    @rule(baseline=st.sampled_from(["b1", "b2", "b3"]), provisional=st.booleans())
    def change_baseline(self, baseline, provisional):
        self.story.see(baseline=baseline, provisional=provisional)

    @rule(stretch=st.none() | st.tuples(st.booleans(), st.none() | st.booleans()))
    def break_or_mend_input(self, stretch):
        self.story.see(broken_input=stretch and broken(self.story.now, *stretch))

    @rule(full=st.booleans(), paused=st.booleans())
    def change_fleet(self, full, paused):
        self.story.fleet = {"fleet_full": full, "fleet_paused": full and paused}

    @rule(paused=st.booleans())
    def pause_or_resume(self, paused):
        self.story.retrains = replace(self.story.retrains, paused=paused)

    @rule()
    def alert_twice(self):
        self.alerted = True
        self.story.alert()
        once = self.story.retrains
        assert self.story.alert() != "accepted"
        assert self.story.retrains == once

    @rule()
    def operator_retries(self):
        story = self.story
        story.retrains, request = lifecycle.force(story.retrains, story.verdict, story.now, again=True)
        assert lifecycle.is_due(request, paused=True, now=story.now)

    @precondition(lambda self: self.story.retrains.requests and self.story.latest.state is Stage.SENDING)
    @rule(accepted=st.none() | st.booleans())
    def try_to_deliver(self, accepted):
        self.story.retrains = self.story.retrains.with_request(lifecycle.tried(self.story.latest))
        if accepted is not None:
            self.story.answer(accepted)

    @precondition(lambda self: self.story.retrains.requests)
    @rule(state=st.sampled_from([Stage.REJECTED, Stage.FAILED]))
    def pipeline_reports(self, state):
        with contextlib.suppress(Conflict):
            self.story.report(state)

    @invariant()
    def a_baseline_has_at_most_one_open_request(self):
        requests = self.story.retrains.requests
        assert max(Counter(r.baseline for r in requests if r.is_open).values(), default=0) <= 1
        assert len(requests) <= KEPT_REQUESTS
        assert all((request.hold is not None) == (request.state is Stage.HELD) for request in requests)

    @invariant()
    def each_change_is_allowed(self):
        for request in self.story.retrains.requests:
            earlier = self.before.find(request.id)
            assert earlier == self.ever.get(request.id), "an id was used twice"
            state = earlier and earlier.state
            assert request.state is state or request.state in NEXT.get(state, ())
            if earlier and earlier.body:
                assert request.body == earlier.body
            elif request.body and not request.by_operator:
                self.nothing_should_have_held(request)
            self.ever[request.id] = request
        assert all(self.story.retrains.find(r.id) for r in self.before.requests if r.is_open), "a request was lost"
        self.before, self.alerted = self.story.retrains, False

    def nothing_should_have_held(self, request):
        story, verdict = self.story, self.story.verdict
        assert request.baseline == verdict.baseline_id
        assert not story.retrains.paused
        assert not story.fleet.get("fleet_paused")
        assert not (verdict.broken_input and verdict.broken_input.ongoing)
        assert request.train_window.rows >= story.policy.min_labels
        if request.reason == "refine":
            assert verdict.provisional
            return
        assert verdict.drifting
        assert self.alerted or story.policy.trigger == "direct"
        assert not story.fleet.get("fleet_full")
        assert not gate.is_looping(story.retrains)
        others = [other.sent_at for other in story.retrains.requests if other.went_out and other is not request]
        assert all(story.now - sent_at >= story.policy.cooldown for sent_at in others)


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=100, stateful_step_count=50)


def test_no_id_is_used_twice_after_old_requests_are_dropped():
    story, ids = Story(), []
    for baseline in ["b1", *["b2"] * 3 * KEPT_REQUESTS, "b1"]:
        story.see(baseline=baseline)
        story.retrains, request = lifecycle.force(story.retrains, story.verdict, story.now, again=True)
        story.answer()
        ids.append(request.id)
    assert len(set(ids)) == len(ids) == story.retrains.totals[Stage.DELIVERED]
    assert len(story.retrains.requests) == KEPT_REQUESTS


def test_requests_that_never_went_out_do_not_push_out_one_that_did():
    story = Story(trigger="direct")
    story.see()
    story.answer()
    story.see(baseline="b2")
    for _ in range(2 * KEPT_REQUESTS):
        story.see(psi="stable")
        story.see(psi="drift")
    assert story.latest.hold == "cooldown"
