"""Say that a change is the new normal: the model's traffic since its onset becomes the baseline.

It works on the store, with the exporter running or not. A running one takes it up at its next evaluation.
"""

import argparse
from contextlib import closing

from driftkeel.baselines.cache import BaselineCache
from driftkeel.cli.options import add_config, config_of, local_time_argument
from driftkeel.config.moments import moment_for
from driftkeel.errors import ConfigError, DataError
from driftkeel.evaluate.check import Report, check_config
from driftkeel.evaluate.learning.acceptance import accepted
from driftkeel.evaluate.learning.lessons import Lesson, after_lessons
from driftkeel.retrain import lifecycle
from driftkeel.store.store import Store
from driftkeel.times import iso_time
from driftkeel.verdict.judge import UNKNOWN
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, or_server=True)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--version", help="which of the model's versions (default: the one that drifts)")
    parser.add_argument(
        "--since", metavar="TIME", type=local_time_argument, help="when the change began (default: its onset)"
    )
    parser.add_argument("--at", metavar="TIME", type=local_time_argument, help="as of this time (default: now)")
    parser.add_argument("--dry-run", action="store_true", help="say what would become the baseline; change nothing")


def run(arguments: argparse.Namespace) -> int:
    given = config_of(arguments)
    at, since = (moment_for(given, moment, [arguments.model]) for moment in (arguments.at, arguments.since))
    report = check_config(given, at, [arguments.model])
    config, verdict = report.fleet.config, _verdict(report, arguments.version)
    name = verdict.model
    with closing(BaselineCache(config.folder)) as cache:
        entries = [one.baseline for one in cache.load({name: config.models[name]})[name]]
    baseline = accepted(config, verdict, since)
    assert baseline.period is not None
    if not arguments.dry_run:
        with closing(Store.of(config)) as store, store.transaction():
            history = store.baselines[name].following(entries, report.at)
            labels = [slot.kept and slot.kept.stamp.label for slot in history.slots]
            slot = labels.index(verdict.version) if verdict.version in labels else 0
            store.baselines.put(name, after_lessons(history, [Lesson(slot, baseline)], report.verdicts, report.at))
            store.retrains.put(name, lifecycle.accept(store.retrains[name], verdict.baseline_id, report.at))
    subject = printable(" ".join(filter(None, (name, baseline.version))))
    rows, period = counted(baseline.output.counts.rows, "prediction"), baseline.period
    are = "would be" if arguments.dry_run else "are now"
    print(f"{subject}: {rows} since {iso_time(period.start)} {are} the baseline.")
    if not period.is_whole:
        print(f"It takes in the traffic until {iso_time(period.end)}, and then stays as it is.")
    return 0


def _verdict(report: Report, version: str | None) -> Verdict:
    chosen = [one for one in report if (one.version == version if version else one.drifting or len(report) == 1)]
    if len(chosen) != 1:
        versions = ", ".join(f"{one.version} ({one.state})" for one in report)
        raise ConfigError(f"say which version, with --version; there are {versions}")
    if chosen[0].baseline_id == UNKNOWN:
        raise DataError(f"{chosen[0].model} cannot be judged: {chosen[0].psi.detail}")
    return chosen[0]
