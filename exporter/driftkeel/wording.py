"""Numbers, times and ranges as people read them."""

from datetime import UTC, datetime

from driftkeel.summaries.grid import TOLERANCE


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


def range_name(low: float | None, high: float | None) -> str:
    """The numbers in `(low, high]`.

    >>> range_name(None, 0.05), range_name(0.12341, 0.12349), range_name(0.29999997, 0.30000003)
    ('up to 0.05', '0.1234 to 0.1235', '0.3')
    """
    if low is None or high is None:
        return f"over {_number(low)}" if low is not None else "any" if high is None else f"up to {_number(high)}"
    if high - low <= max(abs(high) * 3 * TOLERANCE, 1e-20):
        return _number((low + high) / 2, 6)
    digits = next((digits for digits in range(3, 8) if _number(low, digits) != _number(high, digits)), 8)
    return f"{_number(low, digits)} to {_number(high, digits)}"


def _number(value: float, digits: int = 3) -> str:
    if abs(value) < 1e-20:
        return "0"
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value:.{digits}g}"
