"""The floor: SQL written by hand for these very files, with no time buckets, checks or verdicts."""

import json
import time

import duckdb
import numpy as np

BASELINE, CURRENT = "'baseline.parquet'", "'log/0.parquet'"
DECILES = [k / 10 for k in range(1, 10)]
LOSS = "sum(-ln(greatest(if(label = 1, score, 1 - score), 1e-6)))"


def psi(expected, actual):
    expected, actual = (np.array(counts) / sum(counts) + 1e-4 for counts in (expected, actual))
    return float(((actual - expected) * np.log(actual / expected)).sum())


def compared(database, bins, loss="0"):
    old, new = (
        database.execute(f"SELECT count(*), {loss} FROM {rows} GROUP BY {bins} ORDER BY {bins}").fetchall()
        for rows in (BASELINE, CURRENT)
    )
    return summed(old, new)


def summed(old, new):
    (expected, old_loss), (actual, new_loss) = zip(*old, strict=True), zip(*new, strict=True)
    return psi(expected, actual), sum(new_loss) / sum(actual) / (sum(old_loss) / sum(expected) or 1)


def deciles(database, name):
    edges = np.quantile(database.execute(f"SELECT {name} FROM {BASELINE}").fetchnumpy()[name], DECILES)
    return "CASE " + " ".join(f"WHEN {name} <= {edge:.17e} THEN {k}" for k, edge in enumerate(edges)) + " ELSE 9 END"


def many_models(database):
    edges = ", ".join(f"q[{k + 1}] AS e{k}" for k in range(9))
    quantiles = f"SELECT model, quantile_cont(score, {DECILES}) AS q FROM {BASELINE} GROUP BY model"
    database.execute(f"CREATE TABLE edges AS SELECT model, {edges} FROM ({quantiles})")
    keys = "model, " + " + ".join(f"(score > e{k})::TINYINT" for k in range(9))
    old, new = (
        database.execute(
            f"SELECT count(*), {LOSS} FROM {rows} JOIN edges USING (model) GROUP BY {keys} ORDER BY {keys}"
        ).fetchall()
        for rows in (BASELINE, CURRENT)
    )
    return [summed(old[first : first + 10], new[first : first + 10]) for first in range(0, len(old), 10)]


def main():
    began = time.process_time()
    database = duckdb.connect(config={"enable_external_file_cache": False, "threads": 1})
    names = [row[0] for row in database.execute(f"DESCRIBE FROM {BASELINE}").fetchall()]
    if "model" in names:
        results = many_models(database)
    else:
        results = [compared(database, deciles(database, "score"), LOSS)]
        results += [compared(database, deciles(database, name)) for name in names if name[0] == "n"]
        results += [compared(database, name) for name in names if name[0] == "c"]
    print(json.dumps({"cpu": time.process_time() - began, "ratio": results[0][1], "version": duckdb.__version__}))


main()
