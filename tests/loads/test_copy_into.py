"""COPY INTO from start to end, with other engines reading the result."""

import csv
import os
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import corpus_files, delta_rs_rows, duckdb_rows, inserted, polars_rows, table_rows, table_types

HEADER = "FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
INFER = "FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true', 'inferSchema' = 'true', 'mergeSchema' = 'true')"
MERGE = "COPY_OPTIONS ('mergeSchema' = 'true')"
COPY = f"COPY INTO t FROM 'in' {HEADER}"


def read_by_all(location, key):
    first, *others = (
        sorted(read(location), key=lambda row: row[key]) for read in (delta_rs_rows, polars_rows, duckdb_rows)
    )
    assert others == [first, first]
    return first


def test_daily_orders(lakeload):
    def land(name, content):
        lakeload.sql(f"PUT '{lakeload.write(name, content)}' INTO '/Volumes/main/default/landing/orders/{name}'")

    lakeload.sql("""
        CREATE VOLUME landing;
        CREATE TABLE orders (order_id INT, customer STRING, amount DOUBLE, order_date DATE, source_file STRING)""")
    typed = f"""
        COPY INTO orders
        FROM (SELECT CAST(order_id AS INT) AS order_id, customer, CAST(amount AS DOUBLE) AS amount,
                     CAST(order_date AS DATE) AS order_date, _metadata.file_name AS source_file
              FROM '/Volumes/main/default/landing/orders') {HEADER}"""
    evolving = f"COPY INTO auto FROM '/Volumes/main/default/landing/orders' {INFER} {MERGE}"
    names = "order_id,customer,amount,order_date"

    land("day1.csv", f"{names}\n1,north,10.5,2026-10-01\n2,south,20,2026-10-01\n3,east,7.25,2026-10-01\n")
    assert lakeload.sql(typed) == [{"num_affected_rows": 3, "num_inserted_rows": 3, "num_skipped_corrupt_files": 0}]
    assert inserted(lakeload, typed) == 0
    land("day2.csv", f"{names}\n4,west,1,2026-10-02\n5,north,2,2026-10-02\n")
    assert inserted(lakeload, typed) == 2
    rows = read_by_all(lakeload.location("orders"), "order_id")
    assert [row["source_file"] for row in rows] == ["day1.csv"] * 3 + ["day2.csv"] * 2
    assert list(rows[0].values()) == [1, "north", 10.5, date(2026, 10, 1), "day1.csv"]

    assert inserted(lakeload, f"CREATE TABLE IF NOT EXISTS auto; {evolving}") == 5
    land("day3.csv", f"{names},channel\n6,east,3,2026-10-03,web\n7,west,4,2026-10-03,shop\n")
    assert inserted(lakeload, evolving) == 2
    assert [row["channel"] for row in read_by_all(lakeload.location("auto"), "order_id")] == [None] * 5 + [
        "web",
        "shop",
    ]
    assert list(table_types(lakeload, "auto").values()) == ["integer", "string", "double", "date", "string"]

    assert inserted(lakeload, typed) == 2
    assert inserted(lakeload, f"{typed} COPY_OPTIONS ('force' = 'true')") == 7
    assert len(table_rows(lakeload, "orders")) == 14
    [latest] = DeltaTable(lakeload.location("orders")).history(1)
    assert (latest["version"], latest["operation"], latest["operationMetrics"]["numOutputRows"]) == (
        4,
        "COPY INTO",
        "7",
    )


@pytest.mark.parametrize("path", corpus_files("real/*.csv", "real/*.tsv", "csv-spectrum/*.csv"))
def test_public_files_load_as_python_reads_them(lakeload, path):
    with path.open(newline="", encoding="utf-8") as file:
        names, *expected = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
    lakeload.sql(f"CREATE TABLE t; COPY INTO t FROM '{path}' {HEADER} {MERGE}")
    assert list(table_types(lakeload)) == names
    assert [[value or "" for value in row] for row in table_rows(lakeload)] == expected

    lakeload.sql(f"CREATE TABLE inferred; COPY INTO inferred FROM '{path}' {INFER} {MERGE}")
    for row, texts in zip(table_rows(lakeload, "inferred"), expected, strict=True):
        for value, text in zip(row, texts, strict=True):
            assert value == float(text) if isinstance(value, float) else ("" if value is None else str(value)) == text


@pytest.mark.parametrize(
    "properties",
    ["", "TBLPROPERTIES ('delta.parquet.compression.codec' = 'zstd', 'lakeload.parquet.deltaIntegers' = 'true')"],
)
def test_every_type_reads_back_and_filters_by_statistics(lakeload, properties):
    columns = {
        "id INT": ("1", 1),
        "flag BOOLEAN": ("yes", True),
        "tiny TINYINT": ("-128", -128),
        "small SMALLINT": ("32767", 32767),
        "big BIGINT": ("-9223372036854775808", -(2**63)),
        "real FLOAT": ("0.5", 0.5),
        "wide DOUBLE": ("1e-300", 1e-300),
        "price DECIMAL(9,2)": ("-1.5", Decimal("-1.50")),
        "total DECIMAL(18,4)": ("99999999999999.9999", Decimal("99999999999999.9999")),
        "huge DECIMAL(38,0)": ("9" * 38, Decimal("9" * 38)),
        "text STRING": ("é" * 100, "é" * 100),
        "bytes BINARY": ("abc", b"abc"),
        "day DATE": ("0001-01-01", date(1, 1, 1)),
        "at TIMESTAMP": ("2026-10-24T08:30:00.123456+02:00", datetime(2026, 10, 24, 6, 30, 0, 123456, UTC)),
    }
    names = [column.split()[0] for column in columns]
    lakeload.write("in/a.csv", f"{','.join(names)}\n{','.join(text for text, _ in columns.values())}\n2{',' * 13}\n")
    lakeload.sql(f"CREATE TABLE t ({', '.join(columns)}) {properties}; {COPY}")
    full, empty = read_by_all(lakeload.location("t"), "id")
    assert list(full.values()) == [value for _, value in columns.values()]
    assert list(empty.values()) == [2] + [None] * 13
    for name, value in full.items():
        assert delta_rs_rows(lakeload.location("t"), [(name, "=", value)]) == [full], name


def test_partitions_with_awkward_values(lakeload):
    values = ["R&D", "a b", "50%", "x=y/z", "São Paulo", "..", None]
    lakeload.write(
        "in/a.csv",
        "id,dept,day\n" + "".join(f"{i},{values[i % 7] or ''},2026-10-{i % 3 + 1:02}\n" for i in range(5000)),
    )
    lakeload.sql(f"CREATE TABLE t (id INT, dept STRING, day DATE) PARTITIONED BY (day, dept); {COPY}")
    expected = [{"id": i, "dept": values[i % 7], "day": date(2026, 10, i % 3 + 1)} for i in range(5000)]
    for read in (delta_rs_rows, polars_rows):
        assert sorted(read(lakeload.location("t")), key=lambda row: row["id"]) == expected
    assert len(DeltaTable(lakeload.location("t")).file_uris()) == 21


def test_select_list(lakeload):
    path = lakeload.write("in/a.csv", "id;amount;sold;extra\n7;12.345;24/10/2026;x\n")
    os.utime(path, (0, 1_000_000_000))
    lakeload.sql(f"""
        CREATE TABLE t;
        COPY INTO t FROM (
          SELECT id::BIGINT, amount::DECIMAL(12,2), to_date(sold, 'dd/MM/yyyy') AS sold, try_cast(extra AS INT) AS n,
                 CAST(amount::DOUBLE AS INT) AS whole, 'feed' AS origin, _metadata.file_path, _metadata.file_size,
                 _metadata.file_modification_time, current_timestamp() AS loaded
          FROM 'in') {HEADER} {MERGE}""")
    [(*row, loaded)] = table_rows(lakeload)
    modified = datetime.fromtimestamp(1_000_000_000, UTC)
    assert row == [7, Decimal("12.35"), date(2026, 10, 24), None, 12, "feed", str(path), path.stat().st_size, modified]
    assert abs((datetime.now(UTC) - loaded).total_seconds()) < 300


def test_columns_by_position_and_by_list(lakeload):
    lakeload.write("three/a.csv", "1,x,2.5\n")
    lakeload.write("two/a.csv", "y,2\n")
    lakeload.sql("""
        CREATE TABLE t (id INT, name STRING, amount DOUBLE);
        COPY INTO t BY POSITION FROM 'three' FILEFORMAT = CSV;
        COPY INTO t (name, id) FROM 'two' FILEFORMAT = CSV""")
    assert sorted(table_rows(lakeload)) == [(1, "x", 2.5), (2, "y", None)]
    lakeload.write("three/b.csv", "1,x,2.5\n")
    lakeload.write("three/c.csv", "1,x\n")
    assert "ARITY_MISMATCH" in lakeload.error("COPY INTO t BY POSITION FROM 'three' FILEFORMAT = CSV")
    assert "BY POSITION" in lakeload.error("COPY INTO t FROM 'three' FILEFORMAT = CSV")
    lakeload.write("swapped/a.csv", "name,id,amount\n1,2,3\n")
    assert "by position it would go into id" in lakeload.error(
        "COPY INTO t BY POSITION FROM 'swapped' FILEFORMAT = CSV"
    )


def test_new_columns_need_merge_schema_whichever_file_has_them(lakeload):
    for i in range(20):
        lakeload.write(f"in/{i:02}.csv", f"id\n{i}\n")
    lakeload.write("in/last.csv", "NOTE,Id\nlate,20\n")
    message = lakeload.error(f"CREATE TABLE t (id INT); {COPY}")
    assert "COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE" in message
    assert "NOTE" in message
    assert inserted(lakeload, f"{COPY} {MERGE}") == 21
    assert table_rows(lakeload)[-1] == (20, "late")


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "1.5", "double"),
        ("1", "007", "string"),
        ("1", "3000000000", "long"),
        ("", "5", "integer"),
        ("", "", "string"),
    ],
)
def test_a_value_past_the_sample_widens_a_new_column(lakeload, early, late, expected):
    lakeload.write("in/a.csv", "id,v\n" + f"100000,{early}\n" * 200_000 + f"1,{late}\n")
    assert inserted(lakeload, f"CREATE TABLE t; COPY INTO t FROM 'in' {INFER} {MERGE}") == 200_001
    assert table_types(lakeload)["v"] == expected
    assert str(table_rows(lakeload)[-1][1] or "") == late


def test_which_files_load(lakeload):
    for name in [
        "a.csv",
        "b.txt",
        "sub/c.csv",
        "sub/deep/d.csv",
        "_hidden.csv",
        ".dot/e.csv",
        "f.csv.part",
        "g.csv._COPYING_",
    ]:
        lakeload.write(f"in/{name}", f"name\n{name}\n")

    def loaded(source="in", clause="", options=""):
        lakeload.sql(
            f"CREATE OR REPLACE TABLE t (name STRING); COPY INTO t FROM '{source}' FILEFORMAT = CSV {clause} {options}"
        )
        notices = lakeload.notices
        return sorted(name for (name,) in table_rows(lakeload)) or notices

    assert loaded() == ["a.csv", "b.txt", "sub/c.csv", "sub/deep/d.csv"]
    assert loaded(clause="PATTERN = '*.csv'") == ["a.csv", "sub/c.csv", "sub/deep/d.csv"]
    assert loaded(clause="PATTERN = '*/*.csv'") == ["sub/c.csv"]
    assert loaded(clause="FILES = ('b.txt', './sub/c.csv', 'b.txt')") == ["b.txt", "sub/c.csv"]
    assert loaded("in/*.{csv,txt}") == ["a.csv", "b.txt"]
    assert loaded("in/a.csv") == ["a.csv"]
    assert loaded(options="FORMAT_OPTIONS ('recursiveFileLookup' = 'false')") == ["a.csv", "b.txt"]
    assert "matches the pattern '*.json'" in loaded(clause="PATTERN = '*.json'")
    assert "PATH_NOT_FOUND" in lakeload.error("COPY INTO t FROM 'nowhere' FILEFORMAT = CSV")
    assert "PATH_NOT_FOUND" in lakeload.error("COPY INTO t FROM 'in' FILEFORMAT = CSV FILES = ('z.csv')")


def test_folders_become_columns(lakeload):
    lakeload.write("in/year=2026/city=S%C3%A3o/a.csv", "id\n1\n")
    lakeload.write("in/year=2027/city=__HIVE_DEFAULT_PARTITION__/a.csv", "id\n2\n")
    lakeload.sql(f"CREATE TABLE t; {COPY} {MERGE}")
    assert table_rows(lakeload) == [("1", 2026, "São"), ("2", 2027, None)]


def test_a_file_is_one_file_however_it_is_named(lakeload):
    folder = lakeload.write("in/a.csv", "id\n1\n").parent
    (lakeload.folder / "link").symlink_to(folder)
    (folder / "alias.csv").symlink_to(folder / "a.csv")
    (folder / "circle").symlink_to(folder)
    lakeload.sql(f"CREATE TABLE t (id INT); CREATE EXTERNAL VOLUME v LOCATION '{folder}'")
    spellings = ["in", "./in/", "in/../in/a.csv", folder, f"file:{folder}", "link", "/Volumes/main/default/v"]
    assert [inserted(lakeload, f"COPY INTO t FROM '{source}' {HEADER}") for source in spellings] == [
        1,
        0,
        0,
        0,
        0,
        0,
        0,
    ]


def test_moved_copied_and_changed_files(lakeload):
    path = lakeload.write("in/a.csv", "id\n1\n")
    lakeload.sql(f"CREATE TABLE t (id INT); {COPY}")
    (path.parent / "archive").mkdir()
    moved = path.rename(path.parent / "archive/a.csv")
    assert inserted(lakeload, COPY) == 0
    assert "moved" in lakeload.notices

    status = moved.stat()
    moved.unlink()
    other = lakeload.write("in/other/a.csv", "id\n2\n")
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert inserted(lakeload, COPY) == 1, "the same name, size and time, but other content"
    shutil.copytree(other.parent, path.parent / "copy")
    assert inserted(lakeload, COPY) == 1, "a copy, while the original is still there"

    other.write_text("id\n33\n")
    assert inserted(lakeload, COPY) == 0
    assert "changed" in lakeload.notices
    assert str(other) in lakeload.notices


def test_a_moved_warehouse_keeps_its_history(lakeload):
    copy = f"COPY INTO t FROM '/Volumes/main/default/v' {HEADER}"
    lakeload.write("a.csv", "id\n1\n")
    lakeload.sql(f"CREATE VOLUME v; PUT 'a.csv' INTO '/Volumes/main/default/v/a.csv'; CREATE TABLE t (id INT); {copy}")
    lakeload.warehouse = shutil.copytree(
        lakeload.warehouse, lakeload.folder / "elsewhere", copy_function=shutil.copyfile
    )
    assert inserted(lakeload, copy) == 0


def test_files_being_written_wait_for_the_next_run(lakeload):
    lakeload.write("in/done.csv", "id\n1\n")
    empty = lakeload.write("in/empty.csv", "")
    with (lakeload.folder / "in/a.csv").open("w") as file:
        file.write("id,na")
        file.flush()
        assert inserted(lakeload, f"CREATE TABLE t; {COPY} {MERGE}") == 1
        assert "a.csv" in lakeload.notices
        file.write("me\n2,x\n")
    empty.write_text("id\n3\n")
    assert inserted(lakeload, f"{COPY} {MERGE}") == 2
    assert list(table_types(lakeload)) == ["id", "name"]


def test_a_table_inside_its_source_is_not_read(lakeload):
    lakeload.write("a.csv", "id\n1\n")
    copy = f"COPY INTO delta.`table` FROM '.' {HEADER}"
    assert inserted(lakeload, f"CREATE TABLE delta.`table` (id INT); {copy}") == 1
    assert inserted(lakeload, copy) == 0


def test_history_survives_truncate_and_another_engine(lakeload):
    lakeload.sql("CREATE TABLE t (id INT) TBLPROPERTIES ('delta.checkpointInterval' = '3')")
    for i in range(7):
        lakeload.write(f"in/{i}.csv", f"id\n{i}\n")
        assert inserted(lakeload, COPY) == 1
    table = DeltaTable(lakeload.location("t"))
    table.optimize.compact()
    table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)
    table.create_checkpoint()
    assert sorted(table_rows(lakeload)) == [(i,) for i in range(7)]
    assert inserted(lakeload, f"TRUNCATE TABLE t; {COPY}") == 0
    assert inserted(lakeload, f"CREATE OR REPLACE TABLE t (id INT); {COPY}") == 7


def test_a_feature_that_we_lack_is_refused_before_any_write(lakeload):
    location = lakeload.folder / "table"
    write_deltalake(location, pyarrow.table({"id": [1]}))
    lakeload.write("in/a.csv", "id\n2\n")
    assert inserted(lakeload, f"COPY INTO delta.`table` FROM 'in' {HEADER}") == 1
    protocol = '{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["fromTheFuture"]}}'
    lakeload.write("table/_delta_log/00000000000000000002.json", protocol)
    lakeload.write("in/b.csv", "id\n3\n")
    before = set(location.rglob("*"))
    assert "fromTheFuture" in lakeload.error(f"COPY INTO delta.`table` FROM 'in' {HEADER}")
    assert set(location.rglob("*")) == before
