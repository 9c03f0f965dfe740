"""Every metric by name. VerdictSettings, dashboards and docs are tested against this list."""

from driftkeel.metrics import service_names, verdict_names
from driftkeel.metrics.metric import Metric

CATALOG = {
    metric.name: metric
    for module in (verdict_names, service_names)
    for metric in vars(module).values()
    if isinstance(metric, Metric)
}
