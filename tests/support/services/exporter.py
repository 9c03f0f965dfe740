"""A folder with a config and logs of predicted classes, and the real `driftkeel serve` running in it."""

import contextlib
import json
import signal
import time
from dataclasses import replace

import requests

from driftkeel.atomic import write_atomically
from driftkeel.baselines.baseline import Baseline
from tests.support.running.command import DRIFTKEEL, Exposition, driftkeel
from tests.support.services.servers import free_port, running, wait_for

TOKEN = "api-token-4b1d"
USUAL, SHIFTED = {"a": 0.6, "b": 0.3, "c": 0.1}, {"a": 0.2, "b": 0.3, "c": 0.5}


def baseline_of(shares, version=None, **fields):
    return replace(Baseline.from_distribution(shares, version), **fields)


class Site:
    """`drifted.csv` drifts from the baseline in `baseline.json`, whose version is v1, and `steady.csv` does not."""

    def __init__(self, folder, target_url):
        self.folder = folder
        self.target_url = target_url
        self.config = folder / "driftkeel.yml"
        self.state = folder / "state"
        (folder / "token").write_text(TOKEN + "\n")
        baseline_of(USUAL, "v1").save(folder / "baseline.json")
        self.log("drifted.csv", SHIFTED)
        self.log("steady.csv", USUAL)

    def log(self, name, shares, rows=1000, between=(-3000, -10), append=False):
        """Predictions with these shares, spread evenly between two times that count from now."""
        classes = [name for name, share in shares.items() for _ in range(round(share * 10))]
        start, end = (time.time() + offset for offset in between)
        lines = [f"{start + (end - start) * row / rows:.3f},{classes[row % 10]}\n" for row in range(rows)]
        earlier = (self.folder / name).read_text() if append else "time,class\n"
        write_atomically(self.folder / name, (earlier + "".join(lines)).encode())

    def model(self, file="drifted.csv", **retrain):
        return {
            "baseline": {"file": "baseline.json"},
            "predictions": {"file": file},
            "window": "1h",
            "retrain": {"url": self.target_url, **retrain},
        }

    def configure(self, models=None, **settings):
        config = {"interval": "100ms", "api": {"token_file": "token"}, "models": models or {"m": self.model()}}
        write_atomically(self.config, json.dumps(config | settings).encode())

    def command(self, *words, **options):
        return driftkeel(*words, cwd=self.folder, **options)

    @contextlib.contextmanager
    def serve(self, *flags, program=DRIFTKEEL, wait="/-/ready", port=None, **options):
        if not self.config.exists():
            self.configure()
        address = f"127.0.0.1:{port or free_port()}"
        log = self.folder / f"serve-{address.split(':')[1]}.log"
        command = [*program, "serve", "--listen", address, *flags]
        with running(command, log, f"http://{address}{wait}", cwd=self.folder, **options) as process:
            yield Served(f"http://{address}", process, log)
        assert "Traceback" not in log.read_text(), log.read_text()


class Served:
    def __init__(self, url, process=None, log=None):
        self.url, self.process, self.log = url, process, log

    def call(self, method, path, token=TOKEN, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return requests.request(method, self.url + path, headers=headers, timeout=30, **options)

    def metrics(self):
        return Exposition(self.call("GET", "/metrics", token=None).text)

    def value(self, name, **labels):
        return self.metrics().value(name, **labels)

    def await_value(self, name, expected, **labels):
        wait_for(lambda: self.value(name, **labels) == expected, what=f"{name}{labels} to be {expected}")

    def await_state(self, state, model="m", **labels):
        self.await_value("driftkeel_signal_state", 1, model=model, signal="psi", state=state, **labels)

    def await_cycles(self, count=3, model="m"):
        seen = set()
        name = "driftkeel_last_evaluation_timestamp_seconds"
        wait_for(lambda: seen.add(self.metrics().find(name, model=model)[0].value) or len(seen) > count)

    def alert(self, *models, status="firing", token=TOKEN, **labels):
        common = {"alertname": "ModelDataDrift", "version": "v1"} | labels
        alerts = [{"status": status, "labels": {"model": model} | common} for model in models or ["m"]]
        return self.call("POST", "/api/v1/alerts", token, json={"version": "4", "status": "firing", "alerts": alerts})

    def result_of(self, *models, **labels):
        (result,) = self.alert(*models, **labels).json()["results"]
        return result

    def put(self, baseline, model="m", **query):
        return self.call("PUT", f"/api/v1/models/{model}/baseline", data=baseline.to_json(), params=query)

    def report(self, request_id, status, **more):
        return self.call("POST", f"/api/v1/retrains/{request_id}/result", json={"status": status, **more})

    def retrains(self, model=None):
        """Newest first."""
        return self.call("GET", "/api/v1/retrains", params={"model": model}).json()["retrains"]

    def await_request(self, state, model="m"):
        def latest():
            return next((request for request in self.retrains(model)[:1] if request["state"] == state), None)

        return wait_for(latest, what=f"the request of {model} to be {state}")

    def reload(self):
        self.process.send_signal(signal.SIGHUP)
