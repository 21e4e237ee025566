"""Renamed and dropped columns, beside loads and other readers."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


def test_delta_rs_reads_a_renamed_clone(lakeload):
    lakeload.sql(
        """CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY, n INT, twice INT GENERATED ALWAYS AS (n * 2),
        gone INT) CLUSTER BY (n); INSERT INTO t (n, gone) VALUES (1, 1); OPTIMIZE t; CREATE TABLE u CLONE t;
        ALTER TABLE u RENAME COLUMN n TO m; ALTER TABLE u DROP COLUMN gone; INSERT INTO u (m) VALUES (5)"""
    )
    query = QueryBuilder().register("u", DeltaTable(lakeload.location("u"))).execute("SELECT * FROM u ORDER BY id")
    assert pa.table(query.read_all()).to_pylist() == [{"id": 1, "m": 1, "twice": 2}, {"id": 2, "m": 5, "twice": 10}]


def test_a_folder_load_fills_its_path_column_under_the_new_name(lakeload):
    lakeload.write("in/a.csv", "n\n1\n")
    lakeload.load("t", "in", "--path-column", "source")
    lakeload.sql("ALTER TABLE t RENAME COLUMN source TO origin")
    lakeload.write("in/b.csv", "n\n2\n")
    lakeload.load("t", "in")
    assert lakeload.rows("SELECT n, right(origin, 5) FROM t") == [(1, "a.csv"), (2, "b.csv")]


def test_loads_that_overlap_swaps_of_names_lose_no_value_and_no_file(lakeload):
    lakeload.sql("CREATE TABLE t (a INT, b INT, n INT, source STRING)")
    copy = "COPY INTO t (n, source) FROM (SELECT _c0, _metadata.file_path FROM 'in') FILEFORMAT = CSV"
    rename = "ALTER TABLE t RENAME COLUMN {} TO {};".format
    swap = rename("a", "c") + rename("b", "a") + rename("c", "b")

    def load(number):
        lakeload.write(f"staging/{number}.csv", f"{number}\n").rename(lakeload.folder / f"in/{number}.csv")
        lakeload.sql(copy)

    (lakeload.folder / "in").mkdir()
    with ThreadPoolExecutor(3) as pool:
        swaps = pool.submit(lakeload.sql, swap * 15)
        list(pool.map(load, range(12)))
        swaps.result()
    assert lakeload.sql(copy)[0]["num_inserted_rows"] == 0
    assert [row["n"] for row in lakeload.sql("SELECT n FROM t ORDER BY n")] == list(range(12))
