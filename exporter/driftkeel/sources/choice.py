"""Which readers a model needs. Each is imported only when a model uses it, since start-up time counts."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.config.rows import RowSource
from driftkeel.sources.request import Reader


class ReaderChoice(NamedTuple):
    # Models with equal keys share one reader.
    key: Hashable
    open: Callable[[], Reader]


def readers_for(model: Model, config: Config, open_rows: Callable[[], Reader] | None = None) -> list[ReaderChoice]:
    """One reader, or two for counters with a golden set. `open_rows` stands in for the usual reader of rows."""
    choices = []
    if not isinstance(model.predictions, RowSource):
        from driftkeel.sources.prometheus import reader as series

        settings = config.prometheus
        assert settings is not None
        choices.append(ReaderChoice(("series", series.group_key(model)), lambda: series.PrometheusReader(settings)))
    if isinstance(model.predictions, RowSource) or model.outcomes:
        from driftkeel.sources.rows import reader as rows

        choices.append(
            ReaderChoice(("rows", rows.group_key(model)), open_rows or (lambda: rows.RowReader(config.folder)))
        )
    return choices
