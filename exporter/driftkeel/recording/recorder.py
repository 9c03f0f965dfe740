"""Counts a model's predictions and outcomes in the app's own Prometheus metrics."""

import logging
import math
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from prometheus_client import REGISTRY, CollectorRegistry

from driftkeel.recording.counters import MOST_CLASSES, series_of
from driftkeel.recording.series import ERROR_BOUNDS, OUTPUT_BOUNDS, SCORE_BOUNDS, Result, range_label
from driftkeel.recording.values import Value, is_blank, number_of, values_in
from driftkeel.summaries.names import MISSING, NEGATIVE_LABELS, OTHER, POSITIVE_LABELS, TWINS, class_name
from driftkeel.summaries.precision import CLIP, SLACK, TOLERANCE

log = logging.getLogger(__name__)

_MOST_BUCKETS = 500
_TRUTHS = dict.fromkeys(POSITIVE_LABELS, 1.0) | dict.fromkeys(NEGATIVE_LABELS, 0.0)
_class_name = lru_cache(4 * MOST_CLASSES, typed=True)(class_name)


class _Ranges:
    def __init__(self, bounds: tuple[float, ...]) -> None:
        # 0.3 as a float32 is a little more than 0.3.
        self._limits = [bound + abs(bound) * TOLERANCE for bound in bounds]
        self.labels = [range_label(*ends) for ends in pairwise((-math.inf, *bounds, math.inf))]

    def label_of(self, number: float) -> str:
        return self.labels[bisect_left(self._limits, number)]


_ranges = lru_cache(64)(_Ranges)


class Recorder:
    """Records one version of one model. `predicted` and `observed` never raise, and any thread may call them.

    Floats are scores or a regression's outputs, and text, booleans and integers are classes, unless `task` says
    otherwise. `classes`, and the ranges between your own `buckets`, are exposed at zero from the start.

    >>> recorder = Recorder("churn", version="v7", registry=CollectorRegistry())
    >>> recorder.predicted(0.83)
    >>> recorder.observed(0.83, label=1)
    """

    def __init__(
        self,
        model: str,
        version: str | int | None = None,
        *,
        task: Literal["binary", "multiclass", "regression"] | None = None,
        classes: Iterable[object] = (),
        buckets: Iterable[float] = (),
        registry: CollectorRegistry = REGISTRY,
    ) -> None:
        version, bounds = "" if version is None else str(version), tuple(sorted(set(map(float, buckets))))
        known = [class_name(value) for value in values_in(classes)]
        if not (isinstance(model, str) and model.strip() and (model + version).isprintable()):
            raise ValueError("a Recorder needs the model's name, and any version, as printable text")
        if task not in (None, "binary", "multiclass", "regression"):
            raise ValueError("task must be binary, multiclass or regression")
        if len(bounds) > _MOST_BUCKETS or not all(map(math.isfinite, bounds)):
            raise ValueError(f"buckets must be at most {_MOST_BUCKETS} finite numbers")
        self._model, self._task = model, task or ("multiclass" if known and not bounds else None)
        # Whether a whole number is a number, and not a class. None until a value shows it.
        self._has_numbers = self._task != "multiclass" if self._task or bounds else None
        self._outputs, self._errors = _ranges(bounds or OUTPUT_BOUNDS), _ranges(ERROR_BOUNDS)
        self._series = series_of(registry, model, version)
        self._warned: set[str] = set()
        for name in known if self._task == "multiclass" else ():
            self._series.predictions["", self._class_label(name)].inc(0)
            for result in (Result.RIGHT, Result.WRONG):
                self._series.outcomes["", result, self._class_label(name)].inc(0)
        for bound in bounds or (SCORE_BOUNDS if task == "binary" else ()):
            self._series.predictions[self._outputs.label_of(bound), MISSING].inc(0)

    def predicted(self, prediction: object) -> None:
        """Count a score, an output or a class, or each of many. None and NaN count as missing."""
        try:
            if isinstance(prediction, float) and self._has_numbers and math.isfinite(prediction):
                self._series.predictions[self._outputs.label_of(float(prediction)), MISSING].inc()
            elif type(prediction) is str:
                self._series.predictions[self._labels_of(prediction)].inc()
            else:
                counts: dict[tuple[str, str], int] = {}
                for labels in map(self._labels_of, values_in(prediction)):
                    counts[labels] = counts.get(labels, 0) + 1
                for labels, count in counts.items():
                    self._series.predictions[labels].inc(count)
        except Exception as error:  # noqa: BLE001
            self._warn(f"a prediction was not recorded: {type(error).__name__}")

    def observed(self, prediction: object, label: object) -> None:
        """Count what was predicted against what happened, or each of many pairs. A blank label counts nothing."""
        try:
            if type(prediction) is float and type(label) is int and math.isfinite(prediction):
                self._observe(prediction, label)
                return
            predictions, labels = values_in(prediction), values_in(label)
            if len(predictions) != len(labels):
                self._unusable("observed needs as many labels as predictions", len(labels))
                return
            for one, truth in zip(predictions, labels, strict=True):
                if truth is not None:
                    self._observe(one, truth)
        except Exception as error:  # noqa: BLE001
            self._warn(f"an outcome was not recorded: {type(error).__name__}")

    def _labels_of(self, value: Value) -> tuple[str, str]:
        output = self._output(value)
        if isinstance(output, float):
            return self._outputs.label_of(output), MISSING
        if output == MISSING:
            self._warn("a prediction is neither one class nor one finite number, and counts as missing")
        return "", self._class_label(output)

    def _output(self, value: Value) -> float | str:
        """A number, or the name of a class."""
        if self._task is None and type(value) in (int, float):
            if isinstance(value, float) and not value.is_integer():
                self._has_numbers = True
            elif self._has_numbers is None:
                self._has_numbers = isinstance(value, float)
        if self._has_numbers and (self._task or not isinstance(value, str | bool)):
            number = number_of(value)
            return MISSING if number is None else number
        return _class_name(value)

    def _observe(self, prediction: Value, label: Value) -> None:
        output = self._output(prediction)
        if isinstance(output, str):
            self._observe_class(output, _class_name(label))
        elif (truth := number_of(label)) is not None or (truth := _TRUTHS.get(str(label).strip().lower())) is not None:
            self._observe_number(output, truth)
        elif not is_blank(label):
            self._unusable("a score's label must be 1 or 0, true or false, or yes or no, and an output's a number")

    def _observe_class(self, predicted: str, label: str) -> None:
        if predicted == MISSING:
            self._unusable("a label came with a prediction that is neither one class nor one finite number")
        elif label != MISSING:
            result = Result.RIGHT if label in (predicted, TWINS.get(predicted)) else Result.WRONG
            self._series.outcomes["", result, self._class_label(label)].inc()

    def _observe_number(self, output: float, label: float) -> None:
        if self._task != "regression" and label in (0, 1) and -SLACK <= output <= 1 + SLACK:
            result = Result.POSITIVE if label else Result.NEGATIVE
            loss = -math.log(min(max(output if label else 1 - output, CLIP), 1 - CLIP))
            span = self._outputs.label_of(output)
        elif self._task == "binary":
            self._unusable("a binary model's scores must lie between 0 and 1, and its labels be 1 or 0")
            return
        else:
            # One absurd error would otherwise leave the sum too large for any other to change it.
            loss = min(abs(output - label), 2 * ERROR_BOUNDS[-1])
            result, span = Result.OVER if output > label else Result.UNDER, self._errors.label_of(loss)
        self._series.outcomes[span, result, MISSING].inc()
        self._series.loss[result,].inc(loss)

    def _class_label(self, name: str) -> str:
        label = self._series.class_label(name)
        if label is OTHER:
            self._warn(f'classes past the first {MOST_CLASSES:,} count as {OTHER}; for numbers, set task="regression"')
        return label

    def _unusable(self, why: str, count: int = 1) -> None:
        self._warn(why)
        self._series.outcomes["", Result.UNUSABLE, MISSING].inc(count)

    def _warn(self, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            log.warning("%s: %s", self._model, problem)
