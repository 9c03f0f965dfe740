"""Check each link of a live installation, and name the mend for each that is broken.

Run it where the exporter runs, as the same user. It starts no retrain, and pages only with --page.

exit status: 0 every link holds, 1 a link is broken, 2 bad config or call, 3 a link could not be checked
"""

import argparse
import dataclasses
import json
from pathlib import Path

from pydantic import SecretStr

from driftkeel.cli.options import DEFAULT_CONFIG, add_config, duration_argument
from driftkeel.config.http import http_url
from driftkeel.config.loading import load_config
from driftkeel.doctor.chain import Installation, examine
from driftkeel.doctor.finding import Status
from driftkeel.wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    option = parser.add_argument
    option("--prometheus", metavar="URL", type=_url, help="the one that scrapes driftkeel (default: prometheus.url)")
    option("--alertmanager", metavar="URL", type=_url, help="default: the one that Prometheus sends to")
    as_a_pipeline = "also call the API there, as a pipeline does; may be repeated"
    option("--exporter", metavar="URL", type=_url, action="append", default=[], help=as_a_pipeline)
    option("--page", action="store_true", help="send a test page")
    how_long = "for a probe to arrive and be scraped (default: %(default)s)"
    option("--wait", metavar="DURATION", type=duration_argument, default="90s", help=how_long)
    option("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    has_none = arguments.prometheus and arguments.config == DEFAULT_CONFIG and not Path(DEFAULT_CONFIG).exists()
    installation = Installation(
        config=None if has_none else load_config(arguments.config),
        exporters=arguments.exporter,
        prometheus=arguments.prometheus,
        alertmanager=arguments.alertmanager,
    )
    findings = []
    for finding in examine(installation, arguments.wait, arguments.page):
        findings.append(finding)
        if arguments.format == "text":
            mend = f"\n{'':23}Mend: {printable(finding.mend)}" if finding.mend else ""
            print(f"{finding.status:9} {finding.link:12} {printable(finding.text)}{mend}", flush=True)
    if arguments.format == "json":
        print(json.dumps({"findings": list(map(dataclasses.asdict, findings))}, indent=2))
    statuses = {finding.status for finding in findings}
    return 1 if Status.BROKEN in statuses else 3 if Status.UNCHECKED in statuses else 0


def _url(text: str) -> str:
    try:
        return http_url(SecretStr(text)).get_secret_value()
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
