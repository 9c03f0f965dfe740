"""What has to be read to answer each ask, and which asks can be answered in one pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.request import ReadRequest
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.sources.rows.summary_queries import ModelVersion, SummaryQueries
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.names import class_name
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import Failure, OutcomeSummary, PredictionSummary
from driftkeel.summaries.window import Window
from driftkeel.tables.fields import Field, Role
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.sql.dialects import DUCKDB

# Each model brings its own binary search, and a database plans only so many quickly.
_MODELS_PER_QUERY = 32
_NO_LABELS = "the baseline has no labels to compare outcomes with; make it from held-out rows that have a label column"


class ReadPlan:
    """One ask, and the answer to it so far."""

    def __init__(self, ask: ReadRequest, tables: OpenTables) -> None:
        self.ask = ask
        self.predictions: PredictionSummary | Failure | None = None
        self.outcomes: OutcomeSummary | Failure | None = None
        self.notes: list[str] = []
        model, baseline = ask.model, ask.baseline
        self._mapping = ColumnMapping(
            model, baseline.task, baseline.outcomes.kind if baseline.outcomes else None, tables
        )
        self.features = {
            name: Field(name, Role.NUMBER if baseline.features[name].grid else Role.TEXT)
            for name in model.features
            if name in baseline.features
        }
        self.segments = {name: Field(name, Role.TEXT) for name in model.watched_segments if name in baseline.segments}

    def needs(self) -> Iterator[tuple[RowSource, list[Field], Field | None, float]]:
        """Each source with its fields, and for predictions their time and how far back they may be needed."""
        model = self.ask.model
        for source, fields in self._mapping.fields():
            fields = [*fields, *self.segments.values()]
            if source is model.predictions:
                # A window more than is summarised tells whether the source covers all of this one.
                start = self.ask.now - model.delay - 2 * model.window - 1
                yield source, [*fields, *self.features.values()], self._mapping.logged_time, start
            elif self.ask.baseline.outcomes:
                yield source, fields, None, 0

    def reads(self, failures: Mapping[Hashable, Failure]) -> list["WindowRead"]:
        """The reads that remain, once it is known which sources have failed."""
        source, counted, labeled = self.ask.model.predictions, None, None
        if isinstance(source, RowSource):
            try:
                _raise(failures.get(source.place))
                counted = self._mapping.predictions(versioned=self.ask.baseline.version is not None)
            except DataError as error:
                self.predictions = Failure(str(error))
        try:
            labeled = self._labeled(failures)
        except DataError as error:
            self.outcomes = Failure(str(error))
        if counted and labeled and _share_a_pass(counted, labeled, self.ask.model.delay):
            return [WindowRead(self, labeled, counts_output=True)]
        return [WindowRead(self, rows, rows is counted) for rows in (counted, labeled) if rows]

    def _labeled(self, failures: Mapping[Hashable, Failure]) -> Rows | None:
        model, baseline, mapping = self.ask.model, self.ask.baseline, self._mapping
        unread = failures.get(model.predictions.place) if isinstance(model.predictions, RowSource) else None
        if baseline.outcomes is None:
            _raise(Failure(_NO_LABELS) if model.outcomes else None)
            self.notes += [_NO_LABELS] if not (unread or baseline.label_fault) and mapping.has_labels() else []
            return None
        if not (model.outcomes or mapping.names_labels() or mapping.has_labels()):
            return None
        if model.outcomes and model.outcomes.has_place:
            _raise(failures.get(model.outcomes.place))
        golden = mapping.is_golden()
        _raise(None if golden else unread)
        return mapping.labeled(baseline.version is not None, golden)


@dataclass(frozen=True)
class WindowRead:
    plan: ReadPlan
    rows: Rows
    counts_output: bool

    @property
    def window(self) -> Window:
        return self.plan.ask.window_for(outcomes=self.rows.labels is not None, versioned=self.rows.version is not None)

    @property
    def delay(self) -> float:
        return self.plan.ask.model.delay if self.rows.labels else 0.0

    def fail(self, failure: Failure) -> None:
        if self.counts_output:
            self.plan.predictions = failure
        if self.rows.labels:
            self.plan.outcomes = failure

    def present(self, fields: Mapping[str, Field]) -> dict[str, Field]:
        return {name: field for name, field in fields.items() if self.rows.table.kind(field)}

    @property
    def features(self) -> dict[str, Field]:
        return self.present(self.plan.features) if self.counts_output else {}

    @property
    def model(self) -> tuple[str, float | None]:
        """Its name in the rows, and the time from which they count."""
        ask = self.plan.ask
        return ask.name if self.rows.model else "", None if self.rows.version else ask.baseline.effective_from

    @property
    def version(self) -> str | None:
        return class_name(self.plan.ask.baseline.version) if self.rows.version else None


def batches(
    reads: Sequence[WindowRead],
) -> Iterator[tuple[Hashable, Sequence[WindowRead], Callable[[], SummaryQueries]]]:
    """Reads that one pass answers, with a key that is the same for as long as their tallies stay valid."""
    alike: dict[Hashable, list[WindowRead]] = defaultdict(list)
    rivals: Counter[Hashable] = Counter()
    for read in reads:
        ask, columns = read.plan.ask, (*read.features.values(), None, *read.present(read.plan.segments).values())
        kind = read.rows, read.counts_output, columns, ask.model.window, read.delay
        # Reads that want the same rows from different times on cannot share a condition.
        starts = () if read.rows.version else (read.model[0],)
        rivals[kind, starts] += bool(starts)
        alike[kind, rivals[kind, starts], ask.now].append(read)
    for (kind, *_), group in alike.items():  # type: ignore[misc]
        size = len(group) if group[0].rows.table.engine.dialect is DUCKDB else _MODELS_PER_QUERY
        for start in range(0, len(group), size):
            batch = group[start : start + size]
            members = tuple(
                (read.plan.ask.name, read.model, read.version, _cells_of(read.plan.ask.baseline)) for read in batch
            )
            yield (kind, members), batch, partial(_queries_for, batch)


def _queries_for(reads: Sequence[WindowRead]) -> SummaryQueries:
    first, models = reads[0], {model: m for m, model in enumerate(dict.fromkeys(read.model for read in reads))}
    members = [ModelVersion(models[read.model], read.version, read.plan.ask.baseline) for read in reads]
    rows, segments = replace(first.rows, models=tuple(models)), first.present(first.plan.segments)
    return SummaryQueries(rows, members, first.window.width, first.counts_output, first.features, segments)


def _cells_of(baseline: Baseline) -> Hashable:
    """All of a baseline that its tallies depend on."""

    def cells(distribution: Distribution) -> Hashable:
        return distribution.grid.edges.tobytes() if distribution.grid else distribution.counts.names

    return (
        cells(baseline.output),
        baseline.outcomes and baseline.outcomes.grid.edges.tobytes(),
        tuple(map(cells, baseline.features.values())),
        tuple(map(tuple, baseline.segments.values())),
    )


def _share_a_pass(counted: Rows, labeled: Rows, delay: float) -> bool:
    labels = labeled.labels
    assert labels is not None
    return (
        not delay
        and labels.kind is not LossKind.REGRESSION
        and counted == replace(labeled, labels=None)
        and not labels.id
    )


def _raise(failure: Failure | None) -> None:
    if failure:
        raise DataError(failure.message)
