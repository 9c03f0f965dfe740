"""Numbers, times and lists as people read them."""

import math
from datetime import UTC, datetime


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0, 0.0004, 0.031, 0.34)]
    ['0%', 'under 0.1%', '3.1%', '34%']
    """
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def figure(value: float | None, spec: str) -> str:
    """A number in the given format, or a dash where it is unknown."""
    return "-" if value is None else format(value, spec)


def printable(text: str) -> str:
    """Text with a space for each control character."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def counted(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if round(amount) == 1 else 's'}"


def moment(time: float, now: float = math.inf, seconds: bool = False) -> str:
    """As the alert rules write a time. The year is left out within half a year of now.

    >>> moment(86400 * 5 + 6000, now=86400 * 70), moment(0, now=86400 * 200), moment(5, seconds=True)
    ('Tue 6 Jan 01:40 UTC', 'Thu 1 Jan 1970 00:00 UTC', 'Thu 1 Jan 1970 00:00:05 UTC')
    """
    when = datetime.fromtimestamp(time, UTC)
    year = " %Y" if abs(now - time) > 182 * 86400 else ""
    return when.strftime(f"%a {when.day} %b{year} %H:%M{':%S' * seconds} UTC")


def stretch(start: float, end: float | None, now: float) -> str:
    """
    >>> stretch(0, None, now=9000), stretch(0, 3600, now=9000)
    ('since Thu 1 Jan 00:00 UTC', 'from Thu 1 Jan 00:00 UTC to Thu 1 Jan 01:00 UTC')
    """
    return f"since {moment(start, now)}" if end is None else f"from {moment(start, now)} to {moment(end, now)}"


def midnight(day: str) -> float:
    """In UTC, of a date in ISO form."""
    return datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()


def moment_or_day(time: float, day: str | None, now: float) -> str:
    """The day alone, for a time that was written as a date.

    >>> moment_or_day(-3600, "1970-01-01", now=0)
    'Thu 1 Jan'
    """
    if day is None:
        return moment(time, now)
    return moment(midnight(day), now).removesuffix(" 00:00 UTC")


def duration(seconds: float) -> str:
    """In the largest unit that it is about one of, or at least two.

    >>> [duration(3600 * hours) for hours in (169, 60, 36, 1, 0.005)]
    ['7 days', '2.5 days', '36 hours', '1 hour', '18 seconds']
    """
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if abs(seconds - round(seconds / size) * size) < 0.03 * seconds:
            return counted(seconds / size, unit)
        if seconds > 2 * size:
            return f"{seconds / size:.1f} {unit}s"
    return counted(seconds, "second")


def amount(value: float) -> str:
    """Three digits, and no exponent for what people count.

    >>> [amount(value) for value in (0.30000001, 1250, 25_000, 1_500_000, -2e9)]
    ['0.3', '1,250', '25k', '1.5M', '-2B']
    """
    for suffix, size, least in (("T", 1e12, 1e12), ("B", 1e9, 1e9), ("M", 1e6, 1e6), ("k", 1e3, 1e4)):
        if least * 0.9995 <= abs(value) < 1e15:
            return f"{value / size:.3g}{suffix}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def listed(items: list[str], most: int = 3) -> str:
    """
    >>> listed(["a", "b"]), listed(list("abcde"))
    ('a and b', 'a, b, c and 2 more')
    """
    shown = items if len(items) <= most else [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
