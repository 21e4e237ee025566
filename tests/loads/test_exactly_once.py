"""Every row once, through kills, races, interrupts, full disks and any number of threads."""

import os
import random
import resource
import signal
import subprocess
import time

import pytest
from deltalake import DeltaTable
from readers import inserted

CREATE = "CREATE TABLE t (id BIGINT, text STRING) TBLPROPERTIES ('delta.checkpointInterval' = '4')"
COPY = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true') COPY_OPTIONS ('mergeSchema' = 'true')"


def land(lakeload, first_id, rows):
    path = lakeload.write(
        "draft", "id,text\n" + "".join(f"{i},row {i * 7919}\n" for i in range(first_id, first_id + rows))
    )
    (lakeload.folder / "in").mkdir(exist_ok=True)
    path.rename(lakeload.folder / f"in/{first_id}.csv")
    return first_id + rows


def start(lakeload):
    return subprocess.Popen(
        lakeload.command("--format", "csv", COPY),
        cwd=lakeload.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def ids(lakeload):
    column = DeltaTable(lakeload.location("t")).to_pyarrow_table(columns=["id"])["id"]
    return column.cast("int64").sort().to_pylist()


def duration(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def test_killed_at_random_moments(lakeload):
    chance = random.Random(1)
    lakeload.sql(CREATE)
    count = land(lakeload, 0, 20_000)
    idle = min(duration(lambda: lakeload.run("--help")) for _ in range(3))
    window = duration(lambda: lakeload.sql(COPY))
    kills = 0
    for _ in range(2000):
        count = land(lakeload, land(lakeload, count, 3000), 10)
        loader = start(lakeload)
        time.sleep(chance.uniform(idle * 0.8, window))
        loader.kill()
        loader.communicate()
        killed = loader.returncode == -signal.SIGKILL
        kills += killed
        # Keeps the kills inside the load, however fast the machine is.
        window *= 1.02 if killed else 0.9
        if chance.random() < 0.7:
            lakeload.sql(COPY)
        if kills == 100:
            break
    assert kills == 100
    lakeload.sql(COPY)
    assert ids(lakeload) == list(range(count))


@pytest.mark.parametrize("create", [CREATE, "CREATE TABLE t"])
def test_four_loaders_race(lakeload, create):
    lakeload.sql(create)
    count = reported = 0
    for _ in range(12):
        loaders = []
        for _ in range(4):
            count = land(lakeload, count, 2000)
            loaders.append(start(lakeload))
        for loader in loaders:
            output, errors = loader.communicate()
            assert loader.returncode == 0, errors
            reported += int(output.splitlines()[1].split(",")[1])
    assert ids(lakeload) == list(range(count))
    assert reported == count
    table = lakeload.location("t")
    assert len(list(table.glob("*.parquet"))) == len(DeltaTable(table).file_uris()), "losers delete their files"


def test_interrupt_leaves_the_table_unchanged(lakeload):
    lakeload.sql(CREATE)
    table = lakeload.location("t")
    path = lakeload.write("in/0.csv", "id,text\n" + "".join(f"{i},{i * 7919}\n" for i in range(100_000)) * 200)
    loader = start(lakeload)
    while loader.poll() is None and not list(table.glob("*.parquet")):
        time.sleep(0.001)
    loader.send_signal(signal.SIGINT)
    assert "CANCELLED" in loader.communicate()[1]
    assert DeltaTable(table).version() == 0
    assert not list(table.glob("*.parquet"))
    path.unlink()


def test_a_full_disk_commits_nothing(lakeload):
    lakeload.sql(CREATE)
    count = land(lakeload, 0, 100_000)
    message = lakeload.error(COPY, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    assert "DISK_FULL" in message
    assert not list(lakeload.location("t").glob("*.parquet"))
    assert inserted(lakeload, COPY) == count


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_splits_that_land_inside_quotes(lakeload, threads):
    # The quoted text is itself rows of the right shape, so a guess at a split's start is wrong nearly always.
    inner = "".join(f"-{i},inner\n" for i in range(3000))
    lakeload.write("in/a.csv", "id,text\n" + "".join(f'{i},"{inner}"\n' for i in range(1000)))
    assert inserted(lakeload, f"{CREATE}; {COPY}", env=os.environ | {"LAKELOAD_THREADS": threads}) == 1000
    assert ids(lakeload) == list(range(1000))


def test_the_first_fault_of_a_split_file_is_reported_with_its_line(lakeload):
    good = "1,abcdefghijklmnopqrstuvwxyz\n"
    lakeload.write("in/a.csv", "id,text\n" + good * 700_000 + "x,y\n" + good * 300_000 + "z,y\n")
    assert "line 700002, column 1" in lakeload.error(f"{CREATE}; {COPY}", env=os.environ | {"LAKELOAD_THREADS": "6"})
