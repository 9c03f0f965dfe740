"""How to reach an HTTP service: the same keys for Prometheus, `url` sources and retrain targets."""

from collections.abc import Hashable
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, model_validator

from driftkeel.config.values import ConfigPath, PositiveDuration, Secret, Settings, Text


def http_url(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("not an HTTP address; write it as https://host/path")
    return url


HttpUrl = Annotated[Secret, AfterValidator(http_url)]


class BasicAuth(Settings):
    username: Text
    password_file: ConfigPath


class Tls(Settings):
    ca_file: ConfigPath | None = None
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None

    @model_validator(mode="after")
    def _key_needs_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file beside it")
        return self


class HttpAccess(Settings):
    bearer_token_file: ConfigPath | None = None
    basic_auth: BasicAuth | None = None
    headers: dict[str, Secret] = {}
    tls: Tls | None = None
    timeout: PositiveDuration = 30.0

    @property
    def access(self) -> Hashable:
        """Equal for settings that reach a service in the same way."""
        return self.bearer_token_file, self.basic_auth, self.tls, tuple(self.headers.items()), self.timeout

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if self.bearer_token_file and self.basic_auth:
            raise ValueError("give bearer_token_file or basic_auth, not both")
        return self
