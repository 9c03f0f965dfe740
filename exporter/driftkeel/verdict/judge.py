"""The one verdict function, which `serve`, `check`, `backtest` and `simulate` share."""

from dataclasses import replace

import numpy as np

from driftkeel.insight.feature_drift import moved_since, what_moved
from driftkeel.insight.insight import Insight
from driftkeel.insight.quality import with_expectation, with_quality
from driftkeel.signals.detector import Evidence
from driftkeel.signals.input.broken_input import BrokenInput
from driftkeel.signals.input.suspects import find_suspects
from driftkeel.signals.outcome.labels import outcomes_in
from driftkeel.signals.signal import Reason, Signal, State
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.readings import Failure, OutcomeSummary, PredictionSummary, Reading
from driftkeel.summaries.window import DAY
from driftkeel.verdict.learning import as_far_as_learned, came_with_version, has_gone_live, notes_on
from driftkeel.verdict.other_traffic import unless_other_traffic
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import MatureLabels, Verdict
from driftkeel.wording import listed, moment

UNKNOWN = "unknown"
_OF_THE_MIX = "psi", "shift"


def judge(model: str, evidence: Evidence, settings: VerdictSettings, insight: bool = True) -> Verdict:
    """The verdict on one model version. Without `insight`, it leaves out what only explains the states."""
    verdict = _judged(model, evidence, settings, insight)
    # Where a change began is only a guess if no shift saw it, so its hours stay in for as long as they do no harm.
    is_harmed = verdict.psi.reason is Reason.WARMING_UP or any(
        one.state in (State.DRIFT, State.WATCH) for one in verdict.signals.values()
    )
    if is_harmed and evidence.rhythm and (rhythm := evidence.rhythm.with_unseen_incident()):
        return _judged(model, replace(evidence, rhythm=rhythm), settings, insight)
    return verdict


def _judged(model: str, evidence: Evidence, settings: VerdictSettings, insight: bool) -> Verdict:
    if evidence.rhythm and (spans := list(evidence.rhythm.left_out)):
        # What was found with an incident's rows does not go on without them, unless it is found anew.
        earlier = {
            name: signal
            for name, signal in evidence.earlier.items()
            for onset in [signal.onset or 0]
            if not any(onset < end and (onset >= start or evidence.now - end < DAY) for start, end in spans)
        }
        evidence = replace(evidence, reading=evidence.reading.without(spans), whole=evidence.reading, earlier=earlier)
    baseline, reading, now = evidence.baseline, evidence.reading, evidence.now
    predictions = reading.predictions if isinstance(reading.predictions, PredictionSummary) else None
    verdict = Verdict(
        model=model,
        onset_precision=_onset_precision(predictions) if predictions else 0.0,
        version=baseline.label,
        baseline_id=baseline.identity,
        at=now,
        signals=_signals(evidence, settings),
        task=baseline.task,
        effective_from=baseline.effective_from,
        provisional=baseline.provisional,
        incidents=evidence.rhythm.incidents if evidence.rhythm else (),
        last_hour=evidence.rhythm.last_hour if evidence.rhythm else (None, None),
        serving_since=evidence.rhythm.serving_since if evidence.rhythm else None,
        learning_until=baseline.period.end if baseline.period and not baseline.period.is_whole else None,
        follows_drift=baseline.period is not None and baseline.period.follows_drift,
        outgrew_baseline=baseline.period is not None and has_gone_live(baseline.period, predictions),
        mended_at=evidence.rhythm.mended_at if evidence.rhythm else None,
        baseline=baseline,
        discarded=predictions.discarded if predictions else 0.0,
        notes=_notes(evidence, settings),
    )
    if not verdict.psi.bins:
        predictions = None
    outcome = verdict.outcome if settings.trains_on_outcomes else None
    return replace(
        verdict,
        differs_from_lender=baseline.period is not None and came_with_version(verdict, baseline.period),
        mature_labels=_mature_labels(reading, outcome, now - settings.delay) if outcome else None,
        broken_input=_broken_input(verdict, evidence, predictions, settings) if predictions else None,
        insight=_insight(verdict, evidence, predictions, settings) if insight else Insight(),
    )


def unjudged(
    model: str, version: str | None, settings: VerdictSettings, now: float, reason: Reason, detail: str
) -> Verdict:
    """The verdict on a model that could not be evaluated at all."""
    state = State.INSUFFICIENT if reason in (Reason.NO_DATA, Reason.WARMING_UP) else State.ERROR
    failed = {one.name: one.failed(reason, detail) for one in settings.detectors}
    signals: dict[str, Signal] = {name: replace(signal, state=state) for name, signal in failed.items() if signal}
    return Verdict(model=model, version=version or UNKNOWN, baseline_id=UNKNOWN, at=now, signals=signals)


def withdrawn(verdict: Verdict, now: float, detail: str) -> Verdict:
    """A verdict that is too old to trust, with its scores taken away."""
    return Verdict(
        model=verdict.model,
        version=verdict.version,
        baseline_id=verdict.baseline_id,
        at=now,
        signals={
            name: type(signal)(state=State.ERROR, threshold=signal.threshold, reason=Reason.STALE, detail=detail)
            for name, signal in verdict.signals.items()
        },
        task=verdict.task,
        replaced=verdict.replaced,
        effective_from=verdict.effective_from,
    )


def _signals(evidence: Evidence, settings: VerdictSettings) -> dict[str, Signal]:
    signals = {detector.name: signal for detector in settings.detectors if (signal := detector.judge(evidence))}
    for name in signals.keys() & _OF_THE_MIX:
        signals[name] = unless_other_traffic(name, signals[name], evidence, settings)
    return as_far_as_learned(signals, period, evidence) if (period := evidence.baseline.period) else signals


def _insight(
    verdict: Verdict, evidence: Evidence, predictions: PredictionSummary | None, settings: VerdictSettings
) -> Insight:
    baseline, outcomes, outcome, insight = evidence.baseline, evidence.reading.outcomes, verdict.outcome, Insight()
    cutoff = settings.insight.cutoff
    if predictions:
        insight = with_expectation(what_moved(baseline, predictions, settings.insight), baseline, predictions, cutoff)
        changed = next((one for one in (verdict.shift, verdict.psi) if one and one.onset), None)
        if changed and changed.onset and changed.onset >= predictions.window.start:
            since_onset = moved_since(changed.onset, changed.changed_until, baseline, predictions, settings.insight)
            insight = replace(insight, since_onset=since_onset)
    if outcome is None or outcome.window is None or not isinstance(outcomes, OutcomeSummary):
        return insight
    since = replace(outcomes.window, start=outcome.onset or outcome.window.start)
    worse = outcomes_in(evidence.reading, since) if outcome.diagnosis else None
    return with_quality(insight, baseline, outcomes_in(evidence.reading, outcome.window), worse, cutoff)


def _onset_precision(predictions: PredictionSummary) -> float:
    """Predictions flow if they fill as many of the buckets as a short working week does. Otherwise they are batches."""
    buckets, window = predictions.output.buckets, predictions.window
    filled = np.count_nonzero(np.diff(buckets)) + 1
    return window.width if filled > 2 and 6 * filled > window.buckets.stop - buckets[0] else 0.0


def _mature_labels(reading: Reading, outcome: Signal, end: float) -> MatureLabels:
    if (window := outcome.window) is None:
        return MatureLabels(end, np.zeros(0), np.zeros(0))
    window = replace(window, start=min(window.start, outcome.onset or window.start))
    summary, buckets = outcomes_in(reading, window), window.buckets
    rows = sum_by(summary.losses.buckets - buckets.start, summary.losses.counts, len(buckets))
    starts = np.maximum(np.arange(buckets.start, buckets.stop) * window.width, window.start)
    mature_until = window.end if summary.mature_until is None else min(window.end, summary.mature_until)
    return MatureLabels(mature_until, starts, rows)


def _broken_input(
    verdict: Verdict, evidence: Evidence, predictions: PredictionSummary, settings: VerdictSettings
) -> BrokenInput | None:
    suspects, window = find_suspects(evidence.baseline, predictions), predictions.window
    if not suspects:
        return None
    flagged = np.flatnonzero(np.any([suspect.buckets for suspect in suspects], axis=0)) + window.buckets.start
    # A fault begins and ends inside a bucket, so its neighbours are tainted too.
    sound = evidence.reading.without([((at - 1) * window.width, (at + 2) * window.width) for at in flagged.tolist()])
    rest = replace(verdict, signals=_signals(replace(evidence, reading=sound), settings))
    return BrokenInput(
        cause=suspects[0].cause,
        detail=listed([suspect.detail for suspect in suspects], most=2),
        start=window.start_of(int(flagged[0])),
        end=window.end_of(int(flagged[-1]) + 1),
        ongoing=suspects[0].ongoing,
        drift_remains=bool(rest.retrain_signals) if rest.retrain_signals or rest.psi.known else None,
    )


def _notes(evidence: Evidence, settings: VerdictSettings) -> tuple[str, ...]:
    read = (evidence.reading.get(name) for name in settings.windows)
    summaries = [summary for summary in read if isinstance(summary, PredictionSummary | OutcomeSummary)]
    notes = [note for summary in summaries for note in summary.notes]
    notes += [note for detector in settings.detectors for note in detector.notes(evidence)]
    if isinstance(predictions := evidence.reading.predictions, PredictionSummary):
        columns = (*predictions.features.values(), *predictions.segments.values())
        notes += [column.message for column in columns if isinstance(column, Failure)]
    notes += notes_on(period, evidence.now) if (period := evidence.baseline.period) else []
    oldest = min((summary.window.start for summary in summaries), default=evidence.now)
    for (start, end), why in evidence.rhythm.left_out.items() if evidence.rhythm else ():
        if end > oldest:
            span = f"from {moment(start or oldest, evidence.now)} to {moment(end, evidence.now)}"
            notes.append(f"the predictions {span} are left out, since {why}")
    return tuple(dict.fromkeys(notes))
