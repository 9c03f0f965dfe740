"""What has become of a model's retrain requests, and why a model that drifts has none."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.retrain import Retrain
from driftkeel.retrain import gate
from driftkeel.retrain.progress import Progress, progress_of
from driftkeel.retrain.requests import pauses_on
from driftkeel.service.snapshot import Snapshot
from driftkeel.store.request import Request, Retrains, Stage
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import counted, moment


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
        return bool(pauses_on(self.model, self.snapshot.retrains))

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
        return progress_of(request, self.snapshot.retrains, self.policy, self.now)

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
            if (end := (self.retrains.last_sent or 0.0) + policy.cooldown) > self.now:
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


def _why_not_wanted(verdict: Verdict) -> str | None:
    if gate.is_mended(verdict):
        return "The input was broken, and no drift remains without those hours."
    if verdict.retrain_signals:
        return None
    if "outcome" in verdict.drifting and not (verdict.outcome and verdict.outcome.is_over):
        return "The cases are harder, and a new model would do no better on them."
    if {"psi", "outcome"} & set(verdict.drifting):
        return "The change has passed, so it starts no retrain."
    return "A sudden shift starts no retrain by itself, since it is most often a bad deploy."
