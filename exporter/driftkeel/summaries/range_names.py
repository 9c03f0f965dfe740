"""What a range of numbers is called."""

import numpy as np

from driftkeel.summaries.id_values import without_last_digits
from driftkeel.summaries.precision import TOLERANCE


def range_name(low: float | None, high: float | None) -> str:
    """The numbers in `(low, high]`.

    >>> range_name(None, 0.05), range_name(0.12341, 0.12349), range_name(0.29999997, 0.30000003)
    ('up to 0.05', '0.1234 to 0.1235', '0.3')
    >>> range_name(4155550123, None)
    'over 4,155,600,000'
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
    value = float(without_last_digits(np.asarray(value)))
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value:.{digits}g}"
