"""Look at a data file, a database or a metric, and write a short config that works. It never overwrites a file.

Columns are recognised by their names and values. Without --baseline, the baseline is the rows that a `split` column
marks as held out, or else the earliest data.

examples:
  driftkeel init predictions.csv
  driftkeel init 'logs/*.parquet' --baseline holdout.parquet --outcomes cancellations.csv
  driftkeel init postgresql://monitor@db/ml --table predictions --outcomes cancellations
  driftkeel init requests_total --prometheus http://prometheus:9090 --by intent
  driftkeel init --prometheus http://prometheus:9090     # for apps that use a Recorder
"""

import argparse
import math
import os
import re
import shlex
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from driftkeel.cli.options import add_config, duration_argument, time_argument
from driftkeel.config.document import read_document
from driftkeel.config.loading import parse_settings
from driftkeel.config.prometheus import Prometheus, Selector
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError
from driftkeel.onboarding.columns.roles import KEYS
from driftkeel.onboarding.draft import DATABASE_VARIABLE, Draft, Variable, beside
from driftkeel.onboarding.from_file import draft_for_file
from driftkeel.onboarding.from_series import draft_for_series
from driftkeel.onboarding.options import Options, is_address
from driftkeel.recording.series import PREDICTIONS
from driftkeel.summaries.names import class_name
from driftkeel.times import iso_time

_READING = ("encoding", "decimal", "time_format")
_URL_VARIABLE = "PROMETHEUS_URL"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="FILE|URL|METRIC",
        nargs="?",
        default=PREDICTIONS,
        help="a file or glob, an https or s3 address, a database, or a metric's name",
    )
    add_config(parser)
    parser.add_argument("--name", help="the model's name (default: the file's or metric's)")
    parser.add_argument("--baseline", metavar="FILE", help="held-out rows, or a file from `driftkeel baseline`")
    files = parser.add_argument_group("for a file or a database")
    files.add_argument("--table", help="or a SELECT; in a database, --baseline and --outcomes may be such too")
    files.add_argument("--discover", action="store_true", help="monitor every model that the rows name")
    files.add_argument("--outcomes", metavar="FILE", help="labels, to be joined by id")
    files.add_argument("--delay", metavar="DURATION", type=duration_argument, help="how long a label takes")
    files.add_argument("--positive", metavar="LABEL", help="the label that the score is the probability of")
    for key in KEYS:
        files.add_argument(f"--{key.replace('_', '-')}", metavar="COLUMN")
    files.add_argument("--encoding", help="default: utf-8")
    files.add_argument("--decimal", choices=(".", ","))
    files.add_argument("--time-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    series = parser.add_argument_group("for a metric")
    series.add_argument("--prometheus", metavar="URL", help=f"default: ${_URL_VARIABLE}")
    series.add_argument("--token-file", metavar="FILE", help="holds its bearer token")
    series.add_argument("--by", metavar="LABEL", help="the label that holds the predicted class")
    series.add_argument("--at", metavar="TIME", type=time_argument, help="look at it as of this time")


def run(arguments: argparse.Namespace) -> int:
    config = Path(arguments.config)
    _require_new(config)
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    options = Options(
        folder=config.parent,
        now=arguments.at or time.time(),
        name=arguments.name,
        baseline=arguments.baseline,
        outcomes=arguments.outcomes,
        columns={key: given[key] for key in KEYS if key in given},
        reading={key: given[key] for key in _READING if key in given},
        positive=arguments.positive and class_name(arguments.positive),
        delay=arguments.delay,
        discover=arguments.discover,
    )
    try:
        draft = _draft(arguments, options)
    except DataError as error:
        raise DataError(_without_addresses(str(error), arguments)) from None
    draft.messages = [_without_addresses(message, arguments) for message in draft.messages]
    written = _write(draft, config)
    check = ["driftkeel", "check", *(["-c", str(config)] if config != Path("driftkeel.yml") else [])]
    print(*draft.messages, f"Wrote {' and '.join(map(str, written))}.", sep="\n")
    if ended := draft.ended or arguments.at:
        check += ["--at", iso_time(math.ceil(ended))]
        print(f"The data ends on {iso_time(ended)[:10]}, so judge it as of then.")
    print(f"\nNext: {shlex.join(check)}")
    return 0


def _draft(arguments: argparse.Namespace, options: Options) -> Draft:
    if address := _database_address(arguments.source):
        return _for_database(address, arguments.table, options)
    if arguments.table:
        raise ConfigError("--table: give a database's address, such as postgresql://user@host/name")
    if not is_address(arguments.source) and _is_metric(arguments.source):
        return _for_metric(arguments, options)
    return draft_for_file(arguments.source, options)


def _without_addresses(message: str, arguments: argparse.Namespace) -> str:
    """An address may hold a secret."""
    for given in sorted(filter(None, (arguments.source, arguments.baseline, arguments.outcomes)), key=len)[::-1]:
        message = message.replace(given, re.sub(r"(?<=//)[^/]*@|\?.*", "", given)) if is_address(given) else message
    return message


def _database_address(source: str) -> str | None:
    if re.match(r"(?!https?:|s3:)[\w+]{2,}://", source):
        return source
    with suppress(OSError), Path(source).open("rb") as file:
        return f"sqlite:///{source}" if file.read(16) == b"SQLite format 3\0" else None
    return None


def _for_database(address: str, table: str | None, options: Options) -> Draft:
    from driftkeel.onboarding.database import Tables

    with tempfile.TemporaryDirectory(prefix="driftkeel-") as scratch:
        tables = Tables(address, Path(scratch))
        draft = draft_for_file(table or tables.only_table(), replace(options, tables=tables))
    if tables.is_secret:
        draft.messages.append(f"The config reads the database's address from ${DATABASE_VARIABLE}, so set that.")
    return draft


def _is_metric(source: str) -> bool:
    try:
        Selector.parse(source)
    except ValueError as error:
        if re.match(r"[\w:]+\s*[{(]|\{", source) and not Path(source).exists():
            raise ConfigError(f"{source}: {error}") from None
        return False
    return not Path(source).exists()


def _for_metric(arguments: argparse.Namespace, options: Options) -> Draft:
    url = arguments.prometheus or os.environ.get(_URL_VARIABLE)
    if not url and arguments.source == PREDICTIONS:
        raise ConfigError("name a file of predictions, or say where their series are with --prometheus URL")
    if not url:
        raise ConfigError(f"there is no file {arguments.source}; if it is a metric, say where with --prometheus URL")
    if arguments.outcomes:
        raise ConfigError(
            "--outcomes: a metric has no ids to join labels to; add a golden set to the config afterwards"
        )
    token = {"bearer_token_file": beside(options.folder, arguments.token_file)} if arguments.token_file else {}
    server = parse_settings(Prometheus, {"url": url, **token}, options.folder)
    # Configs get committed, so an address that may hold a secret stays in the environment.
    hidden = not arguments.prometheus or "@" in url or urlsplit(url).query
    written: dict[str, object] = {"url": Variable(_URL_VARIABLE) if hidden else url, **token}
    draft = draft_for_series(arguments.source, arguments.by, server, written, options)
    if hidden:
        draft.messages.append(f"The config reads Prometheus's address from ${_URL_VARIABLE}, so keep that set.")
    return draft


def _require_new(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise ConfigError(
            f"{path} exists, and init overwrites nothing; move it, or pick other names with -c and --name"
        )


def _write(draft: Draft, config: Path) -> list[Path]:
    text = draft.text()
    stand_ins = dict.fromkeys(re.findall(r"\$\{(\w+)", text), "http://host") | {DATABASE_VARIABLE: "sqlite://"}
    parse_settings(Config, read_document(text.encode(), stand_ins), config.parent)
    files = {config.parent / name: baseline.to_json() for name, baseline in draft.baselines.items()} | {config: text}
    for path in files:
        _require_new(path)
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(content)
    except OSError as error:
        raise ConfigError(f"{error.filename or config}: {error.strerror}") from None
    return list(files)[::-1]
