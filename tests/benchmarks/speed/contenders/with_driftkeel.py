"""`driftkeel.check`, timed after its imports."""

import json
import sys
import time

import driftkeel.baselines.from_arrays
import driftkeel.baselines.held_out_tables
import driftkeel.sources.rows.reader
from driftkeel import check

began = time.process_time()
verdict, *_ = check("driftkeel.yml", float(sys.argv[1]))
print(
    json.dumps({"cpu": time.process_time() - began, "ratio": verdict.outcome.ratio, "version": driftkeel.__version__})
)
