"""Summarise held-out rows into a small JSON file that holds no rows.

Use predictions on rows that the model was not fitted on: training loss is too low, and makes a healthy model look bad.

examples:
  driftkeel baseline holdout.parquet -o churn.json --version v7 --score p_churn --label churned --feature tenure
  driftkeel baseline holdout.parquet -o churn.json --model churn    (columns and features as in the config)
"""

import argparse
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.cache import BaselineCache
from driftkeel.cli.options import add_config, local_time_argument
from driftkeel.config.loading import load_config, parse_settings
from driftkeel.config.model import Model
from driftkeel.config.root import with_defaults
from driftkeel.errors import ConfigError, DataError, naming_file
from driftkeel.evaluate.check import only_models
from driftkeel.evaluate.evaluator import not_watched
from driftkeel.summaries.readings import Failure
from driftkeel.wording import counted, listed

_MODEL_KEYS = {"positive", "columns", "task", "bins", "features", "segments", "timezone"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rows", metavar="ROWS", help="a CSV, JSON Lines or Parquet file, or a glob")
    parser.add_argument("-o", "--output", metavar="FILE.json", type=Path, required=True)
    parser.add_argument("--version", help="the model version that these predictions came from")
    live = "when that version goes live; without a zone, in the timezone of --model, or else UTC"
    parser.add_argument("--effective-from", metavar="TIME", type=local_time_argument, help=live)
    parser.add_argument("--provisional", action="store_true", help="ask to be refined as more labels arrive")
    add_config(parser)
    parser.add_argument("--model", metavar="NAME", help="start from this model's settings in the config")
    columns = parser.add_argument_group("the rows")
    for name in ("score", "class", "label"):
        columns.add_argument(f"--{name}", metavar="COLUMN", help=f"default: {name}")
    columns.add_argument("--weight", metavar="COLUMN", help="each row's weight")
    columns.add_argument("--positive", metavar="LABEL", help="the label that counts as 1, of two")
    columns.add_argument("--probability", metavar="CLASS=COLUMN", action="append", default=[], help="for multiclass")
    columns.add_argument("--feature", metavar="COLUMN", action="append", dest="features", help="may be repeated")
    columns.add_argument("--segment", metavar="COLUMN", action="append", dest="segments", help="may be repeated")
    columns.add_argument("--task", choices=("binary", "multiclass", "regression"))
    columns.add_argument("--bins", type=int, help="default: 10")
    columns.add_argument("--encoding", help="default: utf-8")
    columns.add_argument("--decimal", choices=(".", ","))


def run(arguments: argparse.Namespace) -> int:
    if arguments.output.suffix.lower() != ".json":
        raise ConfigError(f"-o {arguments.output}: the name must end in .json, which is how a config recognises it")
    if arguments.output.resolve() == Path(arguments.rows).resolve():
        raise ConfigError(f"-o {arguments.output}: that would overwrite the rows; choose another name")
    model = _model(arguments)
    with closing(BaselineCache(Path.cwd())) as cache:
        [[loaded]] = cache.load({arguments.model or "model": model}).values()
    if isinstance(loaded.baseline, Failure):
        raise DataError(loaded.baseline.message)
    if fault := loaded.baseline.label_fault or (loaded.baseline.outcomes and loaded.baseline.outcomes.fault):
        raise DataError(fault)
    baseline = replace(loaded.baseline, provisional=arguments.provisional)
    with naming_file(arguments.output):
        baseline.save(arguments.output)
    for note in (*loaded.notes, *not_watched(model, baseline, loaded.notes)):
        print(f"Note: {note}", file=sys.stderr)
    print(f"Wrote {arguments.output}: {_contents(baseline)}.")
    if baseline.scores:
        print(f"Buckets for a Prometheus histogram of these scores: {_histogram_bounds(baseline)}")
    return 0


def _model(arguments: argparse.Namespace) -> Model:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    settings: dict[str, Any] = {}
    if name := arguments.model:
        configured = only_models(load_config(arguments.config).with_models([name]), [name]).models[name]
        settings = _how_to_read(configured)
    columns: dict[str, Any] = {key: given[key] for key in ("score", "class", "label", "weight") if key in given}
    if arguments.probability:
        columns["probabilities"] = dict(pair.partition("=")[::2] for pair in arguments.probability)
    source: dict[str, Any] = {
        key: given[key] for key in ("version", "effective_from", "encoding", "decimal") if key in given
    }
    own = {key: given[key] for key in _MODEL_KEYS & given.keys()} | {"columns": columns}
    own |= {"baseline": {"file": arguments.rows, **source}, "predictions": {"file": arguments.rows}}
    return parse_settings(Model, with_defaults(settings, own), Path.cwd())


def _how_to_read(model: Model) -> dict[str, Any]:
    """The settings with which the exporter would read the model's held-out rows."""
    source = model.baseline[0]
    named = model.model_copy(update={"columns": model.columns.under(source.columns)})
    settings = named.model_dump(include=_MODEL_KEYS, exclude_unset=True, by_alias=True)
    settings["baseline"] = source.model_dump(include={"encoding", "decimal", "base64"}, exclude_unset=True)
    return settings | ({"outcomes": {"absent": model.logged_outcomes.absent}} if model.logged_outcomes else {})


def _contents(baseline: Baseline) -> str:
    parts = [f"version {baseline.label}", baseline.task, counted(baseline.output.counts.rows, "prediction")]
    if baseline.outcomes:
        losses = baseline.outcomes.losses
        parts.append(f"{counted(losses.rows, 'label')} with a mean loss of {losses.mean_loss:.4g}")
    else:
        parts.append("no labels (so only PSI can be watched)")
    for kind, names in (("features", baseline.features), ("segments", baseline.segments)):
        parts += [f"{kind} {listed(list(names), most=5)}"] if names else []
    return ", ".join(parts)


def _histogram_bounds(baseline: Baseline) -> list[float]:
    """The bins' edges, with as few digits as keep them apart."""
    assert baseline.output.grid is not None
    cuts = baseline.output.grid.cuts
    distinct = np.unique([float(f"{cut:.6g}") for cut in cuts[np.abs(cuts) > 1e-20]] or [0.0])
    gap = np.diff(distinct).min(initial=np.abs(distinct).min() or 1)
    return [round(float(cut), int(np.ceil(-np.log10(gap))) + 1) for cut in distinct]
