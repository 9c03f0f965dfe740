"""Starts `driftkeel serve` quickly, again and again, and ends it with kill -9."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import requests

from tests.support.services.exporter import Served
from tests.support.services.servers import free_port

# Forks `driftkeel serve` for each address on its input, so that the imports are paid for once.
LAUNCHER = """
import os, sys
import driftkeel.cli.commands.serve, driftkeel.sources.rows.reader, driftkeel.config.loading
import driftkeel.store.postgres
from driftkeel.cli.main import main
driftkeel.config.loading.load_config("driftkeel.yml")
for address in sys.stdin:
    if not os.fork():
        print(os.getpid(), flush=True)
        os._exit(main(["serve", "--listen", address.strip()]))
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@contextlib.contextmanager
def killed_afterwards(launcher):
    address = f"127.0.0.1:{free_port()}"
    print(address, file=launcher.stdin, flush=True)
    pid, served = int(launcher.stdout.readline()), Served(f"http://{address}")
    try:
        deadline = time.monotonic() + 60
        while not is_ready(served):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        yield served
    finally:
        os.kill(pid, signal.SIGKILL)
    assert int(launcher.stdout.readline()) == -signal.SIGKILL


def is_ready(served):
    with contextlib.suppress(requests.ConnectionError):
        return served.call("GET", "/-/ready").ok


def launcher_in(folder):
    options = {"cwd": folder, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", LAUNCHER], env=os.environ | {"TMPDIR": str(folder)}, **options)
