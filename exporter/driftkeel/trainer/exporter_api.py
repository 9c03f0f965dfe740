"""The two things that a pipeline tells the exporter."""

import json
from collections.abc import Sequence
from urllib.parse import quote

import requests

from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError, DriftkeelError
from driftkeel.http_client import authorize, describe_failure, host_of, open_session
from driftkeel.store.shard import Shard
from driftkeel.trainer.request import RetrainRequest

DEFAULT_EXPORTER = "http://127.0.0.1:9794"

# Any other failure may pass, a token in the middle of its rotation included.
_FINAL = frozenset({400, 404, 409, 413, 421})
_DETAIL_CHARACTERS = 2000


class Refused(DriftkeelError):
    """The exporter will never accept this."""


class Unreachable(DriftkeelError):
    """The exporter may accept this later."""


class ExporterApi:
    def __init__(self, urls: Sequence[str], config: Config, option: str = "exporter") -> None:
        """One address for each shard, in order. `option` is what the user calls them."""
        if config.api.token_file is None:
            raise ConfigError("api.token_file is missing, and is needed to answer the exporter")
        if not urls or not all(url.startswith(("http://", "https://")) for url in urls):
            raise ConfigError(f"{option}: not an HTTP address; try {DEFAULT_EXPORTER}")
        self._urls, self._access = urls, config.api.client

    def put_baseline(self, request: RetrainRequest, baseline: str) -> None:
        """It names the version that it replaces, and so is refused if someone has deployed another meanwhile."""
        path = f"models/{quote(request.model, safe='')}/baseline"
        replaces = f"?replaces={quote(request.version, safe='')}" if request.version else ""
        self._send(request.model, "PUT", path + replaces, baseline)

    def report(self, request: RetrainRequest, status: str, detail: str) -> None:
        path = f"retrains/{quote(request.id, safe='')}/result"
        self._send(request.model, "POST", path, json.dumps({"status": status, "detail": detail[:_DETAIL_CHARACTERS]}))

    def _send(self, model: str, method: str, path: str, body: str) -> None:
        url = self._urls[Shard.of(model, len(self._urls)).index].rstrip("/")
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
        except OSError:
            raise Unreachable("a file under api.tls cannot be read") from None
        if answer.status_code >= 300:
            kind = Refused if answer.status_code in _FINAL else Unreachable
            raise kind(f"{host_of(url)} answered {answer.status_code}{_reason(answer)}")


def _reason(answer: requests.Response) -> str:
    try:
        return f": {answer.json()['error']!r:.300}"
    except (KeyError, TypeError, ValueError):
        return ""
