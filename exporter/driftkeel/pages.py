"""Pages and files from the templates. In HTML every value is escaped, and no page loads anything."""

import base64
import hashlib
import json
import shlex
from functools import cache, partial

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape

from driftkeel import __version__
from driftkeel.wording import amount, counted, duration, figure, moment, moment_or_day, percent, sentence


def render_page(template: str, **values: object) -> str:
    return _environment().get_template(template).render(release=__version__, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("driftkeel", "templates/pages"), PackageLoader("driftkeel")]),
        autoescape=select_autoescape(disabled_extensions=("yml", "txt"), default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    wordings = (amount, counted, duration, figure, moment, moment_or_day, percent, sentence)
    environment.filters |= {one.__name__: one for one in wordings}
    # JSON is YAML too, and no value can break out of it.
    environment.filters |= {"json": partial(json.dumps, default=str, ensure_ascii=False), "shell": shlex.quote}
    environment.filters["source_hash"] = _source_hash
    return environment


def _source_hash(script: str) -> str:
    """By which a content security policy lets this script run, and no other."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"
