"""Named flows, streams that keep state, and views that read only what is new."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from lakeload import Error, connect
from lakeload.spark import functions as F

START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def db(lakeload, monkeypatch):
    monkeypatch.chdir(lakeload.folder)
    with connect(lakeload.warehouse) as connection:
        connection.sql("CREATE TABLE source (id INT, n INT, at TIMESTAMP)")
        yield connection


@pytest.fixture(params=["table", "files"])
def stream(request, lakeload):
    (lakeload.folder / "in").mkdir()
    files = "STREAM read_files('in', format => 'json', schema => 'id INT, n INT, at TIMESTAMP')"
    return files if request.param == "files" else "STREAM(source)"


def add(db, lakeload, *rows, refresh="t"):
    """Each row is an id, a number and a minute. They go into both the table and the folder."""
    timed = [{"id": key, "n": n, "at": str(START + timedelta(minutes=minute))} for key, n, minute in rows]
    path = lakeload.write(f"in/{len(list(lakeload.folder.glob('in/*')))}.json", "\n".join(map(json.dumps, timed)))
    db.sql(f"INSERT INTO source SELECT * FROM read_files('{path}', schema => 'id INT, n INT, at TIMESTAMP')")
    if refresh:
        db.sql(f"REFRESH TABLE {refresh}")


def rows(db, query="SELECT * FROM t"):
    return sorted(map(tuple, db.sql(query)), key=str)


def random_rows(random, count=12):
    return [(random.randrange(8), random.choice([None, *range(5)]), random.randrange(60)) for _ in range(count)]


def test_flows_fill_one_table_each_from_its_own_position(db, lakeload, stream):
    script = f"""CREATE OR REFRESH STREAMING TABLE t (id INT, origin STRING);
        CREATE FLOW odd AS INSERT INTO t BY NAME SELECT 'odd' AS origin, id FROM {stream} WHERE id % 2 = 1;
        CREATE FLOW even AS INSERT INTO t BY NAME SELECT id FROM {stream} WHERE id % 2 = 0;
        CREATE FLOW early AS INSERT INTO ONCE t BY NAME SELECT -id AS id, 'once' AS origin FROM source"""
    add(db, lakeload, (1, 0, 0), refresh=None)
    db.sql(script)
    add(db, lakeload, (2, 0, 0), (3, 0, 0))
    db.sql(script)
    assert rows(db) == [(-1, "once"), (1, "odd"), (2, None), (3, "odd")]
    assert db.sql("SHOW CREATE TABLE t")[0][0].count("CREATE FLOW") == 3
    db.sql("REFRESH STREAMING TABLE t FULL")
    assert [key for key, _ in rows(db)] == [-1, -2, -3, 1, 2, 3]


def test_the_first_of_each_key_is_kept_across_batches(db, lakeload, stream):
    random = Random(1)
    db.sql(f"CREATE STREAMING TABLE t AS SELECT id, n FROM {stream} DROP DUPLICATES (id)")
    db.sql(f"CREATE STREAMING TABLE pairs AS SELECT DISTINCT id, n FROM {stream}")
    sent = []
    for _ in range(4):
        batch = random_rows(random, 6)
        add(db, lakeload, *batch)
        db.sql("REFRESH TABLE pairs")
        sent += batch
    assert dict(rows(db)) == {key: n for key, n, _ in reversed(sent)}
    assert len(rows(db)) == len(dict(rows(db)))
    assert Counter(rows(db, "SELECT * FROM pairs")) == Counter({row[:2] for row in sent})


def test_a_key_is_forgotten_after_the_watermark_and_a_late_row_is_rejected(db, lakeload, stream):
    db.sql(f"""CREATE STREAMING TABLE t AS SELECT id, n FROM {stream} WATERMARK at DELAY OF INTERVAL 10 MINUTES
        DROP DUPLICATES (id) WITHIN WATERMARK""")
    add(db, lakeload, (1, 1, 0), (1, 2, 1))
    add(db, lakeload, (1, 3, 5), (2, 4, 50))
    add(db, lakeload, (1, 5, 51), (3, 6, 20))
    assert rows(db) == [(1, 1), (1, 5), (2, 4)]
    [(record, reason)] = rows(db, "SELECT record, reason FROM load_rejects('t')")
    assert (json.loads(record)["id"], "too late" in reason) == (3, True)


def test_a_window_is_written_once_when_the_watermark_has_passed_it(db, lakeload, stream):
    db.sql(f"""CREATE STREAMING TABLE t AS SELECT minute(window.start) AS start, sum(n) AS total, count(*) AS events
        FROM {stream} WATERMARK at DELAY OF INTERVAL 5 MINUTES GROUP BY window(at, '10 minutes')""")
    add(db, lakeload, (1, 1, 1), (1, 2, 12))
    assert rows(db) == []
    add(db, lakeload, (1, 4, 9), (1, 8, 16))
    assert rows(db) == [(0, 5, 2)]
    add(db, lakeload, (1, 16, 2), (1, 32, 40))
    assert rows(db) == [(0, 5, 2), (10, 10, 2)]
    assert rows(db, "SELECT count(*) FROM load_rejects('t')") == [(1,)]


AGGREGATES = [
    "SELECT id, count(*) AS a, count(n) AS b, sum(n) AS c, min(at) AS d, avg(n) AS e FROM {} GROUP BY id",
    "SELECT sum(n * 1.5) AS a, max(n) FILTER (WHERE id > 3) AS b, avg(n * 0.1) AS c FROM {} WHERE id <> 2",
    "SELECT n, count(DISTINCT id) AS a, median(id) AS b FROM {} GROUP BY n HAVING count(*) > 2",
    "SELECT window.end AS a, id % 2 AS b, count(*) AS c FROM {} GROUP BY window(at, '20 minutes', '10 minutes'), 2",
]


@pytest.mark.parametrize("query", AGGREGATES)
def test_an_aggregate_without_a_watermark_is_kept_whole(db, lakeload, stream, query):
    random = Random(query)
    db.sql(f"CREATE STREAMING TABLE t AS {query.format(stream)}")
    for _ in range(3):
        add(db, lakeload, *random_rows(random))
        assert rows(db) == rows(db, query.format("source"))


def last_commit(db, table="t"):
    return db.sql(f"DESCRIBE HISTORY {table} LIMIT 1")[0]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "query",
    [
        *AGGREGATES,
        "SELECT name, sum(n) AS a FROM {} LEFT JOIN names USING (id) GROUP BY name ORDER BY a DESC, name LIMIT 3",
        "SELECT name, count(n) AS a FROM names LEFT JOIN {} USING (id) GROUP BY name",
        "SELECT a.id, count(*) AS pairs FROM {0} a JOIN {0} b USING (n) GROUP BY a.id",
        "SELECT id, sum(n) AS a FROM {} WHERE id IN (SELECT id FROM names) GROUP BY id",
        "SELECT id, sum(n) / (SELECT count(*) FROM {0}) AS a FROM {0} GROUP BY id",
        "SELECT count(*) AS a FROM (SELECT DISTINCT id, n FROM {})",
    ],
)
def test_a_view_always_equals_its_recomputation(db, lakeload, query, seed):
    random = Random(f"{query} {seed}")
    query = query.format("source")
    db.sql("CREATE TABLE names AS SELECT id::INT AS id, 'n' || id % 3 AS name FROM range(5)")
    db.sql(f"ALTER TABLE source SET TBLPROPERTIES (delta.enableDeletionVectors = {seed == 1})")
    db.sql(f"CREATE MATERIALIZED VIEW t AS {query}")
    others = [
        "DELETE FROM source WHERE id = 1",
        "UPDATE source SET n = n + 1 WHERE id = 2",
        "OPTIMIZE source",
        "INSERT INTO names VALUES (6, 'new'), (2, 'twice')",
        "RESTORE source TO VERSION AS OF 1",
    ]
    for _ in range(8):
        if random.random() < 0.7:
            add(db, lakeload, *random_rows(random), refresh=None)
        if random.random() < 0.4:
            db.sql(random.choice(others))
        db.sql("REFRESH MATERIALIZED VIEW t")
        assert rows(db) == rows(db, query)


def test_a_view_of_sums_reads_only_appended_rows_and_nothing_if_there_are_none(db, lakeload):
    add(db, lakeload, (1, 1, 0), (2, 2, 0), refresh=None)
    db.sql("CREATE MATERIALIZED VIEW t AS SELECT id, sum(n) AS total FROM source GROUP BY id")
    version = last_commit(db).version
    for path in lakeload.location("source").glob("*.parquet"):
        path.unlink()
    db.sql("REFRESH MATERIALIZED VIEW t")
    assert last_commit(db).version == version
    add(db, lakeload, (1, 10, 0))
    assert rows(db) == [(1, 11), (2, 2)]
    assert last_commit(db).operationMetrics["isIncremental"] == "true"
    with pytest.raises(Error, match="FILE_NOT_EXIST"):
        db.sql("REFRESH MATERIALIZED VIEW t FULL")


@pytest.mark.parametrize("value", ["current_timestamp()", "rand()", "uuid()"])
def test_a_view_that_can_change_by_itself_is_always_recomputed(db, value):
    db.sql(f"CREATE MATERIALIZED VIEW t AS SELECT {value} AS value")
    before = rows(db)
    db.sql("REFRESH MATERIALIZED VIEW t")
    assert rows(db) != before


def test_rows_that_an_expectation_drops_are_rejects_and_do_not_count_as_loaded(db, lakeload, stream):
    db.sql(f"""CREATE STREAMING TABLE t (CONSTRAINT positive EXPECT (n > 0) ON VIOLATION DROP ROW)
        AS SELECT id, n FROM {stream}""")
    add(db, lakeload, (1, 1, 0), (2, -1, 0), (3, None, 0))
    kept = rows(db, "SELECT record, reason FROM load_rejects('t')")
    assert [(json.loads(record)["id"], "positive" in reason) for record, reason in kept] == [(2, True), (3, True)]
    if "read_files" in stream:
        assert rows(db, "SELECT rows_loaded, rows_rejected FROM load_history('t')") == [(1, 2)]


def test_pyspark_streams_keep_state_by_their_output_mode(spark, lakeload):
    db = spark._connection
    db.sql("CREATE TABLE source (id INT, n INT, at TIMESTAMP)")
    source = spark.readStream.table("source")
    timed = source.withWatermark("at", "5 minutes")
    windows = timed.dropDuplicates(["id", "at"]).groupBy(F.window("at", "10 minutes")).count().select("count")

    def run(frame, table, mode):
        writer = frame.writeStream.outputMode(mode).option("checkpointLocation", f"checkpoints/{table}")
        writer.trigger(availableNow=True).toTable(table).awaitTermination()
        return rows(db, f"SELECT * FROM {table}")

    for batch in ([(1, 1, 1), (2, 2, 2)], [(1, 4, 1), (1, 8, 30)]):
        add(db, lakeload, *batch, refresh=None)
        results = run(source.groupBy("id").sum("n"), "sums", "complete"), run(windows, "windows", "append")
    assert results == ([(1, 13), (2, 2)], [(2,)])
    with pytest.raises(Error, match="complete"):
        run(source.groupBy("id").count(), "never", "append")


def test_a_union_of_streams_loads_each_row_once(db):
    db.sql("CREATE TABLE other (key BIGINT, m DECIMAL(3, 1)); CREATE TABLE names AS SELECT 1 AS id, 'one' AS name")
    both = "SELECT id, n FROM STREAM(source) UNION ALL SELECT * FROM STREAM(other)"
    query = "SELECT id, n * 2 AS twice, name FROM ({}) LEFT JOIN names USING (id) WHERE n > 0"
    create = f"CREATE OR REFRESH STREAMING TABLE t AS {query}"
    for number, union in enumerate([both, both, f"{both} UNION ALL SELECT -id, n FROM STREAM(source)"]):
        db.sql(f"INSERT INTO source VALUES ({number}, {number + 1}, NULL); INSERT INTO other VALUES (1, 0.5), (2, -1)")
        expected = db.sql(query.format(union.replace("STREAM(source)", "source").replace("STREAM(other)", "other")))
        for statement in (create.format(union), "REFRESH STREAMING TABLE t"):
            db.sql(statement)
            assert Counter(map(tuple, db.sql("SELECT * FROM t"))) == Counter(map(tuple, expected))
    db.sql("REFRESH STREAMING TABLE t FULL")
    assert Counter(map(tuple, db.sql("SELECT * FROM t"))) == Counter(map(tuple, expected))
    for refused in (
        f"SELECT DISTINCT * FROM ({both})",
        f"SELECT count(*) AS n FROM ({both})",
        f"SELECT id, row_number() OVER (ORDER BY n) AS place FROM ({both})",
        both.replace("UNION ALL", "UNION"),
        f"{both} UNION ALL SELECT 1, 2",
    ):
        with pytest.raises(Error, match="STREAMING_QUERY"):
            db.sql(f"CREATE STREAMING TABLE u AS {refused}")
    # The parts have changed places, so their positions are those of other tables.
    with pytest.raises(Error):
        db.sql(create.format("SELECT key AS id, m AS n FROM STREAM(other) UNION ALL SELECT id, n FROM STREAM(source)"))
    assert Counter(map(tuple, db.sql("SELECT * FROM t"))) == Counter(map(tuple, expected))
