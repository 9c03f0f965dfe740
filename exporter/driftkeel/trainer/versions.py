"""Names for the trainer's models."""

import re
from collections.abc import Collection

# The hash that stands in for a baseline without a version, and the names that release 0.1.0 gave.
_UNNAMED = re.compile(r"[0-9a-f]{8}|\d{8}-\d{6}-[0-9a-f]{4}")


def next_version(current: str | None, saved: Collection[str]) -> str:
    """The deployed model's name with a count of its retrains. One that was `saved` before is never given again.

    >>> next_version("v7", []), next_version("v7.9", ["v7.9"]), next_version("v7", ["v7.1", "v7.2"])
    ('v7.1', 'v7.10', 'v7.3')
    >>> next_version("2.3", []), next_version("9c1f03ab", []), next_version("20270102-131245-9172", ["v1.1"])
    ('2.3.1', 'v1.1', 'v1.2')
    """
    stem = "v1" if not current or (_UNNAMED.fullmatch(current) and not current.isdigit()) else current
    stem = re.sub(r"\.\d+$", "", stem) if stem in saved else stem
    counts = [int(match[1]) for name in saved if (match := re.fullmatch(rf"{re.escape(stem)}\.(\d+)", name))]
    return f"{stem}.{max(counts, default=0) + 1}"
