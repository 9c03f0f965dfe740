"""1,000 counter models of 10 classes over 7 days, on a real Prometheus."""

import statistics
import subprocess
import time

import requests

from tests.benchmarks.speed.measure import KEPT, against, script, table, under
from tests.benchmarks.speed.server import prometheus_cpu
from tests.benchmarks.speed.workloads import WEEK, configure, write
from tests.support.services.servers import debian_program, prometheus

MODELS, CLASSES = 1000, 10
# promtool parses its whole input once for each block that it writes, so each file is one block.
BLOCK = 18 * 3600
END = 27_000 * BLOCK
NO_COMPACTION = ["--storage.tsdb.min-block-duration=2h", "--storage.tsdb.max-block-duration=2h"]
LAYOUTS = {
    "One metric, a label for each model": 'predictions_total{model="m%s"}',
    "A metric for each model": "m%s_predictions_total{}",
}


def _samples(selector, start, every):
    series = selector.replace("}", ',job="app",instance="pod%s",class="c%s"}').replace("{,", "{")
    return f"""
        SELECT printf('{series.replace("%s", "%d")} %d %d', m, m // 10, c, (t - {END - 2 * WEEK}) * (c + 1) // 97, t)
        FROM (SELECT i // {CLASSES} % {MODELS} AS m, i % {CLASSES} AS c,
                     {start + 7} + i // {MODELS * CLASSES} * {every} AS t
              FROM range({MODELS * CLASSES * BLOCK // every}) numbers(i))
    """


def stored_week():
    """Scraped every minute. The second layout is only there for its warm cycles, so its older days are thinner."""
    home = KEPT / "counters"
    home.mkdir(parents=True, exist_ok=True)
    promtool = debian_program("promtool", package="prometheus")
    for start in range(END - 10 * BLOCK, END, BLOCK):
        for number, selector in enumerate(LAYOUTS.values()):
            done, text = home / f"{start}-{number}.done", home / "series.om"
            if done.exists():
                continue
            every = 600 if number and start < END - BLOCK else 60
            write(text, _samples(selector, start, every), "(HEADER false, QUOTE '', SEP '|')")
            with text.open("a") as file:
                file.write("# EOF\n")
            backfill = "tsdb create-blocks-from openmetrics -q --max-block-duration=18h series.om data"
            subprocess.run([promtool, *backfill.split()], cwd=home, check=True, capture_output=True)
            text.unlink()
            done.touch()
    return home


def one_query_per_model(url, selector, at):
    """Seconds on the clock, and CPU seconds on both sides."""
    began, used = time.monotonic(), time.process_time() + prometheus_cpu(url)
    with requests.Session() as session:
        for model in range(MODELS):
            form = {"query": f"sum by (class) (increase({selector % model}[7d]))", "time": at}
            assert len(session.post(f"{url}/api/v1/query", form).json()["data"]["result"]) == CLASSES
    return time.monotonic() - began, time.process_time() + prometheus_cpu(url) - used


def thousand_models(folder):
    # Ten cycles a minute apart, across the edge of an hourly bucket.
    moments = range(END - 3600 - 330, END - 3600 + 300, 60)
    baseline = {"distribution": {f"c{k}": (k + 1) / 55 for k in range(CLASSES)}}
    rows = []
    with prometheus(stored_week(), flags=NO_COMPACTION) as url:
        plain_wall, plain_cpu = one_query_per_model(url, next(iter(LAYOUTS.values())), moments[0])
        for title, selector in LAYOUTS.items():
            models = {f"m{k}": {"predictions": {"counter": selector % k, "by": "class"}} for k in range(MODELS)}
            own = configure(folder / "counters", models, prometheus={"url": url}, defaults={"baseline": baseline})
            cost = script("cycles", own, *moments)
            cold, *warm = cost.report
            wall, cpu, server = (statistics.median(cycle[key] for cycle in warm) for key in ("wall", "cpu", "server"))
            figures = [
                f"{cold['wall']:.1f}, {cold['cpu'] + cold['server']:.1f}",
                f"{wall:.2f}, {cpu:.2f} + {server:.2f}",
            ]
            ratios = f"{against(plain_wall / wall, 10)}, {against(plain_cpu / (cpu + server), 10)}"
            rows.append([title, *figures, ratios, under(cost.megabytes, 400)])
    rows.append(["One 7-day query per model", "", f"{plain_wall:.1f}, {plain_cpu:.1f}", "", ""])
    headers = ["Layout", "First cycle", "Warm cycle", "Faster (10x)", "Peak MB (under 400)"]
    yield table("1,000 counter models: seconds on the clock, CPU seconds of exporter and Prometheus", headers, rows)
