"""Tell when a deployed model has gone stale, say why, and start one retrain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftkeel.baselines.baseline import Baseline
    from driftkeel.python_api.backtest import backtest
    from driftkeel.python_api.check import check
    from driftkeel.python_api.compare import compare
    from driftkeel.python_api.psi import psi
    from driftkeel.recording.recorder import Recorder
    from driftkeel.simulation.simulate import simulate
    from driftkeel.trainer.retrain_job import RetrainJob

__version__ = "0.1.0"
__all__ = ["Baseline", "Recorder", "RetrainJob", "backtest", "check", "compare", "psi", "simulate"]

_HOMES = {
    "Baseline": "baselines.baseline",
    "Recorder": "recording.recorder",
    "RetrainJob": "trainer.retrain_job",
    "backtest": "python_api.backtest",
    "check": "python_api.check",
    "compare": "python_api.compare",
    "psi": "python_api.psi",
    "simulate": "simulation.simulate",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a training script does not pay for DuckDB, nor `--help` for numpy.
    if name not in _HOMES:
        raise AttributeError(f"module 'driftkeel' has no attribute {name!r}")
    return getattr(import_module(f"driftkeel.{_HOMES[name]}"), name)
