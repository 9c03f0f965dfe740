"""Write the alert rules, Alertmanager routes and Grafana dashboards for your own stack.

driftkeel bundle DIR                    for a Prometheus, Alertmanager and Grafana that you already run
driftkeel bundle DIR --for compose      with a compose project that runs all four, on your config
driftkeel bundle DIR --for kubernetes   with a Deployment, ServiceMonitor, PrometheusRule and dashboard ConfigMaps
"""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

from driftkeel import __version__
from driftkeel.bundle.compose import compose_files
from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.kubernetes import kubernetes_files
from driftkeel.bundle.shipped import GRAFANA_URL, Files, write_files
from driftkeel.bundle.stack import stack_files
from driftkeel.cli.environment import WatchedEnvironment
from driftkeel.cli.options import add_config
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.pages import render_page
from driftkeel.web.bearer import create_token

_IMAGE = f"driftkeel:{__version__}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    address = _like(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", "exporter.internal:9794")
    # It ends up inside the rules' YAML and templates.
    url = _like(r"https?://[\w.:\[\]-]*[\w\]](/[\w.~%/-]*)?", "https://grafana.example.com")
    count = _like(r"[1-9]\d?", "4, from 1 to 99")
    namespace = _like(r"[a-z\d]([a-z\d-]{0,61}[a-z\d])?", "monitoring")
    label = _like(r"\w[\w./-]*=[\w.-]{0,63}", "release=kube-prometheus-stack")
    option, usual = parser.add_argument, "default: %(default)s"
    option("folder", metavar="DIR", type=Path, help="where to write")
    option("--for", dest="target", choices=("compose", "kubernetes"), help="also write files that deploy it")
    add_config(parser)
    option("--grafana-url", metavar="URL", type=url, default=GRAFANA_URL, help=f"for the links in pages ({usual})")
    option("--shards", metavar="N", type=count, help="split the models over N exporters")
    option("--force", action="store_true", help="replace files in DIR that differ")
    option = parser.add_argument_group("without --for").add_argument
    each_shard = "once for each shard, in order (default: 127.0.0.1:9794 and up)"
    option("--exporter", metavar="HOST:PORT", type=address, action="append", help=each_shard)
    option("--alertmanager", metavar="HOST:PORT", type=address, default="127.0.0.1:9093", help=usual)
    option = parser.add_argument_group("with --for").add_argument
    option("--image", type=_like(r"\w[\w./:@-]*", _IMAGE), default=_IMAGE, help=usual)
    option("--namespace", type=namespace, default="monitoring", help=usual)
    each_object = "for each Kubernetes object, so that your Prometheus selects it"
    option("--label", metavar="KEY=VALUE", type=label, action="append", default=[], help=each_object)


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    deployment = _deployment(arguments)
    exporters = arguments.exporter or [f"127.0.0.1:{9794 + shard}" for shard in range(deployment.shards)]
    if arguments.target == "compose":
        files = compose_files(deployment)
    elif arguments.target == "kubernetes":
        files = kubernetes_files(deployment)
    else:
        token_file = str(deployment.expected_token_file)
        files = stack_files(exporters, token_file, deployment.grafana_url, arguments.alertmanager)
    try:
        if not arguments.force:
            _refuse_to_replace(folder, files)
        write_files(folder, files)
        if arguments.target == "compose" and deployment.config_file.exists():
            # Docker would make whatever is missing as root, and as a folder.
            deployment.state_dir.mkdir(parents=True, exist_ok=True)
            if deployment.token_file:
                create_token(deployment.token_file)
    except OSError as error:
        raise ConfigError(f"{error.filename or folder}: {error.strerror}") from None
    print(f"Wrote {len(files)} files to {folder}. Next:")
    facts = {"target": arguments.target, "folder": folder, "deployment": deployment, "exporters": exporters}
    for number, step in enumerate(render_page("next_steps.txt", own_image=_IMAGE, **facts).splitlines(), start=1):
        print(f"  {number}. {step}")
    return 0


def _like(pattern: str, example: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise argparse.ArgumentTypeError(f"expected something like {example}")
        return text

    return check


def _deployment(arguments: argparse.Namespace) -> Deployment:
    exporters = arguments.exporter or []
    shards = int(arguments.shards or len(exporters) or 1)
    if exporters and arguments.target:
        raise ConfigError(f"--exporter does not go with --for {arguments.target}, which names its own; use --shards")
    if exporters and len(exporters) != shards:
        raise ConfigError(f"give --exporter once for each of the {shards} shards")
    path, environment = Path(os.path.abspath(arguments.config)), WatchedEnvironment()  # noqa: PTH100
    config = load_config(path, environment) if path.exists() or arguments.config != "driftkeel.yml" else None
    token_file = config.api.token_file if config else None
    return Deployment(
        grafana_url=arguments.grafana_url.rstrip("/"),
        image=arguments.image,
        shards=shards,
        namespace=arguments.namespace,
        labels=dict(label.split("=") for label in arguments.label),
        config_file=path,
        state_dir=Path(os.path.normpath(config.state_dir if config else path.parent / "state")),
        token_file=Path(os.path.normpath(token_file)) if token_file else None,
        variables=tuple(sorted(environment.read)),
    )


def _refuse_to_replace(folder: Path, files: Files) -> None:
    present = [name for name in files if (folder / name).exists()]
    changed = [name for name in present if (folder / name).read_bytes() != files[name].encode()]
    if changed:
        raise ConfigError(f"{folder} has its own {', '.join(changed)}; choose another folder, or pass --force")
