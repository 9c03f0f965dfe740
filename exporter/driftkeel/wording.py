"""Numbers, times and lists as people read them."""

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


def moment(time: float, now: float) -> str:
    """A weekday within the last six days, a date before that.

    >>> moment(86400 * 5 + 6000, now=86400 * 7), moment(0, now=86400 * 7)
    ('Tue 01:40 UTC', '1970-01-01 00:00 UTC')
    """
    return datetime.fromtimestamp(time, UTC).strftime(
        "%a %H:%M UTC" if now - time < 6 * 86400 else "%Y-%m-%d %H:%M UTC"
    )


def listed(items: list[str], most: int = 3) -> str:
    """
    >>> listed(["a", "b"]), listed(list("abcde"))
    ('a and b', 'a, b, c and 2 more')
    """
    shown = items if len(items) <= most else [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
