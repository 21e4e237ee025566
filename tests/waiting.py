"""Waiting for another process or thread."""

import subprocess
import time


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def refresh_until_commit(lakeload, log, stack):
    """A refresh of `t`, once it has added to the Delta `log` or has ended. `stack` kills it."""
    before = len(list(log.glob("*.json")))
    command = lakeload.command("REFRESH STREAMING TABLE t")
    run = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    stack.callback(run.kill)
    eventually(lambda: len(list(log.glob("*.json"))) > before or run.poll() is not None)
    return run
