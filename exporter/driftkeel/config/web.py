"""TLS and read access, in the form of the web config file that Prometheus's exporters take."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, SecretStr, model_validator

from driftkeel.config.values import ConfigPath, Secret, Settings, Text

_BCRYPT = r"\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z\d]{21}[.Oeu][./A-Za-z\d]{31}"


def _bcrypt_hash(value: SecretStr) -> SecretStr:
    if not re.fullmatch(_BCRYPT, value.get_secret_value()):
        raise ValueError('not a bcrypt hash; make one with htpasswd -nBC 10 ""')
    return value


class TlsServer(Settings):
    cert_file: ConfigPath
    key_file: ConfigPath
    client_auth_type: Literal["NoClientCert", "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"] = "NoClientCert"
    client_ca_file: ConfigPath | None = None
    min_version: Literal["TLS12", "TLS13"] = "TLS12"

    @model_validator(mode="after")
    def _clients_are_verified(self) -> Self:
        if (self.client_auth_type == "NoClientCert") != (self.client_ca_file is None):
            raise ValueError("client_ca_file and a client_auth_type that verifies go together; give both or neither")
        return self


class HttpServer(Settings):
    # Accepted so that one file can serve other exporters too. Only HTTP/1.1 is spoken.
    http2: bool = True
    headers: dict[
        Literal[
            "Content-Security-Policy",
            "Strict-Transport-Security",
            "X-Content-Type-Options",
            "X-Frame-Options",
            "X-XSS-Protection",
        ],
        Annotated[Text, AfterValidator(lambda value: " ".join(value.split()))],
    ] = {}


class WebConfig(Settings):
    tls_server_config: TlsServer | None = None
    http_server_config: HttpServer | None = None
    basic_auth_users: dict[str, Annotated[Secret, AfterValidator(_bcrypt_hash)]] = {}

    @model_validator(mode="after")
    def _protects_something(self) -> Self:
        # A file that is empty while it is being rewritten must not open the port.
        if not (self.tls_server_config or self.basic_auth_users):
            raise ValueError("give tls_server_config, basic_auth_users or both")
        return self
