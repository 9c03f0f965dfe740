"""Pages and files from the templates. In HTML every value is escaped, and no page loads anything."""

import json
import shlex
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from driftkeel import __version__
from driftkeel.times import iso_time
from driftkeel.wording import counted, figure, percent


def render_page(template: str, **values: object) -> str:
    return _environment().get_template(template).render(release=__version__, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("driftkeel"),
        autoescape=select_autoescape(disabled_extensions=("yml", "txt"), default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "figure": figure, "percent": percent, "time": _time}
    # JSON is YAML too, and no value can break out of it.
    environment.filters |= {"json": partial(json.dumps, default=str, ensure_ascii=False), "shell": shlex.quote}
    return environment


def _time(seconds: float) -> str:
    return iso_time(seconds).replace("T", " ").removesuffix("Z")
