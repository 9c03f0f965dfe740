"""What an Alertmanager config does with an alert, worked out without sending one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import yaml

from driftkeel.bundle.matchers import Matcher
from driftkeel.bundle.stack import RETRAIN

Labels = dict[str, str]

_parse = cache(Matcher.parse)


class Routes:
    def __init__(self, text: str) -> None:
        """From the config as Alertmanager prints it. Matchers that cannot be read raise ValueError or re.error."""
        self._config = yaml.load(text, yaml.BaseLoader)
        self._receivers = {receiver["name"]: receiver for receiver in self._config["receivers"]}

    def receivers(self, alert: Labels) -> list[str]:
        return list(dict.fromkeys(_walk(self._config["route"], alert, "")))

    def integrations(self, receiver: str) -> list[str]:
        return [key.removesuffix("_configs") for key in self._receivers[receiver] if key.endswith("_configs")]

    def exporters(self, alert: Labels) -> list[str]:
        """The receivers that hand it to driftkeel. Only their names tell, since addresses are hidden as secrets."""
        own = (name for name in self.receivers(alert) if re.fullmatch(rf"(.*[/-])?{RETRAIN}(-\d+)?", name))
        return [name for name in own if self.integrations(name) == ["webhook"]]

    def pagers(self, alert: Labels) -> list[str]:
        exporters = self.exporters(alert)
        return [name for name in self.receivers(alert) if name not in exporters and self.integrations(name)]

    def muted_by_other_models(self, alerts: Sequence[Labels]) -> Iterator[Labels]:
        for rule in self._config.get("inhibit_rules", ()):
            sources = defaultdict(list)
            for alert in alerts:
                if "model" in alert and _matches(rule, alert, "source_"):
                    sources[_equal_part(rule, alert)].append(alert)
            for alert in (alert for alert in alerts if _matches(rule, alert, "target_")):
                # Alerts that are on both sides of a rule leave each other alone.
                is_source = _matches(rule, alert, "source_")
                others = (one for one in sources[_equal_part(rule, alert)] if one["model"] != alert.get("model"))
                if any(not (is_source and _matches(rule, one, "target_")) for one in others):
                    yield alert

    @property
    def lacks_templates(self) -> bool:
        """The Operator's own folder, where a relative path leads, holds none."""
        paths = [path for path in self._config.get("templates", ()) if "/config_out/" not in path]
        return not paths and 'template "driftkeel.' in str(self._receivers)


def _walk(route: Any, alert: Labels, inherited: str) -> list[str]:
    if not _matches(route, alert):
        return []
    receiver, found = route.get("receiver") or inherited, []
    for child in route.get("routes", ()):
        found += (own := _walk(child, alert, receiver))
        if own and child.get("continue") != "true":
            break
    return found or [receiver]


def _matches(section: Any, alert: Labels, side: str = "") -> bool:
    matchers = [
        *map(_parse, section.get(f"{side}matchers", ())),
        *(Matcher(name, "=", value) for name, value in section.get(f"{side}match", {}).items()),
        *(Matcher(name, "=~", value) for name, value in section.get(f"{side}match_re", {}).items()),
    ]
    return all(matcher.matches(alert) for matcher in matchers)


def _equal_part(rule: Any, alert: Labels) -> tuple[str, ...]:
    return tuple(alert.get(name, "") for name in rule.get("equal", ()))
