"""Write the alert rules, Alertmanager routes and Grafana dashboards for your own stack.

driftkeel bundle DIR                    for a Prometheus, Alertmanager and Grafana that you already run
driftkeel bundle DIR --for compose      with a compose project that runs all four, on your config
driftkeel bundle DIR --for kubernetes   for `kubectl apply -k DIR`, beside kube-prometheus-stack
"""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

from driftkeel import __version__
from driftkeel.bundle.compose import compose_files
from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.inline_secrets import refuse_inline_secrets
from driftkeel.bundle.kubernetes.objects import kubernetes_files, needs_server_side_apply
from driftkeel.bundle.kubernetes.pod_files import pod_files
from driftkeel.bundle.shipped import GRAFANA_URL, Files, as_yaml, open_to_all, write_files
from driftkeel.bundle.stack import stack_files
from driftkeel.cli.environment import WatchedEnvironment
from driftkeel.cli.options import DEFAULT_CONFIG, add_config, add_web_config, config_of
from driftkeel.config.loading import document_for_server, load_config, load_settings, parse_settings
from driftkeel.config.root import Config
from driftkeel.config.web import WebConfig
from driftkeel.errors import ConfigError
from driftkeel.pages import render_page
from driftkeel.web.bearer import create_token

_IMAGE = f"driftkeel:{__version__}"
_CHART_LABEL = "release=kube-prometheus-stack"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    address = _like(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", "exporter.internal:9794")
    # It ends up inside the rules' YAML and templates.
    url = _like(r"https?://[\w.:\[\]-]*[\w\]](/[\w.~%/-]*)?", "https://grafana.example.com")
    count = _like(r"[1-9]\d?", "4, from 1 to 99")
    namespace = _like(r"[a-z\d]([a-z\d-]{0,61}[a-z\d])?", "monitoring")
    label = _like(r"\w[\w./-]*=[\w.-]{0,63}", _CHART_LABEL)
    option, usual = parser.add_argument, "default: %(default)s"
    option("folder", metavar="DIR", type=Path, help="where to write")
    option("--for", dest="target", choices=("compose", "kubernetes"), help="also write files that deploy it")
    add_config(parser, or_server=True)
    add_web_config(parser, "the exporter's TLS and passwords")
    option(
        "--grafana-url", metavar="URL", type=url, help=f"for links in pages (default: grafana_url, or {GRAFANA_URL})"
    )
    option("--shards", metavar="N", type=count, help="split the models over N exporters")
    option("--force", action="store_true", help="replace files in DIR that differ")
    option = parser.add_argument_group("without --for").add_argument
    each_shard = "once for each shard, in order; with `store`, for each replica (default: 127.0.0.1:9794 and up)"
    option("--exporter", metavar="HOST:PORT", type=address, action="append", help=each_shard)
    option("--alertmanager", metavar="HOST:PORT", type=address, default="127.0.0.1:9093", help=usual)
    copies = "where Alertmanager, as another user, finds its copy of the token"
    option("--secrets-dir", metavar="DIR", type=Path, help=copies)
    option = parser.add_argument_group("with --for").add_argument
    option("--image", type=_like(r"\w[\w./:@-]*", _IMAGE), default=_IMAGE, help=usual)
    option("--namespace", type=namespace, default="monitoring", help=usual)
    each_object = f"for each Kubernetes object, so that your Prometheus selects it (default: {_CHART_LABEL})"
    option("--label", metavar="KEY=VALUE", type=label, action="append", default=[], help=each_object)


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    deployment = _deployment(arguments)
    facts = {"target": arguments.target, "folder": folder, "deployment": deployment, "own_image": _IMAGE}
    if arguments.target == "kubernetes":
        pod = pod_files(deployment)
        files = kubernetes_files(deployment, pod)
        facts |= {"pod": pod, "server_side": needs_server_side_apply(pod)}
    elif arguments.target == "compose":
        files = compose_files(deployment)
        if arguments.prometheus:
            refuse_inline_secrets(deployment.config_bytes)
            files[DEFAULT_CONFIG] = deployment.config_bytes.decode()
    else:
        copies = arguments.secrets_dir and arguments.secrets_dir.absolute()
        exporters = arguments.exporter or [f"127.0.0.1:{9794 + shard}" for shard in range(deployment.shards)]
        shards = [exporters[shard :: deployment.shards] for shard in range(deployment.shards)]
        files = stack_files(shards, deployment.access(copies), deployment.grafana_url, arguments.alertmanager)
        facts |= {"shards": shards, "secrets_dir": copies}
    try:
        _write(arguments, deployment, files)
    except OSError as error:
        raise ConfigError(f"{error.filename or folder}: {error.strerror}") from None
    print(f"Wrote {len(files)} files to {folder}. Next:")
    for number, step in enumerate(render_page("next_steps.txt", **facts).splitlines(), start=1):
        print(f"  {number}. {step}")
    return 0


def _write(arguments: argparse.Namespace, deployment: Deployment, files: Files) -> None:
    folder, is_new = arguments.folder, not arguments.folder.exists()
    if not arguments.force:
        _refuse_to_replace(folder, files)
    write_files(folder, files)
    if arguments.target != "kubernetes":
        open_to_all(folder, files)
        if is_new:
            folder.chmod(0o755)
    if arguments.target == "compose" and deployment.config:
        # Docker would make whatever is missing as root, and as a folder.
        deployment.state_dir.mkdir(parents=True, exist_ok=True)
    if arguments.target and deployment.token_file:
        create_token(deployment.token_file)


def _like(pattern: str, example: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise argparse.ArgumentTypeError(f"expected something like {example}")
        return text

    return check


def _deployment(arguments: argparse.Namespace) -> Deployment:
    if arguments.exporter and arguments.target:
        raise ConfigError(f"--exporter does not go with --for {arguments.target}, which names its own; use --shards")
    environment = WatchedEnvironment()
    path, config, content = _config(arguments, environment)
    web_file = arguments.web_config and _absolute(arguments.web_config)
    deployment = Deployment(
        grafana_url=(arguments.grafana_url or (config and config.grafana_url) or GRAFANA_URL).rstrip("/"),
        image=arguments.image,
        shards=_shards(arguments, config),
        namespace=arguments.namespace,
        labels=dict(label.split("=") for label in arguments.label or [_CHART_LABEL]),
        config=config,
        config_bytes=content,
        web=load_settings(WebConfig, web_file, environment) if web_file else None,
        config_file=path,
        web_file=web_file,
        state_dir=_absolute(config.state_dir if config else path.parent / "state"),
        variables=tuple(sorted(environment.read)),
    )
    if deployment.access().reads_need_token and not deployment.token_file:
        raise ConfigError("with basic_auth_users, Prometheus scrapes with the token; set api.token_file")
    if deployment.needs_client_certificate and "client.crt" not in deployment.client_files:
        raise ConfigError("the web config requires a client certificate; set api.tls.cert_file and key_file")
    return deployment


def _shards(arguments: argparse.Namespace, config: Config | None) -> int:
    exporters = len(arguments.exporter or [])
    # Only a shared store lets two exporters have the same models.
    if config and config.store:
        shards = int(arguments.shards or 1)
        if exporters % shards:
            raise ConfigError(f"give --exporter equally often for each of the {shards} shards")
        return shards
    shards = int(arguments.shards or exporters or 1)
    if exporters not in (0, shards):
        raise ConfigError(f"give --exporter once for each of the {shards} shards")
    return shards


def _config(arguments: argparse.Namespace, environment: WatchedEnvironment) -> tuple[Path, Config | None, bytes]:
    """With --prometheus, the config that means the same. It goes into the bundle."""
    if arguments.prometheus:
        config_of(arguments)
        path, document = _absolute(arguments.folder / DEFAULT_CONFIG), document_for_server(arguments.prometheus)
        return path, parse_settings(Config, document, path.parent), as_yaml(document).encode()
    path = _absolute(arguments.config)
    if not path.exists() and arguments.config == DEFAULT_CONFIG:
        return path, None, b""
    return path, load_config(path, environment), path.read_bytes()


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - it keeps symbolic links, and drops ..


def _refuse_to_replace(folder: Path, files: Files) -> None:
    present = [name for name in files if (folder / name).exists()]
    changed = [name for name in present if (folder / name).read_bytes() != files[name].encode()]
    if changed:
        raise ConfigError(f"{folder} has its own {', '.join(changed)}; choose another folder, or pass --force")
