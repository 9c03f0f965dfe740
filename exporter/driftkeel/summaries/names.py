"""One spelling for each class, category and label, however a file or database wrote it."""

import re
from collections.abc import Container, Mapping

from driftkeel.wording import listed

MISSING = ""
OTHER = "(other)"
NO_VERSION = "(none)"

POSITIVE_LABELS = frozenset({"1", "true", "t", "yes", "y"})
NEGATIVE_LABELS = frozenset({"0", "false", "f", "no", "n"})
# What programs write for "no value" in a column of numbers, times or binary labels, in lower case.
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n", "-"})

# SQLite, MySQL and many programs store a boolean as a number.
TWINS = {"true": "1", "false": "0", "1": "true", "0": "false"}

_ROWS_TO_DOUBT = 10
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")
# "NA" and "None" are real categories too often to read as missing.
_BLANK_CLASSES = frozenset({"", "nan", "NaN", "<NA>", "NULL", "\\N"})


def class_name(value: object) -> str:
    """The name under which a class is counted.

    >>> [class_name(value) for value in (1.0, " spam ", "TRUE", None, "007")]
    ['1', 'spam', 'true', '', '007']
    """
    text = "" if value is None else str(value).strip()
    if text in _BLANK_CLASSES:
        return MISSING
    if text.lower() in ("true", "false"):
        return text.lower()
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else text


def as_known(name: str, known: Container[str]) -> str:
    """A class as the baseline spells it.

    >>> [as_known(name, {"true", "false"}) for name in ("1", "false", "2")]
    ['true', 'false', '2']
    """
    return TWINS[name] if name in TWINS and name not in known and TWINS[name] in known else name


def class_mismatch(known: Mapping[str, float], seen: Mapping[str, float]) -> str | None:
    """Says so if none of the rows seen has a known class, which is a misspelling far more often than a change.

    >>> class_mismatch({"spam": 30, "ham": 70}, {"SPAM": 19, "id-7": 1})
    "no class in common with the baseline: 'SPAM' against 'ham' and 'spam'; spell them alike"
    """
    named = {name: rows for name, rows in seen.items() if name != MISSING and rows}
    if sum(named.values()) < _ROWS_TO_DOUBT or any(known.get(name) for name in named):
        return None

    def commonest(counts: Mapping[str, float], above: float) -> str:
        names = sorted(counts.keys() - {MISSING, OTHER}, key=lambda name: (-counts[name], name))
        return listed([repr(name[:40]) for name in names if counts[name] > above])

    # A value that occurs once may be an id, in a column that was mistaken for the class.
    sides = f"{commonest(named, 1) or 'other values'} against {commonest(known, 0)}"
    return f"no class in common with the baseline: {sides}; spell them alike"


def binary_label(value: object) -> bool | None:
    """Whether a label is positive, or None where it is blank. Any other spelling raises ValueError."""
    name = class_name(value).lower()
    if name in BLANKS:
        return None
    if name not in POSITIVE_LABELS | NEGATIVE_LABELS:
        raise ValueError("not a binary label")
    return name in POSITIVE_LABELS
