"""The bearer token: making one, and checking a request for it."""

import hmac
import logging
import secrets
from pathlib import Path

from flask import abort, request

from driftkeel.atomic import write_atomically
from driftkeel.errors import DataError, naming_file
from driftkeel.http_client import read_secret

log = logging.getLogger(__name__)


def create_token(path: Path) -> None:
    """Unless there is one. Only its owner can read it."""
    with naming_file(path):
        if not path.exists():
            path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
            write_atomically(path, secrets.token_urlsafe(32).encode(), 0o600)


def require_bearer(token_file: Path) -> None:
    """Refuse the current request unless it has the file's token. The file is read each time, so it can be rotated."""
    try:
        token = read_secret(token_file)
    except DataError as error:
        log.error("%s", error)
        abort(503, "the token file cannot be read")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), token.encode()):
        abort(401, "send the token as `Authorization: Bearer TOKEN`")
