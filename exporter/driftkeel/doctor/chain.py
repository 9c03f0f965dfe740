"""The links, in the order in which a page passes them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftkeel.config.root import Config
from driftkeel.doctor import local
from driftkeel.doctor.alertmanager import Alertmanager
from driftkeel.doctor.finding import Finding, broken, ok, unchecked
from driftkeel.doctor.prometheus import Prometheus
from driftkeel.doctor.server import Server, Unanswered
from driftkeel.errors import DataError
from driftkeel.http_client import host_of


@dataclass(frozen=True, kw_only=True)
class Installation:
    # None for `serve --prometheus`. Then only what the exporter reports tells of its sources.
    config: Config | None
    exporters: Sequence[str]
    prometheus: str | None
    alertmanager: str | None


def examine(installation: Installation, wait: float, may_page: bool) -> Iterator[Finding]:
    config = installation.config
    if config:
        yield from local.check_secrets(config)
        yield from local.check_sources(config)
        yield from local.check_targets(config)
    for url in installation.exporters:
        yield local.check_exporter(url, config)
    server = _prometheus(installation)
    if server is None:
        yield unchecked("prometheus", "The config names no Prometheus.", "Pass --prometheus URL.")
        return
    try:
        prometheus = Prometheus(server)
        yield from prometheus.check_scraping()
        yield from prometheus.check_rules()
        yield from _check_alerting(prometheus, installation.alertmanager, wait, may_page)
    except DataError as error:
        yield broken("prometheus", str(error), "Start it, or pass the one that scrapes driftkeel as --prometheus.")


def _prometheus(installation: Installation) -> Server | None:
    """The config's credentials go only to the config's server."""
    own, url = installation.config and installation.config.prometheus, installation.prometheus
    if own and (url is None or host_of(url) == host_of(own.url.get_secret_value())):
        return Server(url or own.url.get_secret_value(), own)
    return Server(url) if url else None


def _check_alerting(prometheus: Prometheus, given: str | None, wait: float, may_page: bool) -> Iterator[Finding]:
    known, alerts = prometheus.alertmanagers(), prometheus.alerts()
    yield from (_check_delivery(prometheus, url) for url in known)
    if not known:
        yield broken("alerting", "Prometheus knows no Alertmanager.", "Name one under alerting in its config.")
    if not any("model" in alert for alert in alerts):
        yield unchecked("page", "The rules have seen no model, so its routes are unknown.", "Mend the links above.")
    if alerts and (url := given or next(iter(known), None)):
        server = Server(url)
        try:
            alertmanager = Alertmanager(server, alerts, wait)
            yield from alertmanager.check_pages()
            yield from alertmanager.check_retrains(prometheus, may_page)
            if may_page:
                yield alertmanager.page()
        except Unanswered as error:
            if error.server is not server:
                raise
            yield broken("alertmanager", str(error), "Start it, or pass its address from here as --alertmanager.")
        except (re.error, ValueError):
            mend = "`amtool config routes test` shows where an alert goes."
            yield unchecked("page", "A matcher in Alertmanager has a pattern that cannot be followed here.", mend)


def _check_delivery(prometheus: Prometheus, alertmanager: str) -> Finding:
    """Its counts of failures never go down, so they tell only of an address that does not answer from here either."""
    host, counts = host_of(alertmanager), prometheus.notifications(alertmanager)
    try:
        answers = Server(alertmanager).call("GET", "/api/v2/status").ok
    except Unanswered:
        answers = False
    lately = prometheus.query("increase(prometheus_notifications_errors_total[5m]) > 0")
    if (counts["errors"] and not answers) or host in {host_of(one.get("alertmanager", "")) for one, _ in lately}:
        return broken("alerting", f"Prometheus has failed to send alerts to {host}.", "Mend alerting in its config.")
    if not (answers or counts["sent"]):
        text = f"Prometheus has sent nothing to {host} yet, which does not answer from here."
        return unchecked("alerting", text, "Check that address in its config, or run this where Prometheus runs.")
    return ok("alerting", f"Prometheus sends alerts to {host}.")
