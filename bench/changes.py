"""Times AUTO CDC against MERGE in delta-rs and in warm Spark, and a pipeline that has nothing to do."""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

import data
from lakeload import connect
from report import table
from run import LAKELOAD, measure
from spark_peer import start_spark
from streams import medians

CHANGES = 100_000
# Of a key and a sequence. The values do not compress well, and differ from one sequence to the next.
VALUES = """'name ' || pmod(xxhash64(id, seq), 1000000) AS name,
    substr(md5(id || '.' || seq), 1, 12) || '@example.org' AS email,
    element_at(array('free', 'team', 'pro'), int(pmod(xxhash64(id, seq, 1), 3)) + 1) AS plan,
    CAST(pmod(xxhash64(id, seq, 2), 10000000) / 100 AS DECIMAL(12, 2)) AS balance,
    timestamp_seconds(1700000000 + pmod(xxhash64(id, seq, 3), 90000000)) AS seen_at"""
HISTORY = "STORED AS SCD TYPE 2"
VECTORS = "TBLPROPERTIES (delta.enableDeletionVectors = true)"
TOTALS = "SELECT count(*), sum(id), sum(seq), sum(balance) FROM {}"

# The usual recipe: each change closes its key's current row, and a copy without a key inserts the next.
SPARK_MERGE = """MERGE INTO delta.`{0}` t USING (SELECT id AS key, * FROM parquet.`{1}`
    UNION ALL SELECT NULL AS key, * FROM parquet.`{1}` WHERE op <> 'delete') s ON t.id = s.key AND t.__END_AT IS NULL
    WHEN MATCHED AND s.seq > t.__START_AT THEN UPDATE SET __END_AT = s.seq
    WHEN NOT MATCHED AND s.key IS NULL THEN INSERT (id, seq, name, email, plan, balance, seen_at, __START_AT)
    VALUES (s.id, s.seq, s.name, s.email, s.plan, s.balance, s.seen_at, s.seq)"""


class Target:
    """A table of `rows` rows in which 100,000 changes wait: 80% updates, 10% deletes and 10% inserts."""

    def __init__(self, scratch: Path, rows: int, *, head: str = "", tail: str = "", spread: int = 0) -> None:
        self.folder, self.saved = scratch / "work", scratch / "saved"
        for folder in (self.folder, self.saved):
            shutil.rmtree(folder, ignore_errors=True)
        self.warehouse, self.location = self.folder / "warehouse", self.folder / "t"
        self.changes = self.saved / "changes.parquet"
        self.peak = 0.0
        db = connect(self.warehouse)
        db.sql(f"""CREATE TABLE events AS SELECT *, {VALUES}
            FROM (SELECT id, 1L AS seq, 'upsert' AS op FROM range({rows}));
            CREATE STREAMING TABLE t LOCATION '{self.location}' {head}; AUTO CDC INTO t FROM STREAM(events) KEYS (id)
            APPLY AS DELETE WHEN op = 'delete' SEQUENCE BY seq COLUMNS * EXCEPT (op) {tail}""")
        step = (spread or rows) // CHANGES
        db.sql(f"""INSERT INTO events SELECT *, {VALUES} FROM (
            SELECT if(id % 10 = 0, {rows} + id, {rows - 1} - id * {step} - pmod(xxhash64(id), {step})) AS id, 2L AS seq,
                   if(id % 10 = 1, 'delete', 'upsert') AS op FROM range({CHANGES})) ORDER BY xxhash64(id)""")
        shutil.copytree(self.folder, self.saved)
        pq.write_table(pa.table(db.sql("SELECT * FROM events WHERE seq = 2")), self.changes)
        self.totals: tuple[object, ...] | None = None

    def timed(self, work: Callable[[], object]) -> float:
        """From the same state each time. All engines must leave the same rows."""
        shutil.rmtree(self.location)
        shutil.copytree(self.saved / "t", self.location)
        subprocess.check_call(["sync"])
        start = time.perf_counter()
        own = work()
        seconds = own if isinstance(own, float) else time.perf_counter() - start
        totals = tuple(connect(self.warehouse).sql(TOTALS.format("t"))[0])
        if totals != (self.totals or totals):
            raise SystemExit(f"The engines disagree: {totals} and {self.totals}")
        self.totals = totals
        return seconds

    def lakeload(self) -> float:
        def refresh() -> float:
            seconds, megabytes = measure(LAKELOAD, "--warehouse", self.warehouse, "sql", "REFRESH STREAMING TABLE t")
            self.peak = max(self.peak, megabytes)
            return seconds

        return self.timed(refresh)

    def delta_rs(self) -> float:
        def merge() -> None:
            merger = DeltaTable(self.location).merge(pq.read_table(self.changes), "t.id = s.id", "s", "t")
            merger.when_matched_delete("s.op = 'delete' AND s.seq > t.seq").when_matched_update_all(
                "s.seq > t.seq", except_cols=["op"]
            ).when_not_matched_insert_all("s.op <> 'delete'", except_cols=["op"]).execute()

        return self.timed(merge)


def speed(what: str, ours: float, theirs: float, least: int) -> list[str]:
    return [f"Speed of {what.format(f'({ours:.2f} s)')} ({theirs:.1f} s)", f"{theirs / ours:.1f}", f"at least {least}"]


def merges(scratch: Path, rows: int, runs: int, *, with_spark: bool) -> list[list[str]]:
    plain = Target(scratch, rows)
    ours, theirs = medians(runs, plain.lakeload, plain.delta_rs)
    lines = [speed("SCD 1 {} over delta-rs's `MERGE`", ours, theirs, 3)]
    vectors = Target(scratch, rows, head=VECTORS)
    vectors.totals = plain.totals
    [ours] = medians(runs, vectors.lakeload)
    lines.append(speed("SCD 1 with deletion vectors {} over the same", ours, theirs, 10))
    history = Target(scratch, rows, tail=HISTORY)
    [ours] = medians(runs, history.lakeload)
    if with_spark:
        spark = start_spark(str(scratch / "spark"))
        merge = SPARK_MERGE.format(history.location, history.changes)
        theirs = min(history.timed(lambda: spark.sql(merge).collect()) for _ in range(2))
        spark.stop()
        lines.append(speed("SCD 2 {} over warm Spark's `MERGE`", ours, theirs, 10))
    else:
        lines.append(["Time of SCD 2", f"{ours:.2f} s", ""])
    peaks = ", ".join(f"{target.peak:.0f}" for target in (plain, vectors, history))
    return [*lines, ["Peak memory of those three", f"{peaks} MB", "under 1 GB"]]


def few_files(scratch: Path, rows: int, runs: int) -> list[str]:
    head = "TBLPROPERTIES (delta.targetFileSize = '8mb')"
    small, large = (
        medians(runs, Target(scratch, size, head=head, spread=CHANGES).lakeload)[0] for size in (rows // 10, rows)
    )
    return [
        f"Time for changes to the last keys ({large:.2f} s) over that in a tenth of the rows",
        f"{large / small:.2f}",
        "about 1",
    ]


def idle_pipeline(scratch: Path, runs: int) -> list[str]:
    script = ""
    for i in range(5):
        (folder := scratch / f"in{i}").mkdir()
        for day in range(100):
            (folder / f"{day}.json").write_text(f'{{"id": {day % 7}, "seq": {day}}}\n')
        script += f"""CREATE STREAMING TABLE bronze{i} AS SELECT * FROM STREAM read_files('{folder}', format => 'json');
            CREATE STREAMING TABLE clean{i} (CONSTRAINT has_id EXPECT (id IS NOT NULL))
                AS SELECT * FROM STREAM(bronze{i});
            CREATE STREAMING TABLE silver{i};
            AUTO CDC INTO silver{i} FROM STREAM(clean{i}) KEYS (id) SEQUENCE BY seq {HISTORY};
            CREATE MATERIALIZED VIEW gold{i} AS SELECT id, count(*) AS versions FROM silver{i} GROUP BY id;"""
    (scratch / "idle.sql").write_text(script)
    command = (LAKELOAD, "--warehouse", scratch / "idle", "pipeline", "run", scratch / "idle.sql")
    measure(*command)
    [seconds] = medians(runs, lambda: measure(*command)[0])
    return ["Time of a pipeline of 20 tables with nothing new", f"{seconds:.2f} s", "under 0.5 s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-spark", action="store_true")
    arguments = parser.parse_args()
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data.CACHE) as name:
        scratch, rows, runs = Path(name), arguments.rows, arguments.runs
        lines = merges(scratch, rows, runs, with_spark=not arguments.no_spark)
        lines += [few_files(scratch, rows, runs), idle_pipeline(scratch, runs)]
    print(table([["Measure", "Result", "Target"], *lines]))


if __name__ == "__main__":
    main()
