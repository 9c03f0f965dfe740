"""The check on a request's bearer token."""

import hmac
import logging
from pathlib import Path

from flask import abort, request

from driftkeel.errors import DataError
from driftkeel.http_client import read_secret

log = logging.getLogger(__name__)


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
