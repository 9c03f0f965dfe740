"""A config for a file or table of logged predictions."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_rows import PredictionRows, negative_label
from driftkeel.errors import DataError
from driftkeel.onboarding.batches import Batches
from driftkeel.onboarding.columns.names import words
from driftkeel.onboarding.columns.roles import Roles
from driftkeel.onboarding.columns.scores import follow, settle
from driftkeel.onboarding.columns.values import classes_of, coded, holding, is_binary, seconds
from driftkeel.onboarding.draft import LEARNED, LEARNING, Draft, Entry
from driftkeel.onboarding.options import (
    Options,
    baseline_entry,
    features_of,
    is_address,
    no_column,
    output_name,
    read_baseline,
    renamed,
)
from driftkeel.onboarding.outcomes import doubt_label, find_event_time, find_ids, find_label_time, from_events, joined
from driftkeel.onboarding.periods import ROWS_FOR_A_VERDICT, baseline_end, window_days
from driftkeel.onboarding.versions import Versions
from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.window import DAY
from driftkeel.times import iso_time
from driftkeel.wording import counted, listed

_SPLITS = r"(data_)?(split|set|subset|dataset|partition|period|stage|phase)"
_EVENTS = r"(.*_)?(event(_name|_type)?|message|msg|logger(_name)?|path|route|endpoint)"
_HELD_OUT = ("reference", "baseline", "holdout", "held_out", "validation", "valid", "val", "dev", "test", "train")
_LIVE = ("live", "production", "prod", "current", "analysis", "serving", "test")


def draft_for_file(path: str, options: Options) -> Draft:
    return _Log(path, options).draft


class _Log:
    """Narrows the file down to the rows that will be watched, and drafts each key on the way."""

    def __init__(self, path: str, options: Options) -> None:
        self._path, self._options, self.draft = path, options, Draft({})
        self._roles = roles = self._read()
        self._predictions = options.source(path, roles)
        self._times = self._dates()
        self._watched = np.ones(self._times.size, bool)
        self._where: dict[str, str] = {}
        self._skip_other_events()
        self._name = self._pick_model()
        self._held_out = ~self._watched
        self._labels, self._label_name = roles.column("label"), roles.names.get("label")
        outcomes = [self._outcomes(options.outcomes)] if options.outcomes else []
        self._require_named_columns(outcomes)
        # The config would read such a column.
        is_read = "label" in roles.names or (options.baseline and words(roles.unusable_label or "") == "label")
        if roles.unusable_label and is_read and not outcomes:
            raise DataError(roles.label_fault(path))
        held_out = self._split()
        self._batches = Batches.of_times(self._times[self._watched])
        roles.find_weight()
        self._features = features_of(roles)
        baseline = self._given_baseline() if options.baseline else self._own_baseline(held_out)
        self._window_days = window_days(self._times[self._watched], self._batches)
        self.draft.ended = self._ended()
        entries = [baseline, self._logged(), *outcomes, *self._settings()]
        if options.discover:
            self.draft.top = [Entry("discover", True, "Each model that has rows is monitored, with these defaults.")]
            self.draft.defaults = entries
        else:
            self.draft.models[self._name] = entries
        self._report()

    def _read(self, newest: bool = False) -> Roles:
        roles = self._options.read_predictions(self._path, is_log=True)
        roles.find_context()
        if "time" not in self._options.columns:
            roles.refine_time()
            if rival := roles.rival_time():
                raise DataError(
                    f"{self._path}: {roles.names['time']} and {rival} differ by days; "
                    "name the time of the prediction with --time"
                )
        if newest or not self._options.is_cut(self._path) or "time" not in roles.names:
            return roles
        self._options.read_newest(self._path, roles.names["time"])
        return self._read(newest=True)

    def _dates(self) -> Floats:
        column = self._roles.column("time")
        if column is None and (self._options.is_table(self._path) or is_address(self._path)):
            raise DataError(f"{self._path}: no column holds times; name one with --time")
        # Dated by its file, all of a growing log would be new for ever.
        for name in self._roles.named_as_times() if column is None else ():
            if isinstance(text := self._roles.table[name], Coded) and re.search(r"\d:\d\d", " ".join(text.names[:9])):
                raise DataError(f"{self._path}: column {name} cannot be read as times; try --time-format")
        if column is None:
            self._predictions["dated_by"] = "file"
            files = [self._path] if Path(self._path).exists() else glob.glob(self._path, recursive=True)  # noqa: PTH207
            return np.full(self._roles.rows, max(Path(file).stat().st_mtime for file in files))
        if (times := seconds(column)) is None:
            raise DataError(f"{self._path}: column {self._roles.names['time']} holds no times; try --time-format")
        return times

    def _skip_other_events(self) -> None:
        """An app's log has lines that are no predictions. They would count as missing values."""
        roles = self._roles
        output = roles.table[output_name(roles) or next(iter(roles.probabilities.values()))]
        has_output = holding(output, *classes_of(output)) if isinstance(output, Coded) else ~np.isnan(output)
        for name in (name for name in roles.unused if re.fullmatch(_EVENTS, words(name))):
            column = coded(roles.table[name])
            events = list(classes_of(Coded(column.codes[has_output], column.names)))
            if len(events) == 1 and not (chosen := holding(column, *events)).all() and chosen[has_output].all():
                self._where[name], self._watched = events[0], chosen
                self._roles.table = {key: own for key, own in roles.table.items() if key != name}
                self.draft.messages.append(f"Only the rows whose {name} is {events[0]} are predictions.")
                return

    def _pick_model(self) -> str:
        owner = self._roles.column("model")
        if owner is None and self._options.discover:
            raise DataError(f"--discover: no column of {self._path} names several models; say which with --model")
        if owner is None and self._options.is_table(self._path):
            return self._options.name or ("model" if " " in self._path.strip() else self._path.rpartition(".")[2])
        if owner is None:
            path = urlsplit(self._path).path if is_address(self._path) else self._path
            named = [part for part in Path(path or "model").absolute().parts if not glob.has_magic(part)]
            return self._options.name or named[-1].strip("/").partition(".")[0] or "model"
        rows = coded(owner).counted().by_name()
        name = self._options.name or max(filter(None, rows), key=rows.__getitem__)
        if name not in rows:
            raise DataError(f"--name: {self._path} has no model {name}; it has {listed(sorted(rows), most=10)}")
        self._watched &= holding(owner, name)
        return name

    def _outcomes(self, path: str) -> Entry:
        roles, own = self._roles, self._options.read(path)
        find_ids(roles, own, is_named="id" in self._options.columns)
        self._find_outcome(own, path)
        ids, labels = self._options.read_ids((self._path, roles), (path, own)), own.column("label")
        if ids is None or (labels is None and (roles.task != "binary" or "label" in self._options.columns)):
            raise DataError(f"{path}: labels are joined by id, and need both columns; name them with --id and --label")
        delay = self._options.delay
        keys: dict[str, object] = {}
        comment = "Joined by id." + " If labels take time to be complete, add such as `delay: 30d`." * (delay is None)
        if labels is None:
            find_event_time(own, ids[0], self._times, ids[1], path)
            self._labels, delay = from_events(ids[0], self._times, ids[1], own.column("label_time"), delay, path)
            keys["absent"], comment = 0, "Each row is an event. A prediction that none follows within the delay is a 0."
            row = f"row with a date in {own.names['label_time']}" if "label_time" in own.names else "row"
            self.draft.messages.append(f"{path} has no labels, so each {row} is a positive. Check outcomes.delay.")
        else:
            find_label_time(own, ids[0], self._times, ids[1], self._options.now)
            self._labels, self._label_name = joined(ids[0], ids[1], labels), own.names["label"]
        own.names = {key: name for key, name in own.names.items() if key in ("id", "label", "label_time")}
        roles.names = {key: name for key, name in roles.names.items() if key not in ("label", "label_time")}
        keys |= {"columns": columns} if (columns := renamed(own, roles.names)) else {}
        keys |= {} if delay is None else {"delay": f"{delay / DAY:g}d" if delay % DAY == 0 else f"{delay:.0f}s"}
        return Entry("outcomes", self._options.source(path, own) | keys, comment)

    def _find_outcome(self, own: Roles, path: str) -> None:
        task, output = self._roles.task, output_name(self._roles)
        own.find_label(task, output)
        if own.unusable_label:
            raise DataError(own.label_fault(path))
        named_time = own.column("label_time") if "label_time" in self._options.columns else None
        marks_events = task == "binary" and isinstance(named_time, np.ndarray) and np.isnan(named_time).any()
        if "label" not in own.names and not marks_events:
            own.find_label(task, output, whatever_its_name=True)
            if "label" in own.names and task == "binary":
                doubt_label(own, path)

    def _require_named_columns(self, outcomes: list[Entry]) -> None:
        for key, name in self._options.columns.items():
            is_elsewhere = (outcomes and key.startswith("label")) or (self._options.baseline and key == "weight")
            if key not in self._roles.names and not is_elsewhere:
                raise no_column(key, name, self._path, self._roles)

    def _split(self) -> tuple[str, str] | None:
        """The column and value that mark held-out rows, where the file has those beside its live ones."""
        for name in self._roles.unused:
            column = self._roles.table[name]
            if isinstance(column, Coded) and re.fullmatch(_SPLITS, words(name)):
                values = {words(value): value for value in column.names}
                live = next((values[word] for word in _LIVE if word in values), None)
                held_out = next((values[word] for word in _HELD_OUT if values.get(word, live) != live), None)
                if live and held_out:
                    self._where[name] = live
                    self._roles.table = {key: own for key, own in self._roles.table.items() if key != name}
                    self._held_out = self._watched & holding(column, held_out)
                    self._watched &= holding(column, live)
                    return name, held_out
        return None

    def _given_baseline(self) -> Entry:
        log, path = self._roles, str(self._options.baseline)
        roles = read_baseline(self._options, self._label_name, log.table)
        if "weight" in self._options.columns and not any("weight" in own.names for own in (log, roles or log)):
            raise DataError(f"--weight: neither {self._path} nor {path} has a column {self._options.columns['weight']}")
        held_out_labels = roles.column("label") if roles else None
        is_known = self._options.positive or (roles and roles.positive)
        if "confidence" in log.names and not is_known and not is_binary(log.table[log.names["class"]]):
            raise DataError(f"{path} does not show which class its scores are for; name it with --positive")
        # The baseline's labels decide, since the log's may show a model that has broken.
        if not (roles and held_out_labels is not None and follow(log, roles)):
            settle(log, self._labels, self._times <= np.nanmedian(self._times), self._path, is_baseline=False)
        if roles and held_out_labels is None:
            follow(roles, log)
        for labels in (self._labels, held_out_labels) if log.positive else ():
            if labels is not None and len(classes_of(labels)) > 1 and not holding(labels, str(log.positive)).any():
                raise DataError(f"{path} and {self._path} spell their labels differently; spell them alike")
        entry = baseline_entry(self._options, roles, self._columns)
        known = roles.table if roles else Baseline.load(str(self._options.baseline)).features
        self._features = [name for name in self._features if name in known]
        if roles and self._roles.task != roles.task:
            raise DataError(
                f"{self._options.baseline} looks like a {roles.task} model's rows, and {self._path} does not"
            )
        return entry

    def _own_baseline(self, held_out: tuple[str, str] | None) -> Entry:
        better = "Rows held out at training time are better: see `driftkeel baseline`."
        if held_out and not self._options.outcomes:
            caution = " Training rows flatter the model. " + better if words(held_out[1]) == "train" else ""
            settle(self._roles, self._labels, self._held_out, self._path)
            source = (
                self._options.source(self._path, self._roles)
                | {"where": self._where | dict([held_out])}
                | self._weighted
            )
            self.draft.messages.append(f"The baseline is the rows whose {held_out[0]} is {held_out[1]}.")
            return Entry("baseline", source, "What the model did at training time." + caution)
        versions = Versions.of(self._roles.column("version"), self._times, self._watched)
        if self._options.discover:
            settle(self._roles, self._labels, versions.earliest, self._path)
            self.draft.messages.append(LEARNING)
            return LEARNED
        if held_out:
            self.draft.messages.append(f"The baseline is the rows whose {held_out[0]} is {held_out[1]}.")
            return Entry("baseline", self._saved(self._held_out), "A summary of the held-out rows and their labels.")
        early, keys = versions.earliest, dict[str, object]()
        # An earlier version with few rows is needed whole, since later ones are there to be judged.
        is_whole = versions.later and early.sum() < 2 * ROWS_FOR_A_VERDICT
        until = None if is_whole else baseline_end(self._times[early], self._batches)
        if until is not None:
            early, keys = early & (self._times < until), {"effective_from": iso_time(until)}
        self._watched = versions.serving_rows & ~early if (versions.serving_rows & ~early).any() else self._watched
        rows = self._described(early, versions.in_baseline)
        self.draft.messages.append(f"The baseline is {rows}. If the model was not healthy then, give --baseline.")
        if versions.later:
            self.draft.messages.append(
                f"So {listed(versions.later)} will read drift if it differs from those. "
                "If that is meant, give its held-out rows with --baseline, or run `driftkeel accept`."
            )
        keys = self._saved(early) | keys
        each = [keys | {"version": version} for version in versions.serving] or [keys]
        return Entry("baseline", each if len(each) > 1 else each[0], f"A summary of {rows}. {better}")

    def _described(self, chosen: Bools, versions: list[str]) -> str:
        rows = counted(chosen.sum(), "row") + (f" of version {listed(versions, most=5)}" if versions else "")
        first, last = (iso_time(pick(self._times[chosen])) for pick in (np.nanmin, np.nanmax))
        if first == last:
            return f"the log's {rows} as of now, to compare later ones with"
        return f"the first {rows}, from {first} to {last}"

    def _saved(self, chosen: Bools) -> dict[str, object]:
        roles, file = self._roles, re.sub(r"[^\w-]+", "-", self._name) + "-baseline.json"
        settle(roles, self._labels, chosen, self._path)
        ids = self._options.read_ids((self._path, roles))
        named = {key: roles.column(key) for key in ("score", "class", "weight")}
        named |= {"id": ids[0] if ids else None, "label": self._labels}
        if "confidence" in roles.names:
            named |= {"score": roles.scores(), "class": None}
        if roles.positive and (labels := self._labels) is not None:
            named["label"] = np.where(holding(labels, *classes_of(labels)), holding(labels, roles.positive), np.nan)
        named |= {f"probabilities.{name}": roles.table[column] for name, column in roles.probabilities.items()}
        columns = {key: column for key, column in named.items() if column is not None}
        rows = PredictionRows(roles.task, columns, {name: roles.table[name] for name in self._features}, {})
        negative = negative_label(self._labels, roles.positive)
        self.draft.baselines[file] = replace(rows.only(np.flatnonzero(chosen)).summarised(), negative_label=negative)
        return {"file": file}

    @property
    def _columns(self) -> dict[str, object]:
        """The model's. A weight is its source's own, since the others may lack it."""
        roles = self._roles
        columns = {key: name for key, name in renamed(roles).items() if key != "weight"}
        # Left to its default, the label would be the model's own answer.
        is_taken = "label" in map(str.lower, (*roles.decisions, roles.names.get("class", "")))
        return columns | ({"label": "actual"} if is_taken and self._labels is None else {})

    @property
    def _weighted(self) -> dict[str, object]:
        return {"columns": {"weight": self._roles.names["weight"]}} if "weight" in self._roles.names else {}

    def _logged(self) -> Entry:
        undated = "With no time column, each row is as old as its file. " if "dated_by" in self._predictions else ""
        more = "A glob such as logs/*.csv reads many files." if "file" in self._predictions else ""
        where = {"where": self._where} if self._where else {}
        return Entry("predictions", self._predictions | where | self._weighted, undated + more)

    def _ended(self) -> float | None:
        newest = float(np.nanmax(self._times[self._watched], initial=0))
        current_until = self._batches.overdue if self._batches else newest + DAY
        return None if newest - 1 < self._options.now < current_until else newest

    def _settings(self) -> list[Entry]:
        roles, days = self._roles, self._window_days
        # A score makes a model binary unless it says otherwise.
        unusual = roles.task == "regression" or (roles.task == "multiclass" and "score" in map(words, roles.table))
        entries = [
            Entry("columns", self._columns, "Where your names differ from id, time, score, class and label."),
            Entry("positive", roles.positive, "The label that the score is the probability of."),
            Entry("task", roles.task if unusual else None),
            Entry("features", self._features, "These explain a drift, and the trainer fits on them. List only inputs."),
            Entry("window", days and f"{days}d", "How far back each verdict looks. A week holds too few rows."),
        ]
        return [entry for entry in entries if entry.value]

    def _report(self) -> None:
        roles = self._roles
        columns = [f"{key} in {name.strip() or 'the column without a name'}" for key, name in roles.names.items()]
        columns += [f"probabilities of {listed(list(roles.probabilities))}"] if roles.probabilities else []
        self.draft.messages += [
            f"Found a {roles.task} model in {counted(self._times.size, 'row')}: {', '.join(columns)}.",
            "If a column is the wrong one, change it under `columns`.",
        ]
        if self._options.is_cut(self._path):
            self.draft.messages.append("Those are only its newest rows.")
        if lists := [path for path in roles.ragged if output_name(roles).startswith(f"{path}[")]:
            self.draft.messages.append(f"{min(lists)} holds several predictions in some rows; only one is watched.")
        if "weight" not in roles.names and "weight" in map(words, roles.unused):
            self.draft.messages.append("The column weight is taken for an input. If it weights rows, see --weight.")
        if self._batches:
            self.draft.messages.append(self._batches.sentence(self._window_days))
        if "time" not in roles.names:
            named = roles.named_as_times()
            which = f"{listed(named)} cannot be read as times (see --time-format)" if named else "No column holds times"
            self.draft.messages.append(f"{which}, so each row counts as made when its file was written.")
        self.draft.messages += [
            f"The column {name} is the model's own decision, so it is no label." for name in roles.decisions
        ]
        if self._labels is None and roles.unusable_label:
            self.draft.messages.append(f"{roles.label_fault(self._path)}. Until then only PSI is watched.")
        elif self._labels is None:
            self.draft.messages.append("There are no labels, so only PSI is watched. See --label and --outcomes.")
        if "model" in roles.names and not self._options.discover:
            others = "--name picks another, and --discover takes all"
            self.draft.messages.append(f"The file has several models. This is {self._name}; {others}.")
        self.draft.messages += [
            f"The config reads an address from ${name}, so set that." for name in sorted(self._options.variables)
        ]
