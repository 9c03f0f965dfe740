import time
from urllib.parse import urlencode

import numpy as np
import requests

from tests.support.files.logs import write_config, write_csv
from tests.support.running.command import DRIFTKEEL
from tests.support.services.browser import page_text
from tests.support.services.servers import free_port, running

SCRIPT = "<script>document.title='x'</script>"
IMAGE = "<img src=x>"


def test_it_shows_each_state_and_the_retrain_with_users_text_as_text(tmp_path):
    classes = np.tile(["a", *[IMAGE] * 4], 400)
    write_csv(tmp_path / "predictions.csv", time=time.time() - 300 * np.arange(2000), **{"class": classes})
    retrain = {"url": f"http://127.0.0.1:{free_port()}/hook?key=hunter2", "trigger": "direct"}
    models = {
        "calm": {"baseline": {"distribution": {"a": 0.2, IMAGE: 0.8}}},
        "blind": {"baseline": {"file": "gone.json"}},
        SCRIPT: {"baseline": {"distribution": {"a": 0.6, IMAGE: 0.4}}, "retrain": retrain},
    }
    address = f"127.0.0.1:{free_port()}"
    command = [*DRIFTKEEL, "serve", "-c", write_config(tmp_path, models), "--listen", address]
    with running(command, tmp_path / "log", f"http://{address}/-/ready"):
        text = page_text(f"http://{address}/", tmp_path)
        own = page_text(f"http://{address}/?{urlencode({'model': SCRIPT})}", tmp_path)
        alone = requests.get(f"http://{address}/", params={"model": "calm"}, timeout=10).text
    assert text.index(SCRIPT) < text.index("blind") < text.index("calm")
    assert f"Class {IMAGE} went from 40% to 80%" in own
    assert "failing" in own.partition("Retrain requests")[2]
    assert "gone.json" in text
    assert "hunter2" not in text + own
    assert ("<svg" in alone, "blind" in alone) == (True, False)
