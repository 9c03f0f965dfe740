"""The shipped rules and routes, fitted to the way in which the Operator merges an AlertmanagerConfig.

It puts our route ahead of the user's, for alerts of our namespace only, and that route cannot name the user's
receivers. An alert that it matches would never reach the default receiver. So it matches no page: each drift alert
has a copy for the exporter, and the page takes the user's own routes, as any other alert does.
"""

from collections.abc import Iterator
from typing import Any

from driftkeel.bundle.matchers import RETRAIN_ONLY, Matcher
from driftkeel.bundle.shipped import Files, as_yaml, shipped, shipped_yaml
from driftkeel.bundle.stack import PAGE, required_rule_groups, retrain_route
from driftkeel.signals.signal import WARNING_ENDING

_MODELS = "model:driftkeel_info:last_known"
_PAGES_HEADER = """\
# Optional: pages in driftkeel's own layout, one for each model. Append a file from receivers/ to this one, and merge it
# into the chart's alertmanager.config, with these routes first. helm-values.yml brings the templates.
"""


def rule_groups(grafana_url: str, namespace: str, retrains: bool) -> list[Any]:
    groups = required_rule_groups(grafana_url)
    for group in groups:
        rules = [fitted for rule in group["rules"] for fitted in _fitted(rule, namespace)]
        group["rules"] = rules + [copy for rule in rules if retrains for copy in _for_the_exporter(rule, namespace)]
    return groups


def _fitted(rule: Any, namespace: str) -> Iterator[Any]:
    if "alert" not in rule:
        yield rule
        return
    rule = rule | {"labels": rule["labels"] | {"namespace": f'{{{{ or $labels.namespace "{namespace}" }}}}'}}
    if "$labels.severity" not in rule["labels"]["severity"]:
        yield rule
        return
    # The chart lets a critical alert mute every warning of the same name and namespace, whichever model it is about.
    for ending, operator in (("", "!="), (WARNING_ENDING, "=")):
        expression = rule["expr"].replace(_MODELS, f'{_MODELS}{{severity{operator}"warning"}}')
        yield rule | {"alert": rule["alert"] + ending, "expr": expression}


def _for_the_exporter(rule: Any, namespace: str) -> Iterator[Any]:
    """It keeps the page's name and its model's labels, so that one silence covers both."""
    name = rule.get("alert", "")
    names, *others = retrain_route(1)["matchers"]
    if Matcher.parse(names).matches({"alertname": name.removesuffix(WARNING_ENDING)}):
        (marker,) = RETRAIN_ONLY
        page = ", ".join([f'alertname="{name}", alertstate="firing", job="driftkeel", {marker}=""', *others])
        yield {
            "alert": name,
            "expr": f"group without (alertname, alertstate, severity) (ALERTS{{{page}}})",
            "labels": {"job": "driftkeel", "namespace": namespace, "severity": "none", **RETRAIN_ONLY},
            "annotations": {"summary": "This asks driftkeel to retrain {{ $labels.model }}, and is no page."},
        }


def operator_route(shards: int) -> dict[str, Any]:
    return _as_resource(
        retrain_route(shards) | {"matchers": [f'{name}="{value}"' for name, value in RETRAIN_ONLY.items()]}
    )


def operator_inhibit_rules() -> list[Any]:
    return list(map(_as_resource, shipped_yaml("alertmanager/alertmanager.yml")["inhibit_rules"]))


def _as_resource(section: dict[str, Any]) -> dict[str, Any]:
    """A route or an inhibit rule, as an AlertmanagerConfig spells it."""
    resource = {}
    for key, value in section.items():
        if key.endswith("matchers"):
            matchers = map(Matcher.parse, value)
            value = [{"name": one.name, "matchType": one.operator, "value": one.value} for one in matchers]
        elif key == "routes":
            value = list(map(_as_resource, value))
        first, *rest = key.replace("_matchers", "_match").split("_")
        resource[first + "".join(map(str.title, rest))] = value
    return resource


def page_files() -> Files:
    """For the chart's values. The Operator moves the config to another folder, so every path is absolute."""
    routes = shipped_yaml("alertmanager/alertmanager.yml")["route"]["routes"]
    routes = [route | {"receiver": PAGE, "routes": []} for route in routes if "receiver" not in route]
    routes[0]["matchers"][0] = f'alertname=~"({Matcher.parse(routes[0]["matchers"][0]).value})({WARNING_ENDING})?"'
    config = {
        "templates": ["/etc/alertmanager/config/*.tmpl"],
        "route": {"routes": routes},
        "receivers": [{"name": PAGE}],
    }
    templates = {name.rpartition("/")[2]: text for name, text in shipped("alertmanager/templates/*.tmpl").items()}
    return {
        "alertmanager/alertmanager.yml": _PAGES_HEADER + as_yaml(config),
        "alertmanager/helm-values.yml": as_yaml({"alertmanager": {"templateFiles": templates}}),
    } | {
        name: text.replace("/secrets/", "/etc/alertmanager/secrets/driftkeel-pages/")
        for name, text in shipped("alertmanager/receivers/*.yml").items()
    }
