"""The committed dashboards, and their queries as Grafana would send them."""

import json
from pathlib import Path
from string import Template

_FILES = sorted(Path(__file__).parents[3].glob("grafana/dashboards/*.json"))
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in _FILES}


def data_panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] not in ("row", "text")]


def queries_of(owner):
    """A panel's or an annotation's expressions, each with whether it is an instant query."""
    return [(target["expr"], target.get("instant", False)) for target in owner.get("targets", [owner])]


def filled_in(expression, **variables):
    return Template(expression.replace(":raw}", "}")).safe_substitute(variables, __range="1h", __interval="2s")
