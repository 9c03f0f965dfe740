"""Retrain requests and what became of them, kept in files so that a restart neither loses nor repeats one."""

import hashlib
import threading
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from driftkeel.atomic import write_atomically
from driftkeel.trainer.request import RetrainRequest
from driftkeel.training.saved_model import require_format

_FORMAT_VERSION = 1


class _Versioned(BaseModel):
    # A file that names none has version 1.
    format_version: JsonValue = 1


class Job(_Versioned):
    request: RetrainRequest
    # A trained model is promoted once the exporter has accepted its baseline. One that went to MLflow stays `trained`.
    status: Literal["queued", "training", "trained", "promoted", "rejected", "failed"] = "queued"
    starts: int = 0
    detail: str = ""
    version: str | None = None
    baseline: str | None = Field(None, repr=False)

    @classmethod
    def read(cls, path: Path) -> "Job":
        """The version is checked first, since a newer file need not fit these fields and is not damaged for that."""
        content = path.read_bytes()
        require_format(path, _Versioned.model_validate_json(content).format_version, _FORMAT_VERSION)
        return cls.model_validate_json(content)

    def changed(self, **fields: object) -> "Job":
        return self.model_copy(update=fields)


class Jobs:
    """A job is open until the exporter has heard how it ended."""

    def __init__(self, folder: Path) -> None:
        self._open, self._closed = folder / ".requests" / "open", folder / ".requests" / "closed"
        self._lock = threading.Lock()
        self.arrived = threading.Event()
        for part in (self._open, self._closed):
            part.mkdir(parents=True, exist_ok=True)

    def accept(self, request: RetrainRequest) -> tuple[Job, bool]:
        """The job with the request's id, and whether it is new."""
        with self._lock:
            for path in (self._open / _name(request), self._closed / _name(request)):
                if path.exists():
                    return Job.read(path), False
            job = self.save(Job(format_version=_FORMAT_VERSION, request=request))
        self.arrived.set()
        return job, True

    def open_files(self) -> list[Path]:
        """The one that has waited longest comes first."""
        return sorted(self._open.glob("*.json"), key=lambda path: path.stat().st_mtime)

    def save(self, job: Job) -> Job:
        write_atomically(self._open / _name(job.request), job.model_dump_json().encode())
        return job

    def close(self, job: Job) -> None:
        with self._lock:
            self.save(job.changed(baseline=None))
            (self._open / _name(job.request)).replace(self._closed / _name(job.request))


def _name(request: RetrainRequest) -> str:
    return f"{hashlib.sha256(request.id.encode()).hexdigest()}.json"
