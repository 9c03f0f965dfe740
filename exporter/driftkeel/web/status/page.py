"""The status page: all models with the most urgent first, or one model in full."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from markupsafe import Markup

from driftkeel.baselines.baseline import named_version
from driftkeel.baselines.history import BaselineHistory
from driftkeel.pages import render_page
from driftkeel.service.snapshot import Snapshot
from driftkeel.signals.registry import DETECTORS
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard
from driftkeel.verdict.as_html import Status, VerdictView
from driftkeel.verdict.verdict import Verdict
from driftkeel.web.status.retraining import Retraining
from driftkeel.web.status.trends import trend_charts

ROWS_PER_PAGE = 100


@dataclass(frozen=True)
class Row:
    """One version of a model. There is no view before the model's first evaluation."""

    model: str
    labels: Mapping[str, str]
    view: VerdictView | None

    @property
    def status(self) -> Status:
        return self.view.status if self.view else Status.NOT_EVALUATED


@dataclass(frozen=True)
class Filter:
    """What the address asks for. An empty field lets all rows through."""

    q: str = ""
    state: str = ""
    team: str = ""

    def admits(self, row: Row) -> bool:
        if self.state not in ("", row.status) or self.team not in ("", row.labels.get("team")):
            return False
        text = " ".join([row.model, row.view.version if row.view else "", *row.labels.values()]).casefold()
        return all(word in text for word in self.q.casefold().split())

    def link(self, **changes: object) -> str:
        return "?" + urlencode({key: value for key, value in (vars(self) | changes).items() if value})


def render_status(snapshot: Snapshot, query: Mapping[str, str], now: float) -> str:
    """An exporter with one model shows it in full at once."""
    only = next(iter(snapshot.verdicts)) if len(snapshot.verdicts) == 1 else None
    model = query.get("model") or only
    rows = [
        Row(name, snapshot.config.models[name].labels, view)
        for name, verdicts in snapshot.verdicts.items()
        if model in (None, name)
        for view in [*map(VerdictView, verdicts)] or (None,)
    ]
    rows.sort(key=lambda row: row.status.rank)
    times = [row.view.verdict.at for row in rows if row.view]
    shared = {
        "snapshot": snapshot,
        "judged": (min(times), max(times)) if times else None,
        "displays": {name: detector.display for name, detector in DETECTORS.items()},
        "retraining": lambda name: Retraining(snapshot, name, now),
        "now": now,
    }
    if model is None:
        return render_page("status.html", **shared, **_fleet(rows, query))
    return render_page("model.html", **shared, **_model(snapshot, model, rows), is_only=model == only)


def _fleet(rows: list[Row], query: Mapping[str, str]) -> dict[str, object]:
    wanted = Filter(*(query.get(key, "") for key in ("q", "state", "team")))
    found = list(filter(wanted.admits, rows))
    pages = max(1, -(-len(found) // ROWS_PER_PAGE))
    asked = query.get("page", "")[:9]
    page = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
    first, of_any_state = (page - 1) * ROWS_PER_PAGE, replace(wanted, state="")
    return {
        "wanted": wanted,
        "rows": found[first : first + ROWS_PER_PAGE],
        "first": first,
        "found": len(found),
        "page": page,
        "pages": pages,
        "statuses": Counter(row.status for row in rows if of_any_state.admits(row)),
        "teams": sorted({row.labels.get("team", "") for row in rows} - {""}),
    }


def _model(snapshot: Snapshot, name: str, rows: list[Row]) -> dict[str, object]:
    history, model = snapshot.baselines.get(name, BaselineHistory()), snapshot.config.models.get(name)
    requests = snapshot.retrains.get(name, Retrains()).requests
    views = [row.view for row in rows if row.view]

    def charts(verdict: Verdict) -> list[Markup]:
        others = {view.verdict.version for view in views} - {verdict.version}
        return trend_charts(verdict, model, history, [r for r in requests if r.version not in others]) if model else []

    return {
        "name": name,
        "model": model,
        "owner": Shard.of(name, snapshot.shard.count),
        "rows": rows,
        "history": history,
        "named_version": named_version,
        "versions": [(view, charts(view.verdict)) for view in views],
    }
