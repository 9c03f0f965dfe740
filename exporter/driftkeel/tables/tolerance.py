"""How many faulty rows earn a note, and how many an error."""

from driftkeel.errors import DataError


def is_few(faulty: float, rows: float) -> bool:
    return faulty <= min(2 + rows / 1000, rows / 2)


def tolerate(place: str, faulty: float, rows: float, fault: str, mend: str, handling: str) -> list[str]:
    """A note on a few faulty rows, such as a crash or a footer leaves. Any more are an error."""
    if not faulty:
        return []
    problem = f"{place}: {faulty:,.0f} of {rows:,.0f} rows {fault}"
    if not is_few(faulty, rows):
        raise DataError(f"{problem}; {mend}")
    return [f"{problem}, and {handling}; {mend}"]
