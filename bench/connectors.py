"""Times an ingestion pipeline on PostgreSQL: its copy, its changes, its delay, and one huge transaction."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import duckdb
import polars as pl
import pyarrow as pa
from adbc_driver_postgresql import dbapi
from deltalake import DeltaTable

import data
from cases import CASES, ORDERS_WITHOUT_DECIMAL
from notebooks import timed
from peers import SNAPPY_DELTA
from report import table
from run import LAKELOAD, measure
from streams import medians

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from debezium import Debezium
from postgres import PASSWORD, USER, postgres
from servers import CACHE

DEFINE = "CREATE OR REFRESH INGESTION PIPELINE p FROM CONNECTION c TABLE orders INTO main.default"
REFRESH = "REFRESH INGESTION PIPELINE p"
SUMS = "SELECT count(*), sum(order_id), sum(quantity) FROM {}"
# Debezium's fastest: no schema in each event, and large batches.
DEBEZIUM = {
    "table.include.list": "public.orders",
    "snapshot.mode": "no_data",
    "tombstones.on.delete": "false",
    "converter.schemas.enable": "false",
    "max.batch.size": 32768,
    "max.queue.size": 131072,
}


class Bench:
    def __init__(self, server: Any, scratch: Path, rows: int) -> None:
        self.server, self.scratch, self.rows = server, scratch, rows
        self.uri = f"postgresql://{USER}:{quote(PASSWORD)}@127.0.0.1:{server.port}/postgres"
        self.session = server.connect("postgres")
        self.command = [str(LAKELOAD), "--warehouse", str(scratch / "warehouse"), "sql"]
        self.peaks: list[float] = []
        case = replace(CASES[0], columns=ORDERS_WITHOUT_DECIMAL, rows=rows, format="parquet")
        with dbapi.connect(self.uri, autocommit=True) as session, session.cursor() as cursor:
            cursor.adbc_ingest("orders", duckdb.connect().sql(data.rows_sql(case, 0, rows)).to_arrow_reader())
        self.session.execute("ALTER TABLE orders ADD PRIMARY KEY (order_id); CREATE PUBLICATION peer FOR TABLE orders")
        self.session.execute("VACUUM ANALYZE")
        self.sql(f"CREATE CONNECTION c TYPE postgresql OPTIONS ({server.options('postgres')})")

    def sql(self, script: str) -> float:
        seconds, megabytes = measure(*self.command, script)
        self.peaks.append(megabytes)
        return seconds

    def value(self, query: str) -> Any:
        return self.session.execute(query).fetchone()[0]

    def location(self, name: str = "orders") -> Path:
        described = subprocess.check_output([*self.command, "--format", "jsonl", f"DESCRIBE DETAIL {name}"])
        return Path(pl.read_ndjson(described)["location"][0])

    def check(self, location: Path, source: str = "orders") -> None:
        files = DeltaTable(location).file_uris()
        if (
            duckdb.execute(SUMS.format(f"read_parquet({files})")).fetchall()
            != self.session.execute(SUMS.format(source)).fetchall()
        ):
            raise SystemExit(f"The table in {location} differs from its source.")

    def copy(self) -> float:
        self.sql("DROP INGESTION PIPELINE IF EXISTS p; DROP TABLE IF EXISTS orders PURGE")
        seconds = self.sql(DEFINE)
        self.check(self.location())
        return seconds

    def polars_copy(self) -> float:
        shutil.rmtree(self.scratch / "peer", ignore_errors=True)
        return timed(
            lambda: pl.read_database_uri("SELECT * FROM orders", self.uri, engine="adbc").write_delta(
                self.scratch / "peer", delta_write_options=SNAPPY_DELTA
            )
        )

    def binary_copy(self) -> float:
        copy = "COPY orders TO STDOUT (FORMAT binary)"
        return measure(CACHE / "servers/bin/psql", self.uri, "--output", "/dev/null", "--command", copy)[0]

    def change(self) -> None:
        """As many changes as there are rows, 1,000 to a transaction: half updates, the rest inserts and deletes."""
        others = ", ".join(column.name for column in ORDERS_WITHOUT_DECIMAL[1:])
        first = self.value("SELECT min(order_id) FROM orders")
        for low in range(first, first + self.rows, 1000):
            keys = f"order_id >= {low} AND order_id < {low + 1000}"
            self.session.execute(f"""
                UPDATE orders SET quantity = quantity + 1 WHERE {keys} AND order_id % 2 = 0;
                INSERT INTO orders SELECT order_id + {self.rows}, {others}
                    FROM orders WHERE {keys} AND order_id % 4 = 1;
                DELETE FROM orders WHERE {keys} AND order_id % 4 = 1""")
        self.session.execute("VACUUM ANALYZE")

    def on_copy_of_slot(self, name: str) -> str:
        self.session.execute("SELECT pg_copy_logical_replication_slot('start', %s)", [name])
        return name

    def receive(self, number: int, end: str) -> float:
        options = ["--option=proto_version=1", "--option=publication_names=peer", "--fsync-interval=0", "--no-loop"]
        slot = self.on_copy_of_slot(f"receiver{number}")
        program = CACHE / "servers/bin/pg_recvlogical"
        return measure(program, "-d", self.uri, "--slot", slot, "--start", "--endpos", end, "--file", "-", *options)[0]

    def debezium(self) -> float:
        """From its first event, so without the start of Java, to one MERGE of them all."""
        settings = DEBEZIUM | {"publication.name": "peer"}
        target = DeltaTable(self.scratch / "peer")
        schema = pa.schema(target.schema().to_arrow())
        with Debezium(
            self.server, "postgres", self.scratch / "debezium", settings, slot=self.on_copy_of_slot("debezium")
        ) as engine:
            engine.await_lines(1)
            start = time.perf_counter()
            while engine.count() < self.rows:
                time.sleep(0.2)
            seconds = time.perf_counter() - start

        def merge() -> None:
            events = pl.scan_ndjson(engine.events, infer_schema_length=2000)
            key = pl.coalesce(pl.col(side).struct.field("order_id") for side in ("after", "before"))
            rows = events.select(key, pl.col("after").struct.field(*schema.names[1:]), "op")
            latest = rows.unique("order_id", keep="last").cast({"ship_date": pl.Date}).collect().to_arrow()
            changes = latest.cast(schema.append(pa.field("op", pa.string())))
            merger = target.merge(changes, "t.order_id = s.order_id", source_alias="s", target_alias="t")
            merger.when_matched_delete("s.op = 'd'").when_matched_update_all(
                except_cols=["op"]
            ).when_not_matched_insert_all("s.op <> 'd'", except_cols=["op"]).execute()

        seconds += timed(merge)
        self.check(self.scratch / "peer")
        return seconds

    def drain(self, runs: int) -> tuple[float, float]:
        """Each run has a pipeline of its own, as a slot is read only once."""
        for number in range(runs):
            self.sql(DEFINE.replace(" p ", f" p{number} ").replace("orders", f"orders AS t{number}"))
        self.session.execute("SELECT pg_create_logical_replication_slot('start', 'pgoutput')")
        self.change()
        end = self.value("SELECT pg_current_wal_lsn()::text")
        pairs = [(self.sql(f"{REFRESH}{number}"), self.receive(number, end)) for number in range(runs)]
        self.check(self.location("t0"))
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        return ours, theirs

    def delays(self) -> list[float]:
        """From a commit in the source to the one in the table, for an update of one row."""
        self.sql(REFRESH)
        first = self.value("SELECT min(order_id) FROM orders")
        log, delays = self.location() / "_delta_log", []
        with subprocess.Popen([*self.command, f"{REFRESH} CONTINUOUS"]) as process:
            for number in range(20):
                time.sleep(0.3)
                versions = len(list(log.glob("*.json")))
                key = first + self.rows // 40 * 2 * number
                self.session.execute(f"UPDATE orders SET quantity = -1 WHERE order_id = {key}")
                start = time.perf_counter()
                while len(list(log.glob("*.json"))) == versions:
                    time.sleep(0.005)
                delays.append(time.perf_counter() - start)
            process.kill()
        return delays

    def huge_transaction(self, rows: int) -> tuple[float, float]:
        self.session.execute("CREATE TABLE huge (order_id bigint PRIMARY KEY, quantity int, note text)")
        self.sql(DEFINE.replace(" p ", " huge ").replace("orders", "huge"))
        peaks = []
        for change in (
            f"INSERT INTO huge SELECT n, n % 100, md5(n::text) FROM generate_series(1, {rows}) n",
            "UPDATE huge SET quantity = quantity + 1",
        ):
            self.session.execute(change)
            self.sql("REFRESH INGESTION PIPELINE huge")
            peaks.append(self.peaks[-1])
        self.check(self.location("huge"), "huge")
        return peaks[0], peaks[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch,
        postgres(Path(scratch), max_replication_slots=40, max_wal_size="16GB", autovacuum="off") as server,
    ):
        bench = Bench(server, Path(scratch), arguments.rows)
        copy, polars, binary = medians(arguments.runs, bench.copy, bench.polars_copy, bench.binary_copy)
        drain, receiver = bench.drain(arguments.runs)
        debezium, delays, peak = bench.debezium(), bench.delays(), max(bench.peaks)
        inserted, updated = bench.huge_transaction(5 * arguments.rows)
    rows = [
        [
            f"Speed of a copy ({copy:.2f} s) over Polars with ADBC ({polars:.2f} s)",
            f"{polars / copy:.1f}",
            "at least 2, or",
        ],
        [f"Its time over the server's binary `COPY` ({binary:.2f} s)", f"{copy / binary:.2f}", "at most 1.2"],
        [
            f"Speed of the changes ({drain:.1f} s) over Debezium with delta-rs ({debezium:.0f} s)",
            f"{debezium / drain:.1f}",
            "at least 3",
        ],
        [f"Their time over `pg_recvlogical`'s ({receiver:.1f} s)", f"{drain / receiver:.2f}", "at most 1.5"],
        [
            "From commit to visible row: median, longest",
            f"{statistics.median(delays):.2f} s, {max(delays):.2f} s",
            "under 2 s",
        ],
        [
            "Peak memory: those, the huge insert, the huge update",
            f"{peak:.0f}, {inserted:.0f}, {updated:.0f} MB",
            "under 500 MB",
        ],
    ]
    print(table([["Measure", "Result", "Target"], *rows]))


if __name__ == "__main__":
    main()
