"""The whole chain on real processes: an app, Prometheus, the exporter, Alertmanager and the trainer."""

import contextlib
import csv
import threading
import time
from dataclasses import dataclass

import numpy as np
import requests
import yaml

from driftkeel import Baseline
from driftkeel.bundle.local import write_local_stack
from driftkeel.demo import moderation
from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.window import HOUR
from driftkeel.training.saved_model import load_model
from tests.support.running.command import DRIFTKEEL, Exposition
from tests.support.services.alerting import Inbox, alertmanager, silence
from tests.support.services.servers import debian_program, free_port, running

USUAL = {"SUMMARIZE": 0.40, "EXTRACT": 0.25, "REASON": 0.20, "SIMPLE_NOTE": 0.10, "SEARCH_ONLY": 0.05}
SHIFTED = {"SUMMARIZE": 0.70, "EXTRACT": 0.12, "REASON": 0.10, "SIMPLE_NOTE": 0.05, "SEARCH_ONLY": 0.03}
ROUTERS = ("router", "steady", "silenced")
SCORERS = ("inverted", "churn")
RATE = 100


class App:
    """Three routers that count their intents, two scorers that log rows, and `moderation`, which has weeks of past.

    `change` upsets all but `steady`.
    """

    def __init__(self, folder):
        self.folder = folder
        self.started = time.time()
        self.changed_at = float("inf")
        self._random = np.random.default_rng(7)

    def change(self):
        self.changed_at = time.time()
        self.log_bad_deploy(hours_ago=0)

    def log_bad_deploy(self, hours_ago):
        """Two whole bad hours and a part. The exporter's clock is the real one, so hours pass by moving them back."""
        end = self.changed_at - hours_ago * HOUR
        moderation.write_log(self.folder / "moderation.csv", time.time(), ((end // HOUR - 2) * HOUR, end))

    def metrics(self):
        now, lines = time.time(), [f"process_start_time_seconds {self.started}"]
        for router in ROUTERS:
            shifted = 0 if router == "steady" else max(0, now - self.changed_at)
            for intent in USUAL:
                count = RATE * ((now - self.started - shifted) * USUAL[intent] + shifted * SHIFTED[intent])
                lines.append(
                    f'guardrails_classification_requests_total{{app="{router}",intent="{intent}"}} {count:.0f}'
                )
        return "\n".join(lines) + "\n"

    def draw(self, rows, inverted=False):
        usage = self._random.normal(size=rows).round(3)
        labels = self._random.random(rows) < sigmoid(-2 * usage if inverted else 2 * usage)
        return usage, sigmoid(2 * usage), labels.astype(int), self._random.choice(["EU", "US"], rows)

    def log(self, start, end):
        times = np.linspace(start, end, max(1, round(RATE * (end - start))), endpoint=False).round(3)
        for model in SCORERS:
            usage, scores, labels, regions = self.draw(times.size, inverted=start >= self.changed_at)
            retrained = load_model(self.folder / "models", model)
            scores = retrained.score({"usage": usage}) if retrained else scores
            versions = [retrained.version if retrained else "v1"] * times.size
            path = self.folder / f"{model}.csv"
            header = [] if path.exists() else [("time", "version", "usage", "score", "label", "region")]
            with path.open("a", newline="") as file:
                rows = zip(times, versions, usage, scores.round(5), labels, regions, strict=True)
                csv.writer(file).writerows([*header, *rows])

    @contextlib.contextmanager
    def serving(self):
        ended = threading.Event()

        def serve(logged):
            while not ended.wait(0.5):
                start, logged = logged, time.time()
                self.log(start, logged)

        self.log(self.started - 20, self.started)
        moderation.write_log(self.folder / "moderation.csv", self.started)
        thread = threading.Thread(target=serve, args=[self.started])
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


@dataclass
class Chain:
    app: App
    inbox: Inbox
    exporter: str
    prometheus: str

    def scrape(self):
        return Exposition(requests.get(f"{self.exporter}/metrics", timeout=30).text)

    def query(self, expression, span=None):
        url = f"{self.prometheus}/api/v1/{'query_range' if span else 'query'}"
        answer = requests.post(url, {"query": expression, **(span or {})}, timeout=30).json()
        assert answer["status"] == "success", (answer, expression)
        return answer["data"]["result"]

    def requests_for(self, model):
        return [body for body in self.inbox.bodies("/retrain") if body["model"] == model]

    def page(self, model, status="firing"):
        alerts = self.inbox.alerts("/page", status)
        pages = (page for page in alerts if page["labels"]["alertname"].endswith(("Drift", "Shift")))
        return next((page for page in pages if page["labels"]["model"] == model), None)


def _bystanders(folder, now):
    """A regression with dated labels, labeled classes and a model too small to judge: something for each panel."""
    outputs = np.linspace(0, 60, 500)
    rows = (f"{now - 60 + output},{output},{output + (-1) ** row},{now}" for row, output in enumerate(outputs))
    (folder / "eta.csv").write_text("\n".join(["time,score,label,label_time", *rows]) + "\n")
    (folder / "sparse.csv").write_text("time,class\n" + "".join(f"{now},c{row % 20}\n" for row in range(40)))
    intents = (f"{now},c{row % 3},c{(row + (row % 7 == 0)) % 3}\n" for row in range(300))
    (folder / "intents.csv").write_text("time,class,label\n" + "".join(intents))
    return {
        "learning": {"baseline": {"learn": "7d"}, "predictions": {"file": "intents.csv"}},
        "intents": {
            "baseline": {"file": "intents.csv", "version": "v1"},
            "predictions": {"file": "intents.csv"},
            "thresholds": {"at_least": {"accuracy": 0.5}},
        },
        "eta": {
            "task": "regression",
            "baseline": {"file": "eta.csv", "version": "v1"},
            "predictions": {"file": "eta.csv"},
        },
        "sparse": {
            "baseline": {"distribution": {f"c{n}": 1 for n in range(20)}, "version": "v1"},
            "predictions": {"file": "sparse.csv"},
        },
    }


def _write_config(app, prometheus, pipeline, trainer):
    usage, scores, labels, regions = app.draw(4000)
    baseline = Baseline.from_predictions(
        scores, labels, features={"usage": usage}, segments={"region": regions}, version="v1"
    )
    baseline.save(app.folder / "baseline.json")
    counter = 'guardrails_classification_requests_total{{app="{}"}}'
    models = {
        name: {
            "baseline": {"distribution": USUAL, "version": "v1"},
            "predictions": {"counter": counter.format(name), "by": "intent"},
            "window": "20s",
        }
        for name in ROUTERS
    }
    rows = {"baseline": {"file": "baseline.json"}, "features": ["usage"], "segments": ["region"], "window": "2m"}
    models |= {name: rows | {"predictions": {"file": f"{name}.csv"}} for name in SCORERS}
    models["inverted"]["thresholds"] = {"at_least": {"auc": 0.01, "recall": 0.01}}
    models["churn"]["retrain"] = {"url": f"http://{trainer}/retrain", "bearer_token_file": "token", "min_labels": 600}
    held_out = dict(zip(moderation.DECISIONS, moderation.HELD_OUT_MIX, strict=True))
    models["moderation"] = {
        "baseline": {"distribution": held_out, "version": "v1"},
        "predictions": {"file": "moderation.csv"},
    }
    config = {
        "interval": "1s",
        "api": {"token_file": "token"},
        "prometheus": {"url": f"http://{prometheus}"},
        # With no cooldown, nothing would hide a second request.
        "defaults": {"labels": {"team": "growth"}, "retrain": {"url": f"{pipeline}/retrain", "cooldown": "0s"}},
        "models": models | _bystanders(app.folder, app.started),
    }
    (app.folder / "driftkeel.yml").write_text(yaml.safe_dump(config))
    (app.folder / "token").write_text("a-token-for-this-test\n")


def _scrape_twice(folder, exporter):
    """Under a second name it stands in for a replica, which rules, pages and dashboards must count once."""
    (path,) = folder.rglob("prometheus.yml")
    config = yaml.safe_load(path.read_text())
    (job,) = (one for one in config["scrape_configs"] if one["job_name"] == "driftkeel")
    job["static_configs"].append({"targets": [exporter], "labels": {"instance": "replica"}})
    path.write_text(yaml.safe_dump(config))


@contextlib.contextmanager
def whole_chain(folder):
    app = App(folder)
    exporter, prometheus, manager, trainer = (f"127.0.0.1:{free_port()}" for _ in range(4))
    with contextlib.ExitStack() as stack:

        def start(name, command, ready_url):
            stack.enter_context(running(command, folder / f"{name}.log", ready_url, cwd=folder))

        inbox = stack.enter_context(Inbox(app.metrics))
        files = write_local_stack(
            folder,
            exporter=exporter,
            alertmanager=manager,
            prometheus=prometheus,
            token_file=folder / "token",
            page_url=f"{inbox.url}/page",
            extra_targets={"app": inbox.address, "alertmanager": manager},
        )
        _scrape_twice(folder, exporter)
        _write_config(app, prometheus, inbox.url, trainer)
        silence(stack.enter_context(alertmanager(files, folder, manager)), model="silenced")
        start(
            "prometheus",
            [debian_program("prometheus", package="prometheus"), *files.prometheus_flags],
            f"http://{prometheus}/-/ready",
        )
        stack.enter_context(app.serving())
        start("exporter", [*DRIFTKEEL, "serve", "--listen", exporter], f"http://{exporter}/-/ready")
        options = ["--models", "models", "--listen", trainer, "--exporter", f"http://{exporter}"]
        start("trainer", [*DRIFTKEEL, "trainer", *options], f"http://{trainer}/-/healthy")
        yield Chain(app, inbox, f"http://{exporter}", f"http://{prometheus}")
