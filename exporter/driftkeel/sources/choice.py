"""Which readers a model needs. Each is imported only when a model uses it, since start-up time counts."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

from driftkeel.config.data import DataSources
from driftkeel.config.root import Config
from driftkeel.sources.request import Reader
from driftkeel.summaries.readings import SourceRole


@dataclass(frozen=True)
class ReaderChoice:
    """Models whose choices are equal share one reader."""

    roles: frozenset[SourceRole]
    key: Hashable
    open: Callable[[], Reader] = field(compare=False)


def readers_for(
    sources: DataSources, config: Config, open_rows: Callable[[], Reader] | None = None, lasting: bool = False
) -> tuple[ReaderChoice, ...]:
    """A reader for each role that has a source. `open_rows` stands in for the usual reader of rows."""
    choices, roles = [], frozenset(SourceRole)
    counted = roles - {SourceRole.OUTCOMES} if sources.counted_predictions else frozenset()
    counted |= {SourceRole.OUTCOMES} if sources.counted_outcomes else set()
    if counted:
        from driftkeel.sources.prometheus import reader as series

        server = config.prometheus
        assert server is not None
        key = server.url, server.access, server.replica_label, series.group_key(sources)
        choices.append(ReaderChoice(counted, key, partial(series.PrometheusReader, server)))
        roles -= counted
    if sources.logs_rows or sources.logged_outcomes:
        from driftkeel.sources.rows import reader as rows

        choices.append(
            ReaderChoice(roles, rows.group_key(sources), open_rows or partial(rows.RowReader, config.folder, lasting))
        )
    return tuple(choices)
