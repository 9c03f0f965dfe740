"""The verdict on one table against another, with no times."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from driftkeel.errors import ConfigError, DataError
from driftkeel.evaluate.check import check_config
from driftkeel.python_api.config_dict import ConfigDict
from driftkeel.signals.signal import State
from driftkeel.summaries.window import HOUR
from driftkeel.tables.fields import find_column
from driftkeel.tables.frames import Frame
from driftkeel.verdict.verdict import Verdict

_NAME = "model"
_NOT_TAKEN = ("baseline", "predictions", "window", "retrain")


def compare(reference: object, current: object, **model_keys: Any) -> Verdict:
    """Judge `current` against `reference`. Each is a pandas, Polars or Arrow table, and all of its rows count.

    `model_keys` are a model's keys in the config, such as `columns`, `features` and `thresholds`.
    Raises DataError where the predictions cannot be read.
    """
    if key := next((key for key in _NOT_TAKEN if key in model_keys), None):
        raise ConfigError(f"{key}: compare judges two whole tables, so it has no such key; use check")
    columns = model_keys.get("columns") or {}
    if isinstance(columns, Mapping):
        columns = {key: name for key, name in columns.items() if key not in ("time", "label_time", "model")}
    if isinstance(outcomes := model_keys.get("outcomes"), Mapping):
        model_keys["outcomes"] = {**outcomes, "delay": 0}
    # The rows are one batch, in a window that is too short to have nights or weekends.
    now = time.time() // HOUR * HOUR
    with ConfigDict(hidden=["label_time"]) as reader:
        held_out = reader.file_for(reference, "reference", "reference")
        batch = reader.file_for(current, "current", "current")
        sources = {"baseline": {"file": held_out}, "predictions": {"file": batch, "dated_by": "file"}}
        try:
            config = reader.parse({"models": {_NAME: model_keys | sources | {"columns": columns, "window": "1h"}}})
        except ConfigError as error:
            raise ConfigError(str(error).replace(f"models.{_NAME}.", "")) from None
        os.utime(batch, (now, now))
        (verdict,) = check_config(config, now)
    if verdict.psi.state is State.ERROR:
        raise DataError(verdict.psi.detail)
    signals = {name: replace(signal, onset=None, is_dated=False) for name, signal in verdict.signals.items()}
    notes, label = verdict.notes, config.models[_NAME].columns.label
    if verdict.outcome is None and _has_column(reference, label) and not _has_column(current, label):
        lacks = f"the reference frame has labels and the current frame has no column {label}"
        notes += (f"{lacks}, so outcomes are not judged; if it has them, give the column one name in both",)
    return replace(verdict, signals=signals, notes=notes, insight=replace(verdict.insight, since_onset=None))


def _has_column(table: object, name: str) -> bool:
    frame = Frame.of(table)
    return frame is not None and find_column(name, frame.names) is not None
