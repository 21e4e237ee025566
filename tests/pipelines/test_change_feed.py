"""The change data feed and deletion vectors, and a stream's options for a table."""

from collections import Counter
from random import Random

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from lakeload import Error, connect

FEED = "delta.enableChangeDataFeed = true"
VECTORS = "delta.enableDeletionVectors = true"


@pytest.fixture
def db(lakeload, monkeypatch):
    monkeypatch.chdir(lakeload.folder)
    with connect(lakeload.warehouse) as connection:
        yield connection


def rows(db, query="SELECT * FROM t"):
    return Counter(map(tuple, db.sql(query)))


def version(db):
    return db.sql("DESCRIBE HISTORY t LIMIT 1")[0].version


def random_statement(random, versions):
    key, n = random.randrange(40), random.randrange(5)
    source = f"(SELECT id::INT AS id, {n} AS n, 'p' || id % 2 AS part FROM range({key}, {key + 9}))"
    return random.choice(
        [
            f"INSERT INTO t {source}",
            f"INSERT INTO t {source}",
            f"DELETE FROM t WHERE id % 7 = {n}",
            f"DELETE FROM t WHERE part = 'p0' AND {key} > 30",
            f"UPDATE t SET n = n + 1 WHERE id % 5 = {n}",
            f"UPDATE t SET part = 'moved' WHERE id = {key}",
            f"""MERGE INTO t USING {source} s ON t.id = s.id WHEN MATCHED AND s.id % 3 = 0 THEN DELETE
                WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
            f"INSERT INTO t REPLACE WHERE n = {n} {source}",
            "OPTIMIZE t",
            f"RESTORE t TO VERSION AS OF {random.choice(versions)}",
        ]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "properties", [FEED, f"{FEED}, {VECTORS}", f"{FEED}, {VECTORS}, delta.columnMapping.mode = 'id'"]
)
def test_each_versions_changes_lead_from_the_rows_before_it_to_those_after(db, lakeload, properties, seed):
    random = Random(f"{properties} {seed}")
    layout = "PARTITIONED BY (part)" if seed % 2 else ""
    db.sql(f"CREATE TABLE t (id INT, n INT, part STRING) {layout} TBLPROPERTIES ({properties})")
    db.sql(
        "CREATE STREAMING TABLE feed AS SELECT * FROM STREAM(t) WITH (readChangeFeed = true, maxFilesPerTrigger = 2)"
    )
    held, versions = Counter(), [0]
    for _ in range(25):
        db.sql(random_statement(random, versions))
        if version(db) in versions:
            continue
        versions.append(version(db))
        for *row, change in db.sql(f"SELECT id, n, part, _change_type FROM table_changes('t', {versions[-1]})"):
            held[tuple(row)] += 1 if change in ("insert", "update_postimage") else -1
        assert held == rows(db)
    db.sql("REFRESH STREAMING TABLE feed")
    assert rows(db, "SELECT * FROM feed") == rows(db, "SELECT * FROM table_changes('t', 0)")
    if "columnMapping" in properties:
        return
    theirs = DeltaTable(lakeload.location("t"))
    read = pa.table(QueryBuilder().register("t", theirs).execute("SELECT id, n, part FROM t").read_all())
    assert Counter(tuple(row.values()) for row in read.to_pylist()) == held
    if VECTORS not in properties:
        feed = pa.table(theirs.load_cdf(0).read_all()).select(["id", "n", "part", "_change_type", "_commit_version"])
        ours = rows(db, "SELECT * EXCEPT (_commit_timestamp) FROM feed")
        assert Counter(tuple(row.values()) for row in feed.to_pylist()) == ours


def test_the_feed_of_delta_rs_is_read(db, lakeload):
    path = lakeload.folder / "t"
    write_deltalake(path, pa.table({"id": [1, 2, 3]}), configuration={"delta.enableChangeDataFeed": "true"})
    DeltaTable(path).update({"id": "20"}, predicate="id = 2")
    DeltaTable(path).delete("id = 1")
    changes = rows(db, f"SELECT id, _change_type, _commit_version FROM table_changes('delta.`{path}`', 1, 2)")
    assert changes == Counter([(2, "update_preimage", 1), (20, "update_postimage", 1), (1, "delete", 2)])


def test_a_vector_spares_the_file_until_most_of_it_is_gone_or_optimize_runs(db, lakeload):
    db.sql(
        f"CREATE TABLE t TBLPROPERTIES ({VECTORS}) "
        "AS SELECT id, id::DECIMAL(2) * 1.00000000000000001 AS n FROM range(100)"
    )
    folder = lakeload.location("t")
    [first] = folder.glob("*.parquet")
    db.sql("DELETE FROM t WHERE id < 10; DELETE FROM t WHERE id >= 90")
    db.sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS")
    assert (list(folder.glob("*.parquet")), len(list(folder.glob("deletion_vector*")))) == ([first], 1)
    assert "99.00000000000000099" in (folder / f"_delta_log/{2:020}.json").read_text()
    assert rows(db, "SELECT count(*), min(id), max(id) FROM t") == {(80, 10, 89): 1}
    db.sql("OPTIMIZE t; DELETE FROM t WHERE id > 20; VACUUM t RETAIN 0 HOURS")
    assert (first.exists(), list(folder.glob("deletion_vector*")), len(rows(db))) == (False, [], 11)


def test_a_corrected_file_is_in_the_feed(db, lakeload):
    db.sql(f"CREATE TABLE t (id INT, source_file STRING) TBLPROPERTIES ({FEED})")
    load = """COPY INTO t FROM (SELECT id::INT AS id, _metadata.file_path AS source_file FROM 'in') FILEFORMAT = JSON
        COPY_OPTIONS ('onChange' = 'replace')"""
    for files in ({"a": 1, "b": 2}, {"a": 10, "c": 3}):
        for name, key in files.items():
            lakeload.write(f"in/{name}.json", f'{{"id": {key}}}\n')
        db.sql(load)
    changes = rows(db, "SELECT id, _change_type FROM table_changes('t', 2)")
    assert changes == Counter([(1, "delete"), (10, "insert"), (3, "insert")])


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("0", "DELTA_MISSING_CHANGE_DATA"),
        ("9", "DELTA_INVALID_CDC_RANGE"),
        ("3, 2", "DELTA_INVALID_CDC_RANGE"),
        ("'2999-01-01'", "DELTA_INVALID_CDC_RANGE"),
        ("1", "DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_SCHEMA_CHANGE"),
    ],
)
def test_a_range_that_cannot_be_read_is_refused(db, arguments, error):
    db.sql(f"CREATE TABLE t (id INT); ALTER TABLE t SET TBLPROPERTIES ({FEED}); INSERT INTO t VALUES (1)")
    db.sql("ALTER TABLE t ALTER COLUMN id TYPE STRING; INSERT INTO t VALUES ('a')")
    with pytest.raises(Error, match=error):
        db.sql(f"SELECT * FROM table_changes('t', {arguments})")


def test_pyspark_reads_the_feed_by_versions_and_times(spark):
    spark.sql(
        f"CREATE TABLE t (id INT) TBLPROPERTIES ({FEED}); INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1"
    )
    read = spark.read.option("readChangeFeed", True)
    assert read.option("startingVersion", 2).table("t").select("id", "_change_type").collect() == [(1, "delete")]
    ranged = spark.read.options(readChangeFeed=True, startingTimestamp="2020-01-01", endingVersion=1)
    assert ranged.table("t").count() == 2
    stream = spark.readStream.options(readChangeFeed=True, startingVersion=0).table("t")
    stream.writeStream.option("checkpointLocation", "c").trigger(availableNow=True).toTable("log").awaitTermination()
    assert spark.table("log").count() == 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("ignoreDeletes = true", [1, 2, 3, 4, 5]),
        ("startingVersion = 2, ignoreDeletes = true", [3, 4, 5]),
        ("startingVersion = 'latest', ignoreDeletes", [4, 5]),
        ("startingTimestamp = '2020-01-01', SKIPCHANGECOMMITS", [1, 2, 3, 4, 5]),
        ("ignoreChanges = true", [1, 2, 2, 3, 4, 5]),
    ],
)
def test_a_stream_starts_where_it_is_told_and_passes_over_deletes(db, options, expected):
    db.sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2); INSERT INTO t VALUES (3)")
    db.sql(f"CREATE STREAMING TABLE s AS SELECT * FROM STREAM(t) WITH ({options})")
    db.sql("INSERT INTO t VALUES (4); DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (5); REFRESH TABLE s")
    assert sorted(row.id for row in db.sql("SELECT * FROM s")) == expected
    if "ignoreDeletes" in options:
        with pytest.raises(Error, match="DELTA_SOURCE_TABLE_IGNORE_CHANGES"):
            db.sql("UPDATE t SET id = 0; REFRESH TABLE s")


def test_limits_divide_the_first_rows_and_later_versions_into_batches(db):
    db.sql("CREATE TABLE t PARTITIONED BY (id) AS SELECT id, 0 AS n FROM range(5)")
    db.sql("CREATE STREAMING TABLE s AS SELECT * FROM STREAM(t) WITH (maxFilesPerTrigger = 2)")
    db.sql("INSERT INTO t SELECT id, 1 FROM range(3); INSERT INTO t VALUES (9, 2); REFRESH TABLE s")
    history = [row for row in db.sql("DESCRIBE HISTORY s") if row.operation == "STREAMING UPDATE"]
    assert [row.operationMetrics["numOutputRows"] for row in reversed(history)] == ["2", "2", "1", "2", "2"]
    assert rows(db, "SELECT * FROM s") == rows(db)
    with pytest.raises(Error, match="maxFilesPerTrigger"):
        db.sql("CREATE STREAMING TABLE wrong AS SELECT * FROM STREAM(t) WITH (maxFilePerTrigger = 2)")


def test_a_version_that_was_lost_and_written_again_is_an_error_and_no_gap(db, lakeload):
    db.sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1); CREATE STREAMING TABLE s AS SELECT * FROM STREAM(t)")
    (lakeload.location("t") / f"_delta_log/{1:020}.json").unlink()
    with pytest.raises(Error, match="is not the one that this stream has read"):
        db.sql("INSERT INTO t VALUES (2); INSERT INTO t VALUES (3); REFRESH TABLE s")
