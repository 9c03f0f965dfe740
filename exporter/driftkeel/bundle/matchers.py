"""Alertmanager's label matchers."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# A drift alert with this label is for the exporter alone, and pages nobody.
RETRAIN_ONLY = {"retrain_only": "true"}


class Matcher(NamedTuple):
    name: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Matcher":
        """One matcher, as Alertmanager prints it.

        >>> Matcher.parse('severity=~"warning|info"')
        Matcher(name='severity', operator='=~', value='warning|info')
        """
        parts = re.fullmatch(r'"?(.+?)"?(=~|!~|!=|=)"(.*)"', text, re.DOTALL)
        if not parts:
            raise ValueError("not a matcher")
        value = re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], parts[3])
        return cls(parts[1], parts[2], value)

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.name, "")
        is_like = bool(re.fullmatch(self.value, found)) if "~" in self.operator else found == self.value
        return is_like != self.operator.startswith("!")
