"""Whether there is cause for a request, and what holds one back. No I/O, and no clock."""

from dataclasses import dataclass

from driftkeel.config.retrain import Retrain
from driftkeel.store.request import Hold, Request, Retrains, Stage
from driftkeel.summaries.window import DAY, HOUR
from driftkeel.verdict.verdict import TrainWindow, Verdict

MOST_PROMOTIONS_IN_A_ROW = 2
MOST_REFINEMENTS = 4


@dataclass(frozen=True, kw_only=True)
class Situation:
    """All that one model's requests depend on."""

    now: float
    policy: Retrain
    # The identities of the baselines in force, or None while they are not known.
    in_force: frozenset[str] | None
    verdicts: tuple[Verdict, ...] = ()
    fleet_paused: bool = False
    fleet_full: bool = False

    def may_retrain(self, verdict: Verdict) -> bool:
        return self.in_force is None or verdict.baseline_id in self.in_force

    def verdict_on(self, baseline: str) -> Verdict | None:
        """Versions can share a baseline; then one that drifts speaks for it."""
        own = [verdict for verdict in self.verdicts if verdict.baseline_id == baseline]
        return max(own, key=lambda verdict: bool(verdict.retrain_signals), default=None)


def hold_on(verdict: Verdict, retrains: Retrains, situation: Situation) -> tuple[Hold, str] | None:
    """The first thing that keeps a drifting model from being retrained now, and how to say it."""
    rows, needed = train_window(verdict, retrains).rows, situation.policy.min_labels
    if retrains.paused or situation.fleet_paused:
        return Hold.PAUSED, "an operator has paused retraining"
    if looks_broken(verdict):
        return Hold.BROKEN_INPUT, "this looks like broken input"
    if verdict.sound_version:
        step = "finish its rollout" if verdict.sound_is_newer else "roll back to it"
        return Hold.OTHER_VERSION_SOUND, f"version {verdict.sound_version} is sound on the same traffic; {step}"
    if why := _may_be_undone(verdict, situation.now):
        return Hold.SUDDEN_SHIFT, why
    if is_looping(retrains):
        return Hold.LOOP, "two retrains in a row did not end the drift"
    if rows is not None and rows < needed:
        return Hold.FEW_LABELS, f"fewer than {needed:,} labels from after the change are mature"
    if _is_cooling(retrains, situation):
        return Hold.COOLDOWN, "the cooldown since the last retrain has not passed"
    if situation.fleet_full:
        return Hold.FLEET_CAP, "as many models as the fleet's cap allows have just been retrained"
    return None


def _may_be_undone(verdict: Verdict, now: float) -> str | None:
    if verdict.differs_from_lender:
        return "the change may have come with a deploy; roll that back, accept it, or send the retrain by hand"
    if verdict.changed_from_the_start:
        return "the change came with this version; roll it back, or send the retrain by hand"
    if verdict.psi.in_first_batch:
        return "the change came with the first predictions, which may be a load test; if not, send the retrain by hand"
    if any(one.over is None and (one.is_fading or not one.has_lasted) for one in verdict.incidents):
        return "the change was sudden, and may yet be rolled back"
    if _is_in_latest_batch(verdict, now):
        return "the change came with the latest batch, which may yet be run again"
    if _got_worse_hours_ago(verdict):
        return "the change has shown for under half a day, and may be a fault upstream that is soon mended"
    return None


def _is_in_latest_batch(verdict: Verdict, now: float) -> bool:
    """Where no shift has seen the change. Batches that are weeks apart cannot wait for the next one."""
    psi = verdict.psi
    if psi.in_batches:
        return now - (psi.onset or 0) < DAY
    follows_others = psi.onset and psi.first_row and psi.onset - psi.first_row > DAY / 2
    return bool(follows_others and not verdict.onset_precision and (psi.newest or now) - (psi.onset or 0) < DAY / 2)


def _got_worse_hours_ago(verdict: Verdict) -> bool:
    """A model that learns a passing fault, as of the labels' feed, wins its trial and is far worse afterwards."""
    outcome = verdict.outcome if "outcome" in verdict.retrain_signals else None
    if outcome is None or outcome.onset is None or (window := outcome.window) is None:
        return False
    half_day = window.day * window.width / 2
    return 0 < window.end - outcome.onset < half_day <= outcome.onset - (outcome.first_row or window.start)


def is_looping(retrains: Retrains) -> bool:
    promotions = [r for r in retrains.requests if r.state is Stage.PROMOTED and r.reason == "drift" and not r.calmed]
    return len(promotions) >= MOST_PROMOTIONS_IN_A_ROW


def looks_broken(verdict: Verdict) -> bool:
    return verdict.broken_input is not None and verdict.broken_input.explains_drift


def is_mended(verdict: Verdict) -> bool:
    """Whether all that drifts is a broken stretch which has ended."""
    broken = verdict.broken_input
    return broken is not None and not broken.ongoing and broken.drift_remains is False


def was_an_incident(request: Request, verdict: Verdict) -> bool:
    """Whether the change that the request is about has turned out to be an incident that is over."""
    onset = None if request.by_operator else request.onset
    return onset is not None and any(one.end and one.start - HOUR <= onset < one.end for one in verdict.incidents)


def is_calm(verdict: Verdict, signals: tuple[str, ...]) -> bool:
    """Whether nothing drifts, and the signals that once did are known to have recovered."""
    return not verdict.retrain_signals and all(
        signal.known and not signal.is_just_under_limit for name, signal in verdict.signals.items() if name in signals
    )


def may_request_again(verdict: Verdict, retrains: Retrains, situation: Situation) -> bool:
    """Whether a baseline with no open request may have one: after a fruitless attempt, only on new evidence."""
    own = [r for r in retrains.requests if r.baseline == verdict.baseline_id and r.went_out and r.reason != "refine"]
    if not own or own[-1].state is Stage.PROMOTED:
        return True
    last = own[-1]
    other_signal = not set(verdict.retrain_signals) <= set(last.signals)
    return not _is_cooling(retrains, situation) and (
        other_signal or last.calmed or _has_doubled(last, verdict, retrains)
    )


def onset_of(verdict: Verdict, retrains: Retrains) -> float | None:
    """The verdict's own estimate, until the window has too little left from before the change to make one."""
    earlier, window = retrains.latest(verdict.baseline_id), verdict.psi.window
    if verdict.retrain_signals != ("psi",) or not earlier or earlier.onset is None or not window:
        return verdict.onset
    same_incident = earlier.is_open or (earlier.went_out and not earlier.calmed and earlier.state is not Stage.PROMOTED)
    fading = earlier.onset < window.start + (window.end - window.start) / 4
    return earlier.onset if same_incident and fading else verdict.onset


def train_window(verdict: Verdict, retrains: Retrains) -> TrainWindow:
    """The rows from after the change or, where nothing has changed, all of the window."""
    onset = onset_of(verdict, retrains)
    return verdict.train_window_since(_window_start(verdict) if onset is None else verdict.surely_changed(onset))


def refinement(verdict: Verdict, retrains: Retrains, situation: Situation) -> TrainWindow | None:
    """The rows to refit a provisional baseline's model on, once they are twice those of the last request."""
    if not verdict.provisional or verdict.drifting or verdict.broken_input or verdict.psi.estimate is None:
        return None
    sent = [request for request in retrains.requests if request.went_out and request.train_window]
    recent = [request.reason for request in sent[-MOST_REFINEMENTS:]]
    if retrains.paused or situation.fleet_paused or recent == ["refine"] * MOST_REFINEMENTS:
        return None
    # The verdict counts only the new model's rows. Those that it was fitted on came before them.
    grown = train_window(verdict, retrains)
    fitted = next((request.train_window for request in reversed(sent) if request.state is Stage.PROMOTED), None)
    if fitted:
        grown = TrainWindow(fitted.start, grown.end, None if grown.rows is None else grown.rows + (fitted.rows or 0))
    if grown.rows is not None and grown.rows < situation.policy.min_labels:
        return None
    last = sent[-1].train_window if sent else None
    if last is None:
        return None if grown.rows is None else grown
    return grown if _is_twice(grown, last) else None


def _window_start(verdict: Verdict) -> float:
    window = verdict.outcome.window if verdict.outcome and verdict.mature_labels else verdict.psi.window
    return window.start if window else verdict.at


def _is_cooling(retrains: Retrains, situation: Situation) -> bool:
    last_sent = retrains.last_sent
    return last_sent is not None and max(0.0, situation.now - last_sent) < situation.policy.cooldown


def _has_doubled(request: Request, verdict: Verdict, retrains: Retrains) -> bool:
    before, now = request.train_window, train_window(verdict, retrains)
    if before is None:
        return True
    # With no labels to count, a window that has doubled holds at least twice the predictions since the change.
    if now.rows is None and request.predictions and (verdict.psi.samples or 0) >= 2 * request.predictions:
        return True
    # Time alone is no evidence.
    if now.rows is None and verdict.psi.newest is not None and verdict.psi.newest <= before.end:
        return False
    # A sliding window stops growing. Once it holds none of the earlier rows, there have been twice as many.
    return _is_twice(now, before) or (now.rows is not None and _window_start(verdict) >= before.end)


def _is_twice(now: TrainWindow, before: TrainWindow) -> bool:
    if now.rows is None or before.rows is None:
        return now.end > before.end and now.end - before.start >= 2 * (before.end - before.start)
    return now.rows >= max(1, 2 * before.rows)
