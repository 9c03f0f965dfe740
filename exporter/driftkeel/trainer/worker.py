"""Takes each job to its end, one at a time. Every step is saved, and can be repeated after a crash."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from pydantic import ValidationError

from driftkeel.config.root import Config
from driftkeel.errors import DataError, describe
from driftkeel.trainer.exporter_api import ExporterApi, Refused, Unreachable
from driftkeel.trainer.jobs import Job, Jobs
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
    factory: Factory
    folder: Path
    exporter: ExporterApi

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
            except (Unreachable, OSError) as error:
                log.warning("%s; will try again", error)
                done = False
            except DataError as error:
                log.error("%s; the request is left as it is", error)
            except ValidationError:
                log.error("%s is damaged, and is set aside", path)
                path.replace(path.with_suffix(".damaged"))
        return done

    def _finish(self, job: Job) -> None:
        if job.status in ("queued", "training"):
            job = self.jobs.save(self._train(job))
        if job.status == "trained":
            job = self.jobs.save(self._promote(job))
        if job.status != "promoted":
            try:
                self.exporter.report(job)
            except Refused as error:
                log.warning("%r: the result was not taken: %s", job.request.model, error)
        self.jobs.close(job)
        level = logging.ERROR if job.status == "failed" else logging.INFO
        log.log(level, "%r: %s: %s", job.request.model, job.status, job.detail)

    def _train(self, job: Job) -> Job:
        if job.starts >= _MOST_STARTS:
            return job.changed(status="failed", detail=f"the trainer died {job.starts} times on it; check its memory")
        job = self.jobs.save(job.changed(status="training", starts=job.starts + 1))
        log.info("%r: training", job.request.model)
        try:
            result = retrain(job.request, self.read_config(), self.factory, time.time())
            if isinstance(result, Rejection):
                return job.changed(status="rejected", detail=result.detail)
            save_model(self.folder, job.request.model, result.model)
        except Exception as error:  # noqa: BLE001 (a user's estimator may raise anything)
            return job.changed(status="failed", detail=describe(error))
        version, baseline = result.model.version, result.baseline.to_json()
        return job.changed(status="trained", detail=f"{version}, {result.detail}", version=version, baseline=baseline)

    def _promote(self, job: Job) -> Job:
        """The baseline goes first, so that a model never serves unless it is the one being monitored."""
        assert job.version is not None
        try:
            self.exporter.put_baseline(job)
        except Refused as error:
            return job.changed(status="failed", detail=f"the new baseline was refused: {error}")
        make_current(self.folder, job.request.model, job.version)
        return job.changed(status="promoted")
