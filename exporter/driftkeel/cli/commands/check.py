"""Evaluate every model once and print the verdicts. It calls no webhook and writes no state.

exit status: 0 nothing drifts, 1 a signal drifts, 2 bad config or call, 3 a signal cannot be judged
"""

import argparse
import json
import sys

from driftkeel.cli.options import add_config, add_models, time_argument
from driftkeel.config.loading import load_config
from driftkeel.config.root import Config
from driftkeel.evaluate.check import Report, check_config, only_models
from driftkeel.times import iso_time
from driftkeel.verdict.as_json import verdict_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add_models(parser)
    parser.add_argument("--at", metavar="TIME", type=time_argument, help="judge as of this time, such as 2026-10-28")
    parser.add_argument("--format", choices=("table", "json", "prometheus"), default="table")


def run(arguments: argparse.Namespace) -> int:
    config = only_models(load_config(arguments.config), arguments.model)
    report = check_config(config, arguments.at)
    if arguments.format == "prometheus":
        _print_metrics(report, config)
    elif arguments.format == "json":
        print(json.dumps({"at": iso_time(report.at), "models": list(map(verdict_json, report))}, indent=2))
    else:
        from driftkeel.cli.verdict_table import print_verdicts

        print_verdicts(report)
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
