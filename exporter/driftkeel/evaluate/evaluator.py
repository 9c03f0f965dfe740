"""Evaluates models that share their sources. This is the one boundary at which an error becomes a state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.cache import BaselineCache, Loaded
from driftkeel.baselines.history import BaselineRecord
from driftkeel.config.model import Model
from driftkeel.errors import describe
from driftkeel.evaluate.readers import Readers, request_for
from driftkeel.evaluate.versions import drop_superseded_versions
from driftkeel.signals.detector import Evidence
from driftkeel.signals.signal import Reason
from driftkeel.sources.choice import ReaderChoice
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.readings import Failure
from driftkeel.verdict.judge import unjudged
from driftkeel.verdict.memo import Memo
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict

Models = Mapping[str, Model]
Configured = Mapping[str, Sequence[Loaded]]
# By model, what its history has in force for each configured baseline. Without a record, that one stands as it is.
Records = Mapping[str, Sequence[BaselineRecord | None]]


class Evaluator:
    """It keeps only caches, and one thread uses it at a time. Evaluators share nothing, so none delays another."""

    def __init__(self, choices: Sequence[ReaderChoice], folder: Path) -> None:
        self.baselines = BaselineCache(folder)
        self._readers = Readers(choices)
        self._memo = Memo()

    def evaluate(self, models: Models, now: float, insight: bool = True) -> list[Verdict]:
        """Against the baselines as the config gives them."""
        return self.judge(models, self.baselines.load(models), {}, now, insight)

    def judge(
        self, models: Models, configured: Configured, records: Records, now: float, insight: bool = True
    ) -> list[Verdict]:
        """A verdict on each version of each model. Never raises."""
        self._memo.next_cycle()
        requests: list[ReadRequest] = []
        pending: list[tuple[Baseline, VerdictSettings, list[str]]] = []
        failed: list[Verdict] = []
        for name, model in models.items():
            settings, notes = VerdictSettings.of(model), [note for one in configured[name] for note in one.notes]
            in_force = self._in_force(model, configured[name], records.get(name, ()), notes)
            known: frozenset[str] | None = frozenset(filter(None, in_force))
            for version, baseline in in_force.items():
                if isinstance(baseline, Failure):
                    failed.append(unjudged(name, version, settings, now, Reason.BAD_BASELINE, baseline.message))
                    continue
                requests.append(request_for(name, model, baseline, settings.windows, now, known))
                pending.append((baseline, settings, notes + not_watched(model, baseline, notes)))
                known = None
        readings = drop_superseded_versions(requests, self._readers.read(requests))
        return [
            self._verdict(request.model, Evidence(baseline, reading, now), settings, notes, insight)
            for request, (baseline, settings, notes), reading in zip(requests, pending, readings, strict=True)
            if reading is not None
        ] + failed

    def on_reload(self) -> None:
        """Forget what only a reload may change: baselines in databases, and which models had labels."""
        self.baselines.forget_databases()
        self._readers.forget_labels()

    def close(self) -> None:
        self._readers.close()
        self.baselines.close()

    def _in_force(
        self, model: Model, configured: Sequence[Loaded], records: Sequence[BaselineRecord | None], notes: list[str]
    ) -> dict[str | None, Baseline | Failure]:
        """By version, which the config may name even where the baseline is unreadable."""
        in_force: list[tuple[str | None, Baseline | Failure]] = []
        for source, loaded, record in zip_longest(model.baseline, configured, records):
            own = loaded.baseline if loaded else Failure("")
            try:
                used = self.baselines.recorded(record, own) if record else own
            except Exception as error:  # noqa: BLE001
                return {None: Failure(f"the baseline's history cannot be read: {describe(error)}")}
            if loaded and record and isinstance(own, Failure):
                notes.insert(0, f"{own.message}; the last good one stays in force")
            in_force.append((used.version if isinstance(used, Baseline) else source.version, used))
        readable = [version for version, used in in_force if isinstance(used, Baseline)]
        if len(readable) > 1 and (None in readable or len(set(readable)) < len(readable)):
            return {None: Failure("each baseline in a list needs a version of its own; set baseline.version")}
        return dict(in_force)

    def _verdict(
        self, name: str, evidence: Evidence, settings: VerdictSettings, notes: list[str], insight: bool
    ) -> Verdict:
        try:
            verdict = self._memo.judge(name, evidence, settings, insight)
        except Exception as error:  # noqa: BLE001
            return unjudged(name, evidence.baseline.label, settings, evidence.now, Reason.READ_FAILED, describe(error))
        return replace(verdict, notes=tuple(dict.fromkeys((*notes, *verdict.notes)))) if notes else verdict


def not_watched(model: Model, baseline: Baseline, notes: Sequence[str]) -> list[str]:
    lacking = [name for name in model.features if name not in baseline.features]
    lacking += [name for name in model.watched_segments if name not in baseline.segments]
    reasons = {name: "the baseline lacks it" for name in lacking if not any(name in note for note in notes)}
    reasons |= {name: "ids never become labels" for name in model.segments if name not in model.watched_segments}
    return [f"{name} is not watched, because {reason}" for name, reason in reasons.items()]
