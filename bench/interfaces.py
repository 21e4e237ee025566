"""Times one job's statements through the CLI, Python and the server, on three rows and on a large file."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from subprocess import check_output

from deltalake import DeltaTable

import data
from cases import CASES, GROUP_BY, Case
from lakeload import connect
from peers import backslash_literal
from report import table
from run import LAKELOAD

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from served import Server, rows

Run = Callable[[str], object]


@contextmanager
def cli(warehouse: Path) -> Iterator[Run]:
    yield lambda statement: check_output([LAKELOAD, "--warehouse", warehouse, "sql", statement])


@contextmanager
def python(warehouse: Path) -> Iterator[Run]:
    with connect(warehouse) as session:
        yield lambda statement: list(session.sql(statement))


@contextmanager
def server(warehouse: Path) -> Iterator[Run]:
    with Server(LAKELOAD, warehouse) as started:
        sdk = started.sdk()
        yield lambda statement: rows(sdk, statement)


def job(case: Case, location: Path) -> dict[str, str]:
    columns = ", ".join(f"{column.name} {column.spelled()}" for column in case.columns)
    source = backslash_literal(data.input_folder(case))
    files = f"read_files({source}, format => 'csv', header => true, schema => '{columns}')"
    copy = f"COPY INTO t FROM {source} FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
    changes = "(SELECT * FROM u WHERE order_id % 10 = 1) c ON t.order_id = c.order_id"
    return {
        "`CREATE TABLE`": f"CREATE TABLE t ({columns}) LOCATION {backslash_literal(location)}",
        "`COPY INTO`": copy,
        "`COPY INTO` again": copy,
        "Streaming table": f"CREATE STREAMING TABLE s AS SELECT * FROM STREAM {files}",
        "`CREATE TABLE AS` of `read_files`": f"CREATE TABLE u AS SELECT * FROM {files}",
        "`GROUP BY`": GROUP_BY,
        "Materialized view": "CREATE MATERIALIZED VIEW m AS SELECT city, sum(price) AS total FROM t GROUP BY city",
        "`MERGE` of a tenth": f"MERGE INTO t USING {changes} WHEN MATCHED THEN UPDATE SET *",
        "`DELETE` of a tenth": "DELETE FROM t WHERE order_id % 10 = 1",
        "`INSERT` of those": "INSERT INTO t SELECT * FROM u WHERE order_id % 10 = 1",
        "`OPTIMIZE`": "OPTIMIZE t",
    }


def time_job(interface: Callable[[Path], AbstractContextManager[Run]], case: Case) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch:
        location = Path(scratch) / "table"
        with interface(Path(scratch) / "warehouse") as run:
            for name, statement in job(case, location).items():
                start = time.perf_counter()
                run(statement)
                seconds[name] = time.perf_counter() - start
        files = [Path(uri) for uri in DeltaTable(location).file_uris()]
        if data.output_checksums(case, files) != data.expected_checksums(case):
            sys.exit("The job has changed the rows.")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    data.CACHE.mkdir(parents=True, exist_ok=True)
    columns: dict[str, dict[str, float]] = {}
    for count in (3, arguments.rows):
        for title, interface in (("CLI", cli), ("Python", python), ("Server", server)):
            runs = [time_job(interface, replace(CASES[0], rows=count)) for _ in range(arguments.runs)]
            columns[f"{title}, {count:,} rows"] = {
                name: statistics.median(run[name] for run in runs) for name in runs[0]
            }
    names = next(iter(columns.values()))
    lines = [[name, *(f"{column[name] * 1000:,.0f}" for column in columns.values())] for name in names]
    print(table([["Milliseconds", *columns], *lines]))


if __name__ == "__main__":
    main()
