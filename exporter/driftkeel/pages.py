"""HTML pages from the templates. Every value is escaped, and no page loads anything."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftkeel import __version__
from driftkeel.times import iso_time
from driftkeel.wording import counted, figure, percent


def render_page(template: str, **values: object) -> str:
    return _environment().get_template(template).render(release=__version__, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("driftkeel"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "figure": figure, "percent": percent, "time": _time}
    return environment


def _time(seconds: float) -> str:
    return iso_time(seconds).replace("T", " ").removesuffix("Z")
