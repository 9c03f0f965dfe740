"""The outcome signal in plain sentences. What caused the verdict comes first."""

from collections.abc import Iterator

from driftkeel.insight.insight import Insight, SegmentOutcome
from driftkeel.signals.detector import Headline
from driftkeel.signals.outcome.signal import Cause, Diagnosis, Limit, OutcomeSignal
from driftkeel.signals.signal import State
from driftkeel.summaries.outcomes import LossKind
from driftkeel.wording import counted, figure, moment, moment_or_day, percent, sentence

_LOSS_NAMES = {LossKind.CLASSES: "error rate", LossKind.REGRESSION: "absolute error"}
_SLIGHT_AUC_DROP = 0.03
FEED_STALLED = "label feed looks stalled"


def outcome_sentences(outcome: OutcomeSignal, insight: Insight, now: float) -> Iterator[str]:
    missed = [limit for limit in outcome.limits if limit.is_missed]
    for limit in missed:
        yield sentence(f"{limit.name} is {limit.value:.3g} {outcome.span(now)}, under its limit of {limit.least:g}")
    diagnosis, loss = outcome.diagnosis, _loss(outcome, now)
    verb = {State.STABLE: "hold", State.WATCH: "may be worse", State.DRIFT: f"got worse{outcome.since(now)}"}
    if diagnosis and outcome.lost_ranking:
        since = " since then" * (outcome.onset is not None)
        yield f"Outcomes {verb[outcome.state]}: the model has lost ranking skill ({_auc(diagnosis, since)})."
        yield sentence(loss)
        yield from [f"The base rate moved too{since}: {_rates(diagnosis)}."] * diagnosis.base_rate_moved
    else:
        if doubt := _doubt(outcome, now):
            yield from (sentence(f"{outcome.detail}: {doubt.figure} {doubt.span}"), sentence(loss))
        else:
            yield sentence(loss if missed and not diagnosis else f"outcomes {verb[outcome.state]}: {loss}")
            yield from [sentence(outcome.detail)] * bool(outcome.detail)
        # The first labels may all be mistakes.
        if diagnosis and not (outcome.onset and outcome.detail):
            yield from _cause(diagnosis, "since then" if outcome.onset else "in those labels")
    yield from ["Later labels show that this is over."] * outcome.is_over
    if diagnosis:
        yield from _most_of_the_loss(insight.segment_outcomes)
    if outcome.feed_stalled:
        yield sentence(f"{stalled_feed(outcome, now)}, so the newest predictions are left out")


def stalled_feed(outcome: OutcomeSignal, now: float) -> str:
    if (progress := outcome.label_progress) and progress.partial_since:
        return f"the {FEED_STALLED} for one kind of outcome since {moment(progress.partial_since, now)}"
    if progress and progress.is_overdue:
        return f"the {FEED_STALLED} since {moment(progress.until, now)}, or its ids no longer match"
    when = outcome.newest_label and moment_or_day(outcome.newest_label, outcome.newest_label_date, now)
    return f"the {FEED_STALLED}{f' since {when}' if when else ''}"


def outcome_advice(outcome: OutcomeSignal) -> str:
    if outcome.diagnosis and _ranks_backwards(outcome.diagnosis):
        return "Check that the labels and the scores still mean the same class: the model ranks backwards."
    return ""


def outcome_headline(outcome: OutcomeSignal, now: float) -> Headline:
    since = outcome.span_of_change(now)
    if missed := next((limit for limit in outcome.limits if limit.is_missed), None):
        return Headline(_against_limit(missed), outcome.span(now))
    if outcome.diagnosis and outcome.lost_ranking:
        return Headline(_auc(outcome.diagnosis), since)
    # An onset that may be older is only where the window begins.
    is_window = not outcome.ratio_since_onset or (outcome.may_have_begun_earlier and outcome.ratio)
    ratio, span = (outcome.ratio, outcome.span(now)) if is_window else (outcome.ratio_since_onset, since)
    return _doubt(outcome, now) or Headline(
        f"{_loss_name(outcome)} {figure(ratio, '.2f')} \N{MULTIPLICATION SIGN} baseline", span
    )


def _doubt(outcome: OutcomeSignal, now: float) -> Headline | None:
    """What has put it on watch, where the window's loss has not."""
    if outcome.state is not State.WATCH or outcome.looks_higher:
        return None
    if short := next((limit for limit in outcome.limits if limit.is_short), None):
        return Headline(_against_limit(short), outcome.span(now))
    return Headline(f"{percent(outcome.evidence or 0)} of the evidence for a page", outcome.span(now))


def _against_limit(limit: Limit) -> str:
    return f"{limit.name} {'unknown' if limit.value is None else f'{limit.value:.3g}'}, limit {limit.least:g}"


def _loss_name(outcome: OutcomeSignal) -> str:
    return _LOSS_NAMES.get(outcome.kind or LossKind.BINARY, "log loss")


def _loss(outcome: OutcomeSignal, now: float) -> str:
    loss, since = _loss_name(outcome), outcome.ratio_since_onset
    if outcome.ratio is None or not (outcome.interval and outcome.window) or (outcome.onset or 0) >= outcome.window.end:
        return f"the {loss} since then is not known yet, as too few labels are mature"
    figures = f"{outcome.ratio:.2f} times the baseline's ({outcome.interval[0]:.2f} to {outcome.interval[1]:.2f})"
    if since is not None and abs(since - outcome.ratio) >= 0.05 and outcome.is_dated:
        figures = f"{since:.2f} times the baseline's since then, and {outcome.ratio:.2f}"
    return f"{loss} {figures} {outcome.span(now)}, {counted(outcome.samples or 0, 'label')}"


def _most_of_the_loss(segments: tuple[SegmentOutcome, ...]) -> Iterator[str]:
    """Where several columns have such a value, the one with the fewest rows says most."""
    carriers = [one for one in segments if (one.excess_share or 0) > 0.5]
    if top := min(carriers, key=lambda one: one.samples / (one.excess_share or 1), default=None):
        yield f"{percent(top.excess_share or 0)} of the excess loss is in {top.segment} {top.value}."


def _auc(diagnosis: Diagnosis, span: str = "") -> str:
    return f"AUC {figure(diagnosis.quality.auc, '.2f')}{span}, was {figure(diagnosis.baseline_quality.auc, '.2f')}"


def _rates(diagnosis: Diagnosis) -> str:
    now, before = diagnosis.quality, diagnosis.baseline_quality
    observed, predicted, usual = (
        percent(r or 0) for r in (now.observed_rate, now.predicted_rate, before.observed_rate)
    )
    return f"{observed} positive, against {predicted} predicted and {usual} in the baseline"


def _ranks_backwards(diagnosis: Diagnosis) -> bool:
    """Most of the skill is there with its sign turned, which is more often swapped labels than a changed world."""
    now, before = diagnosis.quality.auc, diagnosis.baseline_quality.auc
    return now is not None and before is not None and 0.5 - now > (before - 0.5) / 2 > 0


def _cause(diagnosis: Diagnosis, span: str) -> Iterator[str]:
    now, before, auc, rates = diagnosis.quality, diagnosis.baseline_quality, _auc(diagnosis), _rates(diagnosis)
    match diagnosis.cause:
        case Cause.RANKING:
            yield f"The model has lost ranking skill {span} ({auc})."
        case Cause.BASE_RATE if now.auc is None or before.auc is None:
            yield f"The base rate moved {span}: {rates}."
        case Cause.BASE_RATE:
            ranking = "holds" if (now.auc or 0) > (before.auc or 0) - _SLIGHT_AUC_DROP else "may be worse too"
            yield f"The base rate moved {span}: {rates}; the ranking {ranking} ({auc})."
        case Cause.CALIBRATION:
            yield f"The ranking holds {span} ({auc}), but the scores are no longer calibrated."
        case Cause.MIX:
            figures = f": {rates}" * (now.auc is not None or before.auc is not None)
            yield f"Most of the rise {span} comes from harder cases, as the scores foretold{figures}."
        case None if now.auc is None and now.accuracy is not None and before.accuracy is not None:
            yield f"Accuracy is {percent(now.accuracy)} {span}, against {percent(before.accuracy)} in the baseline."
