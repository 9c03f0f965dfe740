"""Every signal, in the order in which they are shown."""

from typing import Any

from driftkeel.signals.detector import Detector
from driftkeel.signals.outcome.detector import OutcomeDetector
from driftkeel.signals.psi.detector import PsiDetector
from driftkeel.signals.shift.detector import ShiftDetector

_ALL: list[type[Detector[Any]]] = [PsiDetector, ShiftDetector, OutcomeDetector]

DETECTORS = {detector.name: detector for detector in _ALL}
