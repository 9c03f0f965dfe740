"""The two things that the trainer tells the exporter."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import requests

from driftkeel.config.http import HttpAccess
from driftkeel.errors import DataError, DriftkeelError
from driftkeel.http_client import authorize, describe_failure, host_of, open_session
from driftkeel.store.shard import Shard
from driftkeel.trainer.jobs import Job

# Any other failure may pass, a token in the middle of its rotation included.
_FINAL = frozenset({400, 404, 409, 413, 421})


class Refused(DriftkeelError):
    """The exporter will never accept this."""


class Unreachable(DriftkeelError):
    """The exporter may accept this later."""


class ExporterApi:
    def __init__(self, urls: Sequence[str], token_file: Path) -> None:
        """One address for each shard, in order."""
        self._urls, self._access = urls, HttpAccess(bearer_token_file=token_file)

    def put_baseline(self, job: Job) -> None:
        """It names the version that it replaces, and so is refused if someone has deployed another meanwhile."""
        path = f"models/{quote(job.request.model, safe='')}/baseline"
        replaces = f"?replaces={quote(job.request.version, safe='')}" if job.request.version else ""
        self._send(job, "PUT", path + replaces, job.baseline or "")

    def report(self, job: Job) -> None:
        path = f"retrains/{quote(job.request.id, safe='')}/result"
        self._send(job, "POST", path, job.model_dump_json(include={"status", "detail"}))

    def _send(self, job: Job, method: str, path: str, body: str) -> None:
        url = self._urls[Shard.of(job.request.model, len(self._urls)).index].rstrip("/")
        try:
            with open_session() as session:
                authorize(session, self._access)
                answer = session.request(
                    method,
                    f"{url}/api/v1/{path}",
                    data=body.encode(),
                    headers={"Content-Type": "application/json"},
                    timeout=self._access.timeout,
                )
        except DataError as error:
            raise Unreachable(str(error)) from None
        except requests.RequestException as error:
            raise Unreachable(f"{host_of(url)}: {describe_failure(error)}") from None
        if answer.status_code >= 300:
            kind = Refused if answer.status_code in _FINAL else Unreachable
            raise kind(f"{host_of(url)} answered {answer.status_code}{_reason(answer)}")


def _reason(answer: requests.Response) -> str:
    try:
        return f": {answer.json()['error']!r:.300}"
    except (KeyError, TypeError, ValueError):
        return ""
