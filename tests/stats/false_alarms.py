"""How often a window with no drift passes the noise floor. `python -m tests.stats.false_alarms` prints a table.

Plain simulation would need 10^8 windows per figure. So windows are drawn far too scattered, which makes alarms
common, and each is weighted by how much likelier that made it (importance sampling).
"""

import numpy as np
from scipy.special import gammaln, logsumexp

from driftkeel.stats.noise import noise_floor
from driftkeel.stats.psi import psi_terms

EPSILON = 1e-4


def zipf(classes):
    shares = 1 / np.arange(1, classes + 1)
    return shares / shares.sum()


SHAPES = {
    "2 even": np.full(2, 1 / 2),
    "2, one of 1%": np.array([0.99, 0.01]),
    "3 even": np.full(3, 1 / 3),
    "5 uneven": np.array([0.4, 0.25, 0.2, 0.1, 0.05]),
    "10 even": np.full(10, 1 / 10),
    "1 common, 30 rare": np.append(0.7, np.full(30, 0.01)),
    "150 long-tailed": zipf(150),
    "500 even": np.full(500, 1 / 500),
    "500 long-tailed": zipf(500),
}


def log_chance(counts, shares, concentration):
    """Dirichlet-multinomial, or multinomial at infinite concentration, less the factor that both share."""
    if np.isinf(concentration):
        return counts @ np.log(shares)
    prior = shares * concentration
    rows = counts.sum(axis=1)
    return gammaln(concentration) - gammaln(concentration + rows) + (gammaln(counts + prior) - gammaln(prior)).sum(1)


def scattered(random, shares, rows, windows, concentration=np.inf):
    """Counts drawn with extra scatter of several sizes, and the weight that undoes it."""
    freedom = len(shares) - 1
    usual = 1 + rows / concentration
    widest = 1 + 4.75 * np.sqrt(2 / freedom) + 15 / freedom
    variances = [usual * (1 + (widest - 1) * part) for part in (0.1, 0.3, 0.6, 1, 1.5)]
    mixture = [concentration, *(rows / (variance - 1) for variance in variances)]
    each = windows // len(mixture)
    counts = np.concatenate(
        [
            random.multinomial(rows, np.tile(shares, (each, 1)) if np.isinf(c) else random.dirichlet(shares * c, each))
            for c in mixture
        ]
    )
    drawn = logsumexp([log_chance(counts, shares, c) for c in mixture], axis=0) - np.log(len(mixture))
    return counts.astype(float), np.exp(log_chance(counts, shares, concentration) - drawn)


def false_alarm_rate(shares, rows, baseline_rows=None, quantile_bins=False, windows=6000, seed=0):
    """Against the true shares, a sample of `baseline_rows` classes, or bins cut at that sample's quantiles."""
    random = np.random.default_rng(seed)
    actual, weights = scattered(random, shares, rows, windows, baseline_rows if quantile_bins else np.inf)
    if baseline_rows is None or quantile_bins:
        expected = np.tile(shares * (baseline_rows or 1), (len(actual), 1))
    elif baseline_rows > 4 * rows:
        expected = random.multinomial(baseline_rows, shares, len(actual)).astype(float)
    else:
        expected, baseline_weights = scattered(random, shares, baseline_rows, windows)
        order = random.permutation(len(expected))
        expected, weights = expected[order], weights * baseline_weights[order]
    scores = psi_terms(expected / expected.sum(axis=1, keepdims=True), actual / rows, EPSILON).sum(axis=1)
    if baseline_rows is None:
        return np.mean(weights * (scores > noise_floor(shares, actual[0], exact=True, epsilon=EPSILON)))
    floors = [noise_floor(*sides, exact=False, epsilon=EPSILON) for sides in zip(expected, actual, strict=True)]
    return np.mean(weights * (scores > floors))


def main():
    sizes = (30, 100, 500, 5000)
    print("False alarms per million windows\n\n| Bins | Baseline |", " | ".join(f"{n} rows" for n in sizes), "|")
    print("|---|---|" + "--:|" * len(sizes))
    for name, shares in SHAPES.items():
        baselines = {"true shares": (None, False), "2,000 rows": (2000, False)}
        if name.endswith(" even"):
            baselines["quantiles of 2,000"] = (2000, True)
        for baseline, (rows, quantiles) in baselines.items():
            windows = 3000 if rows else 60_000
            rates = (false_alarm_rate(shares, n, rows, quantiles, windows) for n in sizes)
            print(f"| {name} | {baseline} |", " | ".join(f"{rate * 1e6:.2f}" for rate in rates), "|", flush=True)


if __name__ == "__main__":
    main()
