"""What a model counts, and which models' series one query can fetch together."""

from typing import NamedTuple

from driftkeel.config.data import DataSources
from driftkeel.config.prometheus import CounterSource, Matcher, Selector
from driftkeel.config.rows import RowSource
from driftkeel.summaries.readings import Lookback, SourceRole
from driftkeel.summaries.window import WEEK

BOUND_LABEL = "le"


class Shape(NamedTuple):
    """Selectors of one shape differ only in the metric and the values of `exact`.

    So their series are told apart by a look-up, and every regular expression is left to the server.
    """

    exact: tuple[str, ...]
    others: tuple[Matcher, ...]
    by: str
    version_label: str
    lookback: Lookback


class ModelSelector(NamedTuple):
    shape: Shape
    metric: str
    values: tuple[str, ...]

    @classmethod
    def of(cls, name: str, sources: DataSources, lookback: Lookback) -> "ModelSelector":
        source = sources.predictions
        assert not isinstance(source, RowSource)
        matchers = list(source.selector.matchers)
        if sources.columns.model:
            matchers.append(Matcher(sources.columns.model, "=", name))
        exact = {matcher.label: matcher for matcher in matchers if matcher.operator == "="}
        others = tuple(matcher for matcher in matchers if matcher != exact.get(matcher.label))
        by = source.by if isinstance(source, CounterSource) else BOUND_LABEL
        if lookback == Lookback(SourceRole.HISTORY, WEEK):
            # The same hours as the default window, so the two are counted once.
            lookback = Lookback(SourceRole.PREDICTIONS, WEEK)
        shape = Shape(tuple(exact), others, by, sources.columns.version, lookback)
        return cls(shape, source.selector.metric, tuple(matcher.value for matcher in exact.values()))

    @property
    def promql(self) -> Selector:
        exact = (Matcher(label, "=", value) for label, value in zip(self.shape.exact, self.values, strict=True))
        return Selector(self.metric, (*exact, *self.shape.others))
