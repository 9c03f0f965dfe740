"""What has become of a model's retrain requests, and why a model that drifts has none."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.retrain import Retrain
from driftkeel.retrain import gate
from driftkeel.retrain.requests import FLEET
from driftkeel.service.snapshot import Snapshot
from driftkeel.store.request import Hold, Request, Retrains, Stage
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import counted, duration, moment, sentence


class Progress(NamedTuple):
    # The stage, or for one that is being sent, `paused` or `failing`.
    name: str
    # When it got there.
    at: float
    text: str
    # The class of its badge.
    tone: str


class NoRequest(NamedTuple):
    name: str
    text: str


@dataclass(frozen=True)
class Retraining:
    snapshot: Snapshot
    model: str
    now: float

    @cached_property
    def retrains(self) -> Retrains:
        return self.snapshot.retrains.get(self.model, Retrains())

    @property
    def policy(self) -> Retrain | None:
        return self.snapshot.config.models[self.model].retrain

    @property
    def is_paused(self) -> bool:
        return self.retrains.paused or self.snapshot.retrains.get(FLEET, Retrains()).paused

    def latest(self, verdict: Verdict) -> Request | None:
        """The version's own, although another may share its baseline."""
        others = {one.version for one in self.snapshot.verdicts[self.model]} - {verdict.version}
        own = (r for r in self.retrains.requests[::-1] if r.baseline == verdict.baseline_id and r.version not in others)
        return next(own, None)

    def has_brought(self, verdict: Verdict) -> bool:
        """Whether the version's baseline came in answer to a request."""
        history = self.snapshot.baselines.get(self.model, BaselineHistory())
        earlier = {one.replaced for one in history.in_force if one.stamp.identity == verdict.baseline_id}
        return any(r.state is Stage.PROMOTED and r.baseline in earlier for r in self.retrains.requests)

    def progress(self, request: Request) -> Progress:
        state, detail = request.state, sentence(request.detail) if request.detail else ""
        if state is Stage.HELD:
            until = f" It ends at {moment(self._cooldown_end, self.now)}." if request.hold is Hold.COOLDOWN else ""
            return Progress(state, request.opened_at, detail + until, "held")
        if state is Stage.SENDING:
            return self._sending(request)
        if state is Stage.DELIVERED:
            at = request.delivered_at or request.opened_at
            until = f" until {moment(at + self.policy.expires_after, self.now)}" if self.policy else ""
            return Progress(state, at, f"It waits for a new baseline or a result{until}.", "delivered")
        at = request.ended_at or request.opened_at
        if state is Stage.REJECTED and request.reason == "refine":
            return Progress(state, at, f"The model in use stays, and needs nothing. {detail}".strip(), "neutral")
        return Progress(state, at, detail, state)

    def why_none(self, verdict: Verdict) -> NoRequest | None:
        """For a version that drifts, and has no open request of its own."""
        own, shared = self.latest(verdict), self.retrains.latest(verdict.baseline_id)
        if not verdict.drifting or (own and own.is_open):
            return None
        if not self.policy:
            return NoRequest("not set up", "Retraining is not set up: the config has no retrain.url for this model.")
        if shared and shared.is_open:
            return NoRequest("shared", f"The request for {shared.version}, which has the same baseline, covers it.")
        if verdict.replaced and shared and shared.state is Stage.PROMOTED and not shared.calmed:
            return self._after_promotion(verdict)
        if cause := _why_not_wanted(verdict):
            return NoRequest("not wanted", cause)
        if self.is_paused:
            return NoRequest("paused", "An operator has paused retraining. `driftkeel retrain resume` ends that.")
        return self._awaited(verdict, self.policy)

    def _after_promotion(self, verdict: Verdict) -> NoRequest:
        for other in self.snapshot.verdicts[self.model]:
            if other is not verdict and other.psi.samples and not other.has_stopped and self.has_brought(other):
                made = f"{counted(other.psi.samples, 'prediction')} {other.psi.span(other.at)}"
                text = f"The retrained version {other.version} has made {made}. Move the rest of the traffic to it."
                return NoRequest("rolling out", text)
        return NoRequest("awaits deploy", "A retrained version has its baseline, and waits to be deployed.")

    def _awaited(self, verdict: Verdict, policy: Retrain) -> NoRequest:
        situation = gate.Situation(now=self.now, policy=policy, in_force=None)
        if not gate.may_request_again(verdict, self.retrains, situation):
            needs = "twice the rows of the last attempt, or another signal that drifts"
            if (end := self._cooldown_end) > self.now:
                has_evidence = gate.may_request_again(verdict, self.retrains, replace(situation, now=end + 1))
                also = "" if has_evidence else f", and needs {needs}"
                return NoRequest("cooldown", f"The next attempt may come from {moment(end, self.now)}{also}.")
            return NoRequest("awaits evidence", f"The next attempt needs {needs}.")
        if verdict.awaits_past:
            return NoRequest("reading the past", "No request is opened until the earlier weeks have been read.")
        if policy.trigger == "direct":
            return NoRequest("not yet", "It opens with the next evaluation that the store can record.")
        if not self.snapshot.config.api.token_file:
            return NoRequest("not set up", "Alertmanager cannot ask for a retrain: the config has no api.token_file.")
        hold = gate.hold_on(verdict, self.retrains, situation)
        then = f" It will then be held: {hold[1]}." if hold else ""
        return NoRequest("awaits alert", f"Waiting for Alertmanager to pass the alert on; a silence stops that.{then}")

    def _sending(self, request: Request) -> Progress:
        sent = request.sent_at or request.opened_at
        failed = f"{counted(request.failures, 'delivery attempt')} failed: {request.detail}." * bool(request.failures)
        if self.is_paused and not request.by_operator and not request.in_flight:
            return Progress(
                "paused", sent, f"It goes out once an operator resumes retraining. {failed}".strip(), "held"
            )
        if request.failed_at is None:
            return Progress(Stage.SENDING, sent, "", "sending")
        due = request.failed_at + request.backoff
        coming = (
            f"is in {duration(due - self.now)}, at {moment(due, self.now)}"
            if due > self.now and not request.in_flight
            else "is due now"
        )
        return Progress("failing", request.failed_at, f"{failed} The next {coming}.", "failed")

    @property
    def _cooldown_end(self) -> float:
        return (self.retrains.last_sent or 0.0) + (self.policy.cooldown if self.policy else 0.0)


def _why_not_wanted(verdict: Verdict) -> str | None:
    if gate.is_mended(verdict):
        return "The input was broken, and no drift remains without those hours."
    if verdict.retrain_signals:
        return None
    if "outcome" in verdict.drifting:
        return "The cases are harder, and a new model would do no better on them."
    if "psi" in verdict.drifting:
        return "The change has passed, so it starts no retrain."
    return "A sudden shift starts no retrain by itself, since it is most often a bad deploy."
