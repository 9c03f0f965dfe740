"""What the config names, as this machine and this user see it. A retrain target gets a connection, and no request."""

import socket
import stat
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlsplit

from requests.utils import get_environ_proxies, select_proxy

from driftkeel.config.named_files import retrain_targets, secret_files
from driftkeel.config.root import Config
from driftkeel.doctor.finding import Finding, broken, ok, or_else, unchecked
from driftkeel.doctor.server import Server
from driftkeel.errors import DataError, DriftkeelError, naming_file
from driftkeel.evaluate.check import check_config
from driftkeel.http_client import host_of, read_secret
from driftkeel.signals.signal import State
from driftkeel.store.errors import StoreError
from driftkeel.wording import counted, listed

_CONNECT_SECONDS = 5.0


def check_secrets(config: Config) -> Iterator[Finding]:
    files = {file.path: file.key for file in reversed(secret_files(config))}
    faults = []
    for path, key in files.items():
        try:
            with naming_file(path):
                path.open().close() if ".tls." in key else read_secret(path)
        except DataError as error:
            how = "`driftkeel serve --create-token` writes one" if key == "api.token_file" else "put it there"
            faults.append(broken("secrets", f"{key}: {error}", f"This user must be able to read it; {how}."))
        else:
            if key == "api.token_file" and path.stat().st_mode & stat.S_IROTH:
                mend = f"chmod 600 {path}, and give Alertmanager a copy: see `driftkeel bundle --secrets-dir`."
                faults.append(broken("secrets", "Every local user can read the token, and so start retrains.", mend))
    if not config.api.token_file and any(target.trigger == "alertmanager" for target in retrain_targets(config)):
        mend = "Set api: {token_file: secrets/token}, or trigger: direct."
        faults.append(broken("secrets", "Without a token, the exporter takes no alerts, and starts no retrain.", mend))
    return or_else(faults, ok("secrets", f"{counted(len(files), 'file')} can be read."))


def check_sources(config: Config) -> Iterator[Finding]:
    mend = "Mend the source or its settings. `driftkeel check` says more."
    try:
        report = check_config(config, None)
    except StoreError as error:
        unread = unchecked("sources", "The store says which baselines to use.", "Mend it, and run this again.")
        return iter([broken("store", str(error), "Start its database, or mend store or state_dir."), unread])
    except DriftkeelError as error:
        return iter([broken("sources", str(error), mend)])
    failing: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for verdict in report:
        for signal in verdict.signals.values():
            if signal.state is State.ERROR:
                failing[signal.detail][verdict.model] = None
    faults = [broken("sources", f"{listed(list(models))}: {detail}", mend) for detail, models in failing.items()]
    faults += [broken("sources", problem, mend) for problem in report.fleet.problems]
    return or_else(faults, ok("sources", f"Those of {counted(len(report.fleet.config.models), 'model')} can be read."))


def check_targets(config: Config) -> Iterator[Finding]:
    for url in dict.fromkeys(host_of(target.url.get_secret_value()) for target in retrain_targets(config)):
        parts = urlsplit(url)
        if select_proxy(url, get_environ_proxies(url)):
            yield unchecked("pipeline", f"{url} is behind a proxy.", "`driftkeel retrain send` sends a real request.")
            continue
        try:
            port = parts.port or {"http": 80, "https": 443}[parts.scheme]
            socket.create_connection((parts.hostname, port), _CONNECT_SECONDS).close()
            yield ok("pipeline", f"{url} takes connections.")
        except OSError as error:
            yield broken("pipeline", f"{url}: {error.strerror or error}", "Start it, or mend retrain.url.")


def check_exporter(url: str, config: Config | None) -> Finding:
    """As the trainer and `RetrainJob` reach it."""
    server = Server(url, config.api.client if config else None)
    try:
        server.ask("GET", "/-/healthy")
        if not (config and config.api.token_file):
            return ok("exporter", f"{server.name} answers.")
        status = server.call("POST", "/api/v1/alerts", json={"alerts": []}).status_code
    except DataError as error:
        return broken("exporter", str(error), "Start `driftkeel serve`, or mend --exporter or api.tls.")
    if status != 200:
        mend = "Give the exporter and this config the same api.token_file."
        return broken("exporter", f"{server.name} answered {status} to this config's token.", mend)
    return ok("exporter", f"{server.name} answers, and takes the token.")
