"""Every metric by name. Rules, dashboards and docs are tested against this list."""

from importlib import import_module

from driftkeel.metrics.metric import Metric
from driftkeel.signals.registry import DETECTORS


def declared(*packages):
    modules = (import_module(f"driftkeel.{package}.metrics") for package in packages)
    return [metric for module in modules for metric in vars(module).values() if isinstance(metric, Metric)]


OF_VERDICTS = declared(*(f"signals.{name}" for name in (*DETECTORS, "input")), "verdict", "insight")
OF_SERVICE = declared("service")
CATALOG = {metric.name: metric for metric in (*OF_VERDICTS, *OF_SERVICE)}
