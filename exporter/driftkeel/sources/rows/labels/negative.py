"""Beside the label that `positive` names, one other counts as 0. Any third is a stray row."""

from collections import Counter
from collections.abc import Mapping

from driftkeel.summaries.names import MISSING, NEGATIVE_LABELS, as_known, folded
from driftkeel.tables.tolerance import tolerate


def negative_spellings(others: Mapping[str, float], known: str | None = None) -> list[str]:
    """Of the labels that are not the positive one, with their rows: the ways in which the negative is written.

    It is the commonest. Where the baseline's is `known`, it can only be that one, or one such as 0 or no.

    >>> negative_spellings({"pending": 9, "Legit": 2, "legit": 3}, "legit")
    ['legit', 'Legit']
    """
    names = sorted(others.keys() - {MISSING}, key=lambda name: (-others[name], name))
    if known is not None:
        names = [name for name in names if as_known([name], [known]) == (known,) or folded(name) in NEGATIVE_LABELS]
    alike: Counter[str] = Counter()
    for name in names:
        alike[folded(name)] += round(others[name])
    return [name for commonest, _ in alike.most_common(1) for name in names if folded(name) == commonest]


def third_labels(
    place: str, column: str, others: Mapping[str, float], rows: float, known: str | None = None
) -> list[str]:
    """Notes on a few third labels. None is named: they may be ids."""
    third = sum(others[name] for name in others.keys() - {MISSING, *negative_spellings(others, known)})
    spelling = "check positive" if known is None else f"write a negative as the baseline does, {known[:40]!r}"
    mend = f"{spelling}, and leave a label blank until it is known"
    return tolerate(place, third, rows, f"have a third label in column {column}", mend, "count as negative")
