"""Times the snapshot of a PostgreSQL table against Polars with ADBC writing Delta, and later refreshes."""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import duckdb
import polars as pl
from adbc_driver_postgresql import dbapi
from deltalake import DeltaTable

import data
from cases import CASES, ORDERS_WITHOUT_DECIMAL
from peers import SNAPPY_DELTA, backslash_literal
from report import table
from run import CaseRunner
from streams import medians

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from postgres import PASSWORD, USER, postgres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    # Polars would leave a NUMERIC as text.
    case = replace(CASES[0], columns=ORDERS_WITHOUT_DECIMAL, rows=arguments.rows, format="parquet")
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch, postgres(Path(scratch)) as server:
        uri = f"postgresql://{USER}:{quote(PASSWORD)}@127.0.0.1:{server.port}/postgres"
        with dbapi.connect(uri, autocommit=True) as session, session.cursor() as cursor:
            cursor.adbc_ingest("orders", duckdb.connect().sql(data.rows_sql(case, 0, case.rows)).to_arrow_reader())
            for step in (
                "ALTER TABLE orders ADD PRIMARY KEY (order_id)",
                "CREATE INDEX ON orders (ordered_at)",
                "VACUUM ANALYZE",
            ):
                cursor.execute(step)
        runner = CaseRunner(case, Path(scratch), arguments.runs)
        location = runner.output / "table"
        peaks = []

        def check(engine: str) -> None:
            runner.check(engine, [Path(file) for file in DeltaTable(location).file_uris()])

        def polars() -> float:
            shutil.rmtree(location, ignore_errors=True)
            start = time.perf_counter()
            rows = pl.read_database_uri("SELECT * FROM orders", uri, engine="adbc")
            rows.write_delta(location, delta_write_options=SNAPPY_DELTA)
            seconds = time.perf_counter() - start
            check("polars")
            return seconds

        def snapshot(keys: str) -> float:
            runner.clear_output()
            runner.sql(f"CREATE CONNECTION c TYPE postgresql OPTIONS ({server.options('postgres')})")
            source = f"STREAM read_database('c', table => 'orders', cursorColumn => 'ordered_at'{keys})"
            seconds, megabytes = runner.sql(
                f"CREATE STREAMING TABLE t LOCATION {backslash_literal(location)} AS SELECT * FROM {source}"
            )
            check("lakeload")
            peaks.append(megabytes)
            return seconds

        theirs, appended, keyed = medians(
            arguments.runs, polars, lambda: snapshot(""), lambda: snapshot(", primaryKeys => 'order_id'")
        )
        idle = runner.sql("REFRESH TABLE t")[0]
        with server.connect("postgres") as session:
            session.execute(
                "UPDATE orders SET quantity = 0, ordered_at = (SELECT max(ordered_at) FROM orders) "
                "WHERE order_id % 1000 = 0"
            )
        changed = runner.sql("REFRESH TABLE t")[0]
    rows = [
        ["Measure", "Result", "Target"],
        [
            f"Speed of a snapshot with keys ({keyed:.2f} s) over Polars' ({theirs:.2f} s)",
            f"{theirs / keyed:.2f}",
            "at least 1",
        ],
        [f"The same without keys ({appended:.2f} s)", f"{theirs / appended:.2f}", "at least 1"],
        ["Peak memory of those", f"{max(peaks):.0f} MB", ""],
        [
            "Time of a refresh over the snapshot's: no change, every 1,000th row changed",
            f"{idle / keyed:.2f}, {changed / keyed:.2f}",
            "",
        ],
    ]
    print(table(rows))


if __name__ == "__main__":
    main()
