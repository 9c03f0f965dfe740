"""Whether text is one of some names, whatever its letter case, Unicode form and kind of space."""

import re
import unicodedata
from collections.abc import Iterable

from driftkeel.tables.sql.dialects import DUCKDB, POSTGRESQL, Dialect
from driftkeel.tables.sql.text import value, values, ways_to_write

_SPACES = "\t\xa0\u2009\u202f\u3000"


def is_one_of(text: str, names: Iterable[str], dialect: Dialect) -> str:
    """The SQL of `summaries.names.folded`, as far as the engine's functions go."""
    names = list(names)
    spaced = [re.sub(r"\s", " ", name) for name in names if name]
    cased = (case(name) for name in spaced for case in (str, str.lower, str.upper, str.title, str.capitalize))
    formed = [unicodedata.normalize(form, name) for name in cased for form in ("NFC", "NFD")]
    # Some engines lower only ASCII letters.
    lowered = sorted({way for name in formed for way in (name.lower(), name.encode().lower().decode())})
    plain = f"lower(trim({_with_plain_spaces(text, dialect)})) IN ({values(lowered) or 'NULL'})"
    return f"(CASE WHEN trim({text}) IN ({ways_to_write(names)}) THEN 1 WHEN {plain} THEN 1 END IS NOT NULL)"


def _with_plain_spaces(text: str, dialect: Dialect) -> str:
    if dialect is DUCKDB:
        return rf"regexp_replace({text}, '[\s\pZ]', ' ', 'g')"
    if dialect is POSTGRESQL:
        # As escapes, which a database of any encoding can take.
        spaces = _SPACES.encode("unicode_escape").decode()
        return f"regexp_replace({text}, {value(f'[{spaces}]')}, ' ', 'g')"
    for space in _SPACES:
        text = f"replace({text}, {value(space)}, ' ')"
    return text
