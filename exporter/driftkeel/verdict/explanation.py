"""A verdict in a few plain sentences: what happened, what moved, and whether it hurts."""

from collections.abc import Iterator

from driftkeel.insight.insight import Cause, Diagnosis, Insight
from driftkeel.signals.psi.bin_names import MISSING_BIN
from driftkeel.signals.signal import Bin, OutcomeSignal, PsiSignal, Signal, State
from driftkeel.stats.quality import Quality
from driftkeel.summaries.outcomes import LossKind
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import counted, figure, listed, moment, percent

_LOSS_NAMES = {LossKind.CLASSES: "error rate", LossKind.REGRESSION: "absolute error"}
_SLIGHT_AUC_DROP = 0.03


def explain(verdict: Verdict, about: tuple[str, ...] = ()) -> str:
    """The signals that it is `about` speak first: by default, those that drift."""
    parts = [_predictions(verdict), _outcomes(verdict)]
    if (about or verdict.drifting) == ("outcome",):
        parts.reverse()
    return " ".join((*parts[0], *parts[1], *_input(verdict)))


def _since(signal: Signal, now: float) -> str:
    if signal.onset is None or signal.window is None:
        return ""
    # A change at the window's start may be older than the window.
    at_start = signal.onset < signal.window.start + (signal.window.end - signal.window.start) / 50
    return f" since {moment(signal.onset, now)}{' or earlier' if at_start else ''}"


def _unknown(subject: str, signal: Signal) -> str:
    return f"{subject} cannot be judged: {signal.detail.rstrip('.')}."


def _predictions(verdict: Verdict) -> Iterator[str]:
    psi, insight = verdict.psi, verdict.insight
    if psi.score is None:
        yield _unknown("Predictions", psi)
        return
    subject = "The class mix" if psi.of_classes else "Scores"
    verb = {
        State.STABLE: "is steady" if psi.of_classes else "are steady",
        State.WATCH: "moved a little",
        State.DRIFT: f"shifted{_since(psi, verdict.at)}",
    }[psi.state]
    sample = counted(psi.samples or 0, "prediction")
    yield f"{subject} {verb}: PSI {psi.score:.2f}, limit {psi.threshold:.2f}, {sample}."
    if psi.state is not State.STABLE:
        yield from _biggest_move(psi)
    if segments := [f"{one.segment} {one.value} (PSI {one.psi:.2f})" for one in insight.segments if one.moved]:
        yield f"Segments that moved: {listed(segments)}."
    if features := [f"{one.name} (PSI {one.psi:.2f})" for one in insight.features if one.moved]:
        yield f"Features that moved: {listed(features)}."


def _biggest_move(psi: PsiSignal) -> Iterator[str]:
    def subject(part: Bin) -> str:
        if part.name == MISSING_BIN:
            return "Missing values"
        span = part.name.partition(": ")[2]
        return f"Class {part.name}" if psi.of_classes else f"Scores {span if span[0].isalpha() else 'of ' + span}"

    # Where the predictions went says more than where they left, which is everywhere else.
    grown = [part for part in psi.bins if part.current > part.baseline and not part.unseen]
    if top := max(grown, key=lambda part: part.psi, default=None):
        yield f"{subject(top)} went from {percent(top.baseline)} to {percent(top.current)}."
    if gone := [part.name for part in psi.bins if psi.of_classes and not part.current and part.baseline >= 0.01]:
        yield f"No longer predicted: {listed(gone)}."
    if unseen := sorted((part for part in psi.bins if part.unseen), key=lambda part: -part.current):
        yield f"Never seen in training: {listed([f'{part.name} ({percent(part.current)})' for part in unseen])}."


def _outcomes(verdict: Verdict) -> Iterator[str]:
    outcome = verdict.outcome
    if outcome and outcome.known and outcome.ratio is not None:
        yield _loss(outcome, outcome.ratio, verdict.at)
        if outcome.state is not State.STABLE:
            yield from _harm(verdict.insight, outcome.kind)
        if outcome.feed_stalled:
            yield "The label feed looks stalled, so the newest predictions are left out."
        return
    if outcome:
        yield _unknown("Outcomes", outcome)
    expected, before = verdict.insight.expected, verdict.insight.baseline_quality
    if verdict.psi.state is State.DRIFT and expected and before and expected.auc and before.auc:
        yield (
            f"The scores alone suggest an AUC of {expected.auc:.2f}, against {before.auc:.2f} at training; "
            "that estimate cannot see concept drift."
        )


def _loss(outcome: OutcomeSignal, ratio: float, now: float) -> str:
    loss = _LOSS_NAMES.get(outcome.kind or LossKind.BINARY, "log loss")
    figures = f"{loss} {ratio:.2f} times the baseline's"
    if outcome.ratio_since_onset is not None and abs(outcome.ratio_since_onset - ratio) >= 0.05:
        figures = f"{loss} {outcome.ratio_since_onset:.2f} times the baseline's since then, {ratio:.2f} over the window"
    elif outcome.interval:
        figures += f" ({outcome.interval[0]:.2f} to {outcome.interval[1]:.2f})"
    verb = {State.STABLE: "hold", State.WATCH: "may be worse", State.DRIFT: f"got worse{_since(outcome, now)}"}
    return f"Outcomes {verb[outcome.state]}: {figures}, {counted(outcome.samples or 0, 'label')}."


def _harm(insight: Insight, kind: LossKind | None) -> Iterator[str]:
    before, now = insight.baseline_quality, insight.recent_quality
    if before and now and insight.diagnosis:
        yield _cause(insight.diagnosis, before, now)
    elif before and now and kind is not LossKind.BINARY and now.accuracy is not None and before.accuracy is not None:
        yield f"Accuracy is {percent(now.accuracy)}, against {percent(before.accuracy)} at training."
    if (outcomes := insight.segment_outcomes) and outcomes[0].ratio > 1.25 * max(1, outcomes[-1].ratio):
        yield f"It is worst in {outcomes[0].segment} {outcomes[0].value} ({outcomes[0].ratio:.2f} times)."


def _cause(diagnosis: Diagnosis, before: Quality, now: Quality) -> str:
    auc = f"AUC {figure(now.auc, '.2f')}, was {figure(before.auc, '.2f')}"
    observed, predicted, usual = (
        percent(r or 0) for r in (now.observed_rate, now.predicted_rate, before.observed_rate)
    )
    rates = f"{observed} positive, against {predicted} predicted and {usual} at training"
    match diagnosis.cause:
        case Cause.RANKING:
            also = f", and the base rate moved: {rates}" if diagnosis.base_rate_moved else ""
            return f"The model has lost ranking skill ({auc}){also}."
        case Cause.BASE_RATE if now.auc is None or before.auc is None:
            return f"The base rate moved: {rates}."
        case Cause.BASE_RATE:
            holds = (now.auc or 0) > (before.auc or 0) - _SLIGHT_AUC_DROP
            return f"The base rate moved: {rates}; the ranking {'holds' if holds else 'may be worse too'} ({auc})."
        case Cause.CALIBRATION:
            return f"The base rate is as predicted, but the scores are no longer calibrated ({auc})."
        case Cause.MIX:
            return f"Most of the rise comes from harder cases, as the scores foretold: {rates}."


def _input(verdict: Verdict) -> Iterator[str]:
    if broken := verdict.broken_input:
        until = "" if broken.ongoing else f" until {moment(broken.end, verdict.at)}"
        yield f"The input {'looks' if broken.ongoing else 'looked'} broken{until}: {broken.detail}."
