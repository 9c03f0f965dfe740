"""One spelling for each class, category and label, however a file or database wrote it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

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


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, Unicode form or kind of space."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFD", name).casefold())


def unmistakable(known: Collection[str]) -> list[str]:
    """The names that no other folds to, so that any way of writing them is theirs."""
    rivals = Counter(map(folded, set(known)))
    return [name for name in known if rivals[folded(name)] == 1]


def as_known(names: Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """Classes as the baseline spells them.

    >>> as_known(["1", "SPAM", "us", "Us", "2"], ["true", "Spam", "US", "us"])
    ('true', 'Spam', 'us', 'Us', '2')
    """
    exact = set(known)
    if exact.issuperset(names):
        return tuple(names)
    alike = {folded(name): name for name in unmistakable(exact)}
    return tuple(name if name in exact else alike.get(TWINS.get(name) or folded(name), name) for name in names)


def is_positive(label: object, positive: str) -> bool:
    known = class_name(positive)
    return as_known([class_name(label)], [known]) == (known,)


def class_mismatch(known: Mapping[str, float], seen: Mapping[str, float]) -> str | None:
    """Says so if none of the rows seen has a known class, which is a misspelling far more often than a change.

    >>> class_mismatch({"spam": 30, "ham": 70}, {"junk": 19, "id-7": 1})
    "no class in common with the baseline: 'junk' against 'ham' and 'spam'; spell them alike"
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
