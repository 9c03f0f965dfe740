"""The time before the demo starts, as OpenMetrics for `promtool`, so that dashboards open with something to show."""

from collections import defaultdict
from pathlib import Path

from driftkeel.config.loading import load_config
from driftkeel.demo.config import write_config
from driftkeel.demo.world import STEADY, World
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.metrics.exposition import render
from driftkeel.metrics.metric import Metric, Sample
from driftkeel.service.metrics import LAST_EVALUATION, MODELS
from driftkeel.verdict.metrics import verdict_samples

_MINUTES = 90
_STEP = 60
_TARGET = {"job": "driftkeel", "instance": "exporter:9794"}
_UP = Metric("up", "1 while scrapes succeed.")


def history(folder: Path, now: float) -> bytes:
    """Real verdicts on simulated traffic from before anything changed."""
    world = World(folder, STEADY, start=now)
    world.save_baselines()
    world.bad_deploy.live(now)
    unused = dict.fromkeys(("intent-router", "churn", "moderation"), "http://localhost")
    config = load_config(write_config(world, folder / "token", None, unused))
    first = round(now) - _MINUTES * 60
    world.live(first - 2 * STEADY.window, first - _STEP)
    registry, lines = ModelRegistry(config), defaultdict[Metric, list[bytes]](list)
    for moment in range(first, round(now), _STEP):
        world.live(moment - _STEP, moment)
        world.forget_before(moment - 2 * STEADY.window)
        samples: list[Sample] = [(_UP, {}, 1), (MODELS, {}, len(config.models))]
        for verdict in registry.evaluate(moment):
            samples += verdict_samples(verdict, config.models[verdict.model])
            samples.append((LAST_EVALUATION, {"model": verdict.model, "version": verdict.version}, moment))
        for metric, family in render((metric, labels | _TARGET, value) for metric, labels, value in samples).items():
            lines[metric].append(family.lines.replace(b"\n", b" %d\n" % moment))
    registry.close()
    # The live router's retrains come through Alertmanager, and its history should be the same series.
    text = b"".join(block for blocks in lines.values() for block in blocks)
    return text.replace(b'retrain="direct"', b'retrain="alertmanager"') + b"# EOF\n"
