"""Logs each trial to MLflow, and registers a winner as the challenger."""

import hashlib
import json
import re
import tempfile
from importlib import metadata
from pathlib import Path

import driftkeel
from driftkeel.baselines.from_mlflow import BASELINE_FILE, alias_of, mlflow_at
from driftkeel.trainer import mlflow_model
from driftkeel.trainer.retrain_job import RetrainJob
from driftkeel.trainer.retraining import Winner
from driftkeel.training.candidate import Rejection
from driftkeel.training.saved_model import SavedModel

CHALLENGER = "challenger"

_IMPORT = re.compile(r"^from driftkeel(\S*) import (\w*)", re.MULTILINE)


def log_trial(job: RetrainJob, result: Winner | Rejection) -> str | None:
    """A run in the model's experiment. Returns a winner's address in the registry."""
    request, window = job.request, job.request.train_window
    followed = [alias_of(source.mlflow)[0] for source in job.config.models[request.model].baseline if source.mlflow]
    name = followed[0] if followed else request.model
    with mlflow_at("--mlflow") as mlflow:
        mlflow.set_experiment(name)
        winner = result if isinstance(result, Winner) else None
        tags = {"request": request.id, "result": CHALLENGER if winner else "rejected"}
        with mlflow.start_run(run_name=winner and winner.model.version, tags=tags, description=result.detail):
            spans = {"train_window.start": window.start.isoformat(), "train_window.end": window.end.isoformat()}
            mlflow.log_params({"replaces": request.version, "reason": request.reason, **spans})
            mlflow.log_metrics({f"{model}_loss": loss for model, loss in (result.losses or {}).items()})
            if winner is None:
                return None
            mlflow.log_text(winner.baseline.to_json(), BASELINE_FILE)
            with tempfile.TemporaryDirectory() as scratch:
                data = Path(scratch, "model.json")
                data.write_text(json.dumps(winner.model.document()))
                package = _copy_scoring_code(Path(scratch))
                logged = mlflow.pyfunc.log_model(
                    name="model",
                    loader_module=mlflow_model.__name__.replace("driftkeel", package.name),
                    data_path=str(data),
                    code_paths=[str(package)],
                    pip_requirements=_requirements(winner.model),
                    metadata={"version": winner.model.version},
                )
        version = mlflow.register_model(logged.model_uri, name, tags={"version": winner.model.version}).version
        mlflow.MlflowClient().set_registered_model_alias(name, CHALLENGER, version)
    return f"models:/{name}/{version}"


def _copy_scoring_code(folder: Path) -> Path:
    """The loader and all that it imports, as a package under a name that clashes with no other release's."""
    root, waiting, sources = Path(driftkeel.__file__).parent, [Path(mlflow_model.__file__)], dict[Path, str]()
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path] = path.read_text(encoding="utf-8")
            imported = (module[1:] or name for module, name in _IMPORT.findall(sources[path]))
            waiting += [root / f"{module.replace('.', '/')}.py" for module in imported]
    package = folder / f"scoring_{hashlib.sha256(''.join(sources.values()).encode()).hexdigest()[:8]}"
    for path, source in sources.items():
        copy = package / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.with_name("__init__.py").touch()
        copy.write_text(_IMPORT.sub(rf"from {package.name}\1 import \2", source), encoding="utf-8")
    return package


def _requirements(model: SavedModel) -> list[str]:
    library = type(model.base).__module__.partition(".")[0]
    owners = [] if library == "driftkeel" else metadata.packages_distributions().get(library, [])
    return [f"{name}=={metadata.version(name)}" for name in dict.fromkeys(["numpy", "pandas", *owners])]
