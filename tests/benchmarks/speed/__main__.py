"""Measures driftkeel's speed beside its peers, and prints Markdown tables. It needs Linux.

The first run also installs the peers and fills a Prometheus under .bench/, which takes about ten minutes and 5 GB.
"""

import argparse
import compileall
import os
import platform
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from tests.benchmarks.speed.measure import ROOT
from tests.benchmarks.speed.parts import counters, features, reading, rows, serving

PARTS = {
    "peers": rows.beside_peers,
    "cycle": rows.cycles,
    "scale": rows.ten_times_the_rows,
    "reading": reading.costs,
    "counters": counters.thousand_models,
    "scrape": serving.scraping,
    "hung": serving.hung_source,
    "features": features.small_and_large,
}


def machine():
    names = (line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    processor = next(names, platform.machine()).rpartition(": ")[2]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "numpy"))
    return (
        f"{os.cpu_count()} cores ({processor}), {memory:.0f} GB, load {os.getloadavg()[0]:.1f} at the start; "
        f"Python {platform.python_version()}, {libraries}."
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument(
        "--only", metavar="TEXT", default="", help="of features and reading, the rows that contain this"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    # As an installed package is, and the peers are.
    compileall.compile_dir(ROOT / "exporter", quiet=1)
    print(machine(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts or PARTS:
            began = time.monotonic()
            options = {"only": arguments.only} if name in ("features", "reading") else {}
            for table in PARTS[name](Path(folder), **options):
                print(f"\n{table}", flush=True)
            print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)


main()
