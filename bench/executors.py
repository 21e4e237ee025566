"""Times COPY INTO on a Spark cluster of two workers against Spark's own job, and the driver's cost for each file."""

import argparse
import dataclasses
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from deltalake import DeltaTable

import data
from cases import CASES, Case
from lakeload import connect
from peers import backslash_literal
from report import table
from run import CaseRunner
from streams import many_files, medians

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import spark_cluster


def cluster_in(scratch: Path) -> Any:
    cores = max(1, len(os.sched_getaffinity(0)) // 2)
    return spark_cluster.standalone(Path(tempfile.mkdtemp(dir=scratch)), {"spark.executor.memory": "3g"}, cores)


def against_spark(spark: Any, case: Case, scratch: Path, runs: int) -> list[str]:
    runner = CaseRunner(case, scratch, runs)
    columns = ", ".join(f"{column.name} {column.spelled()}" for column in case.columns)

    def timed(engine: str) -> float:
        runner.clear_output()
        # Spark remembers the log of each path.
        location = Path(tempfile.mkdtemp(dir=runner.output))
        start = time.perf_counter()
        if engine == "Spark":
            reader = spark.read.schema(columns).options(header=True, multiLine=has_line_breaks, escape='"')
            reader.csv(str(runner.source)).write.format("delta").save(str(location))
        else:
            create = f"CREATE TABLE t ({columns}) LOCATION {backslash_literal(location)}"
            connect(runner.output / "warehouse", spark=spark).sql(f"{create}; {runner.copy_statement('')}")
        seconds = time.perf_counter() - start
        runner.check(engine, [Path(uri) for uri in DeltaTable(location).file_uris()])
        return seconds

    has_line_breaks = any("\n" in column.value for column in case.columns)
    timers = (lambda: timed("Lakeload"), lambda: timed("Spark"))
    # The first round warms both.
    medians(1, *timers)
    ours, theirs = medians(runs, *timers)
    measure = f"`{case.name}`: speed on the cluster ({ours:.2f} s) over warm Spark's ({theirs:.1f} s)"
    return [measure, f"{theirs / ours:.1f}", "at least 3"]


def peak_bytes() -> int:
    """Of this program alone: getrusage would start at its parent's."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def driver_cost(count: int, scratch: Path) -> list[list[str]]:
    source = many_files(count)
    with cluster_in(scratch) as cluster:
        db = connect(scratch / "many", spark=cluster.spark)
        db.sql("CREATE TABLE t (id INT)")
        idle_bytes, start, start_cpu = peak_bytes(), time.perf_counter(), time.process_time()
        db.sql(f"COPY INTO t FROM {backslash_literal(source)} FILEFORMAT = JSON")
        seconds, cpu, held = time.perf_counter() - start, time.process_time() - start_cpu, peak_bytes() - idle_bytes
    if tuple(db.sql("SELECT count(*), count(DISTINCT id) FROM t WHERE id >= 0")[0]) != (count, count):
        sys.exit("The table does not have one row for each file.")
    return [
        [f"A first COPY INTO of {count:,} files on the cluster", f"{seconds:.1f} s", ""],
        ["Processor time of the driver's Python process, for each file", f"{cpu / count * 1e6:.1f} µs", ""],
        ["Its peak memory, for each file", f"{held / count:,.0f} bytes", ""],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cases", nargs="*", default=["numeric", "typed", "small-files"])
    parser.add_argument("--rows", type=int, help="in place of each case's own number")
    parser.add_argument("--files", type=int, default=1_000_000, help="for the driver's cost; 0 leaves it out")
    arguments = parser.parse_args()
    cases = [
        dataclasses.replace(case, rows=arguments.rows or case.rows) for case in CASES if case.name in arguments.cases
    ]
    rows = [["Measure", "Result", "Target"]]
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch:
        if arguments.files:
            # In a process that has held nothing else.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                rows += pool.submit(driver_cost, arguments.files, Path(scratch)).result()
        if cases:
            with cluster_in(Path(scratch)) as cluster:
                rows += [against_spark(cluster.spark, case, Path(scratch), arguments.runs) for case in cases]
    print(table(rows))


if __name__ == "__main__":
    main()
