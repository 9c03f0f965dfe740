"""Whether labels are the model's own decisions. True ones contradict it now and then where it is unsure."""

import numpy as np

from driftkeel.stats.odds import logit
from driftkeel.stats.quality import Ranking

# On each side of the cutoff, within 1 in log odds.
_CLOSE_CALLS = 15
# In log odds. An easy task leaves more room than this between its classes.
_WIDEST_GAP = 0.5
_UNSURE = 0.55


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
