"""The process's one budget of memory, and the limits of a cgroup."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT
from served import Server

# It cannot spill, and needs about 400 MB.
COLLECT = "SELECT collect_list(repeat('x', 1000) || id)[0] IS NULL AS n FROM range(130000)"


def test_queries_at_once_share_the_budget(lakeload, monkeypatch):
    monkeypatch.setenv("LAKELOAD_MEMORY", "600MB")
    query = "SELECT count(*) FROM (SELECT DISTINCT id, id + 1, id + 2, id + 3, id + 4, id + 5 FROM range(3000000))"
    with Server(PROGRAM, lakeload.warehouse) as server, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(server.execute, [query] * 8))
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert [reply["result"]["data_array"] for reply in replies] == [[["3000000"]]] * 8
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 1_100_000


def test_a_query_that_cannot_spill_gets_all_of_the_budget(lakeload):
    assert "[OUT_OF_MEMORY]" in lakeload.error(COLLECT, env=os.environ | {"LAKELOAD_MEMORY": "270MB"})
    assert lakeload.sql(COLLECT, env=os.environ | {"LAKELOAD_MEMORY": "540MB"}) == [{"n": False}]


def test_a_wrong_size_is_named(lakeload):
    error = lakeload.error(COLLECT, env=os.environ | {"LAKELOAD_MEMORY": "lots"})
    assert "[INVALID_CONF_VALUE] LAKELOAD_MEMORY" in error


def test_streams_and_their_statements_take_turns_with_a_small_budget(lakeload):
    for n in range(3):
        lakeload.write(f"in/{n}.json", f'{{"n": {n}}}\n')
    script = """
from lakeload.spark import spark
spark.sql("CREATE TABLE copied (n BIGINT); CREATE TABLE t (n BIGINT, total BIGINT) PARTITIONED BY (n)")
def write(batch, _):
    batch.sparkSession.sql("COPY INTO copied FROM (SELECT n + (SELECT 0) AS n FROM 'in') FILEFORMAT = JSON")
    total = spark.sql("SELECT sum(n) FROM copied").first()[0]
    batch.selectExpr("n", f"{total}L AS total").write.mode("append").saveAsTable("t")
files = spark.readStream.schema("n BIGINT").option("maxFilesPerTrigger", 1).json("in")
for name in "abc":
    files.writeStream.foreachBatch(write).option("checkpointLocation", name).trigger(availableNow=True).start()"""
    env = {"PYTHONPATH": str(ROOT / "python"), "LAKELOAD_WAREHOUSE": "warehouse", "LAKELOAD_MEMORY": "64MB"}
    subprocess.run([sys.executable, "-c", script], cwd=lakeload.folder, env=os.environ | env, check=True, timeout=120)
    assert lakeload.sql("SELECT count(*) AS n, sum(total) AS total FROM t") == [{"n": 9, "total": 27}]


CGROUPS = {
    # As in a container, which sees its own group at the top.
    "v1": {
        "self": "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n0::/\n",
        "memory/memory.limit_in_bytes": "200000000\n",
        "cpu/cpu.cfs_quota_us": "100000\n",
        "cpu/cpu.cfs_period_us": "100000\n",
    },
    "v2": {
        "self": "0::/team/job\n",
        "team/memory.max": "200000000\n",
        "team/cpu.max": "max 100000\n",
        "team/job/memory.max": "max\n",
        "team/job/cpu.max": "50000 100000\n",
    },
}


@pytest.mark.parametrize("version", CGROUPS)
def test_the_limits_of_a_cgroup_hold(lakeload, monkeypatch, version):
    """In a mount namespace of its own, the program sees plain files where the kernel's would be."""
    private = ["unshare", "--map-root-user", "--mount"]
    if len(os.sched_getaffinity(0)) < 2 or subprocess.call([*private, "true"]) != 0:
        pytest.skip("needs two cores and mount namespaces")
    monkeypatch.delenv("LAKELOAD_THREADS", raising=False)
    for name, text in CGROUPS[version].items():
        lakeload.write(f"cgroup/{name}", text)
    shown = 'mount --bind cgroup /sys/fs/cgroup && mount --bind cgroup/self /proc/$$/cgroup && exec "$@"'
    source = "FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
    fill = f"CREATE TABLE {{0}} (a STRING); COPY INTO {{0}} {source};".format
    lakeload.write("in/a.csv", "a\n" + ("x" * 99 + "\n") * 400_000)
    command = [*private, "sh", "-c", shown, "sh", *lakeload.command(fill("limited") + COLLECT)]
    done = subprocess.run(command, cwd=lakeload.folder, capture_output=True, text=True, timeout=120, check=False)
    assert "[OUT_OF_MEMORY]" in done.stderr
    # A load splits its source among its threads, and each part becomes a file.
    lakeload.sql(fill("free"), env=os.environ | {"LAKELOAD_THREADS": "2"})
    assert [len(list(lakeload.location(name).glob("*.parquet"))) for name in ("limited", "free")] == [1, 2]
