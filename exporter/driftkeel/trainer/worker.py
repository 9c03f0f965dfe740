"""Takes each job to its end, one at a time. Every step is saved, and can be repeated after a crash."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from pydantic import ValidationError

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError, describe
from driftkeel.trainer.exporter_api import Refused, Unreachable
from driftkeel.trainer.jobs import Job, Jobs
from driftkeel.trainer.mlflow_registry import CHALLENGER, log_trial
from driftkeel.trainer.retrain_job import RetrainJob
from driftkeel.trainer.retraining import retrain
from driftkeel.training.candidate import Rejection
from driftkeel.training.estimator import Factory
from driftkeel.training.saved_model import make_current, save_model

log = logging.getLogger(__name__)

_MOST_STARTS = 3
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0


@dataclass(frozen=True)
class Worker:
    jobs: Jobs
    read_config: Callable[[], Config]
    # None for the built-in estimators.
    factory: Factory | None
    folder: Path
    exporters: Sequence[str]
    # With MLflow, a winner is only registered there, and moving the alias promotes it.
    mlflow: bool = False
    is_stopping: Callable[[], bool] = bool

    def run(self) -> NoReturn:
        pause = _SHORTEST_PAUSE
        while True:
            self.jobs.arrived.clear()
            done = self.work()
            self.jobs.arrived.wait(None if done else pause)
            pause = _SHORTEST_PAUSE if done else min(2 * pause, _LONGEST_PAUSE)

    def work(self) -> bool:
        """Advance every open job as far as it will go. False if one must be tried again."""
        done = True
        for path in self.jobs.open_files():
            try:
                self._finish(Job.read(path))
            except (Unreachable, ConfigError, OSError) as error:
                log.warning("%s; will try again", error)
                done = False
            except DataError as error:
                log.error("%s; the request is left as it is", error)
            except ValidationError:
                log.error("%s is damaged, and is set aside", path)
                path.replace(path.with_suffix(".damaged"))
        return done

    def _finish(self, job: Job) -> None:
        retraining = RetrainJob(job.request, self.read_config(), self.exporters)
        if job.status in ("queued", "training"):
            job = self.jobs.save(self._train(job, retraining))
        if job.status == "trained" and job.baseline:
            job = self.jobs.save(self._promote(job, retraining))
        if report := {"rejected": retraining.reject, "failed": retraining.fail}.get(job.status):
            try:
                report(job.detail)
            except Refused as error:
                log.warning("%r: the result was not taken: %s", job.request.model, error)
        self.jobs.close(job)
        level = logging.ERROR if job.status == "failed" else logging.INFO
        log.log(level, "%r: %s: %s", job.request.model, job.status, job.detail)

    def _train(self, job: Job, retraining: RetrainJob) -> Job:
        if job.starts >= _MOST_STARTS:
            return job.changed(status="failed", detail=f"the trainer died {job.starts} times on it; check its memory")
        job = self.jobs.save(job.changed(status="training", starts=job.starts + 1))
        log.info("%r: training", job.request.model)
        try:
            result = retrain(retraining, self.factory, self.folder)
            if not isinstance(result, Rejection):
                save_model(self.folder, job.request.model, result.model)
            registered = self.mlflow and log_trial(retraining, result)
        except Exception as error:  # noqa: BLE001 (a user's estimator may raise anything)
            # DuckDB turns a signal into an error of its own, which is no fault of the request.
            if self.is_stopping():
                raise SystemExit from None
            return job.changed(status="failed", detail=describe(error))
        if isinstance(result, Rejection):
            return job.changed(status="rejected", detail=result.detail)
        job = job.changed(status="trained", detail=result.detail, version=result.model.version)
        if registered:
            return job.changed(detail=f"{job.detail}; {registered} is the {CHALLENGER}")
        return job.changed(baseline=result.baseline.to_json())

    def _promote(self, job: Job, retraining: RetrainJob) -> Job:
        """The baseline goes first, so that a model never serves unless it is the one being monitored."""
        assert job.version is not None
        assert job.baseline is not None
        try:
            retraining.promote(Baseline.from_json(job.baseline))
        except Refused as error:
            return job.changed(status="failed", detail=f"the new baseline was refused: {error}")
        make_current(self.folder, job.request.model, job.version)
        return job.changed(status="promoted")
