"""Whether dates such as 01/02/2026 have the day first, by the evidence of the files as they are now."""

from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from driftkeel.tables.fields import Field
from driftkeel.tables.tolerance import is_few


class DateOrders:
    def __init__(self) -> None:
        # For each time field whose order is known, how its dates were read.
        self.day_first: dict[Field, bool] = {}
        # For a file or its last line: the dates that can only be read day first, and only month first.
        self.evidence: dict[tuple[Path, bool], Counter[tuple[Field, bool]]] = defaultdict(Counter)
        # Until the evidence is first weighed, a large file's first dates may decide.
        self.may_guess = True

    def forget(self, gone: Collection[Path], grown: Collection[Path]) -> None:
        for path, is_last in list(self.evidence):
            if path in gone or (is_last and path in grown):
                del self.evidence[path, is_last]

    def settle(self) -> bool:
        """Weigh the evidence, and say whether the dates have to be read again."""
        total: Counter[tuple[Field, bool]] = Counter()
        for own in self.evidence.values():
            total.update(own)
        orders = {field: order_shown(total[field, True], total[field, False]) for field, _ in total}
        earlier, self.day_first = self.day_first, {field: order for field, order in orders.items() if order is not None}
        self.may_guess = False
        return earlier != self.day_first


def order_shown(day_first: int, month_first: int) -> bool | None:
    """A few dates of the other order are stray rows."""
    is_clear = day_first != month_first and is_few(min(day_first, month_first), day_first + month_first)
    return day_first > month_first if is_clear else None
