"""A simulated model with nights and weekends, whose log can be written with a bad deploy in it."""

from pathlib import Path

import numpy as np

from driftkeel.atomic import write_atomically
from driftkeel.summaries.window import DAY, HOUR

DECISIONS = ("ALLOW", "REVIEW", "BLOCK")
HELD_OUT_MIX = (0.75, 0.15, 0.10)

_DAY_MIX, _NIGHT_MIX, _BROKEN_MIX = (0.78, 0.14, 0.08), (0.65, 0.19, 0.16), (0.20, 0.10, 0.70)
_DAY_POSTS, _NIGHT_POSTS, _WEEKEND_SHARE = 260, 160, 0.75
_HOURS_KEPT = 15 * 24


def write_log(path: Path, now: float, broken: tuple[float, float] = (0, 0)) -> None:
    """The last weeks up to `now`. It is the same each time, but for the decisions made between the `broken` times."""
    running = int(now // HOUR)
    lines = [line for hour in range(running - _HOURS_KEPT, running + 1) for line in _lines_of(hour, now, broken)]
    write_atomically(path, "\n".join(["time,class", *lines, ""]).encode())


def _lines_of(hour: int, now: float, broken: tuple[float, float]) -> list[str]:
    random = np.random.default_rng(hour)
    # 1970 began on a Thursday.
    is_day, is_weekend = 7 <= hour % 24 < 21, (hour * HOUR // DAY + 3) % 7 >= 5
    posts = random.poisson((_DAY_POSTS if is_day else _NIGHT_POSTS) * (_WEEKEND_SHARE if is_weekend else 1))
    times = np.sort((hour + random.random(posts)) * HOUR).astype(np.int64)
    sound, faulty = (
        random.choice(DECISIONS, posts, p=mix) for mix in (_DAY_MIX if is_day else _NIGHT_MIX, _BROKEN_MIX)
    )
    decisions = np.where((broken[0] <= times) & (times <= broken[1]), faulty, sound)
    return [f"{time},{made}" for time, made in zip(times.tolist(), decisions.tolist(), strict=True) if time <= now]
