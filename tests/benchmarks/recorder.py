"""What a Recorder costs an app, beside prometheus-client's own metrics: python -m tests.benchmarks.recorder"""

import time
import timeit

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram

from driftkeel import Recorder


def main():
    registry = CollectorRegistry()
    bare, labeled = Counter("bare", "", registry=registry), Counter("labeled", "", ["class"], registry=registry)
    histogram = Histogram("score", "", buckets=np.arange(1, 11) / 10, registry=registry)
    scores, classes = Recorder("scores", registry=registry), Recorder("classes", registry=registry)
    batch = np.random.default_rng(0).random(10_000)
    single = batch[0]
    calls = {
        "counter.inc()": (bare.inc, 1),
        'counter.labels("spam").inc()': (lambda: labeled.labels("spam").inc(), 1),
        "histogram.observe(0.83)": (lambda: histogram.observe(0.83), 1),
        "recorder.predicted(0.83)": (lambda: scores.predicted(0.83), 1),
        "the same with a numpy float": (lambda: scores.predicted(single), 1),
        'recorder.predicted("spam")': (lambda: classes.predicted("spam"), 1),
        "recorder.predicted(array), per score": (lambda: scores.predicted(batch), batch.size),
        "recorder.observed(0.83, 1)": (lambda: scores.observed(0.83, 1), 1),
    }
    for name, (call, size) in calls.items():
        best = min(timeit.repeat(call, timer=time.process_time, number=50_000 // size, repeat=7))
        print(f"{name:40}{best / 50_000 * 1e6:6.2f} µs")


if __name__ == "__main__":
    main()
