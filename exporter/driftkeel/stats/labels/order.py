"""What decides when a prediction gets its label, and whether it does: the outcome, or the score as well."""

import numpy as np

from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.tally import Counts, Losses, Waits

_FEWEST_OF_A_KIND = 20
# One kind is slower if it waits so many times as long, and that is so many standard errors.
_SLOWER, _SURE = 1.5, 3.5
# Corrections are waited for from this share of the labels on, unless this much of their wait is only their age.
_CORRECTED, _ALL_AT_ONCE = 0.1, 0.8
# Time is cut into parts, so that neither an outage nor a change in the model speaks for the rest.
_PARTS = 5
# The bands of scores end at these ranks. They are narrow at the ends, where a review queue takes its cases.
_RANKS = sigmoid(np.linspace(-4, 4, 9))
# A band may miss its fit by this share of its rows, and all bands by so many squared standard errors past two.
_LEEWAY, _MISFIT = 0.04, 10.0
# Labels are selected by score if this share of them is at other scores than it should be.
_SELECTED = 0.03


def slower_wait(waits: Waits, width: float) -> float | None:
    """How long about 95% of the slower kind of label take. It is 0 if neither is slower, and None if too few tell.

    Corrections are a slower kind too. `width` is that of a bucket.
    """
    if not waits.rows:
        return None
    by_outcome, corrections = _wait_by_outcome(_older_half(waits)), correction_wait(waits, width)
    return max(by_outcome or 0, corrections) if corrections else by_outcome


def correction_wait(waits: Waits, width: float) -> float:
    """Where first labels are often provisional: how long nearly all of the final ones take. Otherwise 0."""
    if not (waits.cells > 1).any():
        return 0.0
    older = _older_half(waits)
    final = older.where(older.cells > 1)
    if final.rows < max(_CORRECTED * older.rows, _FEWEST_OF_A_KIND):
        return 0.0
    # Old labels that were all mended on one day waited the longer, the older they were.
    times = (final.buckets - np.average(final.buckets, weights=final.counts)) * width
    if times @ final.sums[1] < -_ALL_AT_ONCE * (final.counts @ times**2):
        return 0.0
    # Further out than for missing labels, since a provisional one can be far off.
    mean, spread = _mean_and_spread(*final.sums[:3].sum(axis=1))
    return float(mean + 3 * spread)


def _older_half(waits: Waits) -> Waits:
    """Of the predictions. Their slow labels have had time to come."""
    return waits.within(range(int(waits.buckets[np.searchsorted(waits.counts.cumsum(), waits.rows / 2)]) + 1))


def _wait_by_outcome(older: Waits) -> float | None:
    kinds = older.cells % 2
    rarer = older.counts * (kinds == sum_by(kinds, older.counts, 2).argmin())
    if not (parts := min(int(rarer.sum() // _FEWEST_OF_A_KIND), _PARTS)):
        return None
    before = (rarer.cumsum() - rarer)[np.searchsorted(older.buckets, older.buckets)]
    slots = 2 * np.minimum(before * parts // rarer.sum(), parts - 1).astype(int) + kinds
    sums = np.array([sum_by(slots, one, 2 * parts).reshape(-1, 2) for one in older.sums])
    if not (sums := sums[:, (sums[0] > 0).all(axis=1)]).size:
        return None
    # Each label counts once, and then by its own wait.
    means, spreads = np.median([_mean_and_spread(*sums[:3]), _mean_and_spread(*sums[1:])], axis=2).transpose(1, 0, 2)
    slow, error = int(means[0].argmax()), np.sqrt((spreads[0] ** 2 / sums[0].sum(axis=0)).sum())
    if means[0, slow] <= max(_SLOWER * means[0, 1 - slow], means[0, 1 - slow] + _SURE * error):
        return 0.0
    # The first is near the 95th percentile for a long tail, and the second where a timeout cuts that off.
    return float((means[:, slow] + [2, 1.3] * spreads[:, slow]).min())


def _mean_and_spread(weights: Floats, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
    means, mean_squares = (one / np.maximum(weights, 1e-300) for one in (sums, squares))
    return means, np.sqrt(np.maximum(mean_squares - means**2, 0))


def follows_score(labeled: Losses, unlabeled: Counts) -> bool:
    """Whether the labels that a binary model lacks depend on its score, and not only on the outcome.

    If not, one share of the positives has come and one of the negatives, in every band of scores. Two factors then
    take each band's labels to its predictions, however well or badly the model ranks.
    """
    if not (labeled.rows and unlabeled.rows):
        return False
    buckets = np.append(labeled.buckets, unlabeled.buckets)
    buckets -= buckets.min()
    cells, rows = np.append(labeled.grid_cells, unlabeled.cells), np.append(labeled.counts, unlabeled.counts)
    kinds = np.append(labeled.hits, np.full(unlabeled.cells.size, 2))
    by_cell, by_bucket, found = sum_by(cells, rows), sum_by(buckets, rows), sum_by(buckets, rows * (kinds < 2))
    bands = np.searchsorted(_RANKS, (by_cell.cumsum() - by_cell / 2) / rows.sum())[cells]
    parts = ((found.cumsum() - found / 2) * _PARTS / found.sum()).astype(int).clip(0, _PARTS - 1)[buckets]
    slots, shape = parts * (_RANKS.size + 1) + bands, (_PARTS, _RANKS.size + 1)
    # Scores follow the hour, so each hour's predictions count by the share of them that has a label.
    weights = rows * (kinds == 0), rows * (kinds == 1), rows * found[buckets] / by_bucket[buckets]
    tables = np.stack([sum_by(slots, one, shape[0] * shape[1]).reshape(shape) for one in weights], axis=2)
    coverage = sum_by(parts, weights[2] * found[buckets] / by_bucket[buckets], _PARTS)
    coverage /= np.maximum(tables[..., 2].sum(axis=1), 1)
    return sum(_misfit(table, share) for table, share in zip(tables, coverage, strict=True)) > _MISFIT


def selection_weights(labeled: Losses, unlabeled: Counts, held_out: Losses, scores: Counts) -> Floats | None:
    """For each entry of a baseline's losses: how often its score gets a label now, over how often it did then.

    None unless that surely and greatly depends on the score. `scores` are all of the baseline's predictions.
    """
    cells = (labeled.grid_cells, unlabeled.cells, held_out.grid_cells, scores.cells)
    size = 1 + max(int(one.max(initial=0)) for one in cells)
    found, lacking, had, made = (
        sum_by(own, one.counts, size) for own, one in zip(cells, (labeled, unlabeled, held_out, scores), strict=True)
    )
    due = (found + lacking) * had / np.maximum(made, 1e-300)
    least = max(_SELECTED, _SURE / 2 / np.sqrt(max(found.sum(), 1)))
    if not (found.any() and due.any()) or min(_apart(found, found + lacking), _apart(found, due)) < least:
        return None
    weights: Floats = np.divide(found, due, out=np.zeros(size), where=due > 0)[held_out.grid_cells]
    return weights


def _apart(one: Floats, other: Floats) -> float:
    """The most that their shares below some score differ."""
    return float(np.abs(one.cumsum() / one.sum() - other.cumsum() / other.sum()).max())


def _misfit(bands: Floats, coverage: float) -> float:
    """Each band has its negatives, its positives, and the labels that it would have if they came at random."""
    labels, expected = bands[:, :2], bands[:, 2]
    # One kind alone says nothing of ranking either.
    if labels.sum(axis=0).min() < 2:
        return 0.0
    factors, errors = np.ones(2), np.sqrt(expected + 1)
    for _ in range(3):
        factors = np.linalg.lstsq(labels / errors[:, None], expected / errors)[0].clip(coverage, None)
        # Each label stands for so many of those expected. What a band lacks is taken to be of the slower kind.
        accounted, slower = labels * factors, factors.argmax()
        accounted[:, slower] = np.maximum(expected - accounted[:, 1 - slower], accounted[:, slower])
        errors = np.sqrt(accounted @ (factors - coverage) + (_LEEWAY * expected) ** 2 + 1)
    return float(np.maximum(((labels @ factors - expected) / errors) ** 2 - 4, 0).sum())
