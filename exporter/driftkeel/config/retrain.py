"""Where retrain requests go, and what holds them back."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from driftkeel.config.http import BasicAuth, HttpAccess, HttpUrl, Tls
from driftkeel.config.values import ConfigPath, Duration, PositiveDuration, Settings

PLACEHOLDER = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")
FIELDS = (
    *("id", "model", "version", "baseline", "reason", "attempt", "signals", "explanation"),
    *("remedy", "psi_score", "outcome_logloss_ratio"),
    *("train_window", "train_window.start", "train_window.end", "train_window.rows", "left_out"),
    *("request", "request_json"),
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Api(Settings):
    token_file: ConfigPath | None = None
    # For those who call an exporter that serves TLS.
    tls: Tls | None = None

    @property
    def client(self) -> HttpAccess:
        return HttpAccess(bearer_token_file=self.token_file and self.token_file.absolute(), tls=self.tls)


class Login(BasicAuth):
    """An address that exchanges a username and password for an `access_token`, as Airflow 3 does."""

    url: HttpUrl


class Retrain(HttpAccess):
    url: HttpUrl
    trigger: Literal["alertmanager", "direct"] = "alertmanager"
    cooldown: Duration = 86400.0
    min_labels: int = Field(100, ge=0)
    expires_after: PositiveDuration = 3 * 86400.0
    body: dict[str, JsonValue] | None = None
    accept: tuple[Annotated[int, Field(ge=300, le=499)], ...] = ()
    signing_secret_file: ConfigPath | None = None
    login: Login | None = None

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if self.login and (self.bearer_token_file or self.basic_auth):
            raise ValueError("give only one of login, bearer_token_file and basic_auth")
        if not all(map(_HEADER_NAME.fullmatch, self.headers)):
            raise ValueError("headers: a name may hold only letters, digits and hyphens")
        url = self.url.get_secret_value()
        if PLACEHOLDER.search(re.split("[/?]", url)[2]):
            raise ValueError("url: a placeholder may stand in the path or query, but not in the host")
        _check_placeholders("url", url)
        _check_placeholders("headers", [value.get_secret_value() for value in self.headers.values()])
        _check_placeholders("body", self.body)
        return self


class Fleet(Settings):
    """Limits that all models share: at most `max_retrains` of them start a retrain `per` this long."""

    max_retrains: int = Field(10, ge=1)
    per: PositiveDuration = 6 * 3600.0


def _check_placeholders(key: str, template: JsonValue) -> None:
    if isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            _check_placeholders(key, part)
    elif isinstance(template, str):
        for name in PLACEHOLDER.findall(template):
            if name not in FIELDS:
                raise ValueError(f"{key}: {{{{ {name:.40} }}}} is not a field; known: {', '.join(FIELDS)}")
