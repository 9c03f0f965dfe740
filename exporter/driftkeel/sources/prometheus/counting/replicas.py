"""The labels that tell apart the copies which HA replicas keep of one series."""

from driftkeel.config.prometheus import Matcher, Selector
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.counting.queries import Labels
from driftkeel.sources.prometheus.model_selector import Shape
from driftkeel.sources.prometheus.promql import over
from driftkeel.summaries.window import DAY, Window

# Those of the Prometheus Operator, of Mimir and Cortex, and of Thanos's receivers.
_USUAL = ("prometheus_replica", "__replica__", "receive_replica")
# Thanos's own examples use this one, and so does Ray Serve for its workers.
_AMBIGUOUS = "replica"


class ReplicaLabels:
    def __init__(self, client: Client, shape: Shape, configured: str | None) -> None:
        self._client = client
        # A selector that picks one replica has no copies to merge.
        own = {*shape.exact, *shape.by, shape.version_label}
        self._sure = [label for label in ((configured,) if configured else _USUAL) if label not in own]
        self._may_be_ambiguous = not configured and _AMBIGUOUS not in own
        self._is_the_apps: dict[str, bool] = {}
        # Where the series are that it is asked about.
        self.window = Window(0, 0, 1)

    def remove_from(self, labels: Labels) -> None:
        for label in self._sure:
            labels.pop(label, None)
        if self._may_be_ambiguous and _AMBIGUOUS in labels and not self._comes_from_app(labels):
            del labels[_AMBIGUOUS]

    def _comes_from_app(self, labels: Labels) -> bool:
        """A label of the server's is on its `up` too. Without an instance, it may be what tells processes apart."""
        if "instance" not in labels:
            return True
        job = labels.get("job", "")
        if job not in self._is_the_apps:
            wanted = {"job": job, "instance": labels["instance"], _AMBIGUOUS: ""}
            up = Selector("up", tuple(Matcher(label, "=", value) for label, value in wanted.items()))
            query = over("last", up, self.window.end - self.window.start + DAY)
            self._is_the_apps[job] = bool(self._client.instant(query, self.window.end))
        return self._is_the_apps[job]
