"""Times a topic of JSON events into a Delta table, against warm Spark's Kafka source with the same query."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from deltalake import DeltaTable

from cases import CASES
from peers import backslash_literal
from report import table
from run import BENCH, CaseRunner, progress
from spark_peer import start_spark

sys.path.append(str(BENCH.parent / "tests"))
from kafka_broker import Broker  # noqa: E402

PARTITIONS = 4
CASE = next(case for case in CASES if case.name == "nested-json")
COLUMNS = ", ".join(f"{column.name} {column.spelled()}" for column in CASE.columns)
EVENT = f"from_json(CAST(value AS STRING), '{COLUMNS}') AS event"


def fill_topic(broker: Broker, source: Path) -> str:
    topic: str = broker.create_topic(partitions=PARTITIONS)
    lines = (source / "part.json").read_bytes().splitlines()
    for partition in range(PARTITIONS):
        broker.send(topic, lines[partition::PARTITIONS], partition=partition)
    return topic


def check(runner: CaseRunner, engine: str) -> None:
    runner.check(engine, [Path(uri) for uri in DeltaTable(runner.output / "table").file_uris()])


def time_lakeload(runner: CaseRunner, address: str, topic: str) -> list[tuple[float, float]]:
    source = f"read_kafka(bootstrapServers => '{address}', subscribe => '{topic}', startingOffsets => 'earliest')"
    create = f"CREATE STREAMING TABLE t LOCATION {backslash_literal(runner.output / 'table')}"
    results = []
    for _ in range(runner.runs):
        runner.clear_output()
        results.append(runner.sql(f"{create} AS SELECT event.* FROM (SELECT {EVENT} FROM STREAM {source})"))
        progress(f"Lakeload: {results[-1][0]:.2f} s")
    check(runner, "Lakeload")
    return results


def time_spark(runner: CaseRunner, address: str, topic: str) -> float:
    """The best of its runs, of which the first warms it up."""
    spark = start_spark(str(runner.output.parent / "spark"))
    options = {"kafka.bootstrap.servers": address, "subscribe": topic, "startingOffsets": "earliest"}
    times = []
    for _ in range(1 + min(runner.runs, 2)):
        runner.clear_output()
        start = time.perf_counter()
        events = spark.readStream.format("kafka").options(**options).load().selectExpr(EVENT).select("event.*")
        writer = events.writeStream.format("delta").option("checkpointLocation", str(runner.output / "checkpoint"))
        writer.trigger(availableNow=True).start(str(runner.output / "table")).awaitTermination()
        times.append(time.perf_counter() - start)
        progress(f"Spark: {times[-1]:.2f} s")
    spark.stop()
    check(runner, "Spark")
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--no-spark", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="kafka-") as scratch:
        runner = CaseRunner(CASE, Path(scratch), arguments.runs)
        with Broker(Path(scratch), java_options=()) as broker:
            topic = fill_topic(broker, runner.source)
            ours = time_lakeload(runner, broker.address, topic)
            by_spark = None if arguments.no_spark else time_spark(runner, broker.address, topic)
    seconds = statistics.median(seconds for seconds, _ in ours)
    rows = [
        ["Measure", "Result", "Target"],
        [f"{CASE.rows:,} JSON events from Kafka", f"{seconds:.2f} s, {max(mb for _, mb in ours):.0f} MB", ""],
    ]
    if by_spark is not None:
        rows.append([f"Speed over warm Spark's ({by_spark:.1f} s)", f"{by_spark / seconds:.1f}", "at least 3"])
    print(table(rows))


if __name__ == "__main__":
    main()
