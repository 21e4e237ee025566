"""What DROP keeps, and UNDROP brings back."""

import sqlite3

import pytest
from readers import inserted
from waiting import eventually

from lakeload.errors import StreamingQueryException

LOAD = "COPY INTO t FROM '/Volumes/main/default/v' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"


def run_as(lakeload, who, script):
    return lakeload.sql(script, "--as", who)


def refusal(lakeload, who, script):
    return lakeload.error(script, "--as", who)


def test_a_table_and_a_volume_come_back_with_their_history_owner_and_grants(lakeload):
    lakeload.write("a.csv", "n\n1\n")
    lakeload.sql(
        f"""CREATE VOLUME v COMMENT 'kept'; PUT 'a.csv' INTO '/Volumes/main/default/v/a.csv'; CREATE TABLE t (n INT);
        {LOAD}; GRANT USE CATALOG, USE SCHEMA ON CATALOG main TO ann; GRANT SELECT ON t TO ann;
        ALTER VOLUME v OWNER TO ann; DROP TABLE t; DROP VOLUME v"""
    )
    assert lakeload.sql("SHOW TABLES; SHOW VOLUMES") == []
    [volume] = lakeload.sql("SHOW VOLUMES DROPPED")
    assert (volume["volumeName"], volume["owner"]) == ("v", "ann")
    lakeload.sql(f"UNDROP TABLE t; UNDROP VOLUME WITH ID '{volume['volumeId']}'")
    assert run_as(lakeload, "ann", "TABLE t") == [{"n": 1}]
    assert inserted(lakeload, LOAD) == 0
    assert [(row["owner"], row["comment"]) for row in lakeload.sql("DESCRIBE VOLUME v")] == [("ann", "kept")]
    assert lakeload.sql("SHOW TABLES DROPPED; SHOW VOLUMES DROPPED") == []


def test_a_name_means_the_latest_and_an_id_any(lakeload):
    lakeload.sql("".join(f"CREATE TABLE t AS SELECT {n} AS n; DROP TABLE t;" for n in (1, 2, 3)))
    ids = [row["tableId"] for row in lakeload.sql("SHOW TABLES DROPPED IN default")]
    assert len(lakeload.sql("SHOW TABLES DROPPED LIMIT 2")) == 2
    assert lakeload.sql("UNDROP TABLE t; TABLE t") == [{"n": 3}]
    first = f"UNDROP TABLE WITH ID '{ids[2]}'"
    assert "RENAME TO" in lakeload.error(first)
    assert lakeload.sql(f"ALTER TABLE t RENAME TO u; {first}; TABLE t") == [{"n": 1}]
    assert "[TABLE_OR_VIEW_NOT_FOUND]" in lakeload.error(first)


def test_refreshed_tables_go_on_after_their_catalog_was_dropped(lakeload):
    lakeload.sql(
        """CREATE CATALOG c; CREATE SCHEMA c.s; USE c.s; CREATE TABLE t AS SELECT 1 AS n;
        CREATE STREAMING TABLE s AS SELECT * FROM STREAM(t); CREATE MATERIALIZED VIEW m AS SELECT sum(n) AS n FROM s;
        DROP CATALOG c CASCADE"""
    )
    assert sorted(row["tableName"] for row in lakeload.sql("SHOW TABLES DROPPED IN c.s")) == ["m", "s", "t"]
    assert "CREATE CATALOG" in lakeload.error("UNDROP TABLE c.s.t")
    lakeload.sql(
        """CREATE CATALOG c; CREATE SCHEMA c.s; USE c.s; UNDROP TABLE t; UNDROP TABLE s; UNDROP MATERIALIZED VIEW m;
        INSERT INTO t VALUES (2); REFRESH TABLE s; REFRESH MATERIALIZED VIEW m"""
    )
    assert lakeload.sql("TABLE c.s.m") == [{"n": 3}]


def test_files_go_on_purge_and_after_seven_days(lakeload):
    lakeload.sql("CREATE TABLE purged (n INT); CREATE TABLE old (n INT); CREATE TABLE recent (n INT)")
    folders = [lakeload.location(name) for name in ("purged", "old", "recent")]
    lakeload.sql("DROP TABLE purged PURGE; DROP TABLE old; DROP TABLE recent")
    assert [folder.exists() for folder in folders] == [False, True, True]
    with sqlite3.connect(lakeload.warehouse / "catalog.sqlite") as catalog:
        for name, hours in {"old": 169, "recent": 167}.items():
            catalog.execute(
                "UPDATE dropped SET dropped_millis = dropped_millis - ? WHERE name = ?", (hours * 3_600_000, name)
            )
    lakeload.sql("DROP TABLE IF EXISTS other")
    assert [folder.exists() for folder in folders] == [False, False, True]
    for name in ("purged", "old"):
        assert "last 7 days" in lakeload.error(f"UNDROP TABLE {name}")
    assert lakeload.sql("UNDROP TABLE recent; TABLE recent") == []


def test_only_who_managed_a_table_sees_it_and_brings_it_back(lakeload):
    lakeload.sql(
        """GRANT ALL PRIVILEGES ON CATALOG main TO ann, bob; GRANT USE CATALOG, USE SCHEMA ON CATALOG main TO cy;
        CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS n; ALTER TABLE s.t OWNER TO ann; GRANT MANAGE ON s.t TO cy;
        DROP SCHEMA s CASCADE"""
    )
    # A new schema of that name gives its owner no right to what the old one held.
    assert run_as(lakeload, "bob", "CREATE SCHEMA s; SHOW TABLES DROPPED IN s") == []
    assert "[TABLE_OR_VIEW_NOT_FOUND]" in refusal(lakeload, "bob", "UNDROP TABLE s.t")
    assert "does not have CREATE TABLE" in refusal(lakeload, "cy", "UNDROP TABLE s.t")
    run_as(lakeload, "ann", "UNDROP TABLE s.t; DROP TABLE s.t")
    run_as(lakeload, "bob", "UNDROP TABLE s.t; DROP TABLE s.t")
    # Nor does a new user of an old name get anything.
    lakeload.sql("DROP USER ann; DROP USER cy; CREATE USER ann; CREATE USER cy")
    assert [run_as(lakeload, who, "SHOW TABLES DROPPED IN s") for who in ("ann", "cy")] == [[], []]


def test_a_running_stream_does_not_fill_a_dropped_table(lakeload, spark):
    lakeload.write("in/1.json", '{"n": 1}\n')
    query = spark.readStream.schema("n INT").json("in").writeStream.option("checkpointLocation", "c").toTable("t")
    eventually(lambda: query.lastProgress)
    spark.sql("DROP TABLE t")
    lakeload.write("in/2.json", '{"n": 2}\n')
    with pytest.raises(StreamingQueryException, match="has been dropped"):
        query.awaitTermination(60)
