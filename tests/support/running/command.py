"""The `driftkeel` command, run as a user runs it."""

import os
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

DRIFTKEEL = [sys.executable, "-m", "driftkeel"]


def driftkeel(*words, cwd=None, env=None, timeout=120, **options):
    result = subprocess.run(
        [*DRIFTKEEL, *map(str, words)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result


class Exposition:
    """Samples in Prometheus's text format."""

    def __init__(self, text):
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def find(self, name, **labels):
        return [sample for sample in self.samples if sample.name == name and labels.items() <= sample.labels.items()]

    def value(self, name, **labels):
        """The value of the only matching series, or None where there is none."""
        found = self.find(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def state(self, signal, **labels):
        current = [s.labels["state"] for s in self.find("driftkeel_signal_state", signal=signal, **labels) if s.value]
        assert len(current) <= 1, current
        return current[0] if current else None
