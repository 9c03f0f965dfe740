"""The whole config file."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PrivateAttr, SecretStr, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from driftkeel import limits
from driftkeel.config.model import Model
from driftkeel.config.prometheus import Prometheus
from driftkeel.config.retrain import Api, Fleet
from driftkeel.config.values import ConfigPath, PositiveDuration, Secret, Settings, Text, config_folder

_PLACES = {"file", "url", "sql"}
_RIVAL_KEYS = (_PLACES, {"table", "query"}, {"bearer_token_file", "basic_auth"})
_OTHER_KINDS = {"counter", "histogram", "distribution", "mlflow", "learn", "from"}
_TAKEN_WHOLE = {"distribution", "probabilities", "features", "body"}


def with_defaults(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A model's own keys over the defaults, key by key. Naming another source displaces the default one."""
    merged = dict(defaults)
    for rivals in _RIVAL_KEYS:
        if rivals & own.keys():
            merged = {key: value for key, value in merged.items() if key not in rivals or key in own}
    for key, value in own.items():
        default = merged.get(key)
        if isinstance(value, dict) and isinstance(default, dict) and key not in _TAKEN_WHOLE:
            value = with_defaults(default, value) if _same_kind(default, value) else value
        merged[key] = value
    return merged


def _same_kind(default: dict[str, Any], own: dict[str, Any]) -> bool:
    kinds = {"rows" if key in _PLACES else key for key in (default.keys() | own.keys()) & (_PLACES | _OTHER_KINDS)}
    return len(kinds) <= 1


def _postgres_address(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?(\+\w+)?://", url.get_secret_value()):
        raise ValueError("not a postgresql:// address; for SQLite, set state_dir alone")
    return url


def _public_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^/@?#\s]+(/[^?#\s]*)?", url):
        raise ValueError("write it as https://host/path, with no password or query: the status page shows it")
    return url.rstrip("/")


class Config(Settings):
    interval: PositiveDuration = 60.0
    state_dir: ConfigPath = Field(Path("state"), validate_default=True)
    store: Annotated[Secret, AfterValidator(_postgres_address)] | None = None
    api: Api = Field(default_factory=Api)
    prometheus: Prometheus | None = None
    grafana_url: Annotated[Text, AfterValidator(_public_address)] | None = None
    fleet: Fleet = Field(default_factory=Fleet)
    discover: bool = False
    models: dict[Text, Model] = Field({}, max_length=limits.MODELS)
    # With `discover`: the settings of a model that has no entry. They are the defaults, whole.
    discovered: SkipJsonSchema[Model | None] = Field(None, alias="defaults")

    _folder: Path = PrivateAttr()

    @property
    def folder(self) -> Path:
        """Where the config's relative paths start."""
        return self._folder

    def with_models(self, names: Iterable[str]) -> "Config":
        """With an entry for each of these models that has none, if models are discovered."""
        found = dict.fromkeys(names, self.discovered) if self.discovered else {}
        return self.model_copy(update={"models": self.models | found | self.models})

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, document: Any) -> Any:
        if not isinstance(document, dict):
            return document
        rest = dict(document)
        defaults, models = rest.pop("defaults", None) or {}, rest.get("models")
        if not isinstance(defaults, dict):
            raise ValueError("defaults: expected model keys, such as {window: 7d}")
        if isinstance(models, dict):
            rest["models"] = {
                name: with_defaults(defaults, own or {}) if isinstance(own, dict | None) else own
                for name, own in models.items()
            }
        return rest | ({"defaults": defaults} if rest.get("discover") else {})

    @model_validator(mode="after")
    def _complete(self, info: ValidationInfo) -> Self:
        if not (self.models or self.discover):
            raise ValueError("models: missing; add it, or set discover: true")
        entries = {f"models.{name}": model for name, model in self.models.items()} | {"defaults": self.discovered}
        for where, model in entries.items():
            if model and self.prometheus is None and (model.counted_predictions or model.counted_outcomes):
                key = "outcomes" if model.logs_rows else "predictions"
                raise ValueError(f"prometheus.url is missing, and {where}.{key} needs it")
        if self.discovered and not self.discovered.model_column:
            raise ValueError("discover needs defaults.columns.model: the label or column that names the model")
        self._folder = config_folder(info)
        return self
