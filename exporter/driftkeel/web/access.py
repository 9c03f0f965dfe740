"""Who may read: with `basic_auth_users`, those users and whoever has the bearer token."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from flask import Flask, Response, request
from pydantic import SecretStr
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from driftkeel.web.bearer import require_bearer
from driftkeel.web.web_config import WebConfigFile

# Probes bring no password, and learn nothing here.
_OPEN = ("/-/healthy", "/-/ready")
_BCRYPT_BYTES = 72


def protect(app: Flask, web: WebConfigFile | None, token_file: Callable[[], Path | None]) -> Flask:
    if web is None:
        return app
    passwords = _Passwords()

    @app.before_request
    def require_a_reader() -> None:
        users, given = web.settings().basic_auth_users, request.authorization
        if not users or request.path in _OPEN:
            return
        if given and given.type == "bearer" and (token := token_file()):
            require_bearer(token)
        elif not (given and given.type == "basic" and passwords.match(users, given.username, given.password)):
            challenge = WWWAuthenticate("basic", {"realm": "driftkeel"})
            raise Unauthorized("send a user and password from basic_auth_users", www_authenticate=challenge)

    @app.after_request
    def add_headers(response: Response) -> Response:
        if server := web.settings().http_server_config:
            response.headers.update(server.headers.items())
        return response

    return app


class _Passwords:
    """bcrypt is slow on purpose, so a right password is checked once, and wrong ones take one core at most."""

    def __init__(self) -> None:
        self._right: set[tuple[str, bytes]] = set()
        self._lock = threading.Lock()

    def match(self, users: Mapping[str, SecretStr], user: str | None, password: str | None) -> bool:
        import bcrypt

        # An unknown user takes as long as a wrong password.
        hashed = users.get(user or "", next(iter(users.values()))).get_secret_value()
        given = (password or "").encode()[:_BCRYPT_BYTES]
        pair = hashed, hashlib.sha256(given).digest()
        if user in users and pair in self._right:
            return True
        with self._lock:
            is_right = bcrypt.checkpw(given, hashed.encode()) and user in users
        if is_right:
            self._right.add(pair)
        return is_right
