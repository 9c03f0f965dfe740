"""Write the alert rules, Alertmanager routes and Grafana dashboards for your own stack.

driftkeel bundle DIR                    for a Prometheus, Alertmanager and Grafana that you already run
driftkeel bundle DIR --for compose      with a compose project that runs all four, on your config
driftkeel bundle DIR --for kubernetes   with a Deployment, ServiceMonitor, PrometheusRule and dashboard ConfigMaps
"""

import argparse
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path

from driftkeel import __version__
from driftkeel.bundle import stack
from driftkeel.bundle.compose import compose_files
from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.kubernetes import kubernetes_files
from driftkeel.bundle.shipped import GRAFANA_URL, Files, write_files
from driftkeel.cli.environment import WatchedEnvironment
from driftkeel.cli.options import add_config
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.web.bearer import create_token

_IMAGE = f"driftkeel:{__version__}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    address = _like(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", "exporter.internal:9794")
    # It ends up inside the rules' YAML and templates.
    url = _like(r"https?://[\w.:\[\]-]*[\w\]](/[\w.~%/-]*)?", "https://grafana.example.com")
    parser.add_argument("folder", metavar="DIR", type=Path, help="where to write")
    parser.add_argument(
        "--for", dest="target", choices=("compose", "kubernetes"), help="also write files that deploy it"
    )
    add_config(parser)
    parser.add_argument(
        "--grafana-url",
        metavar="URL",
        type=url,
        default=GRAFANA_URL,
        help="for the links in pages (default: %(default)s)",
    )
    parser.add_argument(
        "--shards", metavar="N", type=_like(r"[1-9]\d?", "4, from 1 to 99"), help="split the models over N exporters"
    )
    parser.add_argument("--force", action="store_true", help="replace files in DIR that differ")
    own = parser.add_argument_group("without --for")
    own.add_argument(
        "--exporter",
        metavar="HOST:PORT",
        type=address,
        action="append",
        help="once for each shard, in order (default: 127.0.0.1:9794 and up)",
    )
    own.add_argument(
        "--alertmanager", metavar="HOST:PORT", type=address, default="127.0.0.1:9093", help="default: %(default)s"
    )
    deployed = parser.add_argument_group("with --for")
    deployed.add_argument("--image", type=_like(r"\w[\w./:@-]*", _IMAGE), default=_IMAGE, help="default: %(default)s")
    deployed.add_argument(
        "--namespace",
        type=_like(r"[a-z\d]([a-z\d-]{0,61}[a-z\d])?", "monitoring"),
        default="monitoring",
        help="default: %(default)s",
    )
    deployed.add_argument(
        "--label",
        metavar="KEY=VALUE",
        type=_like(r"\w[\w./-]*=[\w.-]{0,63}", "release=kube-prometheus-stack"),
        action="append",
        default=[],
        help="for each Kubernetes object, so that your Prometheus selects it",
    )


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    deployment = _deployment(arguments)
    if arguments.target == "compose":
        files, steps = compose_files(deployment), _compose_steps(folder, deployment)
    elif arguments.target == "kubernetes":
        files, steps = kubernetes_files(deployment), _kubernetes_steps(folder, deployment)
    else:
        files, steps = _existing_stack(arguments, deployment)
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
    for number, step in enumerate(steps, start=1):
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
    changed = [
        name
        for name, text in files.items()
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode()
    ]
    if changed:
        raise ConfigError(f"{folder} has its own {', '.join(changed)}; choose another folder, or pass --force")


def _existing_stack(arguments: argparse.Namespace, deployment: Deployment) -> tuple[Files, list[str]]:
    exporters = arguments.exporter or [f"127.0.0.1:{9794 + shard}" for shard in range(deployment.shards)]
    token_file = deployment.token_file or deployment.config_file.parent / "secrets" / "token"
    files = (
        stack.scrape_files(exporters, arguments.alertmanager)
        | stack.rule_files(deployment.grafana_url)
        | stack.route_files(exporters, str(token_file))
        | stack.dashboard_files()
    )
    return files, [
        *_token_steps(deployment),
        *_shard_steps(exporters),
        "Prometheus: add prometheus/rules/*.yml to rule_files, and the driftkeel job from prometheus/prometheus.yml.",
        f"Alertmanager: merge alertmanager/alertmanager.yml into yours, and let it read {token_file}.",
        "Give the driftkeel-page receiver a destination from alertmanager/receivers.",
        f"Grafana: import grafana/dashboards/*.json. Pages link to {deployment.grafana_url} (--grafana-url).",
    ]


def _token_steps(deployment: Deployment) -> list[str]:
    if deployment.token_file:
        return []
    return [f"For alerts to start retrains, set api: {{token_file: secrets/token}} in {deployment.config_file}."]


def _shard_steps(exporters: list[str]) -> list[str]:
    count = len(exporters)
    steps = [f"At {address}, run `driftkeel serve --shard {index}/{count}`." for index, address in enumerate(exporters)]
    return steps if count > 1 else []


def _compose_steps(folder: Path, deployment: Deployment) -> list[str]:
    again = " Then run this again, with --force."
    missing = [f"Write {deployment.config_file}, with `driftkeel init`.{again}"]
    return [
        *([step + again for step in _token_steps(deployment)] if deployment.config_file.exists() else missing),
        *_image_steps(deployment),
        *([f"Set {', '.join(deployment.variables)} in {folder / '.env'}."] if deployment.variables else []),
        f"The exporter sees only {deployment.config_file.parent}, and this machine as host.docker.internal.",
        f"For pages in Slack, set SLACK_WEBHOOK_URL in {folder / '.env'}. They also show at http://localhost:9093.",
        f"docker compose --project-directory {shlex.quote(str(folder))} up -d",
    ]


def _kubernetes_steps(folder: Path, deployment: Deployment) -> list[str]:
    kubectl = f"kubectl -n {deployment.namespace}"
    config = shlex.quote(f"--from-file=driftkeel.yml={deployment.config_file}")
    variables = " ".join(f'--from-literal={name}="${name}"' for name in deployment.variables)
    return [
        *_token_steps(deployment),
        *_image_steps(deployment),
        f"{kubectl} create configmap driftkeel-config {config}  # and each baseline file",
        f'{kubectl} create secret generic driftkeel-token --from-literal=token="$(openssl rand -hex 32)"',
        *([f"{kubectl} create secret generic driftkeel-env {variables}"] if variables else []),
        f"kubectl apply -f {shlex.quote(str(folder / 'kubernetes'))}",
        "Merge alertmanager/ into your Alertmanager's config, and add driftkeel-token to its spec.secrets.",
    ]


def _image_steps(deployment: Deployment) -> list[str]:
    return [f"In driftkeel's source: docker build -t {_IMAGE} ."] if deployment.image == _IMAGE else []
