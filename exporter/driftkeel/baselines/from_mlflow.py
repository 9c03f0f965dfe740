"""The baseline of the model that an alias in MLflow's registry points to."""

import importlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from driftkeel.baselines.baseline import Baseline
from driftkeel.errors import ConfigError, DataError

BASELINE_FILE = "baseline.json"

# MLflow's own would retry for minutes, draw progress bars in the log, and report its use to its makers.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
_CAUSES = {
    "RESOURCE_DOES_NOT_EXIST": "MLflow has no such model, alias or file",
    "INVALID_PARAMETER_VALUE": "MLflow has no such alias, or does not allow the name",
    "INTERNAL_ERROR": "MLflow cannot be reached, or has failed",
}


class Registered(NamedTuple):
    name: str
    number: str
    run: str


def alias_of(address: str) -> tuple[str, str]:
    name, _, alias = address.removeprefix("models:/").rpartition("@")
    return name, alias


def import_mlflow() -> Any:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    try:
        return importlib.import_module("mlflow")
    except ImportError:
        raise ConfigError("MLflow is not installed; pip install 'driftkeel[mlflow]'") from None


@contextmanager
def mlflow_at(place: str) -> Iterator[Any]:
    """The library. Its errors come out under the name `place`, without their text, which may quote a password."""
    mlflow = import_mlflow()
    try:
        yield mlflow
    except mlflow.MlflowException as error:
        raise DataError(f"{place}: {_CAUSES.get(error.error_code, error.error_code)}") from None


def resolve(address: str) -> Registered:
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        raise DataError(f"{address}: set MLFLOW_TRACKING_URI to the MLflow server's address")
    with mlflow_at(address) as mlflow:
        found = mlflow.MlflowClient().get_model_version_by_alias(*alias_of(address))
    return Registered(found.name, str(found.version), found.run_id)


def registered_baseline(registered: Registered) -> Baseline:
    """One that names no version takes the registry's number."""
    place = f"models:/{registered.name}/{registered.number}"
    with mlflow_at(place) as mlflow, tempfile.TemporaryDirectory() as scratch:
        client = mlflow.MlflowClient()
        if not registered.run or BASELINE_FILE not in [file.path for file in client.list_artifacts(registered.run)]:
            raise DataError(f"{place}: its run has no {BASELINE_FILE}; log the baseline there")
        baseline = Baseline.load(client.download_artifacts(registered.run, BASELINE_FILE, scratch))
    return replace(baseline, version=baseline.version or registered.number)
