"""Which models have series."""

from collections.abc import Sequence
from contextlib import closing

from driftkeel import limits
from driftkeel.config.data import DataSources
from driftkeel.config.prometheus import BOUND_LABEL, HistogramSource, Matcher, Prometheus, spelled
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.promql import PART, over, union
from driftkeel.summaries.window import DAY, HOUR

_LATELY = (300.0, HOUR, 6 * HOUR, DAY, 3 * DAY)
# Of the model's label with the other labels. Twice the limit on models is enough to see that it is passed.
_MOST_COMBINATIONS = 2 * limits.MODELS


def models_in(
    server: Prometheus, sources: DataSources, labels: Sequence[str], now: float, length: float
) -> dict[str, dict[str, str]]:
    """Each model with series of predictions in the last `length` seconds, and those of `labels` that they have.

    Where a model's series differ in a label, the one that was scraped last decides, and then the youngest.
    Without a model label, all series are those of one model, whose name is empty.
    """
    source = sources.counted_predictions
    if source is None:
        raise DataError("the predictions are rows, and not series in Prometheus")
    model = sources.labels_in(source).model
    named = (Matcher(model, "!=", ""),) if model else ()
    selectors = [one._replace(matchers=one.matchers + named) for one in source.selectors]
    if isinstance(source, HistogramSource):
        selectors[0] = selectors[0]._replace(matchers=(*selectors[0].matchers, Matcher(BOUND_LABEL, "=", "+Inf")))
    by = ",".join(map(spelled, dict.fromkeys([model, *labels] if model else labels)))
    # The longest comes last, and its count of samples tells a series' age.
    reaches = [*(reach for reach in _LATELY if labels and reach < length), length]
    parts = [
        f"bottomk({_MOST_COMBINATIONS}, max by ({by}) ({' or '.join(over('count', one, reach) for one in selectors)}))"
        for reach in reaches
    ]
    ranks: dict[tuple[str, ...], dict[int, float]] = {}
    with closing(Client(server)) as client:
        result = client.instant(union(parts), now)
        try:
            for series in result:
                found = series["metric"]
                key = tuple(str(found.get(label, "")) for label in (model, *labels))
                ranks.setdefault(key, {})[int(found.get(PART, 0))] = float(series["value"][1])
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            raise client.malformed() from None
    newest_last = sorted(ranks, key=lambda key: (-min(ranks[key]), -ranks[key][max(ranks[key])], key))
    models: dict[str, dict[str, str]] = {name: {} for name, *_ in sorted(ranks)}
    for name, *values in newest_last:
        models[name] |= {label: value for label, value in zip(labels, values, strict=True) if value}
    return models
