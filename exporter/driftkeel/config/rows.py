"""Where rows come from, and what their columns are called."""

from typing import Literal, Self

from pydantic import Field, model_validator

from driftkeel.config.http import HttpAccess
from driftkeel.config.values import Duration, Secret, Settings, Text


class Columns(Settings):
    """The user's name for each column. A name that was not set is not in `model_fields_set`."""

    id: Text = "id"
    time: Text = "time"
    score: Text = "score"
    predicted_class: Text = Field("class", alias="class")
    label: Text = "label"
    label_time: Text = "label_time"
    version: Text = "version"
    probabilities: dict[str, Text] = {}
    model: Text | None = None

    def under(self, own: "Columns | None") -> "Columns":
        """These names, with those that a source sets for itself on top."""
        return self if own is None else self.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})


class Sql(Settings):
    url: Secret
    table: Text | None = None
    query: Text | None = None

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        self.require_one_of("table", "query")
        return self


class RowSource(HttpAccess):
    """Rows from files, an address or a database. Relative paths start at `Config.folder`."""

    file: Text | None = None
    url: Secret | None = None
    sql: Sql | None = None
    encoding: Text = "utf-8"
    decimal: Literal[".", ","] | None = None
    time_format: Text | None = None
    columns: Columns | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self.require_one_of("file", "url", "sql")
        return self


class OutcomeSource(RowSource):
    """Labels. With no place of their own, they are a column among the predictions."""

    delay: Duration = 0.0
    absent: Text | None = None

    @property
    def has_place(self) -> bool:
        return any((self.file, self.url, self.sql))

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.has_place:
            self.require_one_of("file", "url", "sql")
        return self
