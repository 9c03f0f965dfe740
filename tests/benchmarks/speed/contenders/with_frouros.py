"""PSI from frouros. It has none for categories and no log loss, so those are pandas and numpy."""

import numpy as np
from frouros.detectors.data_drift import PSI

from tests.benchmarks.speed.contenders.frames import log_loss, run


def judge(baseline, current, numeric, categorical):
    scores = []
    for name in numeric:
        detector = PSI(num_bins=10)
        detector.fit(X=baseline[name].to_numpy())
        scores.append(detector.compare(X=current[name].to_numpy())[0].distance)
    for name in categorical:
        expected, actual = (frame[name].value_counts(normalize=True) for frame in (baseline, current))
        scores.append(((actual - expected) * np.log(actual / expected)).sum())
    return scores[0], log_loss(current) / log_loss(baseline)


run("frouros", judge)
