"""Starts the demo's servers, and keeps its world turning."""

import time
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from driftkeel.bundle.local import write_local_stack
from driftkeel.demo.app import create_demo_app
from driftkeel.demo.bad_deploy import SECONDS_AN_HOUR
from driftkeel.demo.config import write_config
from driftkeel.demo.narrator import Narrator
from driftkeel.demo.processes import DRIFTKEEL, Children, free_address, monitoring_programs
from driftkeel.demo.world import QUICK, STEADY, World
from driftkeel.web.bearer import create_token
from driftkeel.web.server import listen, serve_in_background

_TICK = 0.5
_OPENING = f"""Four simulated models are serving traffic. Two of them are about to go stale.
moderation, which has nights and weekends, is about to get a bad deploy.
Its log is in time-lapse: an hour passes in {SECONDS_AN_HOUR} seconds.
"""
_ENDING = (
    "intent-router and churn drifted, paged, were retrained and recovered. "
    "moderation paged, was rolled back and needed no retrain. fraud was healthy, and left alone."
)


@dataclass(frozen=True, kw_only=True)
class DemoOptions:
    folder: Path
    token_file: Path
    exporter: str
    app: str
    # A Prometheus that already scrapes both addresses, and whose Alertmanager posts to them.
    prometheus_url: str | None
    files_only: bool
    until_recovered: bool


def run_demo(options: DemoOptions, console: Console) -> None:
    # Or the narrator would tell another exporter's story.
    listen(options.exporter).close()
    world = World(options.folder, STEADY if options.prometheus_url else QUICK, start=time.time())
    world.save_baselines()
    world.live(world.start - world.pace.window - world.pace.label_delay, world.start)
    world.intent_counts[:] = 0
    world.bad_deploy.live(world.start)
    create_token(options.token_file)
    exporter_url = f"http://{_reachable(options.exporter)}"
    programs = None if options.files_only or options.prometheus_url else monitoring_programs()
    narrator = Narrator(world, exporter_url, console, has_pager=bool(programs or options.prometheus_url))
    serve_in_background(create_demo_app(world, exporter_url, options.token_file, narrator.say), listen(options.app))
    places = {"Status page": exporter_url, "Metrics": f"{exporter_url}/metrics"}
    with Children(options.folder) as children:
        if programs:
            places |= _start_monitoring(options, programs, children)
        config = _start_driftkeel(options, world, options.prometheus_url or places.get("Prometheus"), children)
        children.wait_for(f"{exporter_url}/-/healthy", *(f"{places[name]}/-/ready" for name in list(places)[2:]))
        console.print(_OPENING)
        for name, place in (places | {"Config": str(config)}).items():
            console.print(f"  {name:13} {place}", soft_wrap=True)
        if not programs and not options.prometheus_url:
            console.print("\nThis runs on files. With prometheus and alertmanager on PATH, it goes through them.")
        console.print("\nCtrl-C ends it.\n")
        _turn(world, narrator, children, options.until_recovered)


def _turn(world: World, narrator: Narrator, children: Children, until_recovered: bool) -> None:
    lived, told = world.start, False
    while not (told and until_recovered):
        time.sleep(_TICK)
        now = max(time.time(), lived)
        # After the machine has slept, there is no use in making up more than a window.
        world.live(max(lived, now - world.pace.window), now)
        world.forget_before(now - 5 * world.pace.window)
        world.bad_deploy.live(now, is_paged="moderation" in narrator.paged)
        lived = now
        children.check()
        narrator.observe(now)
        if not told and narrator.finished:
            told = True
            narrator.say("done", _ENDING)


def _start_monitoring(options: DemoOptions, programs: tuple[str, str], children: Children) -> dict[str, str]:
    prometheus, alertmanager = free_address(9090), free_address(9093)
    stack = write_local_stack(
        options.folder,
        exporter=_reachable(options.exporter),
        alertmanager=alertmanager,
        prometheus=prometheus,
        token_file=options.token_file,
        page_url=f"http://{_reachable(options.app)}/page",
        extra_targets={"demo-app": _reachable(options.app)},
    )
    children.start("prometheus", [programs[0], *stack.prometheus_flags])
    children.start("alertmanager", [programs[1], *stack.alertmanager_flags])
    return {"Prometheus": f"http://{prometheus}", "Alertmanager": f"http://{alertmanager}"}


def _start_driftkeel(options: DemoOptions, world: World, prometheus_url: str | None, children: Children) -> Path:
    trainer = free_address()
    pipeline = f"http://{_reachable(options.app)}/retrain"
    targets = {"intent-router": pipeline, "churn": f"http://{trainer}/retrain", "moderation": pipeline}
    config = write_config(world, options.token_file, prometheus_url, targets)
    children.start("exporter", [*DRIFTKEEL, "serve", "-c", config, "--listen", options.exporter])
    trainer_options = ["--listen", trainer, "--exporter", f"http://{_reachable(options.exporter)}"]
    children.start(
        "trainer", [*DRIFTKEEL, "trainer", "-c", config, "--models", world.folder / "models", *trainer_options]
    )
    return config


def _reachable(address: str) -> str:
    host, _, port = address.rpartition(":")
    return f"127.0.0.1:{port}" if host in ("", "0.0.0.0") else address
