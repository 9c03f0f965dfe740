"""`driftkeel backtest`, as a function."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from driftkeel.config.moments import moment_for
from driftkeel.config.values import parse_duration
from driftkeel.errors import ConfigError
from driftkeel.python_api.config_dict import ConfigLike, duration_text, opened
from driftkeel.replay.backtest import replay, schedule, with_past_models
from driftkeel.replay.events import Event, Track
from driftkeel.replay.report import tracks_html, tracks_json


@dataclass(frozen=True, repr=False)
class Backtest:
    """A track for each version of each model."""

    tracks: tuple[Track, ...]

    @property
    def events(self) -> list[Event]:
        """Those of all tracks, oldest first."""
        return sorted((event for track in self.tracks for event in track.events), key=lambda event: event.at)

    def to_dict(self) -> dict[str, Any]:
        """What `driftkeel backtest --format json` prints."""
        return tracks_json(self.tracks)

    def __iter__(self) -> Iterator[Track]:
        return iter(self.tracks)

    def __len__(self) -> int:
        return len(self.tracks)

    def __getitem__(self, index: int) -> Track:
        return self.tracks[index]

    def __repr__(self) -> str:
        return "\n".join(line for track in self.tracks for line in (track.summary, *track.caveats))

    def _repr_html_(self) -> str:
        return tracks_html(self.tracks, layout="cell.html")


def backtest(
    config: ConfigLike,
    start: date | str | float | None = None,
    end: date | str | float | None = None,
    step: timedelta | str | None = None,
) -> Backtest:
    """When each model would have paged, warned and retrained. `config` is as for `check`.

    By default it steps by a seventh of the window, from the first full window to the end of the log.
    """
    seconds = None if step is None else _seconds(step)
    with opened(config) as given:
        first, last = moment_for(given, start), moment_for(given, end)
        settings = with_past_models(given, first, last)
        tracks = replay(settings, schedule(settings, first, last, seconds, time.time()))
    return Backtest(tuple(tracks))


def _seconds(step: object) -> float:
    try:
        seconds = parse_duration(duration_text(step))
    except ValueError as error:
        raise ConfigError(f"step: {error}") from None
    if not seconds:
        raise ConfigError("step: must be longer than 0")
    return seconds
