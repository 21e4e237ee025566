"""Scans skip files but never a row, and large queries spill."""

import os
import subprocess
import time

import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake

LONG = "x" * 40
EDGES = {
    "DOUBLE": ["1", "'NaN'", "'-0.0'", "0", "'Infinity'", "'-Infinity'", "0.1"],
    "FLOAT": ["0.1", "'NaN'", "16777217", "-1.5"],
    "STRING": ["''", "'a'", f"'{LONG}a'", f"'{LONG}b'", f"'{LONG * 2}'", "'" + "\U0010ffff" * 40 + "'", "'é'"],
    "TIMESTAMP": ["'2026-10-24 08:30:00.000999'", "'2026-10-24 08:30:00.001'", "'1969-12-31 23:59:59.999999'"],
    "DECIMAL(38,10)": ["1234567890123456789012345678.0000000001", "1234567890123456789012345678", "-0.0000000001"],
    "BIGINT": ["9223372036854775807", "9223372036854775806", "-1"],
}


@pytest.mark.parametrize("kind", EDGES)
def test_skipping_loses_no_row(lakeload, kind):
    values = [f"CAST({value} AS {kind})" for value in [*EDGES[kind], "NULL"]]
    files = [(value, value) for value in values] + list(zip(values, values[1:], strict=False))
    lakeload.sql(f"CREATE TABLE t (v {kind});" + "".join(f"INSERT INTO t VALUES ({a}), ({b});" for a, b in files))
    tests = ["v IS NULL", "v IS NOT NULL"] + [
        test.format(value)
        for value in values
        for test in ("v = {}", "v > {}", "v >= {}", "v < {}", "v <= {}", "v <> {}", "v <=> {}", "NOT v < {}")
    ]
    skipping = lakeload.sql(";".join(f"SELECT count(*) AS n FROM t WHERE {test}" for test in tests))
    whole = lakeload.sql("SELECT " + ", ".join(f"count_if({test}) AS c{i}" for i, test in enumerate(tests)) + " FROM t")
    assert dict(zip(tests, (row["n"] for row in skipping), strict=True)) == dict(
        zip(tests, whole[0].values(), strict=True)
    )


def test_the_bounds_of_delta_rs_lose_no_row(lakeload):
    moment = pyarrow.array([1_000_999] * 2, pyarrow.timestamp("us", "UTC"))
    write_deltalake(lakeload.folder / "t", pyarrow.table({"d": [1.0, float("nan")], "s": ["a", LONG * 9], "t": moment}))
    for test in ("d > 5", f"s >= '{LONG * 9}'", "t > '1970-01-01 00:00:01.0005' AND s = 'a'"):
        assert lakeload.sql(f"SELECT count(*) AS n FROM delta.`./t` WHERE {test}") == [{"n": 1}], test


def test_skipped_files_are_not_opened(lakeload):
    lakeload.sql("CREATE TABLE t (id INT, s STRING, p INT) PARTITIONED BY (p); INSERT INTO t VALUES (1, NULL, 1)")
    for path in lakeload.location("t").rglob("*.parquet"):
        path.unlink()
    lakeload.sql("INSERT INTO t VALUES (5, 'e', 2)")
    assert "FILE_NOT_EXIST" in lakeload.error("SELECT * FROM t")
    for test in ("id > 1", "id IN (5, 6)", "p = 2", "s IS NOT NULL", "id = 5 OR p > 7"):
        assert lakeload.sql(f"SELECT id FROM t WHERE {test}") == [{"id": 5}], test
    assert lakeload.sql("DELETE FROM t WHERE id = 5") == [{"num_affected_rows": 1}]


def test_zorder_lets_each_column_skip(lakeload):
    lakeload.sql(
        "CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '100kb') "
        "AS SELECT id * 7919 % 100003 AS x, id * 104729 % 99991 AS y FROM range(400000); OPTIMIZE t ZORDER BY (x, y)"
    )
    files = pyarrow.table(DeltaTable(lakeload.location("t")).get_add_actions(flatten=True)).to_pylist()
    assert sum(file["num_records"] for file in files) == 400_000
    for column in "xy":
        assert sum(file[f"min.{column}"] <= 20_000 <= file[f"max.{column}"] for file in files) < len(files) / 2


def test_a_large_query_spills(lakeload):
    rows = 6_000_000
    lakeload.sql(f"CREATE TABLE t AS SELECT id * 7919 % {rows} AS a, id AS b, id + 1 AS c FROM range({rows})")
    query = subprocess.Popen(
        lakeload.command("CREATE TABLE sorted AS SELECT * FROM t ORDER BY a"),
        env=os.environ | {"LAKELOAD_QUERY_MEMORY": "100MB", "LAKELOAD_THREADS": "2"},
    )
    spilled = False
    while query.poll() is None:
        spilled |= any(lakeload.warehouse.glob(".spill-*"))
        time.sleep(0.005)
    assert (query.returncode, spilled) == (0, True)
    assert not any(lakeload.warehouse.glob(".spill-*"))
    column = DeltaTable(lakeload.location("sorted")).to_pyarrow_table(columns=["a"])["a"]
    assert column.equals(pyarrow.chunked_array([pyarrow.array(range(rows))]))


def test_a_large_row_wise_query_is_written_by_several_threads_with_the_same_rows(lakeload):
    lakeload.write("in/a.csv", "n,s\n" + "".join(f"{n},{'x' * 60}{n % 7}\n" for n in range(400_000)))
    query = (
        "SELECT 100 DIV m AS q, transform(array(n), x -> x + m) AS a, s FROM "
        "(SELECT n, n % 5 AS m, upper(s) AS s, 1 DIV (n - n) AS unused FROM read_files('in')) WHERE m > 0"
    )
    threads = os.environ | {"LAKELOAD_THREADS": "3"}
    lakeload.sql(f"CREATE TABLE t AS {query}; INSERT INTO t SELECT * FROM t WHERE q = 100", env=threads)
    assert lakeload.sql("DESCRIBE HISTORY t")[1]["operationMetrics"]["numFiles"] == "3"
    assert lakeload.sql(f"SELECT count(*) AS n, max(q) AS q FROM (SELECT * FROM t EXCEPT ALL {query})") == [
        {"n": 80_000, "q": 100}
    ]
    assert "DIVIDE_BY_ZERO" in lakeload.error(f"INSERT INTO t {query.replace('m > 0', 'm >= 0')}", env=threads)
    assert lakeload.sql("SELECT count(*) AS n FROM t") == [{"n": 400_000}]


def test_a_readers_error_outlives_the_stop_of_the_other_threads(spark, tmp_path):
    (tmp_path / "a.csv").write_text("n\n" + "1\n" * 20_000 + "x\n")
    for _ in range(30):
        with pytest.raises(Exception, match="line 20002"):
            spark.read.csv("a.csv", "n INT", header=True).write.mode("overwrite").saveAsTable("t")
