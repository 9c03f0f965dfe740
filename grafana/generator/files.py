"""Every dashboard, as the JSON that is committed."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.generator.fleet import fleet
from grafana.generator.health import health
from grafana.generator.model import model
from grafana.generator.runbooks import runbooks

REPOSITORY = Path(__file__).parents[2]


def dashboard_files() -> dict[str, str]:
    manual = (REPOSITORY / "docs" / "runbooks.md").read_text(encoding="utf-8")
    return {
        f"grafana/dashboards/{board.uid}.json": json.dumps(board, cls=JSONEncoder, indent=1, sort_keys=True) + "\n"
        for board in (fleet(), model(), health(), runbooks(manual))
    }
