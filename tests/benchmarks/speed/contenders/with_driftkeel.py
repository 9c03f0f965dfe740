"""`driftkeel.check`, timed after its imports."""

import json
import sys
import time

import driftkeel.sources.rows.baselines
import driftkeel.sources.rows.reader
import driftkeel.summaries.held_out
from driftkeel import check

began = time.process_time()
verdict, *_ = check("driftkeel.yml", float(sys.argv[1]))
print(
    json.dumps({"cpu": time.process_time() - began, "ratio": verdict.outcome.ratio, "version": driftkeel.__version__})
)
