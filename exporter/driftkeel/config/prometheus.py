"""The Prometheus server, and the counters and histograms that predictions are read from."""

from driftkeel.config.http import HttpAccess, HttpUrl
from driftkeel.config.values import Settings, Text


class Prometheus(HttpAccess):
    url: HttpUrl
    replica_label: Text | None = None


class CounterSource(Settings):
    counter: Text
    by: Text


class HistogramSource(Settings):
    histogram: Text
