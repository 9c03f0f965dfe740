"""Outgoing HTTP with the user's credentials, which stay out of errors and away from other hosts."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from driftkeel import __version__
from driftkeel.config.http import HttpAccess
from driftkeel.errors import DataError, naming_file


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> str | None:
        # requests drops only Authorization on the way to another host. Headers and bodies hold secrets too.
        target = super().get_redirect_target(resp)
        leaves = target and self.should_strip_auth(resp.url, urljoin(resp.url, target))  # type: ignore[no-untyped-call]
        if target and not leaves:
            # requests would unpack the whole of a redirect's body into memory.
            resp.close()
        return None if leaves else target

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any) -> Any:
        # REQUESTS_CA_BUNDLE would otherwise win over tls.ca_file.
        return super().merge_environment_settings(url, proxies, stream, self.verify if verify is None else verify, cert)

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        # Likewise ~/.netrc over a header from the config.
        if not self.auth and ("Authorization" in self.headers or "Authorization" in request.headers):
            request.auth = lambda prepared: prepared
        return super().prepare_request(request)


def open_session() -> requests.Session:
    """A session that follows redirects within one host only; any other comes back as the 3xx that it is."""
    session = _Session()
    session.max_redirects = 5
    session.headers["User-Agent"] = f"driftkeel/{__version__}"
    return session


def authorize(session: requests.Session, access: HttpAccess) -> None:
    """Set credentials, headers and TLS. Call it before each use, so that rotated files take effect."""
    session.headers.update({name: value.get_secret_value() for name, value in access.headers.items()})
    if access.bearer_token_file:
        session.auth = partial(_with_bearer, read_secret(access.bearer_token_file))
    if access.basic_auth:
        login = access.basic_auth.username, read_secret(access.basic_auth.password_file)
        session.auth = requests.auth.HTTPBasicAuth(*(part.encode() for part in login))
    if tls := access.tls:
        session.verify = str(tls.ca_file) if tls.ca_file else True
        if tls.cert_file:
            session.cert = (str(tls.cert_file), str(tls.key_file)) if tls.key_file else str(tls.cert_file)


def _with_bearer(token: str, request: requests.PreparedRequest) -> requests.PreparedRequest:
    request.headers["Authorization"] = f"Bearer {token}"
    return request


def read_secret(path: Path) -> str:
    try:
        with naming_file(path):
            secret = path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise DataError(f"{path}: not UTF-8 text") from None
    if not secret or not secret.isprintable():
        raise DataError(f"{path}: expected one line that holds the secret")
    return secret


def host_of(url: str) -> str:
    """The part of an address that is safe to show: logins, paths and queries may hold secrets."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def retry_after(response: requests.Response) -> float:
    """The seconds that an answer asks us to wait, or 0."""
    try:
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0.0


def was_dropped(error: Exception) -> bool:
    """Whether the connection was made, and then closed with no answer."""
    return any(isinstance(cause, urllib3.exceptions.ProtocolError) for cause in error.args)


def describe_failure(error: Exception) -> str:
    """Why a request failed, without the address or headers that the library's own text quotes."""
    causes = {
        requests.exceptions.SSLError: "the TLS handshake failed; check tls.ca_file and the client certificate",
        requests.Timeout: "no answer within the timeout",
        requests.ConnectionError: "the connection failed",
        requests.TooManyRedirects: "too many redirects",
        requests.exceptions.InvalidHeader: "a header holds a line break or leading space",
        requests.exceptions.ChunkedEncodingError: "the answer was cut short",
        urllib3.exceptions.ProtocolError: "the answer was cut short",
        urllib3.exceptions.ReadTimeoutError: "no answer within the timeout",
        urllib3.exceptions.DecodeError: "the answer does not suit its Content-Encoding",
    }
    return next((text for kind, text in causes.items() if isinstance(error, kind)), type(error).__name__)
