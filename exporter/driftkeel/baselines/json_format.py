"""A baseline as versioned JSON."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from pydantic_core import from_json

from driftkeel import limits
from driftkeel.baselines.parts import BaselineOutcomes, BaselineParts, Segment
from driftkeel.baselines.period import Period
from driftkeel.errors import DataError
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.tally import Counts, Losses, Tally
from driftkeel.times import seconds_of

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = "driftkeel-baseline"
FORMAT_VERSION = 1

T = TypeVar("T", bound=Tally)

_LOSS_KINDS = {
    "binary": (LossKind.BINARY, LossKind.CLASSES),
    # A histogram of its confidences gives a multiclass model scores.
    "multiclass": (LossKind.PROBABILITIES, LossKind.CLASSES, LossKind.BINARY),
    "regression": (LossKind.REGRESSION, LossKind.CLASSES),
}


def encode(baseline: BaselineParts) -> str:
    outcomes, since = baseline.outcomes, baseline.effective_from
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": baseline.version,
        "effective_from": None if since is None else datetime.fromtimestamp(since, UTC).isoformat(),
        "provisional": baseline.provisional,
        "task": baseline.task,
        "score_spread": baseline.score_spread,
        "scores": baseline.scores and _distribution_json(baseline.scores),
        "classes": baseline.classes and _distribution_json(baseline.classes),
        "outcomes": outcomes and {"kind": outcomes.kind, **_grid_json(outcomes.grid), **_tally_json(outcomes.losses)},
        "features": {name: _distribution_json(feature) for name, feature in baseline.features.items()},
        "segments": {
            name: {
                value: {"output": _tally_json(part.output), "losses": _tally_json(part.losses)}
                for value, part in parts.items()
            }
            for name, parts in baseline.segments.items()
        },
        **({"period": asdict(baseline.period)} if baseline.period else {}),
        **({"negative_label": baseline.negative_label} if baseline.negative_label else {}),
    }
    return "{\n" + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items()) + "\n}\n"


def decode(content: str | bytes) -> BaselineParts:
    if len(content) > limits.BASELINE_BYTES:
        raise DataError(f"a baseline may be at most {limits.BASELINE_BYTES // 2**20} MiB")
    try:
        document = from_json(content)
    except (TypeError, ValueError):
        raise DataError("not complete JSON; write the baseline with `driftkeel baseline`") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError("not a baseline; write one with `driftkeel baseline` or Baseline.from_predictions")
    if document.get("format_version") != FORMAT_VERSION:
        raise DataError(
            f"the baseline has format version {document.get('format_version')!r:.20}, "
            f"and this release reads {FORMAT_VERSION}; upgrade driftkeel"
        )
    try:
        return _baseline(document)
    except KeyError as error:
        raise DataError(f"the baseline is damaged: {error} is missing or unknown; write it again") from None
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise DataError(f"the baseline is damaged: {error!s:.200}; write it again") from None


def _grid_json(grid: Grid | None) -> dict[str, Any]:
    return {"cuts": grid.cuts.tolist(), "edges": grid.edges.tolist()} if grid else {}


def _tally_json(tally: Tally) -> dict[str, Any]:
    return {"names": tally.names, "cells": tally.cells.tolist(), "sums": tally.sums.tolist()}


def _distribution_json(distribution: Distribution) -> dict[str, Any]:
    return {"exact": distribution.exact, **_grid_json(distribution.grid), **_tally_json(distribution.counts)}


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _baseline(document: dict[str, Any]) -> BaselineParts:
    task, version, since = document["task"], document["version"], document["effective_from"]
    scores, classes = (None if document[key] is None else _distribution(document[key]) for key in ("scores", "classes"))
    output = scores or classes
    _require(np.isfinite(float(document["score_spread"])), "its spread is not a number")
    _require(task in _LOSS_KINDS, "its task is unknown")
    if (
        output is None
        or (task != "multiclass" and not scores)
        or (scores and not scores.grid)
        or (classes and classes.grid)
    ):
        raise ValueError("its predictions do not suit its task")
    outcomes = None if document["outcomes"] is None else _outcomes(document["outcomes"], task, output)
    _require(version is None or (isinstance(version, str) and version.isprintable()), "its version is not text")
    _require(len(document["features"]) <= limits.FEATURES, f"it has more than {limits.FEATURES} features")
    _require(len(document["segments"]) <= limits.SEGMENTS, f"it has more than {limits.SEGMENTS} segments")
    return BaselineParts(
        task=task,
        scores=scores,
        classes=classes,
        outcomes=outcomes,
        features={name: _distribution(part) for name, part in document["features"].items()},
        segments={name: _segments(parts, output, outcomes) for name, parts in document["segments"].items()},
        score_spread=float(document["score_spread"]),
        version=version,
        effective_from=None if since is None else seconds_of(str(since)),
        provisional=document["provisional"] is True,
        negative_label=str(document["negative_label"]) if "negative_label" in document else None,
        period=_period_reader().validate_python(document["period"]) if "period" in document else None,
    )


@cache
def _period_reader() -> "TypeAdapter[Period]":
    from pydantic import TypeAdapter

    return TypeAdapter(Period)


def _segments(parts: dict[str, Any], output: Distribution, outcomes: BaselineOutcomes | None) -> dict[str, Segment]:
    _require(len(parts) <= limits.SEGMENT_VALUES, f"a segment has more than {limits.SEGMENT_VALUES} values")
    return {
        value: Segment(
            _counts(part["output"], output.grid),
            _tally(Losses, part["losses"], 2 * outcomes.grid.size if outcomes else 0),
        )
        for value, part in parts.items()
    }


def _outcomes(part: dict[str, Any], task: str, output: Distribution) -> BaselineOutcomes:
    kind, grid = LossKind(part["kind"]), _grid(part)
    losses = _tally(Losses, part, 2 * grid.size)
    _require(kind in _LOSS_KINDS[task] and losses.rows > 0, "its outcomes do not suit its task")
    _require((losses.loss_sums >= 0).all(), "a loss is negative")
    if kind is LossKind.BINARY:
        _require(output.grid and np.array_equal(grid.edges, output.grid.edges), "its outcomes have other cells")
    return BaselineOutcomes(kind, grid, losses)


def _distribution(part: dict[str, Any]) -> Distribution:
    grid = _grid(part) if "edges" in part else None
    return Distribution(_counts(part, grid), grid, part["exact"] is True)


def _counts(part: dict[str, Any], grid: Grid | None) -> Counts:
    counts = _tally(Counts, part, grid.size if grid else len(part["names"]))
    _require(counts.rows > 0 and not (grid and counts.names), "a distribution is empty, or has both names and edges")
    return counts


def _grid(part: dict[str, Any]) -> Grid:
    edges, cuts = np.array(part["edges"], np.float64), np.array(part["cuts"], np.float64)
    _require(edges.ndim == cuts.ndim == 1 and edges.size <= 4 * limits.BINS, "it has too many edges")
    _require(np.isfinite(edges).all() and (np.diff(edges) > 0).all(), "its edges do not rise")
    _require(np.isin(cuts, edges).all() and (np.diff(cuts) > 0).all(), "its cuts are not among its edges")
    return Grid(edges, cuts)


def _tally(kind: type[T], part: dict[str, Any], size: int) -> T:
    cells, sums, names = np.array(part["cells"], np.int64), np.array(part["sums"], np.float64), part["names"]
    _require(cells.ndim == 1 and sums.shape == (kind.MEASURES, cells.size), "its cells and sums differ in length")
    _require(((cells >= 0) & (cells < size)).all(), "a cell is out of range")
    _require((np.abs(sums) < 1e250).all() and ((sums[0] > 0) & (sums[0] < 1e15)).all(), "a count or sum is impossible")
    _require(len(names) <= limits.CLASSES and all(isinstance(name, str) for name in names), "its names are unusable")
    return kind.of(0, cells, *sums, names=names)
