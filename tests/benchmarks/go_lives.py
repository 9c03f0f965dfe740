"""Healthy go-lives at random times among the New York flights of 2013, each replayed for its first days.

python -m tests.benchmarks.go_lives DIR
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from driftkeel.summaries.window import DAY, HOUR, WEEK
from driftkeel.times import iso_time
from tests.benchmarks.shift import SETTINGS, Stream
from tests.support.files.logs import write_config
from tests.support.simulated.traffic import kinds, write_parquet


def alerts(folder, stream, start, past):
    kept = (stream.times > start - past) & (stream.times < start + WEEK)
    output = "score" if stream.baseline.scores else "class"
    write_parquet(folder / "log.parquet", {"time": stream.times[kept], output: stream.values[kept]})
    stream.baseline.save(folder / "baseline.json")
    baseline = {"file": "baseline.json", "effective_from": iso_time(start)}
    model = {"baseline": baseline, "predictions": {"file": "log.parquet"}, "timezone": SETTINGS.zone}
    return kinds(write_config(folder, {"m": model}), start + HOUR, start + (4 if past else 7) * DAY - HOUR, 2 * HOUR)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--go-lives", type=int, default=20)
    options = parser.parse_args()
    print("| Stream | Past | Go-lives | With any alert |\n|---|---|--:|--:|")
    for column in ("carrier", "score"):
        stream = Stream.read(options.data, column)
        starts = np.random.default_rng(1).uniform(stream.live, stream.times[-1] - WEEK, options.go_lives).round()
        for name, past in (("five weeks", 5 * WEEK), ("none", 0)):
            with tempfile.TemporaryDirectory() as folder:
                found = {iso_time(start): alerts(Path(folder), stream, start, past) for start in starts}
            loud = {start: raised for start, raised in found.items() if raised}
            print(f"| {column} | {name} | {starts.size} | {len(loud)} {loud or ''} |", flush=True)


if __name__ == "__main__":
    main()
