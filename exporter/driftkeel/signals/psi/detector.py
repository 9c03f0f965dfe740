"""The PSI signal's settings, the window that it reads, and the checks before it is judged."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from driftkeel.rhythm.rhythm import Rhythm, history_windows
from driftkeel.signals.detector import Detector, Display, Evidence, Plot, with_known_cause
from driftkeel.signals.psi.coarse_buckets import hidden_by_buckets
from driftkeel.signals.psi.judge import PsiSettings, judge_predictions
from driftkeel.signals.psi.metrics import psi_entries
from driftkeel.signals.psi.sentences import psi_sentences
from driftkeel.signals.psi.signal import PsiSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.comparison import Comparison
from driftkeel.summaries.readings import PREDICTIONS, Failure, Lookback, PredictionSummary, SourceRole
from driftkeel.wording import moment

if TYPE_CHECKING:
    from driftkeel.config.model import Model


@dataclass(frozen=True)
class PsiDetector(PsiSettings, Detector[PsiSignal]):
    name = "psi"
    alert = "ModelDataDrift"
    retrains = True
    display = Display(figure="score", subject="Predictions", chart_title="PSI", headings=("predictions", "PSI", "rows"))
    sentences = staticmethod(psi_sentences)
    entries = staticmethod(psi_entries)

    @classmethod
    def of(cls, model: "Model") -> Self:
        return cls(model.thresholds.psi, model.thresholds.psi_watch, model.epsilon, model.window)

    @property
    def windows(self) -> dict[str, Lookback]:
        return {PREDICTIONS: Lookback(SourceRole.PREDICTIONS, self.window)} | history_windows()

    def judge(self, evidence: Evidence) -> PsiSignal:
        summary = evidence.reading.predictions or Failure("the model has no predictions")
        if isinstance(summary, Failure):
            return self.failed(Reason.READ_FAILED, summary.message)
        reference = evidence.baseline.reference_for(summary.output)
        if summary.output.cells.size and bool(summary.output.names) != (reference.grid is None):
            has, needs = ("scores", "classes") if reference.grid else ("classes", "scores")
            detail = f"the predictions are {needs}, but the baseline holds only {has}; give it {needs} too"
            return self.failed(Reason.BAD_BASELINE, detail)
        comparison = Comparison.of(reference, summary.output, summary.histogram_bounds)
        signal = judge_predictions(comparison, summary, self, evidence.rhythm)
        signal = signal.with_rows_in(summary.output.buckets, summary.oldest)
        if evidence.whole and isinstance(whole := evidence.whole.predictions, PredictionSummary) and whole.output.rows:
            plain = Comparison.of(reference, whole.output, whole.histogram_bounds).terms(self.epsilon).sum()
            signal = replace(signal, estimate=float(plain), adjusted=signal.adjusted or signal.estimate)
        if evidence.rhythm and evidence.rhythm.open_incident:
            signal = replace(signal, beside_shift=True)
        if evidence.rhythm and (since := evidence.rhythm.stopped_since) and signal.state is not State.ERROR:
            return signal.stopped(_why_stopped(evidence.rhythm, since, evidence.now))
        is_calm = signal.state in (State.STABLE, State.WATCH)
        if is_calm and summary.histogram_bounds and (why := hidden_by_buckets(signal, comparison, evidence.baseline)):
            return replace(signal, state=State.INSUFFICIENT, reason=Reason.NOISY, detail=why)
        if is_calm and self._is_on_an_old_first_batch(evidence, summary):
            detail = f"its only batch has a PSI of {signal.score:.2f}, and it takes a second to know when they are due"
            return replace(signal, state=State.INSUFFICIENT, reason=Reason.WARMING_UP, detail=detail)
        return with_known_cause(signal, evidence, self.window)

    def _is_on_an_old_first_batch(self, evidence: Evidence, summary: PredictionSummary) -> bool:
        """The model may be a monthly one, or have stopped."""
        rhythm, is_old = evidence.rhythm, evidence.now - (summary.newest or evidence.now) > self.window
        return bool(is_old and rhythm and rhythm.batch_patience and not rhythm.works_in_batches)

    def failed(self, reason: Reason, detail: str) -> PsiSignal:
        return PsiSignal(state=State.ERROR, threshold=self.threshold, reason=reason, detail=detail)

    def at_later_time(self, signal: PsiSignal, evidence: Evidence) -> PsiSignal | None:
        summary = evidence.reading.predictions
        if not signal.known or not isinstance(summary, PredictionSummary):
            return None
        return replace(signal, window=summary.window, coverage=summary.coverage)

    @classmethod
    def plots(cls, psi: PsiSignal, /) -> dict[str, Plot]:
        floor = {"noise floor": psi.noise_floor if psi.known else None}
        return {title: plot._replace(guides=floor) for title, plot in super().plots(psi).items()}


def _why_stopped(rhythm: Rhythm, since: float, now: float) -> str:
    if since == rhythm.stopped_alone_since:
        return f"this version's predictions stopped by {moment(since, now)}, and no other version took its traffic"
    if rhythm.works_in_batches:
        return f"the next batch is overdue: the last one came by {moment(since, now)}"
    return (
        f"predictions stopped by {moment(since, now)}, or fell under a tenth of the usual; "
        "if they are only logged late, set predictions.delay"
    )
