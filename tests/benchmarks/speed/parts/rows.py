"""Logged rows: one check beside the peers, a cycle of `serve`, and ten times the rows."""

import math
import shutil
import subprocess
import sys
from functools import cache

from tests.benchmarks.speed.measure import KEPT, against, check, script, table, under
from tests.benchmarks.speed.workloads import NOW, SHAPES, WEEK, joined, log, logged, standard, write, write_joined
from tests.support.running.command import Exposition

PEERS = {
    "Evidently": ["evidently==0.7.*", "pandas<3"],
    "NannyML": ["nannyml==0.13.*", "pandas<3", "statsmodels"],
    "frouros": ["frouros==0.9.*", "pandas"],
}
ONE_PERCENT = {"rows": 10_000, "first": 10**6, "end": NOW + WEEK // 100, "span": WEEK // 100}


def python_with(peer):
    home = KEPT / peer.lower()
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/python", "-m", "pip", "install", "-q", "pyarrow", *PEERS[peer]], check=True)
        (home / "installed").touch()
    return home / "bin/python"


@cache
def peer_cost(folder, peer, workload):
    runs = 3 if peer == "frouros" else 1
    return script(f"with_{peer.lower()}", standard(folder, workload), python=python_with(peer), runs=runs)


def beside_peers(folder):
    costs = {peer: [peer_cost(folder, peer, name) for name in SHAPES] for peer in PEERS}
    costs["Hand-tuned DuckDB"] = [script("floor", standard(folder, name), runs=3) for name in SHAPES]
    costs["driftkeel"] = [script("with_driftkeel", standard(folder, name), NOW, runs=3) for name in SHAPES]
    for name, own in costs.items():
        for theirs, ours in zip(own, costs["driftkeel"], strict=True):
            assert math.isclose(theirs.report["ratio"], ours.report["ratio"], rel_tol=1e-3), f"{name} disagrees"
    whole = costs | {"driftkeel": [check(standard(folder, name), NOW, runs=3) for name in SHAPES]}
    names = {name: f"{name} {own[0].report['version']}" for name, own in costs.items()}

    def saved(peer, targets):
        compared = zip(whole[peer], whole["driftkeel"], targets, strict=True)
        return [against(theirs.cpu / ours.cpu, target) for theirs, ours, target in compared]

    rows = [[names[name], *(f"{cost.cpu:.2f}, {cost.megabytes:,.0f}" for cost in own)] for name, own in whole.items()]
    rows += [
        ["Less CPU than Evidently (target 10x)", *saved("Evidently", (10, 10, 10))],
        ["Less CPU than frouros (2x, 2x, 1.5x)", *saved("frouros", (2, 2, 1.5))],
        ["Peak MB (under 300)", *(under(cost.megabytes, 300) for cost in whole["driftkeel"])],
    ]
    yield table("A whole process: CPU seconds, peak MB", ["", *SHAPES], rows)
    rows = [[names[name], *(f"{cost.report['cpu']:.2f}" for cost in own)] for name, own in costs.items()]
    pairs = zip(costs["driftkeel"], costs["Hand-tuned DuckDB"], strict=True)
    over = [against(ours.report["cpu"] / floor.report["cpu"], 2, most=True) for ours, floor in pairs]
    yield table("After imports: CPU seconds", ["", *SHAPES], [*rows, ["Over the floor (at most 2x)", *over]])


def _growing_logs(folder):
    """Each with 1% more rows waiting under new/, and the workload that a peer would compute again."""
    for name, shape in SHAPES.items():
        own = shutil.copytree(standard(folder, name), folder / f"growing-{name}")
        write(own / "new/log/1.parquet", log(**ONE_PERCENT, **shape))
        yield f"{name}, a new Parquet file", name, own
    own = logged(folder / "growing-csv", 1_000_000, 100_000, "csv")
    write(own / "new/log/0.csv", log(**ONE_PERCENT))
    yield "A, lines added to a CSV file", "A", own
    own = joined(folder / "growing-joined", 1_000_000)
    write_joined(own / "new", 1, log(**ONE_PERCENT))
    yield "A joined by id, new files", "A", own
    own = joined(folder / "corrected", 1_000_000)
    write(own / "new/labels/1.parquet", f"SELECT id, 1 - label AS label FROM ({log(10**6)}) WHERE id % 100 = 0")
    yield "A joined by id, 1% of labels corrected", "A", own


def cycles(folder):
    rows, later = [], ONE_PERCENT["end"]
    for title, workload, own in _growing_logs(folder):
        cold, _, grown, idle = script("cycles", own, NOW, NOW + 60, later, later + 60).report
        fresh = Exposition(check(own, later).output).value("outcome_logloss_ratio", model="m0")
        assert math.isclose(grown["ratio"], fresh), f"{title}: the cached ratio differs from a fresh one"
        fastest = peer_cost(folder, "frouros", workload)
        figures = [f"{cycle['cpu']:.3f}" for cycle in (cold, grown, idle)] + [f"{idle['read'] / 1000:,.0f}"]
        rows.append(
            [title, *figures, *(against(cpu / grown["cpu"], 20) for cpu in (fastest.cpu, fastest.report["cpu"]))]
        )
    headers = [
        "Log",
        "First",
        "1% new",
        "Nothing new",
        "kB read then",
        "Less than frouros (20x)",
        "Without its imports",
    ]
    yield table("A cycle of `serve`: CPU seconds", headers, rows)


def ten_times_the_rows(folder):
    rows = []
    for title, shape in (("whole numbers", {}), ("text", {"id": "md5(i::VARCHAR)"})):
        own = folder / "scale"
        small, large = (check(joined(own, size, **shape), NOW) for size in (10**6, 10**7))
        assert Exposition(large.output).value("driftkeel_samples", signal="outcome") == 10**7
        figures = [f"{cost.cpu:.2f}, {cost.wall:.2f}" for cost in (small, large)]
        rows.append([title, *figures, against(large.cpu / small.cpu, 12, most=True), under(large.megabytes, 1024)])
        shutil.rmtree(own)
    headers = ["Ids", "1M rows", "10M rows", "Growth (at most 12x)", "Peak MB (under 1,024)"]
    yield table("Joined by id: CPU seconds, seconds on the clock", headers, rows)
