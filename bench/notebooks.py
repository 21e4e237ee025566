"""Times JSON into VARIANT against DuckDB's into Parquet, and a pandas UDF against the function alone."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb

import data
from cases import CASES
from lakeload.spark import SparkSession, functions
from report import table
from run import LAKELOAD, measure
from streams import medians


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def variant(name: str, scratch: Path, runs: int) -> list[str]:
    case = next(case for case in CASES if case.name == name)
    source, warehouse = data.input_folder(case), scratch / "variant"
    load = f"""CREATE TABLE t (v VARIANT) LOCATION '{warehouse}.t';
        COPY INTO t FROM '{source}' FILEFORMAT = JSON FORMAT_OPTIONS ('singleVariantColumn' = 'v')"""

    def ours() -> float:
        for folder in (warehouse, f"{warehouse}.t"):
            shutil.rmtree(folder, ignore_errors=True)
        return measure(LAKELOAD, "--warehouse", warehouse, "sql", load)[0]

    def theirs(options: str) -> float:
        rows = f"SELECT json::VARIANT AS v FROM read_ndjson_objects('{source}/*')"
        with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
            return timed(lambda: connection.execute(f"COPY ({rows}) TO '{scratch}/duck.parquet' {options}"))

    seconds, *peers = medians(runs, ours, lambda: theirs(""), lambda: theirs("(SHREDDING {v: 'NULL'})"))
    if duckdb.execute(f"SELECT count(*) FROM '{warehouse}.t/*.parquet'").fetchall() != [(case.rows,)]:
        raise SystemExit("The table lacks rows.")
    return [f"`{name}` into VARIANT", f"{seconds:.2f} s, {min(peers) / seconds:.1f} times DuckDB's speed", "2"]


def pandas_udf(scratch: Path, rows: int, runs: int) -> list[str]:
    def domain(emails: Any) -> Any:
        return emails.str.strip().str.lower().str.replace(r"^.*@", "", regex=True)

    with SparkSession.builder.config("spark.sql.warehouse.dir", str(scratch / "udf")).getOrCreate() as spark:
        spark.sql(
            f"CREATE TABLE t AS SELECT ' User' || id || '@Example' || id % 99 || '.org' AS email FROM range({rows})"
        )
        emails = spark.table("t").toPandas()["email"]
        query = spark.table("t").select(functions.max(functions.pandas_udf(domain, "string")("email")))
        seconds, alone = medians(runs, lambda: timed(query.collect), lambda: timed(lambda: domain(emails)))
        if query.collect()[0][0] != domain(emails).max():
            raise SystemExit("The query's result is wrong.")
    return [
        "A query with a `pandas_udf`",
        f"{seconds:.2f} s, {seconds / alone:.1f} times the function's own",
        "at most 2",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000, help="for the UDF")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data.CACHE) as name:
        lines = [variant("json", Path(name), arguments.runs), pandas_udf(Path(name), arguments.rows, arguments.runs)]
    print(table([["Measure", "Result", "Target"], *lines]))


if __name__ == "__main__":
    main()
