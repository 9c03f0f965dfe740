"""The readers of a group of models, each asked for the windows of its role."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.model import Model
from driftkeel.errors import describe
from driftkeel.evaluate.distant_past import DistantPast
from driftkeel.sources.choice import ReaderChoice
from driftkeel.sources.request import Reader, ReadRequest
from driftkeel.summaries.readings import OUTCOMES, Failure, Lookback, OutcomeSummary, Reading, SourceRole


def request_for(
    name: str,
    model: Model,
    baseline: Baseline,
    windows: Mapping[str, Lookback],
    now: float,
    known_versions: frozenset[str] | None = None,
) -> ReadRequest:
    cells = replace(baseline.cells(model.features, model.watched_segments), cutoff=model.cutoff)
    if baseline.period and baseline.period.pools_labels:
        windows = {
            key: one._replace(of_all_versions=True) if one.role is SourceRole.OUTCOMES else one
            for key, one in windows.items()
        }
    return ReadRequest(name, model, windows, cells, now, baseline.version, baseline.effective_from, known_versions)


class Readers:
    def __init__(self, choices: Sequence[ReaderChoice], in_background: bool = False) -> None:
        """A running exporter reads the distant past `in_background`."""
        self._choices = choices
        self._open: dict[ReaderChoice, Reader] = {}
        self._had_labels: set[str] = set()
        self._past = DistantPast(self._read_once) if in_background else None

    def read(self, requests: Sequence[ReadRequest]) -> list[Reading]:
        """Never raises."""
        readings = [Reading() for _ in requests]
        for choice in self._choices:
            own = [_only(choice.roles, request, distant=self._past is None) for request in requests]
            if any(request.windows for request in own):
                for reading, part in zip(readings, self._read(choice, own), strict=True):
                    reading.update(part)
        if self._past:
            self._past.fill(requests, readings)
        for request, reading in zip(requests, readings, strict=True):
            # No setting asks for a label column among the predictions, so only memory can tell that one has gone.
            if isinstance(reading.outcomes, OutcomeSummary):
                self._had_labels.add(request.model)
            elif reading.outcomes is None and request.model in self._had_labels and request.cells.losses:
                reading[OUTCOMES] = Failure("the labels are gone; restore them, or reload if that is meant")
        return readings

    def on_reload(self) -> None:
        """Accept that labels which have gone were meant to."""
        self._had_labels.clear()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _read_once(self, requests: Sequence[ReadRequest]) -> list[Reading]:
        with closing(Readers(self._choices)) as readers:
            return readers.read(requests)

    def _read(self, choice: ReaderChoice, requests: Sequence[ReadRequest]) -> list[Reading]:
        try:
            if choice not in self._open:
                self._open[choice] = choice.open()
            return self._open[choice].read(requests)
        except Exception as error:  # noqa: BLE001
            failure = Failure(describe(error))
            return [Reading(dict.fromkeys(_expected(request), failure)) for request in requests]


def _only(roles: frozenset[SourceRole], request: ReadRequest, distant: bool) -> ReadRequest:
    windows = {
        name: lookback
        for name, lookback in request.windows.items()
        if lookback.role in roles and (distant or not lookback.is_distant)
    }
    return request if len(windows) == len(request.windows) else replace(request, windows=windows)


def _expected(request: ReadRequest) -> list[str]:
    """The windows that the config promises. Labels among the predictions are optional."""
    return [
        name for name, one in request.windows.items() if one.role is not SourceRole.OUTCOMES or request.sources.outcomes
    ]
