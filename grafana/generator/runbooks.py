"""docs/runbooks.md as a dashboard, so that a page's runbook link works even while the exporter is down."""

import re

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.builders import text
from grafana_foundation_sdk.models import dashboard as grafana

from grafana.generator.frame import board, laid_out


def runbooks(manual: str) -> grafana.Dashboard:
    """One panel for each alert. The rules link to it by its number, so a new runbook goes last."""
    sections = re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", manual, flags=re.MULTILINE | re.DOTALL)
    panels = [text.Panel().title(alert).content(body.strip()).span(12).height(13) for alert, body in sections]
    dashboard = board("runbooks", "Runbooks", "What each alert means, and what to do.")
    return laid_out(dashboard.timepicker(build.TimePicker().hidden(True)), {"": panels})
