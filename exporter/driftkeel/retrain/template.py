"""`{{ field }}` in a target's address, headers and body. A value can never break out of the place it stands in."""

import json
import string
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from driftkeel.config.retrain import PLACEHOLDER

_HEADER_SAFE = string.punctuation.replace("%", "")


class Fields:
    """The values that placeholders stand for.

    >>> fields = Fields('{"model": "a/b", "train_window": {"rows": 5}}')
    >>> fields.in_url("https://ci/{{ model }}"), fields.in_body({"n": "{{ train_window.rows }}"})
    ('https://ci/a%2Fb', {'n': 5})
    """

    def __init__(self, body: str) -> None:
        request = json.loads(body)
        window = {f"train_window.{name}": value for name, value in request["train_window"].items()}
        self._values = request | window | {"request": request, "request_json": body}

    def in_url(self, template: str) -> str:
        return self._filled(template, lambda text: quote(text, safe=""))

    def in_header(self, template: str) -> str:
        return self._filled(template, lambda text: quote(text, safe=_HEADER_SAFE))

    def in_body(self, template: Any) -> Any:
        """A placeholder that stands alone keeps its value's type."""
        if isinstance(template, dict):
            return {key: self.in_body(part) for key, part in template.items()}
        if isinstance(template, list):
            return [self.in_body(part) for part in template]
        if not isinstance(template, str):
            return template
        alone = PLACEHOLDER.fullmatch(template)
        return self._values[alone[1]] if alone else self._filled(template, str)

    def _filled(self, template: str, escape: Callable[[str], str]) -> str:
        def text_of(name: str) -> str:
            value = self._values[name]
            return value if isinstance(value, str) else json.dumps(value)

        return PLACEHOLDER.sub(lambda match: escape(text_of(match[1])), template)
