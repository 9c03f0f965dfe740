"""Evaluates models that share their sources. This is the one boundary at which an error becomes a state."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, takewhile, zip_longest

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.cache import BaselineCache, Loaded
from driftkeel.baselines.history import BaselineHistory, BaselineRecord, InForce
from driftkeel.baselines.period import NotLearned
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.errors import describe
from driftkeel.evaluate.deploys import with_deploy
from driftkeel.evaluate.learning.lessons import Lesson, after_lessons
from driftkeel.evaluate.model_state import ModelState
from driftkeel.evaluate.readers import Readers
from driftkeel.evaluate.versions import has_handed_over, to_be_judged, with_siblings
from driftkeel.signals.detector import Evidence
from driftkeel.signals.signal import Reason
from driftkeel.sources.choice import ReaderChoice, readers_for
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.names import NO_VERSION, class_name
from driftkeel.summaries.readings import Failure
from driftkeel.verdict.judge import unjudged
from driftkeel.verdict.memo import Memo
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.short_lived import MatureWindow, with_earlier_outcomes
from driftkeel.verdict.verdict import Verdict

Models = Mapping[str, Model]
Configured = Mapping[str, Sequence[Loaded]]

# A reading may show that more is needed: a longer past, then the latest batch, or a version that is back.
_MOST_READS = 3
# A baseline may be learned, then one for a second version, and then their labels.
_MOST_LESSONS = 16
# A running exporter learns for so long in a cycle, and leaves the other models for the next.
_LEARNING_SECONDS = 10.0


@dataclass
class _Run:
    """One model in one cycle."""

    name: str
    model: Model
    state: ModelState
    notes: list[str]
    # For each entry of the config, and by version.
    entries: list[Baseline | Failure]
    in_force: dict[str | None, Baseline | Failure]
    replaced: Mapping[str, BaselineRecord]
    # What these were made of.
    given: tuple[Sequence[Loaded], InForce]
    # Replaced baselines that are read only for their outcomes.
    maturing: list[Baseline] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)


class Evaluator:
    """It keeps only caches, and one thread uses it at a time. Evaluators share nothing, so none delays another."""

    def __init__(self, choices: Sequence[ReaderChoice], config: Config, in_background: bool = False) -> None:
        self.baselines = BaselineCache(config.folder)
        self._config, self._in_background = config, in_background
        self._readers = Readers(choices, in_background)
        self._memo = Memo()
        self._runs: dict[str, _Run] = {}
        self._is_replay = False

    def evaluate(
        self, models: Models, histories: dict[str, BaselineHistory], now: float, insight: bool = True
    ) -> list[Verdict]:
        """Where nothing is stored: `histories` takes in each baseline that is learned, and it is judged by at once."""
        configured = self.baselines.load(models)
        entries = {name: [one.baseline for one in own] for name, own in configured.items()}
        for name in (name for name, model in models.items() if any(source.recipe for source in model.baseline)):
            histories[name] = histories.get(name, BaselineHistory()).following(entries[name], now)
        for _ in range(_MOST_LESSONS):
            in_force = {name: histories[name].as_of(entries[name], now) for name in models.keys() & histories.keys()}
            verdicts = self.judge(models, configured, in_force, now, insight)
            if not (lessons := self.learn(now)):
                break
            for name, own in lessons.items():
                histories[name] = after_lessons(histories[name], own, self._runs[name].verdicts, now)
        return verdicts

    def learn(self, now: float) -> dict[str, list[Lesson]]:
        """What follows from the last verdicts, for each model that would now be judged otherwise. Never raises."""
        runs = [run for run in self._runs.values() if self._learns(run)]
        if not runs:
            return {}
        from driftkeel.evaluate.learning.learner import Learner
        from driftkeel.evaluate.learning.past import Past
        from driftkeel.evaluate.learning.periods import Periods

        lessons: dict[str, list[Lesson]] = {}
        deadline = time.monotonic() + (_LEARNING_SECONDS if self._in_background else math.inf)
        with Past(self._config, now) as past:
            for run in takewhile(lambda _: time.monotonic() < deadline, runs):
                state, obstacle = run.state, run.state.learning.obstacle
                in_force = [one if isinstance(one, Baseline) else None for one in run.entries]
                known = [*in_force, *(one for one in self._baselines_of(run) if one not in in_force)]
                replay = None if self._is_replay else partial(self._replayed, run.name, run.model)
                periods = Periods(run.name, run.model, past, now, partial(self._judged_at, run))
                learner = Learner(periods, known, run.verdicts, state.unmatched, state.learning, replay)
                if (own := learner.lessons()) or state.learning.obstacle != obstacle:
                    lessons[run.name] = own
        return lessons

    def judge(
        self, models: Models, configured: Configured, histories: Mapping[str, InForce], now: float, insight: bool = True
    ) -> list[Verdict]:
        """A verdict on each version that serves. Never raises."""
        self._memo.next_cycle()
        runs = [
            self._run(name, model, configured[name], histories.get(name, InForce())) for name, model in models.items()
        ]
        self._runs = {run.name: run for run in runs}
        self._gather(runs, now)
        verdicts = {run.name: self._verdicts(run, now, insight) for run in runs}
        for _ in range(_MOST_READS):
            again = [
                run
                for run in runs
                if run.state.must_read_further(verdicts[run.name], now) or run.maturing != self._maturing(run)
            ]
            if not again:
                break
            self._gather(runs, now)
            verdicts |= {run.name: self._verdicts(run, now, insight) for run in again}
        for run in runs:
            run.verdicts = verdicts[run.name]
            run.state.remember(run.verdicts)
        return [verdict for own in verdicts.values() for verdict in own]

    def on_reload(self) -> None:
        """Forget what only a reload may change: baselines in databases, and which models had labels."""
        self.baselines.forget_databases()
        self._readers.on_reload()

    def close(self) -> None:
        self._readers.close()
        self.baselines.close()

    def _replayed(self, name: str, model: Model, moments: Sequence[float]) -> list[Baseline]:
        histories: dict[str, BaselineHistory] = {}
        with closing(Evaluator(readers_for(model, self._config), self._config)) as earlier:
            earlier._is_replay = True
            for moment in moments:
                earlier.evaluate({name: model}, histories, moment, insight=False)
        records = [*histories[name].replaced(math.inf).values(), *histories[name].in_force]
        return [Baseline.from_json(record.content) for record in records if record.content]

    def _judged_at(self, run: _Run, moment: float) -> list[Verdict]:
        name, (configured, history) = run.name, run.given
        with closing(Evaluator(readers_for(run.model, self._config), self._config)) as earlier:
            return earlier.judge({name: run.model}, {name: configured}, {name: history}, moment, insight=False)

    def _run(self, name: str, model: Model, configured: Sequence[Loaded], history: InForce) -> _Run:
        settings, state = VerdictSettings.of(model), last.state if (last := self._runs.get(name)) else None
        if state is None or state.settings != settings:
            state = ModelState(settings, settings.windows)
        notes, in_force = [note for one in configured for note in one.notes], []
        for source, loaded, record in zip_longest(model.baseline, configured, history.records):
            used = self.baselines.recorded(record, loaded.baseline) if record else loaded.baseline
            if record and isinstance(loaded.baseline, Failure) and not loaded.baseline.pending:
                notes.insert(0, f"{loaded.baseline.message}; the last good one stays in force")
            in_force.append((used.version if isinstance(used, Baseline) else source.version, used))
        entries = [used for _, used in in_force]
        readable = [version for version, used in in_force if isinstance(used, Baseline)]
        if len(readable) > 1 and (None in readable or len(set(readable)) < len(readable)):
            in_force = [(None, Failure("each baseline in a list needs a version of its own; set baseline.version"))]
        replaced = {class_name(version): record for version, record in history.replaced.items()}
        return _Run(name, model, state, notes, entries, dict(in_force), replaced, (configured, history))

    def _learns(self, run: _Run) -> bool:
        return any(isinstance(one, NotLearned) or getattr(one, "period", None) for one in run.entries) or bool(
            run.model.baseline[0].learn
        )

    def _gather(self, runs: Sequence[_Run], now: float) -> None:
        asked: list[ReadRequest] = []
        for _ in range(_MOST_READS):
            for run in runs:
                run.maturing = self._maturing(run)
            baselines = [[*self._baselines_of(run), *run.maturing] for run in runs]
            requests = [
                request
                for run, own in zip(runs, baselines, strict=True)
                for request in run.state.requests(run.name, run.model, own, frozenset(filter(None, run.in_force)), now)
            ]
            if [(one.version, one.windows) for one in requests] == [(one.version, one.windows) for one in asked]:
                return
            asked, readings = requests, iter(self._readers.read(requests))
            for run, own in zip(runs, baselines, strict=True):
                run.evidence = run.state.take(own, list(islice(readings, len(own))), now)

    def _baselines_of(self, run: _Run) -> list[Baseline]:
        """Those in force, and those that were replaced but whose versions have predictions in the window."""
        back = [run.replaced[name] for version in run.state.unmatched if (name := class_name(version)) in run.replaced]
        baselines = [*run.in_force.values(), *(self.baselines.recorded(record, None) for record in back)]
        return [baseline for baseline in baselines if isinstance(baseline, Baseline)]

    def _maturing(self, run: _Run) -> list[Baseline]:
        window = run.state.mature_window
        about = (one for one in run.replaced.values() if window and window.is_about(one.effective_from, one.ended_at))
        found = (self.baselines.recorded(record, None) for record in about)
        return [one for one in found if isinstance(one, Baseline) and one not in self._baselines_of(run)]

    def _verdicts(self, run: _Run, now: float, insight: bool) -> list[Verdict]:
        settings = run.state.settings
        try:
            versions = [one for one in run.evidence if one.baseline not in run.maturing]
            judged = to_be_judged(versions, run.model.columns.version)
            verdicts = [self._verdict(run, evidence, insight) for evidence in judged]
            run.state.mature_window = window = MatureWindow.awaited_by(verdicts, judged, run.model.window)
            if window:
                gone = [one for one in run.evidence if one not in judged]
                known: list[BaselineRecord | Baseline] = [*run.replaced.values(), *self._baselines_of(run)]
                starts = [one.effective_from for one in known if one.effective_from]
                verdicts[-1] = with_earlier_outcomes(verdicts[-1], window, gone, starts, settings)
        except Exception as error:  # noqa: BLE001
            return [
                unjudged(run.name, one.baseline.label, settings, now, Reason.READ_FAILED, describe(error))
                for one in run.evidence
            ]
        run.state.keep_analyses(run.evidence)
        # Its hours would otherwise be held until the group's last model is judged.
        run.evidence.clear()
        return with_siblings(verdicts, _unmonitored(run)) + [
            unjudged(run.name, version, settings, now, *_why_not(failure, run.state))
            for version, failure in run.in_force.items()
            if isinstance(failure, Failure)
        ]

    def _verdict(self, run: _Run, evidence: Evidence, insight: bool) -> Verdict:
        verdict, baseline = self._memo.judge(run.name, evidence, run.state.settings, insight), evidence.baseline
        verdict = with_deploy(verdict, evidence)
        if verdict.psi.known and has_handed_over(evidence):
            signals = {name: signal for name, signal in verdict.signals.items() if name != "shift"}
            verdict = replace(
                verdict,
                signals=signals
                | {"psi": verdict.psi.stopped("another version has taken over; give that one a baseline")},
            )
        if self._in_background:
            # The memo holds this reading anyway. The rhythm's arrays are large, and can be made again.
            verdict = replace(verdict, evidence_kept=Evidence(baseline, evidence.reading, evidence.now))
        notes, replaced = (
            [*run.notes, *not_watched(run.model, baseline, run.notes)],
            baseline.version not in run.in_force,
        )
        notes += [obstacle[1]] if (obstacle := run.state.learning.obstacle) else []
        if notes or replaced:
            return replace(verdict, notes=tuple(dict.fromkeys((*notes, *verdict.notes))), replaced=replaced)
        return verdict


def _unmonitored(run: _Run) -> dict[str, float]:
    """Where each version gets a baseline of its own, one that has none is only new, or retired."""
    learns = run.model.baseline[0].learn and not run.state.learning.obstacle and len(run.verdicts) < limits.VERSIONS
    return {
        version: rows
        for version, rows in run.state.unmatched.items()
        if class_name(version) not in run.replaced and (version == NO_VERSION or not learns)
    }


def _why_not(failure: Failure, state: ModelState) -> tuple[Reason, str]:
    if isinstance(failure, NotLearned):
        return state.learning.obstacle or (Reason.WARMING_UP, failure.message)
    return Reason.BAD_BASELINE, failure.message


def not_watched(model: Model, baseline: Baseline, notes: Sequence[str]) -> list[str]:
    lacking = [name for name in model.features if name not in baseline.features]
    lacking += [name for name in model.watched_segments if name not in baseline.segments]
    reasons = {name: "the baseline lacks it" for name in lacking if not any(name in note for note in notes)}
    reasons |= {name: "it may hold ids" for name in baseline.withheld if not any(name in note for note in notes)}
    reasons |= {name: "ids never become labels" for name in model.segments if name not in model.watched_segments}
    return [f"{name} is not watched, because {reason}" for name, reason in reasons.items()]
