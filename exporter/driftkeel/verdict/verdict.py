"""Everything that is known about one version of one model at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard, cast

from driftkeel.baselines.baseline import Baseline, named_version
from driftkeel.baselines.period import Origin
from driftkeel.insight.insight import Insight
from driftkeel.rhythm.changes.incidents import Incident
from driftkeel.signals.detector import Evidence
from driftkeel.signals.input.broken_input import BrokenInput
from driftkeel.signals.outcome.signal import Cause, OutcomeSignal
from driftkeel.signals.psi.signal import PsiSignal
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.shift.signal import ShiftSignal
from driftkeel.signals.signal import Reason, Remedy, Signal, State
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import HOUR
from driftkeel.wording import sentence

BY_URGENCY = (State.DRIFT, State.ERROR, State.INSUFFICIENT, State.WATCH, State.STABLE)
UNJUDGED = "cannot be judged"


@dataclass(frozen=True)
class TrainWindow:
    """Predictions made in `(start, end]`: after the change, with mature labels, and none of them broken."""

    start: float
    end: float
    # Labeled rows in it. None for a model that has no outcomes to train on.
    rows: int | None


@dataclass(frozen=True, eq=False)
class MatureLabels:
    """The labeled predictions in the outcome window, which a retrain could use."""

    end: float
    bucket_starts: Floats
    rows: Floats


@dataclass(frozen=True, kw_only=True)
class Verdict:
    model: str
    # The `version` label, and the baseline's identity. Both are "unknown" where the baseline cannot be read.
    version: str
    baseline_id: str
    at: float
    # By name. A signal that the model does not have, as `outcome` without labels, is left out.
    signals: Mapping[str, Signal]
    task: str = "unknown"
    effective_from: float | None = None
    provisional: bool = False
    # None for a model that has no outcomes to train on.
    mature_labels: MatureLabels | None = None
    # How long after its onset a change may have begun: a bucket, or no time where predictions come in batches.
    onset_precision: float = 0.0
    broken_input: BrokenInput | None = None
    # The sudden shifts of the last four weeks, oldest first.
    incidents: tuple[Incident, ...] = ()
    # Whether a newer baseline has taken this one's place, although this version still serves.
    replaced: bool = False
    # Whether its outcomes have been worse since its deploy, and those of the version before it were not.
    worse_from_the_start: bool = False
    # While it drifts: a version that does not, on the same traffic.
    sound_version: str | None = None
    sound_is_newer: bool = False
    # The earlier version's baseline, where the outcomes are that one's, since this one's labels are not mature.
    outcomes_of: Baseline | None = field(default=None, repr=False)
    # The hour of the version's first prediction in the weeks that were read.
    serving_since: float | None = None
    insight: Insight = field(default_factory=Insight)
    # The model's predictions in the last whole hour, and how many that hour usually has.
    last_hour: tuple[float | None, float | None] = None, None
    # While its baseline is being learned: until when.
    learning_until: float | None = None
    # On a borrowed baseline: whether a change may be as old as the version, and whether the one before had it too.
    differs_from_lender: bool = False
    follows_drift: bool = False
    # Whether steady traffic has followed a baseline that was learned from one batch.
    outgrew_baseline: bool = False
    # When its mix went back to what it was before the shift that its baseline follows.
    mended_at: float | None = None
    unmatched_versions: Mapping[str, float] = field(default_factory=dict)
    discarded: float = 0.0
    notes: tuple[str, ...] = ()
    baseline: Baseline | None = field(default=None, compare=False, repr=False)
    # In a running exporter: the summaries that it was judged on, which the status page draws its charts from.
    evidence_kept: Evidence | None = field(default=None, compare=False, repr=False)

    @property
    def psi(self) -> PsiSignal:
        return cast("PsiSignal", self.signals["psi"])

    @property
    def outcome(self) -> OutcomeSignal | None:
        return cast("OutcomeSignal | None", self.signals.get("outcome"))

    @property
    def shift(self) -> ShiftSignal | None:
        return cast("ShiftSignal | None", self.signals.get("shift"))

    @property
    def named_version(self) -> str | None:
        return named_version(self.version, self.baseline_id)

    @property
    def shown_version(self) -> str:
        """For people. A drift that outlives deploys is judged over all versions together."""
        return "(all)" if self.follows_drift and not self.named_version else self.version

    @property
    def awaits_past(self) -> bool:
        """Whether the past is still being read, which may yet show that an incident in the window is over."""
        return any(signal.reason is Reason.READING_PAST for signal in self.signals.values())

    @property
    def changed_from_the_start(self) -> bool:
        """Whether a sudden shift or a loss of quality that still lasts came with this version."""
        return self.worse_from_the_start or any(incident.came_with_version for incident in self.incidents)

    @property
    def ended_spans(self) -> tuple[tuple[float, float], ...]:
        """The times of the incidents that are over."""
        return tuple(one.left_out for one in self.incidents if one.left_out)

    @property
    def drifting(self) -> tuple[str, ...]:
        """The names of the signals that drift."""
        return tuple(name for name, signal in self.signals.items() if signal.state is State.DRIFT)

    @property
    def has_stopped(self) -> bool:
        return self.psi.reason is Reason.PREDICTIONS_STOPPED

    @property
    def retrain_signals(self) -> tuple[str, ...]:
        """Those of them that ask for a retrain."""
        return tuple(name for name in self.drifting if DETECTORS[name].retrains and self.signals[name].remedy)

    @property
    def remedy(self) -> Remedy:
        """The lesser one, if it is enough for each of those signals."""
        remedies = {self.signals[name].remedy for name in self.retrain_signals}
        return Remedy.RECALIBRATE if remedies == {Remedy.RECALIBRATE} else Remedy.RETRAIN

    @property
    def state(self) -> State:
        """The state that most needs attention. Unknown outranks healthy."""
        states = {signal.state for signal in self.signals.values()}
        return next(state for state in BY_URGENCY if state in states)

    @property
    def onset(self) -> float | None:
        """What a retrain's data should follow: the later of the signals' onsets that mature labels follow."""
        onsets = [onset for name in self.retrain_signals if (onset := self.signals[name].onset) is not None]
        labeled = [onset for onset in onsets if self.mature_labels and onset < self.mature_labels.end]
        return max(labeled or onsets, default=None)

    @property
    def train_window(self) -> TrainWindow | None:
        """What to retrain on, while a signal drifts."""
        return None if self.onset is None else self.train_window_since(self.surely_changed(self.onset))

    def surely_changed(self, onset: float) -> float:
        """A change begins somewhere inside its first bucket, whose rows are then of both kinds."""
        if onset == self.effective_from or not self.onset_precision:
            return onset
        return onset + max(self.onset_precision, HOUR * any(one.start == onset for one in self.incidents))

    def train_window_since(self, onset: float) -> TrainWindow:
        """For an onset remembered from an earlier verdict: where labels are slow, it has left the window by now."""
        labels, broken = self.mature_labels, self.broken_input
        end = labels.end if labels else self.at
        if broken and broken.ongoing:
            end = min(end, broken.start) if broken.start > onset else end
        elif broken and broken.start < end:
            onset = max(onset, broken.end)
        for first, last in self.ended_spans:
            if onset < last and first < end:
                onset, end = max((last, end), (onset, first), key=lambda span: span[1] - span[0])
        if labels is None:
            return TrainWindow(onset, max(onset, end), None)
        inside = (labels.bucket_starts >= onset) & (labels.bucket_starts < end)
        return TrainWindow(onset, max(onset, end), round(float(labels.rows @ inside)))

    @property
    def explanation(self) -> str:
        """The verdict in a few plain sentences."""
        return self.explain(self._leading)

    @property
    def sentences(self) -> list[str]:
        """Those of the explanation that follow the advice. The first says what caused the state."""
        return self._sentences(self._leading)

    @property
    def _leading(self) -> tuple[str, ...]:
        """The signal that gives a page its title. Once predictions have stopped, a drift is old news."""
        by_alert = sorted(self.drifting, key=lambda name: DETECTORS[name].alert)
        return ("psi",) if self.has_stopped else tuple(by_alert[-1:])

    @property
    def advice(self) -> str:
        """What whoever is on call should do, where that is known."""
        if self.sound_version:
            step = "Finish the rollout of" if self.sound_is_newer else "Roll back to"
            return f"{step} version {self.sound_version}, which is sound on the same traffic."
        if self.outcomes_of and self.drifting == ("outcome",):
            return f"These are the labels of version {self.outcomes_of.label}, so see if later ones have its fault."
        period = self.baseline.period if self.baseline else None
        if period and period.pools_labels and self.drifting == ("outcome",):
            return "These are the labels of all versions, so look first at the one that served when the change began."
        if self.drifting and (self.follows_drift or any(one.is_inherited for one in self.incidents)):
            if last_sound := self.follows_drift and period and period.last_sound:
                return f"Roll back to version {last_sound}: every version since then has drifted."
            return "The last deploy did not mend it. Find the cause, or run `driftkeel accept` if this is meant."
        if self.changed_from_the_start and self.drifting:
            return "Roll this version back: the change began when it went live."
        # A stop or broken input is the news then, and a replaced version has its remedy on the way.
        if self.has_stopped or self._is_broken or self.replaced:
            return ""
        if self._may_be_a_mend:
            return "It changed on its baseline's own days. Roll back, or run `driftkeel accept` if this was a mend."
        return " ".join(filter(None, (DETECTORS[name].advice(signal) for name, signal in self.signals.items())))

    @property
    def _may_be_a_mend(self) -> bool:
        """Whether the mix changed while it was being learned, and no labels say which side was the sound one."""
        period = self.baseline.period if self.baseline else None
        if period is None or period.origin is not Origin.LEARNED or "outcome" in self.drifting:
            return False
        onsets = [self.signals[name].onset for name in self.drifting]
        return any(onset is not None and onset < period.end for onset in onsets) and period.last_sound is None

    @property
    def _is_broken(self) -> bool:
        broken = self.broken_input
        return broken is not None and (broken.explains_drift if self.drifting else broken.ongoing)

    def _repr_html_(self) -> str:
        from driftkeel.verdict.as_html import verdicts_html

        return verdicts_html([self])

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(f"{self.model} {self.version}: {self.state}. {self.explanation}")

    def explain(self, about: tuple[str, ...]) -> str:
        """What to do, and then why: broken input first, then the signals that it is `about`, then the others."""
        return " ".join(filter(None, [self.advice, *self._sentences(about)]))

    def _sentences(self, about: tuple[str, ...]) -> list[str]:
        broken, is_broken = self.broken_input, self._is_broken
        of_input = [broken.sentence(self.at, self.psi.is_dated)] if broken else []
        sentences = of_input * (is_broken and not self.has_stopped)
        for name, signal in sorted(self.signals.items(), key=lambda named: (named[0] not in about, urgency(named[1]))):
            if signal.reason is Reason.PREDICTIONS_STOPPED:
                sentences += map(sentence, signal.detail.split("; "))
            elif not signal.known:
                sentences.append(f"{DETECTORS[name].display.subject} {UNJUDGED}: {signal.detail.rstrip('.')}.")
            else:
                # A diagnosis takes the scores at their word.
                told = replace(signal, diagnosis=None) if is_broken and _blames_the_cases(signal) else signal
                sentences += DETECTORS[name].sentences(told, self.insight, self.at)
        if self.drifting and not (is_broken or (self.outcome and self.outcome.known)):
            sentences += self.insight.estimate_sentences()
        return list(dict.fromkeys([*sentences, *of_input]))


def urgency(signal: Signal) -> int:
    """Lowest for what most needs attention."""
    return len(BY_URGENCY) if signal.is_waiting else BY_URGENCY.index(signal.state)


def _blames_the_cases(signal: Signal) -> TypeGuard[OutcomeSignal]:
    return isinstance(signal, OutcomeSignal) and signal.diagnosis is not None and signal.diagnosis.cause is Cause.MIX
