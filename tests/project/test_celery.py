"""The manual's Celery task, in a real worker with beat."""

import json
import os
import sys
import time

import numpy as np

from tests.support.files.logs import write_config, write_csv, write_held_out
from tests.support.project.docs import ROOT, blocks
from tests.support.services.servers import running, wait_for
from tests.support.simulated.summaries import calibrated

# Only the schedule changes, and the user's own task is added.
ADDITIONS = """
app.conf.beat_schedule["drift"]["schedule"] = 1

@app.task(name="retrain")
def retrain(*arguments):
    import json, pathlib
    pathlib.Path("draft").write_text(json.dumps(arguments))
    pathlib.Path("draft").replace("retrained.json")
"""


def test_beat_runs_the_check_and_only_the_drifting_model_is_retrained(tmp_path):
    (source,) = (block for block in blocks(ROOT / "docs" / "config.md", "python") if "Celery" in block)
    (tmp_path / "tasks.py").write_text(source + ADDITIONS)
    write_held_out(tmp_path)
    times, scores = time.time() - 300 * np.arange(2000), calibrated(np.random.default_rng(1), 2000, 1.5)[0]
    write_csv(tmp_path / "predictions.csv", time=times, score=scores)
    write_config(tmp_path, {"drifting": {}, "lax": {"thresholds": {"psi": 9}}})
    # The memory broker serves one process, so beat runs on a thread of the worker.
    start = (
        "import threading, tasks, celery.beat;"
        "threading.Thread(target=celery.beat.Service(tasks.app, schedule_filename='beat').start, daemon=True).start();"
        "tasks.app.worker_main(['worker', '--pool=solo'])"
    )
    environment = os.environ | {"BROKER_URL": "memory://"}
    with running([sys.executable, "-c", start], tmp_path / "log", cwd=tmp_path, env=environment):
        wait_for((tmp_path / "retrained.json").exists, what="the retrain task")
    model, _, start, end = json.loads((tmp_path / "retrained.json").read_text())
    assert model == "drifting"
    assert times[-1] - 3600 <= start < end
