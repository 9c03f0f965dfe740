"""Which of a log's versions make the baseline, and which are judged. A broken one must not be its own baseline."""

from dataclasses import dataclass

import numpy as np

from driftkeel import limits
from driftkeel.onboarding.columns.values import coded
from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.window import DAY
from driftkeel.tables.load_columns import Column

# With fewer rows, a version was a trial, and is too small for a baseline.
_FEWEST_ROWS = 200


@dataclass(frozen=True, eq=False)
class Versions:
    in_baseline: list[str]
    earliest: Bools
    # Those with a row in the log's last day.
    serving: list[str]
    serving_rows: Bools

    @classmethod
    def of(cls, column: Column | None, times: Floats, rows: Bools) -> "Versions":
        if column is None:
            return cls([], rows, [], rows)
        versions, dated = coded(column), np.flatnonzero(rows & ~np.isnan(times))
        codes = versions.codes[dated[np.argsort(times[dated], kind="stable")]]
        found, firsts, sizes = np.unique(codes, return_index=True, return_counts=True)
        order = np.argsort(firsts)
        found, sizes = found[order], sizes[order]
        enough = min(_FEWEST_ROWS, sizes.sum())
        early = found[: np.searchsorted(sizes.cumsum(), enough) + 1]
        recent = versions.codes[dated[times[dated] > times[dated].max() - DAY]]
        serving = found[np.isin(found, recent)][-limits.VERSIONS :]
        early_names, serving_names = ([versions.names[code] for code in own] for own in (early, serving))
        return cls(
            list(filter(None, early_names)),
            rows & np.isin(versions.codes, early),
            list(filter(None, serving_names)),
            rows & np.isin(versions.codes, serving),
        )

    @property
    def later(self) -> list[str]:
        return [version for version in self.serving if version not in self.in_baseline]
