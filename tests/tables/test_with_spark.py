"""Tables that Lakeload and real Spark, with Delta, read and write by turns."""

import contextlib
import json
import os
import shutil
import time
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import inserted
from spark_cluster import HAS_SPARK

from spark_peer import start_spark

pytestmark = [
    pytest.mark.skipif(not HAS_SPARK, reason="Spark needs Java, and Maven to install Delta's jars"),
    # One process, so one JVM.
    pytest.mark.xdist_group("spark"),
]
# For a few rows, compiling queries takes longer than running them.
SETTINGS = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    "spark.databricks.delta.vacuum.parallelDelete.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
}


@pytest.fixture(scope="module")
def jvm(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        session = start_spark(str(tmp_path_factory.mktemp("spark")))
    for key, value in SETTINGS.items():
        session.conf.set(key, value)
    yield session
    session.stop()


class SharedTable:
    """Runs SQL in which `$t` is the table."""

    def __init__(self, lakeload, jvm):
        self.lakeload, self.jvm = lakeload, jvm
        self.location = lakeload.folder / "t"
        self.name = f"delta.`{self.location}`"

    def ours(self, script):
        return self.lakeload.sql(script.replace("$t", self.name))

    def theirs(self, *statements):
        for statement in statements:
            rows = self.jvm.sql(statement.replace("$t", self.name)).collect()
        return [tuple(row) for row in rows]

    def agreed(self, query):
        rows = self.theirs(query)
        assert [tuple(row.values()) for row in self.ours(query)] == rows
        return rows

    def load(self, *records):
        """Adds a file for each record, and returns the number of rows loaded."""
        for record in records:
            self.lakeload.write(f"in/{record['n']}.json", json.dumps(record))
        options = "COPY_OPTIONS ('mergeSchema' = 'true')"
        return inserted(self.lakeload, f"COPY INTO {self.name} FROM 'in' FILEFORMAT = JSON {options}")

    def log(self):
        return "".join(path.read_text() for path in self.location.glob("_delta_log/0*.json"))


@pytest.fixture
def table(lakeload, jvm):
    return SharedTable(lakeload, jvm)


# A type and two values, of which the first is at the edge of what statistics can say.
COLUMNS = {
    "flag": ("BOOLEAN", "true", "false"),
    "tiny": ("TINYINT", "-128", "1"),
    "small": ("SMALLINT", "32767", "1"),
    "big": ("BIGINT", "9007199254740993", "1"),
    "single": ("FLOAT", "0.1", "'NaN'"),
    "wide": ("DOUBLE", "'Infinity'", "-1e300"),
    "cents": ("DECIMAL(9, 2)", "-0.01", "1"),
    "exact": ("DECIMAL(38, 18)", "'12345678901234567890.123456789012345678'", "1"),
    "a b,;{}()=": ("STRING", f"'{'é' * 40}z'", "''"),
    "dot.ted": ("DATE", "'1900-01-01'", "'2026-01-01'"),
    "instant": ("TIMESTAMP", "'2026-01-01 00:00:00.000999'", "'1969-12-31 23:59:59.999999'"),
    "wall": ("TIMESTAMP_NTZ", "'2026-01-01 00:00:00.000999'", "'1969-12-31 23:59:59.999999'"),
    "bytes": ("BINARY", "X'00FF'", "X''"),
    "tree": ("STRUCT<`x y`: INT, l: ARRAY<STRING>>", "struct(1, array('a', NULL))", "struct(2, array())"),
    "pairs": ("MAP<STRING, ARRAY<INT>>", "map('k', array(1))", "map('l', array(2))"),
    "part": ("STRING", "'a b/c:%2F=é+#?'", "'.'"),
    "hour": ("TIMESTAMP", "'2026-01-01 08:30:00.5'", "'2026-01-02'"),
}


def test_others_read_all_types_by_our_statistics_and_write_on(table):
    declared = ", ".join(f"`{name}` {kind}" for name, (kind, *_) in COLUMNS.items())
    rows = [[f"CAST({column[n]} AS {column[0]})" for column in COLUMNS.values()] for n in (1, 2)]
    values = ", ".join(f"({n}, {', '.join(row)})" for n, row in enumerate(rows, 1))
    table.ours(
        f"""CREATE TABLE $t (n BIGINT, {declared}) PARTITIONED BY (part, hour) TBLPROPERTIES (
        delta.checkpointInterval = 5, delta.checkpoint.writeStatsAsStruct = true); INSERT INTO $t VALUES {values}"""
    )
    assert table.load({"n": 3}) == 1
    assert repr(table.theirs("SELECT * FROM $t WHERE n < 3 ORDER BY n")) == repr(table.theirs(f"VALUES {values}"))
    for n, row in enumerate(rows, 1):
        equal = " AND ".join(f"`{name}` = {value}" for name, value in zip(COLUMNS, row, strict=True) if name != "pairs")
        assert table.theirs(f"SELECT n FROM $t WHERE {equal}") == [(n,)]

    stored = DeltaTable(table.location).to_pyarrow_table().sort_by("n")
    first = stored.to_pylist()[0]
    assert (first["part"], first["tree"], first["big"]) == ("a b/c:%2F=é+#?", {"x y": 1, "l": ["a", None]}, 2**53 + 1)
    filters = [(name, "=", stored[name][0]) for name in COLUMNS if name not in {"tree", "pairs", "part", "hour"}]
    assert DeltaTable(table.location).to_pyarrow_table(columns=["n"], filters=filters).to_pylist() == [{"n": 1}]

    write_deltalake(table.location, stored.slice(0, 1).set_column(0, "n", [[4]]), mode="append")
    table.theirs(f"INSERT INTO $t VALUES (5, {', '.join(rows[0])})")
    assert table.load({"n": 6}) == 1
    equal = " AND ".join(f"`{name}` = {value}" for name, value in zip(COLUMNS, rows[0], strict=True) if name != "pairs")
    assert table.agreed(f"SELECT n FROM $t WHERE {equal} ORDER BY n") == [(1,), (4,), (5,)]
    found = DeltaTable(table.location).to_pyarrow_table(columns=["n"], filters=filters)
    assert sorted(found["n"].to_pylist()) == [1, 4, 5]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_with_deletion_vectors(table, mode):
    table.theirs(
        f"""CREATE TABLE $t USING delta PARTITIONED BY (p) TBLPROPERTIES (delta.columnMapping.mode = '{mode}',
        delta.checkpointInterval = 7, delta.checkpoint.writeStatsAsStruct = true,
        delta.enableDeletionVectors = true, delta.dataSkippingStatsColumns = 'n,s.old') AS SELECT id AS n, id % 2 AS p,
        named_struct('old', id) AS s, map('k', array(named_struct('x', id))) AS m FROM range(0, 8, 1, 1)""",
        "ALTER TABLE $t RENAME COLUMN s.old TO a",
        "DELETE FROM $t WHERE n IN (0, 3)",
    )
    assert '"storageType":"u"' in table.log()
    assert table.load({"n": 10, "p": 1, "s": {"a": 10, "b": "new"}, "more": [{"y": 1}]}) == 1
    added = json.loads((table.location / f"_delta_log/{3:020}.json").read_text().splitlines()[-1])["add"]
    assert [name[:4] for name in json.loads(added["stats"])["minValues"]] == ["col-", "col-"]
    table.ours(
        """MERGE INTO $t t USING (VALUES (2), (0)) s(n) ON t.n = s.n WHEN MATCHED THEN UPDATE SET t.s.a = -2
        WHEN NOT MATCHED THEN INSERT (n, p) VALUES (20, 0);
        SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM $t RETAIN 0 HOURS"""
    )
    query = "SELECT n, p, s.a, s.b, m['k'][0].x AS x, more[0].y AS y FROM $t ORDER BY n"
    rows = table.agreed(query)
    assert [row[0] for row in rows] == [1, 2, 4, 5, 6, 7, 10, 20]
    assert (rows[1], rows[6]) == ((2, 0, -2, None, 2, None), (10, 1, 10, "new", None, 1))
    table.ours("OPTIMIZE $t")
    assert (table.location / f"_delta_log/{7:020}.checkpoint.parquet").exists()
    assert table.agreed("SELECT n FROM $t WHERE p = 1 AND s.a > 2 ORDER BY n") == [(5,), (7,), (10,)]


def test_appending_under_the_features_of_a_databricks_table(table):
    from_scala = table.jvm._jvm.io.delta.tables.DeltaTable
    session = table.jvm._jsparkSession
    builder = from_scala.create(session).location(str(table.location)).addColumn("n", "BIGINT")
    builder.addColumn(
        from_scala.columnBuilder(session, "id").dataType("BIGINT").generatedAlwaysAsIdentity(100, 10).build()
    )
    builder.addColumn(from_scala.columnBuilder(session, "twice").dataType("BIGINT").generatedAlwaysAs("n * 2").build())
    for feature in ("RowTracking", "InCommitTimestamps", "ChangeDataFeed", "DeletionVectors", "TypeWidening"):
        builder.property(f"delta.enable{feature}", "true")
    builder.property("delta.checkpointPolicy", "v2").property("delta.checkpointInterval", "2").execute()
    table.theirs("ALTER TABLE $t CLUSTER BY (n)", "INSERT INTO $t (n) VALUES (1)")
    assert any(table.location.glob("_delta_log/_sidecars/*.parquet"))
    assert table.load({"n": 2}) == 1
    table.ours("INSERT INTO $t (n) VALUES (3)")
    assert (table.location / f"_delta_log/{4:020}.checkpoint.parquet").exists()

    table.jvm._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    table.theirs("INSERT INTO $t (n) VALUES (4)")
    assert table.load({"n": 5}) == 1
    rows = table.theirs("SELECT n, twice, _metadata.row_id, _metadata.row_commit_version, id FROM $t ORDER BY n")
    assert [row[:4] for row in rows] == [(n, 2 * n, n - 1, n + 1) for n in range(1, 6)]
    assert [row[4] for row in rows] == sorted({row[4] for row in rows})
    changes = table.theirs(f"SELECT n, _change_type FROM table_changes_by_path('{table.location}', 3, 4) ORDER BY n")
    assert changes == [(2, "insert"), (3, "insert")]
    when = next(row["timestamp"] for row in table.ours("DESCRIBE HISTORY $t") if row["version"] == 3)
    assert table.agreed(f"SELECT n FROM $t TIMESTAMP AS OF '{when}' ORDER BY n") == [(1,), (2,)]
    assert table.jvm.sql(f"DESCRIBE DETAIL {table.name}").first()["clusteringColumns"] == ["n"]
    table.theirs(f"RESTORE $t TO TIMESTAMP AS OF '{when}'")
    assert table.load() == 1


def test_types_that_either_side_has_widened(table, spark):
    def stream(name, value):
        pq.write_table(pa.table({"n": value, "x": pa.array([1], pa.int16())}), table.lakeload.folder / "in" / name)
        options = {
            "format": "parquet",
            "schemaLocation": "state",
            "schemaEvolutionMode": "addNewColumnsWithTypeWidening",
        }
        rows = (
            spark.readStream.format("cloudFiles")
            .options(**{f"cloudFiles.{key}": value for key, value in options.items()})
            .load("in")
        )
        writer = rows.writeStream.options(checkpointLocation="state", mergeSchema="true").trigger(availableNow=True)
        writer.start("t").awaitTermination()

    (table.lakeload.folder / "in").mkdir()
    stream("a.parquet", pa.array([1], pa.int32()))
    stream("b.parquet", pa.array([2**40]))
    assert "delta.typeChanges" in table.log()
    table.theirs("ALTER TABLE $t ALTER COLUMN x TYPE DOUBLE")
    table.ours("INSERT INTO $t (n, x) VALUES (2, 0.5); UPDATE $t SET x = x / 4 WHERE n > 2")
    assert table.agreed("SELECT n, x FROM $t WHERE n >= 1 AND x <= 1 ORDER BY n") == [(1, 1), (2, 0.5), (2**40, 0.25)]


def test_an_array_that_spans_pages(table):
    table.ours("CREATE TABLE $t AS SELECT id, sequence(1, id * 1200000 + 1) AS a FROM range(2)")
    assert table.agreed("SELECT size(a), array_max(a) FROM $t ORDER BY id") == [(1, 1), (1_200_001, 1_200_001)]


def test_columns_change_their_types(table):
    table.theirs(
        "CREATE TABLE $t (n INT, s STRUCT<zip: INT>, day DATE) USING delta PARTITIONED BY (day) "
        "TBLPROPERTIES (delta.enableDeletionVectors = true, delta.enableChangeDataFeed = true)",
        "INSERT INTO $t VALUES (1, struct(7), '2026-10-24'), (2, struct(8), '2026-10-24')",
        "DELETE FROM $t WHERE n = 2",
    )
    table.ours(
        "ALTER TABLE $t ALTER n TYPE DOUBLE; ALTER TABLE $t ALTER s.zip TYPE STRING;"
        "ALTER TABLE $t ALTER day TYPE STRING"
    )
    table.theirs("INSERT INTO $t VALUES (2.5, struct('08'), 'soon')")
    assert table.agreed("SELECT n, s.zip, day FROM $t ORDER BY n") == [(1, "7", "2026-10-24"), (2.5, "08", "soon")]
    assert table.agreed("SELECT n, s.zip FROM $t VERSION AS OF 2") == [(1, 7)]


def test_history_survives_upkeep_and_follows_restores(table):
    table.ours("CREATE TABLE $t (n BIGINT) TBLPROPERTIES (delta.setTransactionRetentionDuration = '0 seconds')")
    table.load({"n": 1})
    time.sleep(0.02)
    when = datetime.now(UTC)
    time.sleep(0.02)
    table.load({"n": 2})
    table.load({"n": 3})
    table.theirs("RESTORE $t TO VERSION AS OF 2")
    assert table.load() == 1
    table.theirs(f"RESTORE $t TO TIMESTAMP AS OF '{when}'")
    assert table.load() == 2
    table.theirs("OPTIMIZE $t", "DELETE FROM $t WHERE n = 1", "VACUUM $t RETAIN 0 HOURS")

    # Spark cleans up by whole days.
    commits = sorted(table.location.glob("_delta_log/0*.json"))
    for path in commits:
        os.utime(path, (0, path.stat().st_mtime - 40 * 86400))
    for _ in range(2):
        table.theirs("ALTER TABLE $t SET TBLPROPERTIES (delta.checkpointInterval = 1)")
        for path in table.location.glob("_delta_log/0*"):
            if path not in commits:
                os.utime(path, (0, time.time() - 35 * 86400))
    assert not commits[-2].exists()
    assert table.load({"n": 4}) == 1
    assert table.agreed("SELECT n FROM $t ORDER BY n") == [(2,), (3,), (4,)]


@contextlib.contextmanager
def configured(jvm, settings):
    before = {key: jvm.conf.get(key) for key in settings}
    for key, value in settings.items():
        jvm.conf.set(key, value)
    try:
        yield
    finally:
        for key, value in before.items():
            jvm.conf.set(key, value)


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MILLIS"])
def test_early_dates_keep_their_days_in_either_calendar(table, stored_as):
    legacy = {
        f"spark.sql.parquet.{kind}RebaseModeIn{way}": "LEGACY"
        for kind in ("datetime", "int96")
        for way in ("Read", "Write")
    }
    row = "DATE '1500-01-01', TIMESTAMP '1000-01-01 08:30:00', array(named_struct('n', 1, 'd', DATE '0001-01-01'))"
    query = "SELECT CAST(l[0].d AS STRING) AS a, CAST(t AS STRING) AS b, CAST(d AS STRING) AS c FROM $t WHERE n = 1"
    expected = [("0001-01-01", "1000-01-01 08:30:00", "1500-01-01")]
    with configured(table.jvm, legacy | {"spark.sql.parquet.outputTimestampType": stored_as}):
        values = f"VALUES (1, {row}), (2, {row}) v(n, d, t, l)"
        table.theirs(f"CREATE TABLE $t USING delta AS SELECT /*+ COALESCE(1) */ * FROM {values}")
        assert table.agreed(query) == expected
        table.ours("DELETE FROM $t WHERE n = 2")
        assert table.agreed(query) == expected


def test_a_partition_s_time_without_a_zone_is_in_the_session_s(table):
    query = "SELECT n, unix_seconds(at) AS s FROM $t WHERE at = TIMESTAMP '2026-01-01 08:00:00'"
    with configured(
        table.jvm,
        {
            "spark.sql.session.timeZone": "Asia/Tokyo",
            "spark.databricks.delta.write.utcTimestampPartitionValues": "false",
        },
    ):
        table.theirs(
            "CREATE TABLE $t USING delta PARTITIONED BY (at) AS "
            "SELECT /*+ COALESCE(1) */ id + 1 AS n, TIMESTAMP '2026-01-01 08:00:00' AS at FROM range(2)"
        )
        assert '"at":"2026-01-01 08:00:00"' in table.log()
        rows = table.ours(f"SET TIME ZONE 'Asia/Tokyo'; DELETE FROM $t WHERE n = 2; {query}")
        assert [tuple(rows[-1].values())] == table.theirs(query) == [(1, 1767222000)]


def test_spark_s_min_and_max_keep_the_sign_of_zero(table):
    table.ours("CREATE TABLE $t AS SELECT * FROM VALUES (0D, double('-0.0'), -1D), (1D, 1D, double('-0.0')) v(a, b, c)")
    assert repr(table.theirs("SELECT min(a), min(b), max(c) FROM $t")) == "[(0.0, -0.0, -0.0)]"


def test_column_mapping_lets_spark_alter_a_table_with_spaces_in_its_names(table):
    table.ours("CREATE TABLE $t AS SELECT 1 AS `unit price`")
    with pytest.raises(Exception, match="DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES"):
        table.theirs("ALTER TABLE $t ADD COLUMN n INT")
    table.ours("ALTER TABLE $t SET TBLPROPERTIES (delta.columnMapping.mode = 'name')")
    table.theirs("ALTER TABLE $t ADD COLUMN n INT")
    assert table.agreed("SELECT * FROM $t") == [(1, None)]


def test_loads_go_on_after_drop_feature(table):
    table.ours("CREATE TABLE $t (n BIGINT) TBLPROPERTIES (delta.enableDeletionVectors = true)")
    table.theirs("ALTER TABLE $t DROP FEATURE deletionVectors")
    assert "checkpointProtection" in table.log()
    assert table.load({"n": 1}) == 1
    assert table.agreed("SELECT n FROM $t") == [(1,)]


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_each_reads_the_others_change_feed_and_deletion_vectors(table, mapping):
    table.ours(
        f"""CREATE TABLE $t PARTITIONED BY (part) TBLPROPERTIES (delta.enableChangeDataFeed = true,
        delta.enableDeletionVectors = true, delta.columnMapping.mode = '{mapping}')
        AS SELECT id, 0 AS n, id % 2 AS part FROM range(40)"""
    )
    merge = """MERGE INTO $t t USING (SELECT id, 7 AS n, id % 2 AS part FROM range({0}, 50, 12)) s ON t.id = s.id
        WHEN MATCHED AND s.id < 20 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    for key, run in ((6, table.ours), (9, table.theirs)):
        run(f"DELETE FROM $t WHERE id = {key - 5}")
        run(f"UPDATE $t SET n = 1 WHERE id = {key + 1}")
        run(merge.format(key))
    table.ours("DELETE FROM $t WHERE id = 39; RESTORE $t TO VERSION AS OF 2")
    assert table.log().count('"deletionVector"') > 8
    assert len(table.agreed("SELECT * FROM $t ORDER BY id")) == 39
    assert len(table.agreed("SELECT * FROM $t VERSION AS OF 7 ORDER BY id")) == 36
    feed = "SELECT _commit_version, id, _change_type, n, part FROM table_changes('$t', 1) ORDER BY 1, 2, 3"
    assert {row[0] for row in table.agreed(feed)} == set(range(1, 9))


def test_spark_reads_and_writes_on_under_what_we_have_declared(table):
    table.ours(
        """CREATE TABLE $t (id BIGINT GENERATED BY DEFAULT AS IDENTITY (START WITH 10 INCREMENT BY 10) PRIMARY KEY,
        n BIGINT CHECK (n > 0), twice BIGINT GENERATED ALWAYS AS (n * 2), gone STRING) CLUSTER BY (n)"""
    )
    assert table.load({"n": 1, "gone": "x"}) == 1
    table.ours("ALTER TABLE $t RENAME COLUMN n TO m; ALTER TABLE $t DROP COLUMN gone; OPTIMIZE $t")
    table.theirs("INSERT INTO $t (m) VALUES (2)", "OPTIMIZE $t")
    table.ours("ALTER TABLE $t ADD COLUMN gone STRING; INSERT INTO $t (m) VALUES (3); OPTIMIZE $t")
    rows = table.agreed("SELECT m, twice, gone, id FROM $t WHERE m > 0 ORDER BY m")
    assert [row[:3] for row in rows] == [(1, 2, None), (2, 4, None), (3, 6, None)]
    assert [row[3] for row in rows] == sorted({row[3] for row in rows if row[3] % 10 == 0})
    assert table.jvm.sql(f"DESCRIBE DETAIL {table.name}").first()["clusteringColumns"] == ["m"]
    with pytest.raises(Exception, match="CHECK constraint"):
        table.theirs("INSERT INTO $t (m) VALUES (0)")
    table.theirs("ALTER TABLE $t CLUSTER BY (twice, m)")
    assert table.ours("DESCRIBE DETAIL $t")[0]["clusteringColumns"] == ["twice", "m"]
    assert table.load() == 0


def test_clones_and_conversions_of_either_side(table):
    ours, theirs, again = (f"delta.`{table.lakeload.folder / name}`" for name in ("ours", "theirs", "again"))
    table.jvm.range(6).selectExpr("id AS n", "IF(id < 3, 'a b', 'c') AS p").write.partitionBy("p").parquet(
        str(table.location)
    )
    table.ours(f"CONVERT TO DELTA parquet.`{table.location}`")
    assert table.agreed("SELECT n, p FROM $t WHERE n IN (2, 3) ORDER BY n") == [(2, "a b"), (3, "c")]
    table.ours(
        "ALTER TABLE $t RENAME COLUMN p TO part; ALTER TABLE $t SET TBLPROPERTIES (delta.enableDeletionVectors = true)"
    )
    table.theirs("DELETE FROM $t WHERE n = 1", f"CREATE TABLE {theirs} SHALLOW CLONE $t")
    assert table.load({"n": 6, "part": "c"}) == 1
    table.ours(f"CREATE TABLE {ours} CLONE $t; CREATE TABLE {again} CLONE {theirs}")
    assert table.agreed(f"SELECT sum(n) FROM {theirs} WHERE part = 'a b'") == [(2,)]

    shutil.rmtree(table.location)
    table.theirs(f"INSERT INTO {ours} VALUES (7, 'c')")
    query = "SELECT part, sum(n) FROM {} GROUP BY part ORDER BY part"
    assert table.agreed(query.format(ours)) == [("a b", 2), ("c", 25)]
    assert table.agreed(query.format(again)) == [("a b", 2), ("c", 12)]
    assert inserted(table.lakeload, f"COPY INTO {ours} FROM 'in' FILEFORMAT = JSON") == 0


def test_variant_columns(table):
    table.ours("""CREATE TABLE $t (n INT, v VARIANT, s STRUCT<inner: VARIANT>);
        INSERT INTO $t VALUES (1, parse_json('{"b": [1.50, "x"], "a": null}'), struct(DATE'2026-01-05'::variant))""")
    table.load({"n": 2, "v": {f"k{i}": i for i in range(300)}, "s": {"inner": "é"}}, {"n": 3})
    table.theirs("""INSERT INTO $t SELECT 4, parse_json('[1e30, {"z": 123456789012345678901}]'), NULL""")
    query = "SELECT n, to_json(v) AS v, to_json(s) AS s, try_variant_get(v, '$.k250', 'int') AS k FROM $t ORDER BY n"
    assert [row[3] for row in table.agreed(query)] == [None, 250, None, None]
    table.ours("DELETE FROM $t WHERE v IS NULL; OPTIMIZE $t")
    assert len(table.agreed(query)) == 3
    table.jvm.sql(f"SELECT v FROM {table.name}").write.parquet(str(table.lakeload.folder / "loose"))
    assert table.ours("SELECT v:k7::int AS k FROM read_files('loose') WHERE v:k7 IS NOT NULL") == [{"k": 7}]
