"""Keeps a database busy while Lakeload, which replicates it, is killed again and again."""

import contextlib
import random
import subprocess
import threading
import time


@contextlib.contextmanager
def writers(*steps):
    """Calls each step, which takes a random generator, again and again on a thread of its own."""
    stop, failures = threading.Event(), []

    def repeat(step, chance):
        try:
            while not stop.wait(0.005):
                step(chance)
        except Exception as failure:  # noqa: BLE001
            failures.append(failure)

    threads = [threading.Thread(target=repeat, args=(step, random.Random(seed))) for seed, step in enumerate(steps)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not failures


def commits(lakeload):
    return sum(1 for _ in lakeload.warehouse.glob("tables/*/_delta_log/*.json"))


def kill_refreshes(lakeload, statement, restart_server, kills=50):
    """Kills `statement`, which must be continuous, at random times. Half of the runs first get to commit something.

    Every tenth has a rival, and twice the server is restarted under it.
    """
    chance = random.Random(kills)
    for number in range(kills):
        before = commits(lakeload)
        command = lakeload.command(statement)
        runs = [
            subprocess.Popen(command, cwd=lakeload.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            for _ in range(2 if number % 10 == 3 else 1)
        ]
        deadline = time.monotonic() + 30
        while number % 2 and commits(lakeload) == before and runs[0].poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.4))
        restarts = number in (kills // 5, kills // 2)
        if restarts:
            restart_server()
        for run in runs:
            has_ended = run.poll() is not None
            run.kill()
            told = run.communicate()[1]
            assert restarts or not has_ended, told
            assert "SOURCE_LOG_HAS_GAP" not in told
