"""A server's HTTP API, whose failures become messages."""

from typing import Any

import requests
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from driftkeel.config.http import HttpAccess
from driftkeel.errors import DataError
from driftkeel.http_client import authorize, describe_failure, host_of, open_session


class Unanswered(DataError):
    def __init__(self, server: "Server", cause: str) -> None:
        super().__init__(f"{server.name}: {cause}")
        self.server = server


class Server:
    def __init__(self, url: str, access: HttpAccess | None = None) -> None:
        self.name = host_of(url)
        self._url, self._access = url.rstrip("/"), access or HttpAccess()

    def call(self, method: str, path: str, **options: Any) -> requests.Response:
        try:
            with open_session() as session:
                authorize(session, self._access)
                return session.request(method, self._url + path, timeout=self._access.timeout, **options)
        except requests.RequestException as error:
            raise Unanswered(self, describe_failure(error)) from None
        except OSError:
            raise Unanswered(self, "a file under tls cannot be read") from None

    def ask(self, method: str, path: str, **options: Any) -> requests.Response:
        answer = self.call(method, path, **options)
        if answer.status_code != 200:
            raise Unanswered(self, f"it answered {answer.status_code} at {path}")
        return answer

    def samples(self, *names: str) -> list[Sample]:
        """Those with these names, among its own metrics."""
        try:
            families = list(text_string_to_metric_families(self.ask("GET", "/metrics").text))
        except ValueError:
            raise Unanswered(self, "it gave another program's answer at /metrics") from None
        return [sample for family in families for sample in family.samples if sample.name in names]

    def get(self, path: str, *keys: str, **parameters: str) -> Any:
        """The part of a JSON answer that `keys` lead to."""
        answer = self.ask("GET", path, params=parameters)
        try:
            found = answer.json()
            for key in keys:
                found = found[key]
        except (KeyError, TypeError, ValueError):
            raise Unanswered(self, f"it gave another program's answer at {path}") from None
        return found
