"""Tells in the terminal what happens in the world, and what the exporter makes of it."""

import time
from typing import Any

import requests
from rich.console import Console
from rich.table import Table
from rich.text import Text

from driftkeel.demo.world import World

_STYLES = {"drift": "bold red", "page": "bold red", "error": "bold red", "held": "yellow", "world": "cyan"}
_STYLES |= {"retrain": "magenta", "stable": "green", "over": "green", "recovered": "bold green", "resolved": "green"}


class Narrator:
    def __init__(self, world: World, exporter_url: str, console: Console, has_pager: bool) -> None:
        self._world, self._url, self._console, self._has_pager = world, exporter_url, console, has_pager
        self._told: dict[tuple[str, str], object] = {
            ("world", subject): False for subject in ("intent-router", "churn", "deploy", "rollback")
        }
        self._drifted: dict[str, str] = {}
        self.paged: set[str] = set()
        self._resolved: set[str] = set()
        self._recovered: set[str] = set()

    @property
    def finished(self) -> bool:
        """Whether both models that go stale have been paged for and have recovered, and the bad deploy is over."""
        return {"intent-router", "churn"} <= self.paged & self._recovered and "moderation" in self._resolved

    def say(self, kind: str, text: str) -> None:
        if kind in ("page", "resolved"):
            (self.paged if kind == "page" else self._resolved).add(text.partition(" ")[0])
        minutes, seconds = divmod(max(0, round(time.time() - self._world.start)), 60)
        line = Table.grid(padding=(0, 1))
        printable = "".join(filter(str.isprintable, text))
        line.add_row(Text(f"{minutes:2}:{seconds:02}", "dim"), Text(f"{kind:9}", _STYLES.get(kind, "")), printable)
        line.columns[0].no_wrap = line.columns[1].no_wrap = True
        self._console.print(line)

    def observe(self, now: float) -> None:
        if self._is_news("world", "intent-router", self._world.intents_shifted(now)):
            share = self._world.intent_mix(now)["SUMMARIZE"]
            self.say("world", f"Users change what they ask for: {share:.0%} of requests are now SUMMARIZE.")
        if self._is_news("world", "churn", self._world.churn_inverted(now)):
            self.say(
                "world", "Churn reverses: those who would have stayed now leave. Its inputs and scores look the same."
            )
        if self._is_news("world", "deploy", now >= self._world.bad_deploy.at):
            self.say("world", "A bad deploy makes moderation block most posts. Its hours now pass in seconds.")
        if self._is_news("world", "rollback", self._world.bad_deploy.rolled_back_at is not None):
            self.say("world", "Whoever was paged rolls moderation's deploy back. Normal hours pass in seconds.")
        try:
            retrains, models = (
                requests.get(f"{self._url}/api/v1/{name}", timeout=5).json()[name] for name in ("retrains", "models")
            )
        except requests.RequestException:
            return
        for verdict in models:
            self._tell_verdict(verdict)
        for request in retrains:
            self._tell_request(request)

    def _is_news(self, topic: str, subject: str, fact: object) -> bool:
        earlier, self._told[topic, subject] = self._told.get((topic, subject)), fact
        return earlier != fact

    def _tell_verdict(self, verdict: dict[str, Any]) -> None:
        model, version = verdict["model"], verdict["version"]
        state = "stable" if verdict["state"] == "watch" else verdict["state"]
        # Until Prometheus has scraped the router once, its counter does not exist.
        starting = state == "error" and time.time() - self._world.start < self._world.pace.window / 2
        if state == "insufficient" or starting or not self._is_news("verdict", model, (version, state)):
            return
        if state == "drift":
            self._drifted[model] = version
        elif state == "stable" and model in self._drifted:
            state = "over" if self._drifted.pop(model) == version else "recovered"
        if state == "recovered":
            self._recovered.add(model)
        # With no Alertmanager to send the page and its end, this line stands for them.
        kind = state if self._has_pager else {"drift": "page", "over": "resolved"}.get(state, state)
        self.say(kind, f"{model} {version}: {verdict['explanation']}")

    def _tell_request(self, request: dict[str, Any]) -> None:
        model, state, window = request["model"], request["state"], request["train_window"]
        if window and self._is_news("sent", request["id"], True):
            rows = f"the {window['rows']:,} labeled rows" if window["rows"] else "the traffic"
            purpose = "a refit" if request["reason"] == "refine" else "a retrain"
            self.say("retrain", f"{model}: one request asks for {purpose} on {rows} since {window['start']}.")
        if state in ("sending", "delivered") or not self._is_news("request", request["id"], state):
            return
        self.say("held" if state == "held" else "retrain", f"{model}: the request is {state}: {request['detail']}.")
