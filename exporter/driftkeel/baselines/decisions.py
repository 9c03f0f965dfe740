"""Whether labels are the model's own decisions. True ones contradict it now and then where it is unsure."""

import math

import numpy as np

from driftkeel.stats.odds import logit
from driftkeel.stats.quality import Ranking
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.tally import Losses

# On each side of the cutoff, within 1 in log odds.
_CLOSE_CALLS = 15
# In log odds. An easy task leaves more room than this between its classes.
_WIDEST_GAP = 0.5
_UNSURE = 0.55
# True labels have a mistake of their own in so many, even where the task is easy.
FLAWLESS_ROWS = 1000
# As a logarithm: once in a million.
_BEYOND_CHANCE = 14


def may_be_decisions(kind: LossKind, losses: Losses) -> bool:
    """Whether the labels follow the predictions as the model's own decisions do, or as a truth without noise does."""
    if kind is LossKind.BINARY:
        return follows_a_cutoff(Ranking.of(losses))
    if kind is LossKind.PROBABILITIES:
        return never_errs_when_unsure(Ranking.of(losses))
    return losses.rows >= FLAWLESS_ROWS and not _errors(kind, losses)


def flattering_labels(kind: LossKind, held_out: Losses, current: Losses, independent_rows: float) -> str | None:
    """What is wrong with labels that never contradict a model which its baseline's labels often did."""
    # Each of the baseline's errors could as well have been among the current rows.
    most_by_chance = _BEYOND_CHANCE / math.log1p(independent_rows / held_out.rows)
    if kind is LossKind.BINARY and not current.hits.any():
        is_odd = held_out.counts @ held_out.hits > most_by_chance and current.score_sums.sum() > _BEYOND_CHANCE
        if is_odd and current.mean_loss < held_out.mean_loss:
            return "are negative; if a label is 0 until it is known, set outcomes.delay to how long that takes"
        return None
    is_flawless = follows_a_cutoff(Ranking.of(current)) if kind is LossKind.BINARY else not _errors(kind, current)
    if is_flawless and _errors(kind, held_out) > most_by_chance:
        return "agree with the predictions, so they may be the model's own decisions; check columns.label"
    return None


def _errors(kind: LossKind, losses: Losses) -> float:
    """The rows whose label is not the prediction. For scores, at the best cutoff, and outside the cell that has it."""
    if kind is LossKind.REGRESSION:
        return losses.rows * (losses.mean_loss > 1e-6 * abs(float(losses.score_sums.sum())) / losses.rows)
    if kind is not LossKind.BINARY:
        return float(losses.counts @ ~losses.hits)
    ranking = Ranking.of(losses)
    return float((ranking.positives.cumsum() + ranking.negatives[::-1].cumsum()[::-1] - ranking.rows).min())


def follows_a_cutoff(ranking: Ranking) -> bool:
    """Whether one cut through the thick of the scores parts the labels. The cell that it falls in may have both."""
    has_positives, has_negatives = (side > 1e-6 * ranking.rows for side in (ranking.positives, ranking.negatives))
    below, above = int(has_positives.argmax()), int(has_negatives[::-1].argmax())
    if not below or not above or below + above < ranking.rows.size - 1:
        return False
    odds = logit(ranking.scores)
    border = odds[below - 1 : odds.size - above + 1]
    close = ranking.rows * (np.abs(odds - border.mean()) < 1)
    return bool(np.diff(border).max() < _WIDEST_GAP and min(close[:below].sum(), close[-above:].sum()) >= _CLOSE_CALLS)


def never_errs_when_unsure(ranking: Ranking) -> bool:
    """Of several classes, where a score is the likeliest one's probability, and a positive is a right answer."""
    return bool(ranking.negatives.sum() < 1e-6 and ranking.rows[ranking.scores < _UNSURE].sum() >= 4 * _CLOSE_CALLS)
