"""Tell when a deployed model has gone stale, say why, and start one retrain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftkeel.baselines.baseline import Baseline
    from driftkeel.evaluate.check import check
    from driftkeel.recording.recorder import Recorder
    from driftkeel.simulation.simulate import simulate
    from driftkeel.stats.psi import psi
    from driftkeel.trainer.retrain_job import RetrainJob

__version__ = "0.1.0"
__all__ = ["Baseline", "Recorder", "RetrainJob", "check", "psi", "simulate"]

_HOMES = {
    "Baseline": "baselines.baseline",
    "Recorder": "recording.recorder",
    "RetrainJob": "trainer.retrain_job",
    "check": "evaluate.check",
    "psi": "stats.psi",
    "simulate": "simulation.simulate",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a training script does not pay for DuckDB, nor `--help` for numpy.
    if name not in _HOMES:
        raise AttributeError(f"module 'driftkeel' has no attribute {name!r}")
    return getattr(import_module(f"driftkeel.{_HOMES[name]}"), name)
