"""The log of a command that keeps running."""

import logging
import time


def log_to_stderr() -> None:
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    # Libraries log addresses, headers and rows, so only our own lines are let through.
    handler.addFilter(logging.Filter("driftkeel"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("driftkeel").setLevel(logging.INFO)
