"""Finds a metric in Prometheus, what its labels are for, and the series that hold its outcomes."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from driftkeel.config.prometheus import BOUND_LABEL, Matcher, Selector, spelled
from driftkeel.errors import ConfigError, DataError
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.promql import either, over
from driftkeel.summaries.window import DAY, HOUR
from driftkeel.wording import listed

_CLASS = r"(.*_)?(class|intent|label|prediction|predicted|category|decision|topic)(_.*)?"
_MODEL = r"(ml_|gen_ai_(request|response)_)?model(_name|_id)?"
_MODEL_VERSION = r"(ml|(ml_)?model)_version"
_PLUMBING = (
    r"__.*|(k8s|kubernetes|service|otel)_.*|job|instance|pod|pod_name|container|namespace|node|host|"
    rf"service|endpoint|cluster|region|zone|env|environment|(.*_)?replica|le|version|{_MODEL}|{_MODEL_VERSION}"
)
# By label: the values that say a prediction was right, and those that say it was wrong.
_VERDICTS = dict.fromkeys(("result", "outcome", "verdict", "feedback"), ("correct|right", "incorrect|wrong"))
_VERDICTS |= dict.fromkeys(("correct", "is_correct"), ("true|yes|1", "false|no|0"))
_TRUTHS = dict.fromkeys(("label", "true_label", "actual"), ("true|1", "false|0"))


def _plain(label: str) -> str:
    """Prometheus puts `exported_` before an app's label where the target has one of that name."""
    return re.sub(r"^(exported_)+", "", label.replace(".", "_"))


@dataclass(frozen=True)
class Metric:
    # With the name that the config gives it.
    selector: Selector
    labels: dict[str, set[str]]
    is_histogram: bool

    @classmethod
    def find(cls, client: Client, text: str, now: float) -> "Metric | None":
        written = Selector.parse(text)
        # By default, Prometheus stores OpenTelemetry's dots as underscores.
        stems = dict.fromkeys((written.metric, written.metric.replace(".", "_")))
        for reach in (HOUR, 14 * DAY):
            for name in (stem + suffix for stem in stems for suffix in ("", "_total", "_bucket")):
                found = client.instant(over("last", written._replace(metric=name), reach), now)
                labels = defaultdict(set)
                for label, value in (pair for series in found for pair in series["metric"].items()):
                    labels[label].add(value)
                if found:
                    labels.pop("__name__", None)
                    is_classic = name.endswith("_bucket") and BOUND_LABEL in labels
                    selector = written._replace(metric=name.removesuffix("_bucket") if is_classic else name)
                    return cls(selector, dict(labels), is_classic or any("histogram" in series for series in found))
        return None

    @cached_property
    def own_labels(self) -> list[str]:
        """Those that say something of a prediction."""
        unshadowed = (label for label in self.labels if f"exported_{label}" not in self.labels)
        return [label for label in unshadowed if not re.fullmatch(_PLUMBING, _plain(label))]

    def class_label(self, given: str | None) -> str:
        likely = [label for label in self.own_labels if re.fullmatch(_CLASS, _plain(label))]
        varying = [label for label in self.own_labels if len(self.labels[label]) > 1]
        candidates = [given] if given else likely or varying
        if len(candidates) != 1 or candidates[0] not in self.labels:
            names = listed(sorted(self.labels), most=20)
            raise ConfigError(
                f"--by: name the label of {self.selector.metric} that holds the predicted class; it has {names}"
            )
        return candidates[0]

    def model_label(self, by: str | None) -> str | None:
        """The one that tells most models apart. One that the selector fixes has chosen the model."""
        fixed = {matcher.label for matcher in self.selector.matchers if matcher.operator == "="}
        label = max(self._matching(_MODEL, by), key=lambda label: len(self.labels[label]), default=None)
        return None if label in fixed else label

    def version_label(self, by: str | None) -> str | None:
        return next(iter(self._matching(_MODEL_VERSION, by) + self._matching("version", by)), None)

    def _matching(self, pattern: str, by: str | None) -> list[str]:
        """The app's own labels come before the target's."""
        labels = (label for label in self.labels if label != by and re.fullmatch(pattern, _plain(label)))
        return sorted(labels, key=lambda label: (-label.count("exported_"), label))


class Outcomes(NamedTuple):
    keys: dict[str, object]
    # The values of the model label that it has.
    models: set[str]


def find_outcomes(client: Client, metric: Metric, model_label: str | None, now: float) -> list[Outcomes]:
    """Counters of right and wrong predictions, and histograms by label, of the same models or else the same jobs."""
    owner = model_label or "job"
    narrowing = [
        matcher for matcher in metric.selector.matchers if matcher.label not in (*metric.own_labels, BOUND_LABEL)
    ]
    kinds = {(label, ""): values for label, values in _VERDICTS.items()}
    kinds |= {(label, "+Inf"): values for label, values in _TRUTHS.items() if metric.is_histogram}
    queries = []
    for (label, bound), values in kinds.items():
        matchers = [*narrowing, Matcher(BOUND_LABEL, "=", bound), Matcher(label, "=~", f"(?i){'|'.join(values)}")]
        series = f"last_over_time({{{','.join(map(str, matchers))}}}[1d])"
        queries.append(f"group by (__name__,{label},{spelled(owner)}) ({series})")
    try:
        found = [series["metric"] for series in client.instant(either(queries), now)]
    except DataError:
        # Some servers answer no query that does not name its metric.
        return []
    candidates: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
    for labels in found:
        if labels.get(owner) in metric.labels.get(owner, ()):
            by = next(label for label, _ in kinds if label in labels)
            candidates[labels["__name__"], by].append(labels)
    outcomes = []
    for (name, by), own in sorted(candidates.items()):
        written = str(Selector(name.removesuffix("_bucket"), tuple(narrowing)))
        models = {labels[owner] for labels in own}
        if by in _TRUTHS and written != str(metric.selector):
            outcomes.append(Outcomes({"histogram": written, "by": by}, models))
        elif by in _VERDICTS and name.endswith("_total"):
            right = sorted({labels[by] for labels in own if re.fullmatch(f"(?i){_VERDICTS[by][0]}", labels[by])})
            outcomes += [Outcomes({"counter": written, "by": by, "right": right}, models)] * bool(right)
    return outcomes
