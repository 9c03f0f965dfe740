"""Finds stretches in which rows have each other's values, as after a bad join. A model would learn the fault."""

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.training.features import Encoding, cells_of
from driftkeel.training.noise import explained_share
from driftkeel.training.rows.input_faults import EVIDENCE, MOST_ROWS, Fault
from driftkeel.training.rows.labeled_rows import LabeledRows


def shuffles(rows: LabeledRows, reference_rows: int, longest: float) -> list[Fault]:
    """The stretches in which features say nothing about the label any more, and all else is exactly as it was.

    One that has lasted for `longest` seconds is the new normal.
    """
    places, strata = np.arange(len(rows)), rows.target.strata(rows.labels)
    reference, silent = places[:reference_rows][-MOST_ROWS:], {}
    for name, column in rows.features.items():
        cells = cells_of(column, slice(reference_rows))
        counts = np.ones((cells.max() + 1, strata.max() + 1))
        np.add.at(counts, (cells[reference], strata[reference]), 1)
        # What a value said for each label in the reference: their pointwise mutual information.
        table = np.log(counts * counts.sum() / np.outer(counts.sum(axis=1), counts.sum(axis=0)))
        said = table[cells, strata]
        run = places[heaviest_run(-said * (places >= reference_rows))]
        # Where nearly all rows have one label, as on a quiet weekend, only the other labels can show a feature to work.
        rarer = run[strata[run] != np.bincount(strata[run], minlength=1).argmax()]
        if min(said[reference].sum() - counts.size, -said[run].sum(), -4 * said[rarer].sum()) > EVIDENCE:
            # Its ends are unsure by as many rows as it takes to see the feature work.
            margin = int(EVIDENCE / said[reference].mean())
            ends = rows.times.take([run[0] - margin, run[-1] + margin], mode="clip")
            silent[name] = run, (table[:, 1:] - table[:, :1])[cells], Fault(name, *ends.tolist())
    faults = []
    for run, _, fault in silent.values():
        beside = {name: odds for name, (other, odds, _) in silent.items() if np.intersect1d(run, other).size}
        if fault.end - fault.start < longest and _is_as_without(rows, beside, reference, run[-MOST_ROWS:]):
            faults.append(fault)
    return faults


def _is_as_without(rows: LabeledRows, silent: dict[str, Floats], reference: Ints, run: Ints) -> bool:
    """Whether the run's labels are just what the other features led to expect, with no trace of the silent ones."""
    both = np.append(reference, run)
    features = rows[both].features
    others = [Encoding.of({name: features[name]}).matrix(features) for name in features if name not in silent]
    inputs = np.column_stack([np.ones(both.size), *others, *(odds[both] for odds in silent.values())])
    share = explained_share(inputs * (both >= run[0])[:, None], rows.target.ideal(rows.labels[both]), others)
    # It takes as much evidence to clear a feature as it took to suspect it.
    return bool(share * both.size - inputs.shape[1] < 2 * EVIDENCE)
