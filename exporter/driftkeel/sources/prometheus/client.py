"""Prometheus's query API. An answer comes back whole, or not at all."""

import json
import re
import time
from array import array
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from driftkeel.config.prometheus import Prometheus
from driftkeel.errors import DataError
from driftkeel.http_client import authorize, describe_failure, host_of, open_session, retry_after, was_dropped
from driftkeel.sources.prometheus.logins import OAuth2Login, SigV4Login

RESPONSE_BYTES = 32 * 2**20
# Parsed, a value takes about 100 bytes, however few it took as text.
RESPONSE_VALUES = 2_000_000

_PAUSES = (0.2, 0.8)
_LONGEST_PAUSE = 3.0
_LONGEST_RETRY_AFTER = 3600.0
# Thanos and VictoriaMetrics otherwise answer from partial, downsampled or cached data. Prometheus ignores these.
_WHOLE_ANSWERS = {
    "partial_response": "false",
    "max_source_resolution": "0",
    "deny_partial_response": "1",
    "nocache": "1",
}
# Thanos answers 422 to any fault. Only its text tells a store that is down from a query that is too large.
_PAST_A_LIMIT = re.compile(r"(?i)too (many|large)|limit|more than|resource_?exhausted")
_STORE_DOWN = re.compile(
    r"(?i)rpc error|unavailable|connection re|dial tcp|no store|(fetch|receive) series|proxy series"
)
_CHECK_LOGIN = "check prometheus.bearer_token_file, basic_auth, oauth2, sigv4 and headers"
_ADVICE = {
    401: _CHECK_LOGIN,
    403: _CHECK_LOGIN,
    404: "check prometheus.url, which ends just before /api/v1",
}

Result = list[dict[str, Any]]


class ServerError(DataError):
    """The server is unusable for now, whatever the query."""


class QueryError(DataError):
    """This query failed, and another may not."""


class TooLargeError(QueryError):
    """This query failed, and one on fewer samples may not."""


class TooSlowError(QueryError):
    """This query timed out, although the server answers."""


class _PassingError(ServerError):
    """Worth another try."""


class Client:
    def __init__(self, settings: Prometheus) -> None:
        self._settings = settings
        self._address = urlsplit(settings.url.get_secret_value())
        self._name = f"Prometheus at {host_of(self._address.geturl())}"
        self._session = open_session()
        if settings.sigv4:
            self._session.auth = SigV4Login(settings.sigv4)
        if settings.oauth2:
            self._session.auth = OAuth2Login(settings.oauth2, settings.timeout)
        self._quiet_until = 0.0

    def instant(self, query: str, at: float) -> Result:
        return self._ask("query", {"query": query, "time": f"{at:.3f}"})

    def stepped(self, query: str, first: float, last: float, step: float) -> Result:
        return self._ask("query_range", {"query": query, "start": f"{first:.3f}", "end": f"{last:.3f}", "step": step})

    def close(self) -> None:
        self._session.close()

    def malformed(self) -> ServerError:
        return ServerError(f"{self._name} did not answer as the query API does; check prometheus.url and any login")

    @cached_property
    def _transport(self) -> Mapping[str, Any]:
        # Looking for proxies in the environment costs more than a small query does, so it is done once.
        return self._session.merge_environment_settings(self._address.geturl(), {}, True, None, None)

    def _ask(self, endpoint: str, form: Mapping[str, object]) -> Result:
        try:
            return self._with_retries(endpoint, form)
        except TimeoutError:
            late = f"{self._name}: no answer within prometheus.timeout ({self._settings.timeout:g}s)"
        try:
            # Tells a hung server, which fails every model at once, from one heavy query.
            self._post("query", {"query": "vector(1)"}, min(self._settings.timeout, _LONGEST_PAUSE))
        except (TimeoutError, DataError):
            raise ServerError(late) from None
        raise TooSlowError(late)

    def _with_retries(self, endpoint: str, form: Mapping[str, object]) -> Result:
        pauses = iter(_PAUSES)
        while True:
            wait = self._quiet_until - time.monotonic()
            if wait > _LONGEST_PAUSE:
                raise ServerError(f"{self._name} is busy (429 or 503), and its Retry-After ends in {wait:.0f}s")
            time.sleep(max(wait, 0))
            try:
                return self._post(endpoint, form, self._settings.timeout)
            except _PassingError:
                if (pause := next(pauses, None)) is None:
                    raise
                self._quiet_until = max(self._quiet_until, time.monotonic() + pause)

    def _post(self, endpoint: str, form: Mapping[str, object], timeout: float) -> Result:
        url = self._address._replace(path=f"{self._address.path.rstrip('/')}/api/v1/{endpoint}").geturl()
        deadline = time.monotonic() + timeout
        try:
            authorize(self._session, self._settings)
            request = self._session.prepare_request(requests.Request("POST", url, data={**form, **_WHOLE_ANSWERS}))
            with self._session.send(request, timeout=timeout, **self._transport) as response:
                return self._result(response, self._body(response, deadline))
        except (requests.Timeout, urllib3.exceptions.ReadTimeoutError):
            raise TimeoutError from None
        except urllib3.exceptions.HTTPError:
            raise _PassingError(f"{self._name}: the answer was cut short") from None
        except requests.RequestException as error:
            # A kept-alive connection may have been closed by the other side.
            kind = _PassingError if was_dropped(error) else ServerError
            raise kind(f"{self._name}: {describe_failure(error)}") from None
        except TimeoutError:
            raise
        except (OSError, UnicodeError) as error:
            mend = (
                "a file under prometheus.tls cannot be read" if isinstance(error, OSError) else "a header is not ASCII"
            )
            raise ServerError(f"{self._name}: {mend}") from None

    def _body(self, response: requests.Response, deadline: float) -> bytearray:
        # The library's timeout is per read, so an answer that trickles in would never meet it.
        body, values = bytearray(), 0
        while part := response.raw.read1(2**18, decode_content=True):
            body += part
            values += sum(map(part.count, (b",", b"[", b"{")))
            if len(body) > RESPONSE_BYTES or values > RESPONSE_VALUES:
                limit = f"{RESPONSE_BYTES // 2**20} MiB or {RESPONSE_VALUES:,} values"
                raise TooLargeError(f"{self._name}: the answer is over the limit of {limit}; narrow the selector")
            if time.monotonic() > deadline:
                raise TimeoutError
        return body

    def _result(self, response: requests.Response, body: bytearray) -> Result:
        try:
            answer = json.loads(body, object_hook=_packed)
        except (OverflowError, RecursionError, TypeError, ValueError):
            answer = None
        answer = answer if isinstance(answer, dict) else {}
        if response.status_code != 200:
            raise self._refusal(response, answer)
        data = answer.get("data")
        if answer.get("status") != "success" or not isinstance(data, dict) or not isinstance(data.get("result"), list):
            raise self.malformed()
        if answer.get("warnings") or answer.get("isPartial"):
            # The warnings are not quoted: they name remote stores by their whole address.
            raise ServerError(f"{self._name} gave a partial answer, with warnings; one of its stores may be down")
        result: Result = data["result"]
        return result

    def _refusal(self, response: requests.Response, answer: Mapping[str, Any]) -> DataError:
        status, text = response.status_code, str(answer.get("error"))
        said = f"{self._name} answered {status}"
        if status in (400, 422) and "regexp" in text:
            return QueryError(f"{said}: a regular expression in the selector is not valid")
        if status == 422 and _STORE_DOWN.search(text) and not _PAST_A_LIMIT.search(text):
            return ServerError(f"{said}: one of its stores is down")
        if status in (413, 422) or answer.get("errorType") == "timeout":
            return TooLargeError(f"{said}: the query is past its limits of time or samples; narrow the selector")
        if status == 400 and "errorType" in answer:
            return QueryError(f"{said}: it refuses the selector; try it in Prometheus's own page")
        if status == 429 or status >= 500:
            self._quiet_until = time.monotonic() + min(retry_after(response), _LONGEST_RETRY_AFTER)
            return _PassingError(said)
        if response.is_redirect:
            return ServerError(f"{said}, a redirect to another host; put that address in prometheus.url")
        return ServerError(f"{said}; {_ADVICE.get(status, 'check prometheus.url')}")


def _packed(series: dict[str, Any]) -> dict[str, Any]:
    """A series' `values` as an array of times and one of values, in a tenth of the memory."""
    if isinstance(points := series.get("values"), list):
        series["values"] = array("d", [time for time, _ in points]), array("d", [float(text) for _, text in points])
    return series
