"""Replay logged history through the real verdict, using only the labels known at each moment.

It says when each model would have paged, warned and retrained, and why. It calls no webhook and writes no state.

exit status: 0 replayed, 2 bad config or call, 3 a model could not be judged at any step

example:
  driftkeel backtest --model churn --from 2026-01-01 --step 1d --html report.html
"""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from driftkeel.atomic import write_atomically
from driftkeel.cli.options import add_config, add_models, config_of, duration_argument, local_time_argument
from driftkeel.config.moments import moment_for
from driftkeel.config.root import Config
from driftkeel.errors import naming_file
from driftkeel.evaluate.check import only_models
from driftkeel.replay.backtest import Schedule, replay, schedule, with_past_models
from driftkeel.replay.events import Track
from driftkeel.replay.report import tracks_html, tracks_json
from driftkeel.times import iso_time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, or_server=True)
    add_models(parser)
    first, last = "default: the first full window; 30 days ago for Prometheus", "default: the end of the log"
    parser.add_argument("--from", dest="start", metavar="TIME", type=local_time_argument, help=first)
    parser.add_argument("--to", dest="end", metavar="TIME", type=local_time_argument, help=last)
    parser.add_argument("--step", metavar="DURATION", type=duration_argument, help="default: a seventh of the window")
    parser.add_argument("--format", choices=("table", "json"), default="table", help="what to print")
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write every step and event as JSON")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write a self-contained report with plots")


def run(arguments: argparse.Namespace) -> int:
    given = config_of(arguments)
    start, end = (moment_for(given, moment, arguments.model) for moment in (arguments.start, arguments.end))
    config = only_models(with_past_models(given, start, end), arguments.model)
    tracks = _replay(config, schedule(config, start, end, arguments.step, time.time()))
    if arguments.format == "json":
        print(json.dumps(tracks_json(tracks), indent=2))
    else:
        _print(tracks)
    with naming_file("the report cannot be written"):
        if arguments.json:
            write_atomically(arguments.json, json.dumps(tracks_json(tracks), indent=2).encode())
        if arguments.html:
            write_atomically(arguments.html, tracks_html(tracks).encode())
    return 0 if all(track.judged for track in tracks) else 3


def _replay(config: Config, steps: Schedule) -> list[Track]:
    if not sys.stderr.isatty():
        return replay(config, steps)
    from rich.progress import Progress

    from driftkeel.cli.terminal import console

    with Progress(console=console(stderr=True), transient=True) as progress:
        task = progress.add_task("Replaying", total=len(steps.times))
        return replay(config, steps, lambda: progress.advance(task))


def _print(tracks: Sequence[Track]) -> None:
    from driftkeel.cli.terminal import console, plain, table

    out = console()
    for track in tracks:
        out.print(plain(track.summary, "bold"))
        for caveat in track.caveats:
            out.print(plain(f"Note: {caveat}", "yellow"))
        if track.events:
            rows = ((iso_time(e.at), e.label, ", ".join(e.signals), e.explanation) for e in track.events)
            with out.capture() as drawn:
                out.print(table(("when", "what", "signal", "why"), rows))
            # Unwrapped, every line would be padded to the longest explanation.
            print(*map(str.rstrip, drawn.get().splitlines()), sep="\n")
        out.print()
