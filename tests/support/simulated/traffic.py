"""A classifier's traffic with nights and weekends, and what driftkeel makes of it. Day 0 is a Monday."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import duckdb
import numpy as np

import driftkeel
from driftkeel.config.loading import load_config
from driftkeel.replay.backtest import replay
from tests.support.files.logs import write_config

HOUR, DAY = 3600, 86400
MONDAY = datetime(2025, 2, 3, tzinfo=UTC).timestamp()
CLASSES = np.array(["news", "shop", "work", "play", "spam"])
SPAM = 4
_BY_DAY, _BY_NIGHT, _AT_WEEKENDS = np.array([[22, 18, 42, 8, 10], [18, 17, 7, 48, 10], [18, 34, 6, 32, 10]]) / 100


def at(day, hour=0.0):
    return MONDAY + day * DAY + hour * HOUR


def hour_of(times):
    return (times - MONDAY) % DAY / HOUR


def is_weekend(times):
    return (times - MONDAY) // DAY % 7 >= 5


def in_office(times):
    return ~is_weekend(times) & (hour_of(times) >= 9) & (hour_of(times) < 17)


@dataclass(frozen=True)
class Traffic:
    times: np.ndarray
    # Indexes of CLASSES.
    answers: np.ndarray
    versions: np.ndarray | None = None

    @classmethod
    def of(cls, days, per_hour=300, seed=0, first_day=0, holiday=None):
        """`per_hour` is a weekday's peak."""
        random = np.random.default_rng(seed)
        times = np.sort(random.integers(at(first_day), at(days), per_hour * 24 * (days - first_day))) + 0.0
        awake = np.sin(np.pi * (hour_of(times) - 1) / 24) ** 2
        free = is_weekend(times) | ((times - MONDAY) // DAY == holiday)
        kept = random.random(times.size) < (0.1 + 0.9 * awake) * np.where(free, 0.6, 1)
        mixes = awake[:, None] * np.where(free[:, None], _AT_WEEKENDS, _BY_DAY) + (1 - awake[:, None]) * _BY_NIGHT
        return cls(times, (random.random((times.size, 1)) > mixes.cumsum(axis=1)[:, :-1]).sum(axis=1)).where(kept)

    @classmethod
    def batches(cls, days, hour=3, rows=2000):
        usual = cls.of(7).answers
        times = np.repeat([at(day, hour) for day in days], rows)
        return cls(times, np.random.default_rng(0).choice(usual, times.size))

    def where(self, keep):
        return Traffic(self.times[keep], self.answers[keep], None if self.versions is None else self.versions[keep])

    def between(self, start, end=np.inf):
        return (self.times > start) & (self.times <= end)

    def some(self, share):
        return np.random.default_rng(round(share * 1000)).random(self.times.size) < share

    def spoiled(self, where, share=0.55, answer=SPAM):
        return replace(self, answers=np.where(where & self.some(share), answer, self.answers))

    def served_by_v2(self, where):
        return replace(self, versions=np.where(where, "v2", "v1"))

    def __add__(self, other):
        return Traffic(np.append(self.times, other.times), np.append(self.answers, other.answers))

    def columns(self, output="class"):
        """As scores, each class has a fifth of the range."""
        scores = (self.answers + np.random.default_rng(0).random(self.answers.size)) / CLASSES.size
        columns = {"class": CLASSES[self.answers], "score": scores, "regression": np.exp(4 * scores)}
        named = {"time": self.times, "class" if output == "class" else "score": columns[output]}
        return named | ({} if self.versions is None else {"version": self.versions})


HELD_OUT = Traffic.of(14, per_hour=100, seed=99)
VERSIONS = [{"file": "baseline.parquet", "version": version} for version in ("v1", "v2")]


def write_parquet(path, columns):
    with duckdb.connect() as connection:
        connection.register("log", columns)
        connection.table("log").write_parquet(str(path))


def configure(folder, log, held_out=HELD_OUT, output="class", **model):
    write_parquet(folder / "log.parquet", log.columns(output))
    write_parquet(folder / "baseline.parquet", held_out.columns(output))
    own = {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}}
    return write_config(folder, {"m": own | ({"task": output} if output == "regression" else {}) | model})


def verdict(config, moment):
    (only,) = driftkeel.check(config, moment)
    return only


def events(config, start, end, step=HOUR):
    """Each as `kind:signals` and its hours after the start."""
    tracks = replay(load_config(config), np.arange(start, end + 1, step).tolist())
    found = sorted((event for track in tracks for event in track.events), key=lambda event: event.at)
    return [(f"{event.kind}:{'+'.join(event.signals)}", (event.at - start) / HOUR) for event in found]


def kinds(config, start, end, step=HOUR):
    return [kind for kind, _ in events(config, start, end, step)]
