"""Why outcomes are worse: the labels, against what these same scores would have brought at training time."""

import math

import numpy as np

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.signals.outcome.signal import Cause, Diagnosis
from driftkeel.stats.labels.foretold_loss import ForetoldLoss
from driftkeel.stats.logistic_fit import fit_logistic
from driftkeel.stats.quality import Ranking, quality_of
from driftkeel.stats.stretches import SURE
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.outcomes import log_loss
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Losses

# The ranking has fallen if it loses this share of its AUC above a half, or misorders this share more pairs.
_SKILL_LOST, _MORE_MISORDERED = 0.1, 0.3
_NO_SKILL = 1 / 3
# Without a calibration to check, the outputs must have foretold this share of a rise.
_FORETOLD = 2 / 3


def skill_ratio(held_out: BaselineOutcomes, losses: Losses) -> float | None:
    """None without both labels, or where the baseline's ranking cannot be told from a guess."""
    if held_out.calibration is None or not losses.rows:
        return None
    before, now = held_out.quality.auc, Ranking.of(losses).auc
    if before is None or now is None or before - 0.5 < 2 * held_out.ranking.auc_error:
        return None
    return (now - 0.5) / (before - 0.5)


def has_no_skill(held_out: BaselineOutcomes, losses: Losses, independent_share: float) -> bool:
    """Whether a window has surely next to none. No swing or mix of cases excuses that."""
    if (left := skill_ratio(held_out, losses)) is None or left >= _NO_SKILL or held_out.quality.auc is None:
        return False
    error = math.hypot(Ranking.of(losses).auc_error / math.sqrt(independent_share), held_out.ranking.auc_error / 3)
    return left + math.sqrt(2 * SURE) * error / (held_out.quality.auc - 0.5) < _NO_SKILL


def diagnose(
    held_out: BaselineOutcomes,
    labeled: OutcomeSummary,
    cutoff: float | None,
    lost_ranking: bool,
    line: ForetoldLoss | None,
) -> Diagnosis:
    losses, cutoff = labeled.losses, 0.5 if cutoff is None else cutoff
    qualities = quality_of(held_out.kind, losses, labeled.by_label, cutoff), held_out.quality_at(cutoff)
    if held_out.calibration is None:
        is_harder = line is not None and _has_harder_cases(line, losses, held_out.losses, qualities[0].bias)
        return Diagnosis(Cause.MIX if is_harder else None, False, *qualities)
    seen, usual = Ranking.of(losses), held_out.ranking
    promised = held_out.calibration.expected(seen.scores, seen.rows)
    rise = seen.log_loss - usual.log_loss
    # A narrower mix of cases lowers AUC too, and a moved base rate does not.
    fair = min(usual.auc or 0.5, promised.auc or 0.5)
    drop = 0 if seen.auc is None else fair - seen.auc
    noise, notable = (
        2 * math.hypot(seen.auc_error, usual.auc_error),
        min(_SKILL_LOST * (fair - 0.5), _MORE_MISORDERED * (1 - fair)),
    )
    # What the wrong rate alone adds to the mean log loss.
    rate_cost = (seen.observed_rate - promised.observed_rate) * _loss_of_a_positive_over_a_negative(promised)
    shifted, mendable = _won_back(held_out.calibration.log_odds(seen.scores), seen)
    is_off = shifted * losses.rows > SURE and max(rate_cost, shifted) > rise / 10
    # Where the predicted rate has left the baseline's and the labels have stayed, it is the scores that moved.
    labels_moved, scores_moved = (abs(one.observed_rate - usual.observed_rate) for one in (seen, promised))
    rate_moved = is_off and labels_moved > scores_moved / 2
    is_miscalibrated = mendable * losses.rows > SURE and mendable > rise / 2
    cause = None
    if lost_ranking or (drop > max(notable, noise) and rate_cost < rise / 2):
        cause = Cause.RANKING
    elif rise > 0 and promised.log_loss - usual.log_loss > rise / 2 and not is_miscalibrated:
        cause = Cause.MIX
    elif rate_moved and shifted > mendable / 2:
        cause = Cause.BASE_RATE
    elif is_off or is_miscalibrated or (rise > usual.log_loss / 20 and max(drop, noise) < notable):
        cause = Cause.CALIBRATION
    return Diagnosis(cause, rate_moved, *qualities)


def _has_harder_cases(line: ForetoldLoss, losses: Losses, held_out: Losses, bias: float | None) -> bool:
    """The one cause that can be named for a regression, or for the probabilities of classes."""
    foretold = line.sums(losses).sum() / losses.rows - line.inflation(bias or 0)
    return bool(0 < _FORETOLD * (losses.mean_loss - held_out.mean_loss) < foretold - held_out.mean_loss)


def _won_back(log_odds: Floats, seen: Ranking) -> list[float]:
    """The log loss for each row that shifting the log odds would save, and that shifting and scaling them would."""
    line = np.column_stack([np.ones(log_odds.size), log_odds])
    fits = (fit_logistic(line[:, :size], seen.positives, seen.rows, log_odds, np.ones(size), 0.01) for size in (1, 2))
    return [gain / float(seen.rows.sum()) for _, gain in fits]


def _loss_of_a_positive_over_a_negative(ranking: Ranking) -> float:
    sides = (ranking.positives, ranking.scores), (ranking.negatives, 1 - ranking.scores)
    positive, negative = (float(rows @ log_loss(chance)) / max(float(rows.sum()), 1e-300) for rows, chance in sides)
    return positive - negative
