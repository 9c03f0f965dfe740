"""Where rows come from, and what their columns are called."""

import codecs
import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from driftkeel.config.http import HttpAccess, HttpUrl
from driftkeel.config.values import Duration, Secret, Settings, Text


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Equal for names that mean the same column: letter case and spaces do not matter."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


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
    weight: Text | None = None
    # In place of `score`: the probability of whichever of two classes is in `class`.
    confidence: Text | None = None

    @field_validator("probabilities")
    @classmethod
    def _of_several_classes(cls, columns: dict[str, str]) -> dict[str, str]:
        if len(columns) == 1:
            raise ValueError("the only class would always be the likeliest; name each, or make this one columns.score")
        return columns

    def under(self, own: "Columns | None") -> "Columns":
        """These names, with those that a source sets for itself on top."""
        return self if own is None else self.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})


class Sql(Settings):
    url: Secret
    table: Text | None = None
    query: Text | None = None

    @property
    def statement(self) -> str:
        """The query, fit to go inside another. The line break ends a trailing comment."""
        return (self.query or "").replace("\0", "").strip().rstrip(";") + "\n"

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        self.require_one_of("table", "query")
        return self


class S3(Settings):
    """For `s3://` addresses. Credentials come from where the AWS tools look for them."""

    endpoint: HttpUrl | None = None
    region: Text | None = None


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'"{name}" is not a text encoding; try utf-8, cp1252 or utf-16') from None
    return codecs.lookup(name).name


def _known_format(pattern: str) -> str:
    if not re.search("%[Yy]", pattern) or "%" in re.sub("%(?:[aAbBfjpyYzZ%]|-?[dHImMS])", "", pattern):
        raise ValueError(f'"{pattern}" is not a format of dates with their year; try "%d/%m/%Y %H:%M"')
    return pattern


def _a_path(path: str) -> str:
    # Messages name a file, and an address may hold a password.
    if re.match(r"\w[\w+]+://", path):
        raise ValueError("an address, not a path; it goes under url, or under sql for a database")
    return path


def _readable_address(url: SecretStr) -> SecretStr:
    if not re.match(r"(?i)(https?|s3)://[^/\s]", url.get_secret_value()):
        raise ValueError("not an http://, https:// or s3:// address; a database goes under sql, and a path under file")
    return url


class RowSource(HttpAccess):
    """Rows from files, an address or a database. Relative paths start at `Config.folder`."""

    file: Annotated[Text, AfterValidator(_a_path)] | None = None
    url: Annotated[Secret, AfterValidator(_readable_address)] | None = None
    sql: Sql | None = None
    s3: S3 | None = None
    encoding: Annotated[Text, AfterValidator(_known_encoding)] = "utf-8"
    decimal: Literal[".", ","] | None = None
    time_format: Annotated[Text, AfterValidator(_known_format)] | None = None
    columns: Columns | None = None
    # Only rows with these values in these columns are read.
    where: dict[str, Text] = Field({}, max_length=20)
    # Columns that are decoded before a path goes on.
    base64: tuple[Text, ...] = Field((), max_length=20)
    # With `file`, no time column is read: each row is as old as its file.
    dated_by: Literal["column", "file"] = "column"

    @property
    def place(self) -> Hashable:
        """Equal for sources that hold the same rows, whatever they call the columns."""
        reading = self.encoding, self.decimal, self.time_format, tuple(self.where.items()), self.dated_by
        return self.file, self.url, self.sql, reading, self.base64, self.access, self.s3

    @model_validator(mode="after")
    def _dated_by_own_files(self) -> Self:
        if self.dated_by == "file" and not self.file:
            raise ValueError("dated_by: file needs file; name a time column under columns.time instead")
        return self

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self.require_one_of("file", "url", "sql")
        return self


class PredictionLog(RowSource):
    # How long a prediction may take to show here, as in a table that is loaded every night.
    delay: Duration = 0.0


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


FeatureType = Literal["numeric", "categorical"]
