"""Times streams: a backlog against COPY INTO and Spark, Python against the CLI, and a table with a million files."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from deltalake import DeltaTable

import data
from cases import CASES
from lakeload import connect
from lakeload.spark import SparkSession
from peers import backslash_literal
from report import table
from run import LAKELOAD, CaseRunner, measure
from spark_peer import start_spark

PYTHON_SQL = "import sys, lakeload; lakeload.connect(sys.argv[1]).sql(sys.argv[2])"


def medians(runs: int, *timers: Callable[[], float]) -> list[float]:
    """By turns, so that other work on the machine slows all alike."""
    return [
        statistics.median(times) for times in zip(*([timer() for timer in timers] for _ in range(runs)), strict=True)
    ]


def backlog(name: str, scratch: Path, runs: int, *, with_spark: bool) -> list[list[str]]:
    case = next(case for case in CASES if case.name == name)
    runner = CaseRunner(case, scratch, runs)
    columns = ", ".join(f"{column.name} {column.spelled()}" for column in case.columns)
    location = runner.output / "table"
    source = backslash_literal(runner.source)
    copy = runner.copy_statement("")

    def checked(seconds: float) -> float:
        runner.check(name, [Path(uri) for uri in DeltaTable(location).file_uris()])
        return seconds

    def stream() -> float:
        runner.clear_output()
        header = ", header => true" if case.format == "csv" else ""
        files = f"STREAM read_files({source}, format => '{case.format}'{header}, schema => '{columns}')"
        create = f"CREATE OR REFRESH STREAMING TABLE t LOCATION {backslash_literal(location)}"
        return checked(runner.sql(f"{create} AS SELECT * FROM {files}")[0])

    def python() -> float:
        runner.load_afresh("SELECT 1")
        return checked(measure(sys.executable, "-c", PYTHON_SQL, runner.output / "warehouse", copy)[0])

    def spark_stream() -> float:
        runner.clear_output()
        start = time.perf_counter()
        reader = spark.readStream.schema(columns).options(
            header=True, multiLine=True, escape='"', maxFilesPerTrigger=1000
        )
        writer = reader.csv(str(runner.source)).writeStream.format("delta").trigger(availableNow=True)
        writer.option("checkpointLocation", str(runner.output / "checkpoint")).start(str(location)).awaitTermination()
        return time.perf_counter() - start

    by_copy, by_stream, by_python = medians(runs, lambda: checked(runner.load_afresh(copy)[0]), stream, python)
    rows = [
        [
            f"`{name}`: speed of a stream ({by_stream:.2f} s) over COPY INTO's",
            f"{by_copy / by_stream:.2f}",
            "at least 0.8",
        ],
        [
            f"`{name}`: time through Python ({by_python:.2f} s) over the CLI's",
            f"{by_python / by_copy:.2f}",
            "at most 1.05",
        ],
    ]
    if with_spark:
        spark = start_spark(str(scratch / "spark"))
        by_spark = min(spark_stream() for _ in range(2))
        spark.stop()
        rows.append(
            [
                f"`{name}`: speed of a stream over warm Spark's ({by_spark:.1f} s)",
                f"{by_spark / by_stream:.1f}",
                "at least 10",
            ]
        )
    return rows


def many_files(count: int) -> Path:
    """With random names, a thousand to a folder."""
    folder = data.CACHE / f"files-{count}"
    if not folder.exists():
        draft = data.CACHE / "files-draft"
        shutil.rmtree(draft, ignore_errors=True)
        for i in range(count):
            if i % 1000 == 0:
                (part := draft / f"part-{i // 1000}").mkdir(parents=True)
            (part / f"{os.urandom(16).hex()}.json").write_text(f'{{"id": {i}}}\n')
        draft.rename(folder)
    return folder


def large_history(count: int, scratch: Path, runs: int) -> list[list[str]]:
    source = many_files(count)
    for late in source.glob("part-*/*-late.json"):
        late.unlink()
    warehouse = scratch / "many"
    spark = SparkSession(connect(warehouse))
    options = {
        "cloudFiles.format": "json",
        "cloudFiles.useNotifications": "true",
        "cloudFiles.maxFilesPerTrigger": "50000",
    }
    writer = spark.readStream.format("cloudFiles").options(**options).load(str(source)).writeStream
    query = writer.option("checkpointLocation", str(scratch / "checkpoint")).toTable("live")
    while sum(batch["numInputRows"] for batch in query.recentProgress) < count:
        query.awaitTermination(0.1)
    log = Path(spark.sql("DESCRIBE DETAIL live").collect()[0]["location"]) / "_delta_log"
    version = max(int(commit.stem) for commit in log.glob("*.json"))
    delays = []
    for i in range(1, 102):
        time.sleep(0.1)
        start = time.perf_counter()
        (source / f"part-{i * 7 % (count // 1000)}" / f"{os.urandom(16).hex()}-late.json").write_text('{"id": -1}\n')
        while not (log / f"{version + i:020}.json").exists():
            time.sleep(0.001)
        delays.append(time.perf_counter() - start)
    query.stop()
    rows = [
        [
            f"Median time from a file's arrival to its commit, after {count:,} files",
            f"{statistics.median(delays) * 1000:.0f} ms",
            "under 200 ms",
        ]
    ]

    files = f"STREAM read_files({backslash_literal(source)}, format => 'json', maxFilesPerTrigger => 50000)"
    statements = {
        "refresh": f"CREATE OR REFRESH STREAMING TABLE refreshed AS SELECT * FROM {files}",
        "COPY INTO": "CREATE TABLE IF NOT EXISTS t (id INT);"
        f"COPY INTO t FROM {backslash_literal(source)} FILEFORMAT = JSON",
    }
    for name, statement in statements.items():
        command: list[str | Path] = [LAKELOAD, "--warehouse", warehouse, "sql", statement]
        first_seconds, first_megabytes = measure(*command)
        pairs = [(measure(*command), measure("find", source, "-type", "f", "-printf", "%p %s\n")) for _ in range(runs)]
        ours, find = (statistics.median(seconds for seconds, _ in column) for column in zip(*pairs, strict=True))
        rows += [
            [f"A first {name} of those files", f"{first_seconds:.1f} s, {first_megabytes:.0f} MB", ""],
            [f"Time of its rerun ({ours:.2f} s) over `find`'s", f"{ours / find:.2f}", "at most 2"],
            ["Peak memory of that rerun", f"{max(rerun[1] for rerun, _ in pairs):.0f} MB", "under 500 MB"],
        ]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--backlogs", nargs="*", default=["small-files", "nested-json", "parquet"])
    parser.add_argument("--no-spark", action="store_true")
    parser.add_argument("--files", type=int, default=1_000_000, help="of the large history; 0 leaves it out")
    arguments = parser.parse_args()
    rows = [["Measure", "Result", "Target"]]
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch:
        for name in arguments.backlogs:
            rows += backlog(
                name, Path(scratch), arguments.runs, with_spark=name == "small-files" and not arguments.no_spark
            )
        if arguments.files:
            rows += large_history(arguments.files, Path(scratch), arguments.runs)
    print(table(rows))


if __name__ == "__main__":
    main()
