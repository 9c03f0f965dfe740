"""Thousands of cycles, with models coming and going, alerts, new baselines and scrapes."""

import sys
from pathlib import Path

import pytest

from tests.support.services.exporter import SHIFTED, USUAL, baseline_of
from tests.support.services.servers import wait_for
from tests.support.services.target import Target, answer

ROUNDS, CYCLES_A_ROUND = 50, 40


def usage(served, site):
    process = Path(f"/proc/{served.process.pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return {
        "megabytes": int(status["VmRSS"].split()[0]) / 1024,
        "threads": int(status["Threads"]),
        "files": len(list((process / "fd").iterdir())),
        "store": (site.state / "driftkeel.db").stat().st_size,
        "series": len(served.metrics().samples),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_threads_files_and_the_store_stay_flat(site, target):
    site.log("drifted.csv", SHIFTED, rows=200)
    with Target(usual=answer(200, (site.folder / "drifted.csv").read_bytes())) as source:
        # Each cycle fetches the address once, which is how they are counted.
        staying = site.model(trigger="direct", cooldown="0") | {"predictions": {"url": f"{source.url}/log.csv"}}
        site.configure({"m": staying})
        with site.serve() as served:
            readings = []
            for number in range(ROUNDS):
                site.configure({"m": staying, f"passing-{number}": staying | {"retrain": None}}, interval="1ms")
                served.reload()
                served.await_state("drift", f"passing-{number}")
                served.put(baseline_of(USUAL | {"c": 0.1 + (number + 1) / 1e4}, f"put-{number}", effective_from=0.0))
                wait_for(lambda number=number: served.retrains()[0]["version"] == f"put-{number}")
                served.alert()
                wait_for(lambda number=number: len(source.calls) > (number + 1) * CYCLES_A_ROUND)
                readings.append(usage(served, site))

    growth_allowed = {"megabytes": 15, "threads": 1, "files": 2, "store": 16384, "series": 10}
    middle, end = readings[ROUNDS // 2 - 5 : ROUNDS // 2 + 5], readings[-10:]
    for name, allowed in growth_allowed.items():
        before, after = (min(reading[name] for reading in part) for part in (middle, end))
        print(f"{name}: {before:.0f} halfway, {after:.0f} after {len(source.calls)} cycles")
        assert after <= before + allowed, name
    assert len(target.calls) >= 2
