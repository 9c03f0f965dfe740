"""What a model counts, and which models' series one query can fetch together."""

from typing import NamedTuple

from driftkeel.config.data import DataSources
from driftkeel.config.prometheus import Matcher, Selector, SeriesSource
from driftkeel.summaries.readings import Lookback, SourceRole
from driftkeel.summaries.window import WEEK


class Shape(NamedTuple):
    """Selectors of one shape differ only in the metric and the values of `exact`.

    So their series are told apart by a look-up, and every regular expression is left to the server.
    """

    exact: tuple[str, ...]
    others: tuple[Matcher, ...]
    by: tuple[str, ...]
    version_label: str
    lookback: Lookback


class ModelSelector(NamedTuple):
    shape: Shape
    metric: str
    values: tuple[str, ...]

    @property
    def promql(self) -> Selector:
        exact = (Matcher(label, "=", value) for label, value in zip(self.shape.exact, self.values, strict=True))
        return Selector(self.metric, (*exact, *self.shape.others))


def selectors_of(name: str, sources: DataSources, source: SeriesSource, lookback: Lookback) -> list[ModelSelector]:
    """One for each of the source's metrics."""
    columns, matchers = sources.labels_in(source), list(source.selectors[0].matchers)
    if columns.model:
        matchers.append(Matcher(columns.model, "=", name))
    exact = {matcher.label: matcher for matcher in matchers if matcher.operator == "="}
    others = tuple(matcher for matcher in matchers if matcher != exact.get(matcher.label))
    if lookback == Lookback(SourceRole.HISTORY, WEEK):
        # The same hours as the default window, so the two are counted once.
        lookback = Lookback(SourceRole.PREDICTIONS, WEEK)
    shape = Shape(tuple(exact), others, source.split_by, columns.version, lookback)
    values = tuple(matcher.value for matcher in exact.values())
    return [ModelSelector(shape, selector.metric, values) for selector in source.selectors]
