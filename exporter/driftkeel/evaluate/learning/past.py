"""Reads a model's past, from whichever source it has, into its traffic and into baselines."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.id_columns import without_id_features
from driftkeel.baselines.period import LabelOrigin, Origin, Period, Span
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.errors import DataError
from driftkeel.evaluate.learning.failing import failing_spans
from driftkeel.evaluate.learning.traffic import Traffic
from driftkeel.evaluate.learning.unsound import broken_spans, is_ramping_up, unsound_spans
from driftkeel.evaluate.readers import Readers, request_for
from driftkeel.signals.outcome.labels import Labels
from driftkeel.sources.choice import ReaderChoice, readers_for
from driftkeel.sources.request import ReadRequest
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.names import NO_VERSION
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import (
    OUTCOMES,
    PREDICTIONS,
    Failure,
    Lookback,
    OutcomeSummary,
    PredictionSummary,
    Reading,
    SourceRole,
)
from driftkeel.summaries.tally import Losses
from driftkeel.summaries.window import Window, bucket_width
from driftkeel.verdict.learning import filled_hours
from driftkeel.wording import moment

if TYPE_CHECKING:
    from driftkeel.tables.open_tables import OpenTables

# Series are searched this many periods back, and so are the labels of any source.
_PERIODS_BACK = 13
# Counted labels are waited for this many periods, while their mix is still changing.
LONGEST_RAMP = 5


class Unsound(DataError):
    """Most of a period is broken. `until` is when the last of that ends."""

    def __init__(self, message: str, until: float) -> None:
        super().__init__(message)
        self.until = until


class Past(ExitStack):
    """As of `now`. What it opens stays open until it is left, so that models which share a source read it once."""

    def __init__(self, config: Config, now: float) -> None:
        super().__init__()
        self._config, self._now = config, now
        self._readers: dict[tuple[ReaderChoice, ...], Readers] = {}

    def traffic(self, name: str, model: Model, length: float) -> Traffic:
        width = bucket_width(length)
        if model.logs_rows:
            from driftkeel.sources.rows.inventory import versions_in

            found = versions_in(self._tables, model, name, Window(0, self._now, width))
            named = {version: found.where(found.cells == cell) for cell, version in enumerate(found.names) if version}
            return Traffic(found, named, width, length)
        windows = {PREDICTIONS: Lookback(SourceRole.PREDICTIONS, length, earlier_lengths=_PERIODS_BACK - 1)}
        # Asked for a version that there is not, it tells of all that there are.
        request = ReadRequest(name, model, windows, Cells(), self._now, NO_VERSION, known_versions=frozenset())
        whole = self._summary(model, request)
        versions = (version for version in whole.unmatched_versions if version != NO_VERSION)
        named = {
            one: self._summary(model, replace(request, version=one, known_versions=None)).output for one in versions
        }
        return Traffic(whole.all_versions or whole.output, named, width, length)

    def baseline(self, name: str, model: Model, version: str | None, period: Period) -> Baseline:
        """Of what has been delivered of the period, less its `left_out` and whatever else in it is unsound."""
        read_at = self._now - model.delivery_delay
        span = period.start, min(period.end, max(read_at, period.start + 1e-3))
        left_out = _merged(period.left_out, span)
        baseline = self._made(name, model, version, span, left_out)
        windows = {PREDICTIONS: Lookback(SourceRole.PREDICTIONS, period.length, self._now - span[1])}
        # Labels come first: they can show that most of the days are the wrong ones.
        for look in ("at the labels", "at the days", "at the input"):
            request = replace(request_for(name, model, baseline, windows, self._now), version=version)
            whole = self._summary(model, request).since(span[0])
            rest = Reading({PREDICTIONS: whole}).without(left_out).predictions
            assert isinstance(rest, PredictionSummary)
            if look == "at the labels":
                # A failure that goes on must page, and would not if the period began again after it.
                more = [one for one in self._failing(name, model, baseline, span, left_out) if one[1] < span[1]]
            elif look == "at the days":
                more = unsound_spans(baseline, rest, model.thresholds.psi, model.timezone)
            else:
                more = broken_spans(baseline, rest)
            if more:
                left_out = _merged([*left_out, *more], span)
                self._require_half(whole, left_out)
                baseline = self._made(name, model, version, span, left_out)
        labels_end = period.end if baseline.outcomes else None
        read = replace(period, read_at=read_at, left_out=left_out, labels_end=labels_end, labels=LabelOrigin.DRAFT)
        is_learned = model.baseline[0].learn and period.origin is Origin.LEARNED and read.is_whole
        second_half = whole.since(period.start + period.length / 2).output.rows
        is_one_batch = is_learned and second_half < min(FEWEST_PREDICTIONS, whole.output.rows / 100)
        read = replace(
            read, label_fault=baseline.label_fault, batch_hours=filled_hours(whole) if is_one_batch else None
        )
        return replace(baseline, period=read, label_fault=None)

    def with_labels(self, name: str, model: Model, baseline: Baseline) -> Baseline:
        """With its outcomes read again: of its own period or, if labels began later, of the first that has them."""
        period = baseline.period
        assert period is not None
        end, now = period.labels_end or period.end, self._now
        is_fresh = baseline.outcomes is not None and now - period.read_at <= bucket_width(period.length)
        while end - period.length < now - model.delay:
            span, other = (end - period.length, min(end, now)), baseline if is_fresh else None
            with suppress(DataError):
                other = other or self._made(name, model, baseline.version, span, _merged(period.left_out, span))
            if other and other.outcomes:
                later = end if end > now else self._settled_end(name, model, other, span, period)
                period = replace(period, labels_end=later, label_fault=None)
                baseline = with_outcomes_of(self._without_failures(name, model, other, span, period), baseline)
                if later == end or later > now - model.delay:
                    break
            elif baseline.outcomes:
                # The source no longer has them, so those that were read are all that there will be.
                break
            else:
                period = replace(period, label_fault=period.label_fault if other is None else other.label_fault)
                later = max(end + period.length, now - _PERIODS_BACK * period.length)
            end, is_fresh = later, False
        return replace(baseline, period=replace(period, read_at=now))

    def labels(
        self, name: str, model: Model, baseline: Baseline, lookback: Lookback, as_of: float
    ) -> OutcomeSummary | None:
        """The version's own."""
        summary = self._read(
            model, request_for(name, model, replace(baseline, period=None), {OUTCOMES: lookback}, as_of)
        ).outcomes
        return summary if isinstance(summary, OutcomeSummary) else None

    def _failing(self, name: str, model: Model, draft: Baseline, span: Span, left_out: Sequence[Span]) -> list[Span]:
        """Among the mature labels, since the order in which the others come would look like a change."""
        if draft.outcomes is None or (end := min(span[1], self._now - model.delay)) <= span[0]:
            return []
        lookback = Lookback(SourceRole.OUTCOMES, end - span[0], self._now - end)
        if (summary := self.labels(name, model, draft, lookback, self._now)) is None:
            return []
        reading = Reading({OUTCOMES: summary}).without(left_out)
        labels = Labels(reading, cast("OutcomeSummary", reading.outcomes), not model.delay, draft.outcomes)
        usable = labels.summary if draft.outcomes.kind is LossKind.BINARY else labels.mature
        return failing_spans(draft.outcomes, replace(usable, window=summary.window), model.timezone)

    def _without_failures(self, name: str, model: Model, draft: Baseline, span: Span, period: Period) -> Baseline:
        if failing := self._failing(name, model, draft, span, period.left_out):
            with suppress(DataError):
                sound = self._made(name, model, draft.version, span, _merged([*period.left_out, *failing], span))
                return sound if sound.outcomes else draft
        return draft

    def _settled_end(self, name: str, model: Model, baseline: Baseline, span: Span, period: Period) -> float:
        """The span's end, or a later one if its labels had only just begun to come."""
        # Series have no labels but those that had arrived by then.
        as_of = span[1] + model.delay if model.counted_outcomes else self._now
        lookback = Lookback(SourceRole.OUTCOMES, period.length, as_of - span[1], earlier_lengths=1)
        summary = self.labels(name, model, baseline, lookback, as_of)
        if summary is None or not summary.losses.rows:
            return span[1]
        first = float(summary.losses.buckets[0] * summary.window.width)
        if first > span[0] + period.length / 7:
            return first + period.length
        may_ramp_up = model.counted_outcomes and span[1] < period.end + LONGEST_RAMP * period.length
        return span[1] + period.length / 2 if may_ramp_up and is_ramping_up(summary) else span[1]

    def _made(self, name: str, model: Model, version: str | None, span: Span, left_out: Sequence[Span]) -> Baseline:
        edges = [span[0], *(edge for one in left_out for edge in one), span[1]]
        spans = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
        if not spans:
            raise Unsound("all of its predictions so far belong to an incident", span[1])
        if model.logs_rows:
            baseline = self._of_rows(name, model, version, spans, golden=False)
        else:
            from driftkeel.baselines.from_series import baseline_of_series

            assert self._config.prometheus is not None
            baseline = baseline_of_series(self._config.prometheus, name, model, version, *span, left_out)
        assert baseline is not None
        baseline = replace(baseline, version=version)
        if model.logs_rows and model.counted_outcomes:
            from driftkeel.baselines.from_series import outcomes_of_series

            assert self._config.prometheus is not None
            outcomes = outcomes_of_series(self._config.prometheus, name, model, baseline, span, left_out)
            baseline = replace(baseline, outcomes=outcomes)
        elif model.logged_outcomes and not (baseline.outcomes or baseline.label_fault):
            try:
                golden = self._of_rows(name, model, version, spans, golden=True)
                baseline = with_outcomes_of(golden, baseline) if golden else baseline
            except DataError as error:
                baseline = replace(baseline, label_fault=str(error))
        if baseline.outcomes and baseline.outcomes.losses.rows < FEWEST_PREDICTIONS:
            baseline = with_outcomes_of(replace(baseline, outcomes=None), baseline)
        return without_id_features(baseline, model)

    def _of_rows(
        self, name: str, model: Model, version: str | None, spans: Sequence[Span], golden: bool
    ) -> Baseline | None:
        from driftkeel.baselines.from_log import baseline_of_log

        return baseline_of_log(self._tables, name, model, version, spans, self._now, golden)

    def _require_half(self, whole: PredictionSummary, left_out: Sequence[Span]) -> None:
        rest = Reading({PREDICTIONS: whole}).without(left_out).predictions
        if isinstance(rest, PredictionSummary) and rest.output.rows < whole.output.rows / 2:
            since, until = moment(left_out[0][0], self._now), moment(left_out[-1][1], self._now)
            message = (
                f"from {since} to {until}, most of its predictions are missing, all alike, wrong or unlike other days'"
            )
            raise Unsound(message, left_out[-1][1])

    def _summary(self, model: Model, request: ReadRequest) -> PredictionSummary:
        summary = self._read(model, request).predictions
        if not isinstance(summary, PredictionSummary):
            raise DataError(summary.message if isinstance(summary, Failure) else "the model has no predictions")
        return summary

    def _read(self, model: Model, request: ReadRequest) -> Reading:
        choices = readers_for(model, self._config)
        if choices not in self._readers:
            self._readers[choices] = self.enter_context(closing(Readers(choices)))
        return self._readers[choices].read([request])[0]

    @cached_property
    def _tables(self) -> "OpenTables":
        from driftkeel.tables.open_tables import OpenTables

        return self.enter_context(OpenTables(self._config.folder))


def _merged(spans: Iterable[Span], within: Span) -> tuple[Span, ...]:
    merged: list[Span] = []
    for start, end in sorted((max(start, within[0]), min(end, within[1])) for start, end in spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif start < end:
            merged.append((start, end))
    return tuple(merged)


def with_outcomes_of(other: Baseline, baseline: Baseline) -> Baseline:
    """A binary model's losses are kept on the cells of its scores, which each period cuts in its own way."""
    outcomes, grid = other.outcomes, baseline.scores and baseline.scores.grid
    if outcomes and (other.task != baseline.task):
        return replace(
            baseline, label_fault=f"the outcomes are of the task {other.task}, and the predictions {baseline.task}"
        )
    is_moved = bool(outcomes and outcomes.kind is LossKind.BINARY and grid and grid != outcomes.grid)
    if outcomes and grid and is_moved:
        losses = outcomes.losses
        cells = 2 * grid.cells(losses.score_sums / losses.counts) + losses.hits
        outcomes = replace(outcomes, grid=grid, losses=Losses.of(0, cells, *losses.sums))

    def losses_in(column: str, value: str) -> Losses:
        part = other.segments.get(column, {}).get(value)
        return part.losses if part and outcomes and not is_moved else Losses.empty()

    segments = {
        column: {value: replace(part, losses=losses_in(column, value)) for value, part in parts.items()}
        for column, parts in baseline.segments.items()
    }
    baseline = replace(baseline, negative_label=other.negative_label)
    return replace(baseline, outcomes=outcomes, segments=segments, label_fault=other.label_fault)
