"""CONVERT TO DELTA."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from readers import delta_rs_rows

CONVERT = "CONVERT TO DELTA parquet.`lake`"


def write(lakeload, name, **columns):
    path = lakeload.write(f"lake/{name}", b"")
    pq.write_table(pa.table(columns), path)
    return path


def first_adds(lakeload):
    commit = (lakeload.folder / f"lake/_delta_log/{0:020}.json").read_text()
    return [action["add"] for action in map(json.loads, commit.splitlines()) if "add" in action]


def test_the_files_stay_and_become_a_table_with_statistics(lakeload):
    files = [
        write(lakeload, "day=2026-10-24/city=S%C3%A3o Paulo/a.parquet", n=[1, 2]),
        write(lakeload, "day=2026-10-25/city=__HIVE_DEFAULT_PARTITION__/b.parquet", n=[3], note=["new"]),
    ]
    lakeload.write("lake/_SUCCESS", "")
    before = [file.read_bytes() for file in files]
    lakeload.sql(f"{CONVERT} PARTITIONED BY (day DATE, city STRING)")
    expected = [
        (1, None, "2026-10-24", "São Paulo"),
        (2, None, "2026-10-24", "São Paulo"),
        (3, "new", "2026-10-25", None),
    ]
    assert lakeload.rows("TABLE delta.`lake`") == expected
    assert sorted(row["n"] for row in delta_rs_rows(lakeload.folder / "lake", [("n", ">", 1)])) == [2, 3]
    assert [json.loads(add["stats"])["maxValues"]["n"] for add in first_adds(lakeload)] == [2, 3]
    lakeload.sql(
        f"""{CONVERT}; SET spark.databricks.delta.retentionDurationCheck.enabled = false;
        VACUUM delta.`lake` RETAIN 0 HOURS"""
    )
    assert "holds a Delta table already" in lakeload.notices
    assert [file.read_bytes() for file in files] == before
    lakeload.sql("DELETE FROM delta.`lake` WHERE n = 1")
    assert lakeload.rows("TABLE delta.`lake`") == expected[1:]


def test_a_table_over_files_keeps_its_name_and_finds_its_partitions(lakeload):
    write(lakeload, "year=2026/a.parquet", n=[1], year=[2026])
    lakeload.sql(
        """CREATE TABLE t USING PARQUET LOCATION 'lake'; ALTER TABLE t SET TAGS ('kept');
        CONVERT TO DELTA t NO STATISTICS; INSERT INTO t VALUES (2, 2027)"""
    )
    assert lakeload.rows("TABLE t") == [(1, 2026), (2, 2027)]
    assert lakeload.sql("DESCRIBE DETAIL t")[0]["partitionColumns"] == ["year"]
    assert lakeload.rows("SELECT tag_name FROM information_schema.table_tags") == [("kept",)]
    assert json.loads(first_adds(lakeload)[0]["stats"]) == {"numRecords": 1}
    lakeload.sql("DROP TABLE t PURGE")
    assert lakeload.rows("SELECT n FROM delta.`lake`") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p=1/notes.txt", "text", "notes.txt"),
        ("p=1/b.parquet.tmp", "", "b.parquet.tmp"),
        ("_spark_metadata/0", "v1", "_spark_metadata"),
        ("b.parquet", {"n": [2]}, "DELTA_UNEXPECTED_NUM_PARTITION_COLUMNS_FROM_FILE_NAME"),
        ("p=1/b.parquet", {"n": [2], "p": [7]}, "other values for p"),
        ("p=1/b.parquet", {"n": ["two"]}, "where STRING is expected"),
    ],
)
def test_a_folder_that_would_lose_something_is_refused(lakeload, name, content, cause):
    write(lakeload, "p=1/a.parquet", n=[1])
    if isinstance(content, dict):
        write(lakeload, name, **content)
    else:
        lakeload.write(f"lake/{name}", content)
    assert cause in lakeload.error(CONVERT)
    assert not (lakeload.folder / "lake/_delta_log").exists()


def test_a_partition_of_a_delta_table_is_refused(lakeload):
    lakeload.sql("CREATE TABLE delta.`lake` PARTITIONED BY (p, q) AS SELECT 1 AS n, 2 AS p, 3 AS q")
    assert "belong to the Delta table" in lakeload.error("CONVERT TO DELTA parquet.`lake/p=2/q=3`")
