"""Whether a page has somewhere to go, and whether Alertmanager gets through to the exporter."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from driftkeel.bundle.matchers import RETRAIN_ONLY, Matcher
from driftkeel.doctor.finding import Finding, broken, ok, or_else, unchecked
from driftkeel.doctor.prometheus import Prometheus
from driftkeel.doctor.routes import Labels, Routes
from driftkeel.doctor.server import Server
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import WARNING_ENDING
from driftkeel.times import iso_time
from driftkeel.wording import listed

_PROBE = "A probe from `driftkeel doctor`. Nothing is wrong."
_IGNORED = (
    'driftkeel_alerts_received_total{result="ignored"} * on (job, instance) group_left (shard) '
    "group by (job, instance, shard) (driftkeel_shards)"
)
_POLL_SECONDS = 0.25
# An alert that is older than its route's group_wait goes out at once.
_AGE_SECONDS = 3600
_REQUESTS, _FAILED = "alertmanager_notification_requests_total", "alertmanager_notification_requests_failed_total"


class Alertmanager:
    def __init__(self, server: Server, alerts: Sequence[Labels], wait: float) -> None:
        self._server, self._alerts, self._wait = server, alerts, wait
        self._routes = Routes(server.get("/api/v2/status", "config", "original"))
        self._pages = [alert for alert in alerts if not RETRAIN_ONLY.items() <= alert.items()]

    def check_pages(self) -> Iterator[Finding]:
        pagers = sorted({name for alert in self._pages for name in self._routes.pagers(alert)})
        return or_else(self._page_faults(), ok("page", f"Pages go to {listed(pagers)}."))

    def _page_faults(self) -> Iterator[Finding]:
        routes, lost = self._routes, defaultdict(list)
        for alert in self._pages:
            if not routes.pagers(alert):
                lost[next((one for one in routes.receivers(alert) if not routes.integrations(one)), None)].append(alert)
        for receiver, alerts in lost.items():
            if receiver:
                mend = "Give that receiver a destination, or route these alerts to one that has."
                yield broken("page", f'Pages for {_named(alerts)} go to "{receiver}", which has no destination.', mend)
            else:
                mend = "Give the retrain route continue: true, and add the bundle's routes for pages after it."
                yield broken("page", f"Alerts for {_named(alerts)} reach only the exporter.", mend)
        if muted := list(routes.muted_by_other_models(self._alerts)):
            text = f"An inhibit rule lets another model's drift mute {_named(muted)}."
            yield broken("page", text, "Add model to that rule's list named equal.")
        if routes.lacks_templates:
            mend = "List driftkeel.tmpl under templates. With the Operator, use the bundle's helm-values.yml."
            yield broken("page", "A receiver uses driftkeel's templates, which are not loaded.", mend)
        for silence in self._server.get("/api/v2/silences"):
            matchers = list(map(_silence_matcher, silence["matchers"]))
            held = [alert for alert in self._alerts if all(matcher.matches(alert) for matcher in matchers)]
            if held and silence["status"]["state"] == "active":
                text = f"A silence holds {_named(held)} until {silence['endsAt']}."
                yield broken("page", text, f"Unless that is meant: amtool silence expire {silence['id']}")

    def check_retrains(self, prometheus: Prometheus, may_page: bool) -> Iterator[Finding]:
        names = {detector.alert for detector in DETECTORS.values() if detector.retrains}
        asking = defaultdict(list)
        for alert in self._alerts:
            if alert.get("retrain") == "alertmanager" and alert["alertname"].removesuffix(WARNING_ENDING) in names:
                asking[alert["model"], alert["alertname"]].append(alert)
        if lost := [alerts[0] for alerts in asking.values() if not any(map(self._routes.exporters, alerts))]:
            mend = (
                "Put the bundle's route to driftkeel-retrain ahead of your own. "
                "On Kubernetes, Alertmanager must select the AlertmanagerConfig driftkeel."
            )
            yield broken("retrain", f"No route leads the drift of {_named(lost)} to the exporter.", mend)
        routed = (alert for alerts in asking.values() for alert in alerts if self._routes.exporters(alert))
        for alert in {alert.get("shard"): alert for alert in routed}.values():
            yield self._probe(alert, prometheus, may_page)

    def _probe(self, like: Labels, prometheus: Prometheus, may_page: bool) -> Finding:
        """A drift alert of a model that does not exist, which the exporter counts and ignores."""
        probe = like | RETRAIN_ONLY | {"model": f"driftkeel-doctor-{secrets.token_hex(4)}", "severity": "none"}
        exporter = f"shard {like['shard']}" if "shard" in like else "the exporter"
        if (pagers := self._routes.pagers(probe)) and not may_page:
            mend = 'Pass --page, or add the matcher retrain_only!="true" to that route.'
            return unchecked("retrain", f"A probe for {exporter} would also reach {listed(pagers)}.", mend)

        def received() -> list[float]:
            counts = prometheus.query(_IGNORED)
            return [count for labels, count in counts if like.get("shard") in (None, labels.get("shard"))]

        if not (before := received()):
            return unchecked("retrain", f"Only a scrape of {exporter} can show a probe.", "Mend the links above.")
        self._send(probe, _PROBE, self._wait + 1)
        try:
            has_arrived = self._await(lambda: sum(received()) > sum(before))
        finally:
            self._send(probe, _PROBE, 0)
        if has_arrived:
            return ok("retrain", f"Alertmanager reaches {exporter}, with the right token.")
        mend = (
            f"Check the address, token and TLS of {listed(self._routes.exporters(like))}; Alertmanager's log says "
            "which. It must be able to read the token: see `driftkeel bundle --secrets-dir`."
        )
        return broken("retrain", f"A probe did not reach {exporter} in {self._wait:g} s.", mend)

    def page(self) -> Finding:
        like = next((alert for alert in self._pages if self._routes.pagers(alert)), None)
        if like is None:
            return unchecked("test page", "No page has a destination.", "Mend that first.")
        # A name of its own, or it would wait for the next turn of an earlier test's group.
        alert = like | {"alertname": f"DriftkeelTestPage_{secrets.token_hex(2)}"}
        pagers = self._routes.pagers(alert)
        kinds = {kind for receiver in pagers for kind in self._routes.integrations(receiver)}
        if not kinds:
            return unchecked("test page", "A test page would have no destination.", 'Route by job="driftkeel".')
        before = self._requests()
        self._send(alert, "A test page from `driftkeel doctor`. Nothing is wrong.", 600)
        was_tried = self._await(lambda: {(_REQUESTS, kind) for kind in kinds} <= (self._requests() - before).keys())
        if failed := [kind for name, kind in self._requests() - before if name == _FAILED and kind in kinds]:
            text = f"Alertmanager failed to send it by {listed(failed)}."
            return broken("test page", text, f"Mend {listed(pagers)}. Alertmanager's log names the cause.")
        if not was_tried:
            mend = "It may wait for its group's next turn, or be muted. See whether it arrives."
            return unchecked("test page", f"Alertmanager has not sent it to {listed(pagers)} yet.", mend)
        return ok("test page", f"Alertmanager sent it to {listed(pagers)}. It ends in ten minutes.")

    def _requests(self) -> Counter[tuple[str, str]]:
        counts = Counter[tuple[str, str]]()
        for sample in self._server.samples(_REQUESTS, _FAILED):
            counts[sample.name, sample.labels["integration"]] += int(sample.value)
        return counts

    def _send(self, labels: Labels, summary: str, seconds: float) -> None:
        times = {"startsAt": iso_time(time.time() - _AGE_SECONDS), "endsAt": iso_time(time.time() + seconds)}
        alert = {"labels": labels, "annotations": {"summary": summary}}
        self._server.ask("POST", "/api/v2/alerts", json=[alert | times])

    def _await(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + self._wait
        while not (met := condition()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return met


def _named(alerts: Iterable[Labels]) -> str:
    return listed(sorted({alert.get("model") or alert["alertname"] for alert in alerts}))


def _silence_matcher(matcher: dict[str, str]) -> Matcher:
    operators = ("=~", "!~") if matcher["isRegex"] else ("=", "!=")
    return Matcher(matcher["name"], operators[not matcher.get("isEqual", True)], matcher["value"])
