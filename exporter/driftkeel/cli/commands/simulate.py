"""Run the whole loop over a labeled table, and compare it with simpler retraining policies.

A model is fitted on the first rows. It then scores each batch before it sees that batch's labels.

examples:
  driftkeel simulate history.parquet --label churned --time signed_up --ignore customer_id --plot churn.html
  driftkeel simulate --scenario held-out
"""

import argparse
import json
from functools import partial
from pathlib import Path

from rich.progress import Progress

from driftkeel.atomic import write_atomically
from driftkeel.cli.terminal import console, plain, table
from driftkeel.config.loading import parse_settings
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.simulation import scenarios
from driftkeel.simulation.from_table import SimulationInput, input_from_table
from driftkeel.simulation.report import Totals, figures, page
from driftkeel.simulation.simulate import POLICIES, Simulation, replay
from driftkeel.training.estimator import Labeled, checked_factory, load_factory
from driftkeel.training.logistic import LogisticRegression
from driftkeel.wording import counted, figure

_HEADERS = ("policy", "log loss", "precision at k", "base rate", "alarms", "retrains", "first alarm")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("rows", metavar="ROWS", nargs="?", help="a CSV, JSON Lines or Parquet file, or a glob")
    source.add_argument("--scenario", choices=scenarios.SCENARIOS, help="generated rows, in place of a file")
    parser.add_argument("--seed", type=int, default=0, help="for --scenario")
    parser.add_argument("--reference-rows", metavar="N", type=int, help="default: a tenth of the rows")
    parser.add_argument("--batch-rows", metavar="N", type=int, help="default: a hundredth of the rows, 50 or more")
    parser.add_argument("--policy", choices=POLICIES, action="append", help="may be repeated (default: all)")
    parser.add_argument("--estimator", metavar="MODULE:FACTORY", help="default: a built-in logistic regression")
    parser.add_argument("--format", choices=("table", "json"), default="table")
    parser.add_argument("--plot", metavar="FILE.html", type=Path, help="also draw each policy's course")
    columns = parser.add_argument_group("the rows")
    columns.add_argument("--label", metavar="COLUMN", default="label", help="default: %(default)s")
    columns.add_argument("--time", metavar="COLUMN", help="sort by it (default: `time`, or else the file's order)")
    columns.add_argument("--feature", metavar="COLUMN", action="append", default=[], help="default: all the others")
    columns.add_argument("--ignore", metavar="COLUMN", action="append", default=[], help="one that is no feature")
    columns.add_argument("--encoding", help="default: utf-8")
    columns.add_argument("--decimal", choices=(".", ","))
    columns.add_argument("--time-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")


def run(arguments: argparse.Namespace) -> int:
    factory = checked_factory(load_factory(arguments.estimator)) if arguments.estimator else LogisticRegression
    errors = console(stderr=True)
    given = _scenario(arguments) if arguments.scenario else _table(arguments)
    for note in given.notes:
        errors.print(plain(note))
    results = {}
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        for name in dict.fromkeys(arguments.policy or POLICIES):
            advance = partial(progress.advance, progress.add_task(name, total=len(given.rows) - given.reference_rows))
            results[name] = replay(POLICIES[name], factory, given.rows, given.reference_rows, given.batch_rows, advance)
    if arguments.format == "json":
        print(json.dumps(_document(given, results), indent=2))
    else:
        _print_tables(given, results)
    if arguments.plot:
        source = arguments.rows or f"the scenario {arguments.scenario}, seed {arguments.seed}"
        try:
            write_atomically(arguments.plot, page(results, source, given.change).encode())
        except OSError as error:
            raise DataError(f"{arguments.plot}: {error.strerror}") from None
    return 0


def _scenario(arguments: argparse.Namespace) -> SimulationInput:
    stream = scenarios.SCENARIOS[arguments.scenario](abs(arguments.seed))
    reference = scenarios.REFERENCE_ROWS if arguments.reference_rows is None else arguments.reference_rows
    batch = scenarios.BATCH_ROWS if arguments.batch_rows is None else arguments.batch_rows
    return SimulationInput(Labeled(stream.X, stream.y), reference, batch, change=stream.change)


def _table(arguments: argparse.Namespace) -> SimulationInput:
    from driftkeel.tables.whole_table import read_table

    given = {key: value for key in ("encoding", "decimal", "time_format") if (value := getattr(arguments, key))}
    columns = read_table(parse_settings(RowSource, {"file": arguments.rows, **given}, Path.cwd()), Path.cwd())
    return input_from_table(
        columns,
        label=arguments.label,
        time=arguments.time,
        features=arguments.feature,
        ignored=arguments.ignore,
        reference_rows=arguments.reference_rows,
        batch_rows=arguments.batch_rows,
    )


def _document(given: SimulationInput, results: dict[str, Simulation]) -> dict[str, object]:
    return {
        "rows": len(given.rows),
        "reference_rows": given.reference_rows,
        "batch_rows": given.batch_rows,
        "policies": {name: figures(result) for name, result in results.items()},
    }


def _print_tables(given: SimulationInput, results: dict[str, Simulation]) -> None:
    reference, output = given.reference_rows, console()
    titles = {
        0: f"Fitted on {reference:,} rows; scored {len(given.rows) - reference:,} in batches of {given.batch_rows:,}"
    }
    if given.change:
        titles[given.change] = f"\nAfter the change at row {given.change:,}"
    for start, title in titles.items():
        output.print(title)
        output.print(
            table(_HEADERS, [(name, *_cells(Totals.of(run, start))) for name, run in results.items()], _HEADERS[1:])
        )
    for name, result in results.items():
        if result.resumes:
            output.print(
                f"\nThe {name} policy needed an operator {counted(len(result.resumes), 'time')} to resume retraining, "
                "after two retrains in a row did not end the drift; these figures assume that one did so at once."
            )


def _cells(totals: Totals) -> list[str]:
    return [
        f"{totals.log_loss:.4f}",
        figure(totals.precision_at_k, ".1%"),
        f"{totals.base_rate:.1%}",
        str(len(totals.alarms)),
        str(totals.retrains),
        f"row {totals.alarms[0]:,}" if totals.alarms else "-",
    ]
