"""Evaluate every model once and print the verdicts. It calls no webhook and writes no state.

exit status: 0 nothing drifts, 1 a signal drifts, 2 bad config or call, 3 a signal cannot be judged
"""

import argparse
import json
import sys

from driftkeel.cli.options import add_config, add_models, config_of, local_time_argument
from driftkeel.config.moments import moment_for
from driftkeel.config.root import Config
from driftkeel.evaluate.check import Report, check_config
from driftkeel.times import iso_time
from driftkeel.verdict.as_json import verdict_json
from driftkeel.wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, or_server=True)
    add_models(parser)
    parser.add_argument(
        "--at", metavar="TIME", type=local_time_argument, help="judge as of this time, such as 2026-10-28"
    )
    parser.add_argument("--format", choices=("table", "json", "prometheus"), default="table")


def run(arguments: argparse.Namespace) -> int:
    config = config_of(arguments)
    # Once it has freed a block this large, glibc reuses smaller ones, and the kernel need not map each array anew.
    bytes(16 * 2**20)
    report = check_config(config, moment_for(config, arguments.at, arguments.model), arguments.model)
    if arguments.format == "prometheus":
        _print_metrics(report, report.fleet.config)
    elif arguments.format == "json":
        document = {"at": iso_time(report.at), "models": list(map(verdict_json, report))}
        print(json.dumps(document | {"unmonitored": report.fleet.unmonitored}, indent=2))
    elif report.verdicts:
        from driftkeel.cli.verdict_table import print_verdicts

        print_verdicts(report)
    for problem in report.fleet.problems:
        print(f"driftkeel: {printable(problem)}", file=sys.stderr)
    return report.exit_code


def _print_metrics(report: Report, config: Config) -> None:
    from driftkeel.metrics.exposition import assemble, render
    from driftkeel.verdict.metrics import verdict_samples

    samples = (sample for verdict in report for sample in verdict_samples(verdict, config.models[verdict.model]))
    sys.stdout.buffer.write(assemble([render(samples)]))
    for verdict in report:
        reasons = [f"{name} is {one.state}: {one.detail}" for name, one in verdict.signals.items() if not one.known]
        for line in (*reasons, *verdict.notes, *([verdict.explanation] if verdict.drifting else [])):
            print(f"{verdict.model} {verdict.version}: {line}", file=sys.stderr)
