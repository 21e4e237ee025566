"""What every source gets from the shared coordinator: rejects, upserts, and a position of its own in any table."""

import json
import sqlite3
from pathlib import Path

import pytest

from lakeload.errors import Error
from lakeload.spark import functions as F

REFRESH = "REFRESH STREAMING TABLE t"


class Feed:
    """Rows of `id`, `n` and `at`, as a stream of one kind gives them. `n` is text."""

    def __init__(self, lakeload, kind):
        self.lakeload, self.kind, self.batches = lakeload, kind, 0
        self.relation = {
            "files": "STREAM read_files('in', format => 'json', schema => 'id BIGINT, n STRING, at BIGINT')",
            "table": "STREAM(source)",
            "database": "STREAM read_database('c', table => 'source', cursorColumn => 'at')",
        }[kind]
        lakeload.sql("CREATE TABLE source (id BIGINT, n STRING, at BIGINT)")
        self.database = sqlite3.connect(lakeload.folder / "source.db", isolation_level=None)
        self.database.execute("CREATE TABLE source (id INTEGER, n TEXT, at INTEGER)")
        lakeload.sql("CREATE CONNECTION c TYPE sqlite OPTIONS ('path' 'source.db')")

    def add(self, *rows):
        self.batches += 1
        records = [{"id": key, "n": n, "at": self.batches * 10**6 + i} for i, (key, n) in enumerate(rows)]
        path = self.lakeload.write(f"in/{self.batches}.json", "".join(json.dumps(row) + "\n" for row in records))
        if self.kind == "table":
            self.lakeload.sql(f"INSERT INTO source BY NAME SELECT id, n, at FROM json.`{path}`")
        if self.kind == "database":
            self.database.execute("BEGIN")
            self.database.executemany("INSERT INTO source VALUES (:id, :n, :at)", records)
            self.database.execute("COMMIT")


@pytest.fixture(params=["files", "table", "database"])
def feed(request, lakeload):
    made = Feed(lakeload, request.param)
    yield made
    made.database.close()


def rows(lakeload, query="SELECT id, n FROM t ORDER BY id"):
    return [tuple(row.values()) for row in lakeload.sql(query)]


def rejects(lakeload):
    return lakeload.sql("SELECT * FROM load_rejects('t') ORDER BY record:id::INT")


@pytest.mark.parametrize("joined", ["", "JOIN (SELECT 1 AS one) ON true"])
def test_a_value_that_its_column_cannot_hold_is_a_reject(lakeload, feed, joined):
    feed.add((1, "10"), (2, "ten"), (3, None), (4, "99999999999"))
    query = f"SELECT id, trim(n) AS n FROM {feed.relation} {joined}"
    lakeload.sql(f"CREATE STREAMING TABLE t (id INT, n INT) AS {query}")
    assert "Kept 2 bad records in load_rejects" in lakeload.notices
    feed.add((5, "x"))
    lakeload.sql(REFRESH)
    assert "Kept 1 bad record in load_rejects" in lakeload.notices
    lakeload.sql(REFRESH)
    assert lakeload.notices == ""
    assert rows(lakeload) == [(1, 10), (3, None)]
    found = rejects(lakeload)
    assert [(row["column_name"], json.loads(row["record"])["n"]) for row in found] == [
        ("n", "ten"),
        ("n", "99999999999"),
        ("n", "x"),
    ]
    assert "ten" in found[0]["reason"]
    if feed.kind == "files" and not joined:
        assert (Path(found[0]["path"]).name, found[0]["line"]) == ("1.json", 2)
        assert rows(lakeload, "SELECT rows_loaded, rows_rejected FROM load_history('t') ORDER BY path") == [
            (2, 2),
            (0, 1),
        ]
    else:
        assert found[0]["line"] is None
    lakeload.sql(f"CREATE OR REPLACE STREAMING TABLE t (id INT, n STRING) AS {query}")
    assert (len(rows(lakeload)), rejects(lakeload)) == (5, [])


def test_each_row_of_a_large_batch_is_loaded_or_rejected(lakeload, feed):
    count = 250_000
    feed.add(*((key, "bad" if key % 7 == 0 else str(key)) for key in range(count)))
    lakeload.sql(
        f"CREATE STREAMING TABLE t (id INT, n INT) AS SELECT id, trim(n) AS n FROM {feed.relation} WHERE id % 2 = 0"
    )
    good = [key for key in range(0, count, 2) if key % 7]
    assert rows(lakeload, "SELECT count(*), sum(id), count_if(id = n) FROM t") == [(len(good), sum(good), len(good))]
    assert [json.loads(row["record"])["id"] for row in rejects(lakeload)] == list(range(0, count, 14))


def test_a_cast_a_view_and_failfast_still_fail(lakeload, feed):
    feed.add((1, "10"), (2, "ten"))
    assert "CAST_INVALID_INPUT" in lakeload.error(f"CREATE STREAMING TABLE t AS SELECT n::INT FROM {feed.relation}")
    batch = feed.relation.replace("STREAM", "")
    assert "ten" in lakeload.error(f"CREATE MATERIALIZED VIEW t (n INT) AS SELECT trim(n) AS n FROM {batch}")
    strict = "STREAM read_files('in', format => 'json', mode => 'FAILFAST')"
    assert "line 2" in lakeload.error(f"CREATE STREAMING TABLE t (n INT) AS SELECT trim(n) AS n FROM {strict}")


def test_a_row_that_is_read_again_is_rejected_once(lakeload):
    feed = Feed(lakeload, "database")
    feed.add((1, "10"), (2, "ten"))
    source = feed.relation.replace("'at'", "'at', primaryKeys => 'id', lookBack => 1000000000")
    query = f"SELECT id, n, current_timestamp() AS seen FROM {source}"
    lakeload.sql(f"CREATE STREAMING TABLE t (id INT, n INT, seen TIMESTAMP) AS {query}")
    feed.add((3, "30"))
    lakeload.sql(REFRESH)
    # A late transaction, which does not move the cursor.
    feed.database.execute("INSERT INTO source VALUES (4, 'late', 5)")
    lakeload.sql(f"{REFRESH}; {REFRESH}")
    assert [json.loads(row["record"]) for row in rejects(lakeload)] == [{"id": 2, "n": "ten"}, {"id": 4, "n": "late"}]
    feed.database.execute("UPDATE source SET n = '20' WHERE id = 2")
    feed.database.close()
    lakeload.sql(REFRESH)
    assert rows(lakeload) == [(1, 10), (2, 20), (3, 30)]


def write(frame, checkpoint="checkpoint", **options):
    writer = frame.writeStream.options(checkpointLocation=checkpoint, **options).trigger(availableNow=True)
    assert writer.toTable("t").awaitTermination(60)


def stream_of(spark, feed):
    return spark.sql(f"SELECT id, n FROM {feed.relation}")


def uncommitted(lakeload):
    """The table's data files that no commit has ever named."""
    folder = lakeload.location("t")
    log = "".join(path.read_text() for path in folder.glob("_delta_log/*.json"))
    return [path.name for path in folder.glob("*.parquet") if path.name not in log]


def test_any_source_can_upsert(lakeload, spark, feed):
    def upsert(*added, **options):
        feed.add(*added)
        frame = stream_of(spark, feed).withColumn("tags", F.expr("map('n', n)")).withColumn("seen", F.expr("uuid()"))
        write(frame.withColumn("more", F.col("id") * 2) if options else frame, primaryKeys="id", **options)
        return lakeload.sql("DESCRIBE HISTORY t LIMIT 1")[0]["operationMetrics"]

    upsert((1, "a"), (2, "b"), (None, "nobody"))
    seen = rows(lakeload, "SELECT seen FROM t WHERE id = 1")
    counts = upsert((1, "a"), (2, None), (3, "c"), (None, "anybody"))
    assert rows(lakeload) == [(None, "anybody"), (1, "a"), (2, None), (3, "c")]
    assert (int(counts["numTargetRowsInserted"]), int(counts["numTargetRowsUpdated"])) == (1, 2)
    assert rows(lakeload, "SELECT seen FROM t WHERE id = 1") == seen
    upsert((3, "d"), mergeSchema=True)
    assert rows(lakeload, "SELECT id, tags['n'], more FROM t WHERE id > 1 ORDER BY id") == [
        (2, None, None),
        (3, "d", 6),
    ]
    with pytest.raises(Error, match="several rows for one value of primaryKeys"):
        upsert((4, "e"), (4, "f"))
    assert len(rows(lakeload)) == 4
    assert uncommitted(lakeload) == []


def test_an_upsert_leaves_the_columns_that_the_query_lacks(lakeload, spark):
    feed = Feed(lakeload, "files")
    feed.database.close()
    lakeload.sql(
        "CREATE TABLE t (id BIGINT, note STRING DEFAULT 'new', n STRING); INSERT INTO t VALUES (1, 'mine', 'a')"
    )
    feed.add((1, "b"), (2, "c"))
    with pytest.raises(Error, match="must give the key note"):
        write(stream_of(spark, feed), primaryKeys="id, note")
    write(stream_of(spark, feed), primaryKeys="ID")
    assert rows(lakeload, "SELECT * FROM t ORDER BY id") == [(1, "mine", "b"), (2, "new", "c")]


def test_a_table_holds_the_position_of_each_of_its_flows(lakeload, spark):
    feed = Feed(lakeload, "table")
    feed.database.close()
    files = "STREAM read_files('in', format => 'json', schema => 'id BIGINT, n STRING')"
    for key in (1, 2):
        feed.add((key, "x"))
        write(spark.sql("SELECT id, 'first' AS n FROM STREAM(source)"), "first")
        write(spark.sql(f"SELECT id, 'files' AS n FROM {files}"), "files")
    write(spark.sql("SELECT id, 'late' AS n FROM STREAM(source)"), "late")
    expected = [(key, flow) for key in (1, 2) for flow in ("files", "first", "late")]
    assert rows(lakeload, "SELECT id, n FROM t ORDER BY id, n") == expected
