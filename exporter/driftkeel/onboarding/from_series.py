"""A config for a counter, a histogram or a Recorder's series in Prometheus."""

from contextlib import closing

from driftkeel.config.prometheus import Matcher, Prometheus
from driftkeel.errors import DataError
from driftkeel.onboarding.draft import LEARNED, LEARNING, Draft, Entry
from driftkeel.onboarding.first_counts import first_counts
from driftkeel.onboarding.options import Options, given_baseline
from driftkeel.onboarding.series_search import Metric, Outcomes, find_outcomes
from driftkeel.recording import series
from driftkeel.sources.prometheus.client import Client
from driftkeel.wording import counted, listed

# Up to so many models each get the counts of their own past, so that they are judged at once.
_FEW_MODELS = 3


def draft_for_series(
    text: str, by: str | None, server: Prometheus, written: dict[str, object], options: Options
) -> Draft:
    """`written` is how the config spells the server."""
    draft = Draft({}, top=[Entry("prometheus", written)])
    with closing(Client(server)) as client:
        if (metric := Metric.find(client, text, options.now)) is None:
            if text == series.PREDICTIONS:
                raise DataError("Prometheus has had no series of a Recorder in 14 days; name a metric or a file")
            raise DataError(f"{text} is no file, and Prometheus has had no such series in 14 days")
        if metric.selector.metric == series.PREDICTIONS:
            return _for_recorders(draft, metric, options)
        by = None if metric.is_histogram else metric.class_label(by)
        metric, name, model_label = _narrowed(metric, by, options.name)
        found = [] if options.baseline else find_outcomes(client, metric, model_label, options.now)
    version_label = metric.version_label(by)
    _describe(draft, metric, [by, model_label, version_label], options)
    outcomes = _only_one(draft, found)
    predictions = {"counter": str(metric.selector), "by": by} if by else {"histogram": str(metric.selector)}
    entries = [_baseline(options), Entry("predictions", predictions, 'Labels narrow it, as in {env="prod"}.')]
    columns = {"model": model_label, "version": None if version_label == "version" else version_label}
    if any(columns.values()):
        entries.append(Entry("columns", {key: label for key, label in columns.items() if label}))
    names = sorted(metric.labels[model_label]) if model_label else [name]
    own: dict[str, list[Entry]] = {name: [] for name in names}
    if outcomes:
        _add_outcomes(outcomes, entries, own, shared=bool(model_label))
    elif by and not (version_label or options.baseline) and len(names) <= _FEW_MODELS:
        keys = {entry.key: entry.value for entry in entries[1:]}
        for name in names:
            baseline, batches = first_counts(name, keys, server, options)
            own[name] += [baseline] if baseline else []
            draft.messages += [f"{name}: " * (len(names) > 1) + batches.sentence()] if batches else []
    return _filled(draft, entries, own, discover=bool(model_label))


def _for_recorders(draft: Draft, metric: Metric, options: Options) -> Draft:
    names = sorted(metric.labels.get(series.MODEL, ()))
    if options.name and options.name not in names:
        raise DataError(f"--name: no Recorder has the model {options.name}; there are {listed(names, most=20)}")
    draft.messages.append(f"Found the Recorders of {counted(len(names), 'model')}: {listed(names, most=5)}.")
    entries = [_baseline(options), Entry("recorder", True)]
    return _filled(draft, entries, {options.name: []} if options.name else {}, discover=not options.name)


def _narrowed(metric: Metric, by: str | None, name: str | None) -> tuple[Metric, str, str | None]:
    """The metric, the name of its only model, and the label of its models unless --name has picked one."""
    label = metric.model_label(by)
    if label is None or name is None:
        return metric, name or metric.selector.metric.removesuffix("_total"), label
    values = sorted(metric.labels[label])
    if name not in values and len(values) > 1:
        raise DataError(f"--name: {label} is never {name}; it is {listed(values, most=20)}")
    matcher = Matcher(label, "=", name if name in values else values[0])
    selector = metric.selector._replace(matchers=(*metric.selector.matchers, matcher))
    return Metric(selector, metric.labels, metric.is_histogram), name, None


def _describe(draft: Draft, metric: Metric, used: list[str | None], options: Options) -> None:
    for label in filter(None, used):
        values = sorted(metric.labels[label])
        draft.messages.append(f"Found {counted(len(values), 'value')} of {label}: {listed(values, most=5)}.")
    if used[-1] and options.baseline:
        draft.messages.append("Versions are judged together, unless each has a baseline with its `version`.")
    if pooled := [label for label in metric.own_labels if label not in used and len(metric.labels[label]) > 1]:
        draft.messages.append(
            f"All values of {listed(pooled)} are added up. If one names the model, set columns.model."
        )


def _baseline(options: Options) -> Entry:
    return given_baseline(options, {})[0] if options.baseline else LEARNED


def _only_one(draft: Draft, found: list[Outcomes]) -> Outcomes | None:
    names = [str(next(iter(one.keys.values()))) for one in found]
    if len(found) > 1:
        draft.messages.append(f"Any of {listed(names)} may hold the outcomes; name the right one under `outcomes`.")
    elif found:
        draft.messages.append(f"Outcomes are read from {names[0]}.")
    return found[0] if len(found) == 1 else None


def _add_outcomes(outcomes: Outcomes, entries: list[Entry], own: dict[str, list[Entry]], shared: bool) -> None:
    """For all, or for the few models that have them."""
    lacking = own.keys() - outcomes.models if shared else set()
    is_usual = 2 * len(lacking) < len(own)
    entries += [Entry("outcomes", outcomes.keys)] * is_usual
    for name in lacking if is_usual else own.keys() - lacking:
        own[name].append(Entry("outcomes", None if is_usual else outcomes.keys))


def _filled(draft: Draft, entries: list[Entry], own: dict[str, list[Entry]], discover: bool) -> Draft:
    if discover:
        draft.top.append(Entry("discover", True, "Each model that has series is monitored, with these defaults."))
        draft.defaults, draft.models = entries, {name: keys for name, keys in own.items() if keys}
    else:
        draft.models = {name: list({one.key: one for one in entries + keys}.values()) for name, keys in own.items()}
    has_counts = own and all(any(entry.key == "baseline" for entry in keys) for keys in own.values())
    if LEARNED in entries and not has_counts:
        draft.messages.append(LEARNING)
    return draft
