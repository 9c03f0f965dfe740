"""Tables and text for a terminal. Colour appears only on one, and users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from driftkeel.wording import printable

_STATE_STYLES = {"stable": "green", "watch": "yellow", "drift": "bold red", "insufficient": "dim", "error": "magenta"}
_PIPE_WIDTH = 10_000


def console(stderr: bool = False) -> Console:
    """Lines wrap only on a terminal, so that piped output can be searched."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else _PIPE_WIDTH
    )


def plain(text: str, style: str = "") -> Text:
    """Text without the control characters that could move the cursor."""
    return Text(printable(text), style)


def state_text(state: str) -> Text:
    return Text(state, _STATE_STYLES[state])


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]], right: Sequence[str] = ()) -> Table:
    """The columns named in `right` hold numbers."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        drawn.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    return drawn
