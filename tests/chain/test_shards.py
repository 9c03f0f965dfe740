"""Two running shards behind a real Alertmanager, with the routes that `bundle` writes."""

import re

import requests

from tests.support.services.exporter import Site
from tests.support.services.servers import debian_program, free_port, running, wait_for
from tests.support.services.target import Target


def test_each_alert_reaches_the_shard_that_owns_its_model(tmp_path):
    binary = debian_program("alertmanager", "prometheus-alertmanager", package="prometheus-alertmanager")
    address, routes = f"127.0.0.1:{free_port()}", tmp_path / "stack" / "alertmanager" / "alertmanager.yml"
    command = [binary, f"--config.file={routes}", f"--storage.path={tmp_path}/data", f"--web.listen-address={address}"]
    with Target() as target:
        site = Site(tmp_path, target.url)
        site.configure({f"m{number}": site.model() for number in range(4)})
        with site.serve("--shard", "0/2") as first, site.serve("--shard", "1/2") as second:
            site.command("bundle", "stack", *(f"--exporter={s.url.removeprefix('http://')}" for s in (first, second)))
            routes.write_text(re.sub(r"group_wait: \w+", "group_wait: 0s", routes.read_text()))
            # As the rules do, an alert takes the labels of its model's info series.
            infos = [info for shard in (first, second) for info in shard.metrics().find("driftkeel_model_info")]
            alerts = [{"labels": info.labels | {"alertname": "ModelDataDrift", "job": "driftkeel"}} for info in infos]
            with running([*command, "--cluster.listen-address="], tmp_path / "log", f"http://{address}/-/ready"):
                requests.post(f"http://{address}/api/v2/alerts", json=alerts, timeout=30).raise_for_status()
                wait_for(lambda: len(target.calls) == 4)
            for shard in (first, second):
                shard.await_value("driftkeel_alerts_received_total", 2, result="accepted")
                assert shard.value("driftkeel_alerts_received_total", result="wrong_shard") == 0
    assert sorted(body["model"] for body in target.bodies()) == ["m0", "m1", "m2", "m3"]
