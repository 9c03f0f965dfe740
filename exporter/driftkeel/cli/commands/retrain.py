"""List retrain requests, or overrule the gate. It works on the store, with the exporter running or not.

send and retry exit 0 once the target has accepted the request, and 1 while it has not.
"""

import argparse
import contextlib
import json
import sys
import time

from driftkeel.cli.environment import WatchedEnvironment
from driftkeel.cli.options import add_config
from driftkeel.cli.terminal import console, table
from driftkeel.config.loading import load_config
from driftkeel.config.retrain import Retrain
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError
from driftkeel.evaluate.check import check_config, only_models
from driftkeel.retrain import lifecycle
from driftkeel.retrain.delivery import deliver
from driftkeel.retrain.payload import request_json
from driftkeel.retrain.preview import preview
from driftkeel.retrain.progress import progress_of
from driftkeel.retrain.requests import FLEET, Requests
from driftkeel.store.errors import Taken
from driftkeel.store.request import Request, Stage
from driftkeel.store.shard import Shard
from driftkeel.store.store import Store
from driftkeel.times import iso_time
from driftkeel.verdict.judge import UNKNOWN
from driftkeel.verdict.verdict import Verdict

ACTIONS = {
    "list": "the latest requests (the default)",
    "send": "send a request now, past every hold",
    "retry": "the same, giving up on a request that was delivered and is still open",
    "pause": "hold the requests of one model, or of all",
    "resume": "end a pause; for one model, also the stop after a loop of retrains",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_options(parser)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    for name, summary in ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
        action.add_argument("model", nargs="?", metavar="MODEL", help="its name, or the id of one of its requests")
        _add_options(action)
    parser.set_defaults(action="list", model=None)


def _add_options(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--model", metavar="NAME", help="the same as MODEL")
    parser.add_argument("--version", help="which of the model's versions to retrain (default: the one that drifts)")
    parser.add_argument("--dry-run", action="store_true", help="print the request with secrets hidden; change nothing")
    parser.add_argument("--format", choices=("table", "json"), help="of the list (default: table)")


def run(arguments: argparse.Namespace) -> int:
    environment = WatchedEnvironment()
    config = load_config(arguments.config, environment)
    store = Store.of(config, read_only=arguments.dry_run)
    requests = Requests(store, config.fleet)
    # Discovered models are those that the exporter has met, and any that is named.
    is_id = any(request.id == arguments.model for request in requests.newest_first())
    config = config.with_models([*store.baselines.all(), *[arguments.model] * bool(arguments.model and not is_id)])
    model = _model_named(arguments.model, config, requests)
    if arguments.action in ("pause", "resume"):
        return _switch(arguments, model, requests)
    if arguments.action == "list" and not arguments.dry_run:
        return _list(model, config, requests, arguments.format)
    model, target = _target(model, config)
    verdict, again = _verdict(model, arguments.version, config), arguments.action != "send"
    if arguments.dry_run:
        _, request = lifecycle.force(requests[model], verdict, time.time(), again=again)
        print(preview(request, target, environment.read.values(), time.time()))
        return 0
    return _send(requests.force(verdict, time.time(), again=again), target, config, store)


def _model_named(name: str | None, config: Config, requests: Requests) -> str | None:
    model = next((request.model for request in requests.newest_first() if request.id == name), name)
    only_models(config, None if model is None else [model])
    return model


def _switch(arguments: argparse.Namespace, model: str | None, requests: Requests) -> int:
    if arguments.dry_run:
        raise ConfigError("--dry-run goes with send and retry")
    if arguments.action == "pause":
        requests.pause(model or FLEET, time.time())
    else:
        requests.resume(model or FLEET)
    print(f"{arguments.action}d retraining of {model or 'all models'}")
    if arguments.action == "resume" and model and requests.is_paused(model):
        print("All models are still paused. `driftkeel retrain resume` ends that.")
    return 0


def _list(model: str | None, config: Config, requests: Requests, form: str | None) -> int:
    models = {model} if model else config.models
    shown = [request for request in requests.newest_first() if request.model in models]
    paused = [name for name in models if requests.is_paused(name)]
    if form == "json":
        print(json.dumps({"retrains": list(map(request_json, shown)), "paused": paused}, indent=2))
        return 0
    headers, rows = ("opened", "model", "version", "reason", "state", "since", "id", "detail"), []
    for r in shown:
        records = {name: requests[name] for name in (r.model, FLEET)}
        state, since, text, _ = progress_of(r, records, config.models[r.model].retrain, time.time())
        times = iso_time(r.opened_at), iso_time(since) if since else ""
        rows.append((times[0], r.model, r.version, r.reason, state, times[1], r.id, text))
    console().print(table(headers, rows) if rows else "No retrain requests yet.")
    if paused:
        console().print(f"Paused: {'all models' if requests[FLEET].paused else ', '.join(paused)}")
    return 0


def _target(model: str | None, config: Config) -> tuple[str, Retrain]:
    if model is None and len(config.models) != 1:
        raise ConfigError("name the model to retrain, as in `driftkeel retrain send MODEL`")
    model = model or next(iter(config.models))
    target = config.models[model].retrain
    if target is None:
        raise ConfigError(f"models.{model}.retrain.url is missing; add it")
    return model, target


def _verdict(model: str, version: str | None, config: Config) -> Verdict:
    verdicts = check_config(config, None, [model]).verdicts
    chosen = [v for v in verdicts if (v.version == version if version else v.retrain_signals or len(verdicts) == 1)]
    if len(chosen) != 1:
        raise ConfigError(f"say which version, with --version; {model} has {', '.join(v.version for v in verdicts)}")
    if chosen[0].baseline_id == UNKNOWN or chosen[0].psi.window is None:
        raise DataError(f"{model}: there is no telling what to train on: {chosen[0].psi.detail}")
    return chosen[0]


def _send(request: Request, target: Retrain, config: Config, store: Store) -> int:
    """Deliver it ourselves, unless a running exporter owns the model: then wait for that to do so."""
    with contextlib.suppress(Taken), contextlib.closing(Store.of(config, Shard.of(request.model))) as own:
        own.check(alive_for=4 * target.timeout + 5)
        if (requests := Requests(own, config.fleet)).begin_try(request, time.time()):
            requests.end_try(request, deliver(request, target, time.time()), time.time())
    deadline, latest = time.monotonic() + 4 * target.timeout + 5, request
    while latest.state is Stage.SENDING and latest.failures == request.failures and time.monotonic() < deadline:
        time.sleep(0.1)
        store.refresh()
        latest = store.retrains[request.model].find(request.id) or latest
    print(f"request {latest.id} is {latest.state}" + (f": {latest.detail}" if latest.detail else ""))
    if latest.state is Stage.SENDING:
        print("It stays stored, and the exporter keeps trying.", file=sys.stderr)
    return int(latest.state in (Stage.SENDING, Stage.CANCELLED))
