"""Models grouped by the sources that they share, each group evaluated on its own."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.configured import ConfiguredBaselines
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.config.rows import RowSource
from driftkeel.errors import describe
from driftkeel.evaluate.versions import drop_superseded_versions
from driftkeel.signals.signal import Reason, VerdictSettings
from driftkeel.sources.choice import ReaderChoice, readers_for
from driftkeel.sources.request import Reader, ReadRequest
from driftkeel.summaries.readings import Failure, OutcomeSummary, Reading
from driftkeel.verdict.judge import unjudged
from driftkeel.verdict.memo import Memo
from driftkeel.verdict.verdict import Verdict

# Takes a model's name, its baselines as the config gives them now (a failure for each that cannot be read) and the
# time. Returns those in force. `serve` keeps their history here.
Resolve = Callable[[str, Sequence[Baseline | Failure], float], Sequence[Baseline | Failure]]


def as_configured(_name: str, baselines: Sequence[Baseline | Failure], _now: float) -> Sequence[Baseline | Failure]:
    return baselines


def settings_for(model: Model) -> VerdictSettings:
    return VerdictSettings(
        psi=model.thresholds.psi,
        psi_watch=model.thresholds.psi_watch,
        outcome=model.thresholds.outcome,
        epsilon=model.epsilon,
        window=model.window,
        delay=model.delay,
        trains_on_outcomes=isinstance(model.predictions, RowSource),
    )


class Evaluator:
    """Groups share nothing, so each may run on a thread of its own, and a slow source delays no other."""

    def __init__(
        self, config: Config, resolve: Resolve = as_configured, open_rows: Callable[[], Reader] | None = None
    ) -> None:
        groups: dict[Hashable, Group] = {}
        for name, model in config.models.items():
            choices = readers_for(model, config, open_rows)
            # A baseline on a remote host can hang too.
            remote = tuple(source.sql or source.url for source in model.baseline if source.sql or source.url)
            key = tuple(choice.key for choice in choices), remote
            if key not in groups:
                groups[key] = Group(choices, config.folder, resolve)
            groups[key].models[name] = model
        self.groups = list(groups.values())

    def evaluate(self, now: float) -> list[Verdict]:
        """A verdict on each version of each model, group by group."""
        return [verdict for group in self.groups for verdict in group.evaluate(now)]

    def close(self) -> None:
        for group in self.groups:
            group.close()


class Group:
    """Models that are read together. This is the one boundary at which an error becomes a state."""

    def __init__(self, choices: Sequence[ReaderChoice], folder: Path, resolve: Resolve) -> None:
        self.models: dict[str, Model] = {}
        self._choices = choices
        self._readers: dict[Hashable, Reader] = {}
        self._baselines = ConfiguredBaselines(folder)
        self._resolve = resolve
        self._memo = Memo()
        self._had_labels: set[str] = set()

    def evaluate(self, now: float, insight: bool = True) -> list[Verdict]:
        """Never raises. One thread at a time."""
        self._memo.next_cycle()
        asks: list[ReadRequest] = []
        failed: list[Verdict] = []
        notes: dict[str, list[str]] = {name: [] for name in self.models}
        for name, model in self.models.items():
            in_force = self._in_force(name, notes[name], now)
            versions = frozenset(filter(None, (version for version, _ in in_force)))
            for version, baseline in in_force:
                if isinstance(baseline, Baseline):
                    asks.append(ReadRequest(name, model, baseline, now, versions))
                else:
                    failed.append(self._unjudged(name, version, now, Reason.BAD_BASELINE, baseline.message))
        parts = zip(*(self._read(choice, asks) for choice in self._choices), strict=True)
        readings = [Reading(own[0].predictions, own[-1].outcomes) for own in parts]
        return [
            self._judge(ask, own, notes[ask.name], insight) for ask, own in drop_superseded_versions(asks, readings)
        ] + failed

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
        self._readers.clear()
        self._baselines.close()

    def _in_force(self, name: str, notes: list[str], now: float) -> list[tuple[str | None, Baseline | Failure]]:
        """Each baseline in force with its version, which the config may name even where the baseline is unreadable."""
        model = self.models[name]
        configured: list[Baseline | Failure] = []
        for position in range(len(model.baseline)):
            try:
                baseline, remarks = self._baselines.load(name, model, position)
                configured.append(baseline)
                notes += remarks
            except Exception as error:  # noqa: BLE001
                configured.append(Failure(f"the baseline cannot be read: {describe(error)}"))
        named = {id(entry): source.version for entry, source in zip(configured, model.baseline, strict=True)}
        try:
            in_force = self._resolve(name, configured, now)
        except Exception as error:  # noqa: BLE001
            in_force = [Failure(f"the baseline's history cannot be read: {describe(error)}")]
        versions = [entry.version if isinstance(entry, Baseline) else named.get(id(entry)) for entry in in_force]
        readable = [entry.version for entry in in_force if isinstance(entry, Baseline)]
        if len(readable) > 1 and (None in readable or len(set(readable)) < len(readable)):
            return [(None, Failure("each baseline in a list needs a version of its own; set baseline.version"))]
        return list(dict(zip(versions, in_force, strict=True)).items())

    def _read(self, choice: ReaderChoice, asks: list[ReadRequest]) -> list[Reading]:
        try:
            if choice.key not in self._readers:
                self._readers[choice.key] = choice.open()
            return self._readers[choice.key].read(asks) if asks else []
        except Exception as error:  # noqa: BLE001
            failure = Failure(describe(error))
            return [Reading(failure, failure if ask.model.outcomes else None) for ask in asks]

    def _judge(self, ask: ReadRequest, reading: Reading, notes: list[str], insight: bool) -> Verdict:
        # No setting asks for a label column among the predictions, so only memory can tell that one has gone.
        if isinstance(reading.outcomes, OutcomeSummary):
            self._had_labels.add(ask.name)
        elif reading.outcomes is None and ask.name in self._had_labels and ask.baseline.outcomes:
            reading = replace(
                reading, outcomes=Failure("the labels are gone; restore them, or reload if that is meant")
            )
        try:
            verdict = self._memo.judge(ask.name, ask.baseline, reading, settings_for(ask.model), ask.now, insight)
        except Exception as error:  # noqa: BLE001
            return self._unjudged(ask.name, ask.baseline.label, ask.now, Reason.READ_FAILED, describe(error))
        return replace(verdict, notes=tuple(dict.fromkeys((*notes, *verdict.notes)))) if notes else verdict

    def _unjudged(self, name: str, version: str | None, now: float, reason: Reason, detail: str) -> Verdict:
        model = self.models[name]
        return unjudged(name, version, settings_for(model), now, reason, detail, model.outcomes is not None)
