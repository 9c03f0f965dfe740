"""Models grouped by the sources that they share, each group evaluated on its own."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.configured import ConfiguredBaselines
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.errors import describe
from driftkeel.evaluate.readers import Readers, request_for
from driftkeel.evaluate.versions import drop_superseded_versions
from driftkeel.signals.detector import Evidence
from driftkeel.signals.signal import Reason
from driftkeel.sources.choice import ReaderChoice, readers_for
from driftkeel.sources.request import Reader, ReadRequest
from driftkeel.summaries.readings import Failure
from driftkeel.verdict.judge import unjudged
from driftkeel.verdict.memo import Memo
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict

# Takes a model's name, its baselines as the config gives them now (a failure for each that cannot be read) and the
# time. Returns those in force. `serve` keeps their history here.
Resolve = Callable[[str, Sequence[Baseline | Failure], float], Sequence[Baseline | Failure]]


def as_configured(_name: str, baselines: Sequence[Baseline | Failure], _now: float) -> Sequence[Baseline | Failure]:
    return baselines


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
            key = choices, remote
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
        self._readers = Readers(choices)
        self._baselines = ConfiguredBaselines(folder)
        self._resolve = resolve
        self._memo = Memo()

    def evaluate(self, now: float, insight: bool = True) -> list[Verdict]:
        """Never raises. One thread at a time."""
        self._memo.next_cycle()
        requests: list[ReadRequest] = []
        baselines: list[Baseline] = []
        failed: list[Verdict] = []
        notes: dict[str, list[str]] = {name: [] for name in self.models}
        settings = {name: VerdictSettings.of(model) for name, model in self.models.items()}
        for name, model in self.models.items():
            in_force = self._in_force(name, notes[name], now)
            known: frozenset[str] | None = frozenset(filter(None, (version for version, _ in in_force)))
            for version, baseline in in_force:
                if isinstance(baseline, Baseline):
                    baselines.append(baseline)
                    requests.append(request_for(name, model, baseline, settings[name].windows, now, known))
                    known = None
                else:
                    failed.append(unjudged(name, version, settings[name], now, Reason.BAD_BASELINE, baseline.message))
        readings = drop_superseded_versions(requests, self._readers.read(requests))
        return [
            self._judge(
                request.model, Evidence(baseline, reading, now), settings[request.model], notes[request.model], insight
            )
            for request, baseline, reading in zip(requests, baselines, readings, strict=True)
            if reading is not None
        ] + failed

    def close(self) -> None:
        self._readers.close()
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

    def _judge(
        self, name: str, evidence: Evidence, settings: VerdictSettings, notes: list[str], insight: bool
    ) -> Verdict:
        try:
            verdict = self._memo.judge(name, evidence, settings, insight)
        except Exception as error:  # noqa: BLE001
            return unjudged(name, evidence.baseline.label, settings, evidence.now, Reason.READ_FAILED, describe(error))
        return replace(verdict, notes=tuple(dict.fromkeys((*notes, *verdict.notes)))) if notes else verdict
