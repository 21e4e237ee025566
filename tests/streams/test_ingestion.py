"""Ingestion pipelines as statements and files, on SQLite, which is read by queries."""

import sqlite3

import pytest
from waiting import eventually

REFRESH = "REFRESH INGESTION PIPELINE p"


def define(objects="SCHEMA main", options="", how="OR REFRESH", schedule=""):
    options = options and f"OPTIONS ({options})"
    return f"CREATE {how} INGESTION PIPELINE p FROM CONNECTION c {objects} INTO main.default {options} {schedule}"


@pytest.fixture
def source(lakeload):
    def run(script):
        session = sqlite3.connect(lakeload.folder / "shop.db")
        session.executescript(script)
        session.close()

    run("""CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, at INT, gone BOOLEAN);
        INSERT INTO orders VALUES (1, 'a', 1, 0), (2, 'b', 1, 0);
        CREATE TABLE "odd `name`; --" (note TEXT, at INT); INSERT INTO "odd `name`; --" VALUES ('x', 1)""")
    lakeload.sql("CREATE CONNECTION c TYPE sqlite OPTIONS (path 'shop.db')")
    return run


def test_tables_without_a_cursor_are_compared_whole(lakeload, source):
    script = define(
        "SCHEMA main, TABLE main.orders OPTIONS (primary_keys = 'id', scd_type = 2)", "exclude_columns = 'gone'"
    )
    lakeload.sql(script)
    source("""DELETE FROM orders WHERE id = 1; UPDATE orders SET item = 'B'; UPDATE "odd `name`; --" SET note = 'y';
        CREATE TABLE later (n INT); INSERT INTO later VALUES (7)""")
    lakeload.sql(REFRESH)
    assert lakeload.rows("SELECT * EXCEPT (__START_AT, __END_AT), __END_AT IS NULL FROM orders") == [
        (1, "a", 1, False),
        (2, "B", 1, True),
        (2, "b", 1, False),
    ]
    assert lakeload.rows("SELECT note FROM `odd_``name``;_--`") == [("y",)]
    assert lakeload.rows("SELECT * FROM later") == [(7,)]
    lakeload.sql(script.replace("OR REFRESH", "OR REPLACE"))
    assert lakeload.rows("SELECT item FROM orders") == [("B",)]


def test_a_cursor_gives_a_replica_or_each_version(lakeload, source):
    objects = """TABLE orders OPTIONS (primary_keys = 'id', deletion_condition = 'gone', include_columns = 'item',
        row_filter = "item <> 'hidden'"), TABLE orders AS versions OPTIONS (scd_type = 'append')"""
    lakeload.sql(define(objects, "cursor_column = 'at'"))
    source("UPDATE orders SET at = 2, gone = id = 1, item = upper(item); INSERT INTO orders VALUES (3, 'c', 2, 0)")
    lakeload.sql(REFRESH)
    assert lakeload.rows("SELECT * FROM orders") == [(2, "B"), (3, "c")]
    assert lakeload.rows("SELECT item FROM versions") == [("A",), ("B",), ("a",), ("b",), ("c",)]
    source("UPDATE orders SET item = iif(id = 2, 'hidden', 'same cursor') WHERE id > 1")
    lakeload.sql(REFRESH)
    assert lakeload.rows("SELECT * FROM orders") == [(3, "same cursor")]


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        (define(options="scd_type = 3"), "scd_type is 1, 2 or 'append'"),
        (define(options="scd_typ = 2"), "no option 'scdtyp'"),
        (define(options="include_columns = 'a', exclude_columns = 'b'"), "not both"),
        (define(options="row_filter = 'true) UNION SELECT (1'"), "PARSE_SYNTAX_ERROR"),
        (define(options="snapshot_batch_rows = 'many'"), "number of rows"),
        (define(options="time_zone = 'Mars'"), "Mars"),
        (define("TABLE orders", "scd_type = 'append'"), "cursor_column"),
        (define("TABLE nothing"), "nothing"),
        (define("TABLE orders OPTIONS (exclude_columns = 'itme')"), "itme"),
        (define("TABLE orders AS t, TABLE orders AS t"), "another name"),
        (define("TABLE orders AS mine"), "is not this pipeline's"),
        (define("TABLE orders AS nowhere.s.t"), "nowhere"),
        (define(schedule="TRIGGER ON UPDATE"), "CONTINUOUS"),
    ],
)
def test_a_wrong_definition_is_not_stored(lakeload, source, statement, told):
    assert told in lakeload.error(f"CREATE TABLE mine (n INT); {statement}")
    assert lakeload.sql("SHOW INGESTION PIPELINES") == []
    assert len(lakeload.sql("SHOW TABLES")) == 1


def test_a_pipeline_is_described_by_a_statement_that_defines_it(lakeload, source):
    lakeload.sql(define("TABLE orders AS `it's`", "row_filter = \"item <> 'b'\"", "", "SCHEDULE EVERY 2 HOURS"))
    assert lakeload.sql("SHOW TABLES") == []
    assert "already exists" in lakeload.error(define(how=""))
    [shown] = lakeload.sql("DESCRIBE INGESTION PIPELINE p")
    assert (shown["schedule"], shown["last_refreshed"]) == ("SCHEDULE EVERY 2 HOURS", None)
    lakeload.sql(f"DROP INGESTION PIPELINE p; {shown['definition']}; {REFRESH}")
    assert lakeload.rows("SELECT id FROM `it's`") == [(1,)]
    assert lakeload.sql("SHOW INGESTION PIPELINES")[0]["last_refreshed"]
    assert "has no table" in lakeload.error(f"{REFRESH} FULL (orders)")


def test_a_pipeline_runs_with_its_owners_rights(lakeload, source):
    lakeload.sql("""CREATE USER ann; CREATE USER bob;
        GRANT USE CATALOG, USE SCHEMA, CREATE TABLE, CREATE MATERIALIZED VIEW ON CATALOG main TO ann""")
    script = define("TABLE orders")

    def as_user(name, text, status=0):
        return lakeload.printed("--as", name, "sql", text, status=status)

    assert "USE CONNECTION" in as_user("ann", script, 1)
    lakeload.sql("GRANT USE CONNECTION ON CONNECTION c TO ann")
    as_user("ann", script)
    as_user("bob", REFRESH, 1)
    as_user("ann", "GRANT REFRESH ON INGESTION PIPELINE p TO bob")
    source("DELETE FROM orders WHERE id = 1")
    as_user("bob", REFRESH)
    assert lakeload.rows("SELECT id FROM orders") == [(2,)]
    for text in (define("TABLE orders AS other"), "DROP INGESTION PIPELINE p", "SELECT * FROM orders"):
        as_user("bob", text, 1)
    assert "administrator" in as_user("ann", "ALTER INGESTION PIPELINE p OWNER TO admin", 1)
    lakeload.sql("REVOKE USE CONNECTION ON CONNECTION c FROM ann")
    assert "USE CONNECTION" in lakeload.error(REFRESH)


def test_the_server_keeps_a_schedule(lakeload, source, server):
    lakeload.sql(define("TABLE orders", schedule="SCHEDULE CRON '* * * * * ?'"))
    source("DELETE FROM orders WHERE id = 1")
    eventually(lambda: lakeload.rows("SELECT id FROM orders") == [(2,)])


BUNDLE = """resources:
  pipelines:
    shop:
      name: Shop tables
      catalog: main
      schema: default
      ingestion_definition:
        connection_name: c
        table_configuration: {scd_type: SCD_TYPE_2}
        objects:
          - table:
              source_table: orders
              destination_catalog: main
              destination_schema: bronze
              destination_table: o
              table_configuration:
                primary_keys: [id]
                scd_type: SCD_TYPE_1
                query_based_connector_config: {cursor_columns: [at], deletion_condition: gone}
"""


def test_a_bundles_ingestion_definition_runs(lakeload, source):
    lakeload.write("shop.yml", BUNDLE)
    lakeload.pipeline("shop.yml", "--dry-run")
    assert lakeload.sql("SHOW INGESTION PIPELINES") == []
    assert "main.bronze.o: 2 written" in lakeload.pipeline("shop.yml")
    source("UPDATE orders SET gone = 1, at = 2 WHERE id = 1")
    assert "1 deleted" in lakeload.pipeline("shop.yml")
    source("UPDATE orders SET item = 'late', at = -5000")
    lakeload.pipeline("shop.yml", "--full-refresh", "o")
    assert lakeload.rows("SELECT id, item FROM bronze.o") == [(2, "late")]
    assert lakeload.sql("SHOW INGESTION PIPELINES")[0]["name"] == "shop_tables"

    lakeload.write("shop.yml", BUNDLE.replace("destination_table", "destination_tabel"))
    assert "destination_table" in lakeload.pipeline("shop.yml", status=1)
