"""read_database and connections, against PostgreSQL, SQLite and DuckDB's ADBC driver."""

import random
import re
import signal
import sqlite3
import subprocess
import time
from decimal import Decimal

import pytest
from conftest import ROOT
from deltalake import DeltaTable
from postgres import PASSWORD, USER, literal, postgres
from servers import CACHE, free_port
from waiting import eventually

pytestmark = pytest.mark.xdist_group("postgres")

REFRESH = "REFRESH STREAMING TABLE t"
KEYED = ", primaryKeys => 'id'"


def define(options="", select="*", cursor="at", clauses=""):
    source = f"STREAM read_database('c', table => 'orders', cursorColumn => '{cursor}'{options})"
    return f"CREATE OR REFRESH STREAMING TABLE t {clauses} AS SELECT {select} FROM {source}"


@pytest.fixture(scope="module")
def pg(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


class Source:
    """The database behind the connection `c`."""

    def __init__(self, connect):
        self.connect = connect

    def __call__(self, script):
        session = self.connect()
        getattr(session, "executescript", session.execute)(script)
        session.close()

    def rows(self, query):
        session = self.connect()
        rows = session.execute(query).fetchall()
        session.close()
        return rows


@pytest.fixture
def postgresql(lakeload, pg):
    name = pg.new_database()
    lakeload.sql(f"CREATE CONNECTION c TYPE postgresql OPTIONS ({pg.options(name)})")
    source = Source(lambda autocommit=True: pg.connect(name, autocommit))
    source.name = name
    return source


@pytest.fixture
def sqlite(lakeload):
    path = lakeload.folder / "a shop?.db"
    lakeload.sql(f"CREATE CONNECTION c TYPE sqlite OPTIONS ('path' '{path.name}')")
    return Source(lambda: sqlite3.connect(path, isolation_level=None))


@pytest.fixture(params=["postgresql", "sqlite"])
def source(request):
    database = request.getfixturevalue(request.param)
    database("CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT, at TIMESTAMP)")
    database(
        "INSERT INTO orders VALUES (1, 'a', '2026-10-24 08:00:00'), (2, 'b', '2026-10-24 09:00:00'), (3, 'c', NULL)"
    )
    return database


def notes(lakeload):
    rows = DeltaTable(lakeload.location("t")).to_pyarrow_table(columns=["id", "note"]).to_pylist()
    return sorted((row["id"], row["note"]) for row in rows)


def version(lakeload):
    return DeltaTable(lakeload.location("t")).version()


def test_upserts_changes_and_adds_columns(lakeload, source):
    lakeload.sql(define(KEYED))
    source("""UPDATE orders SET note = 'A', at = '2026-10-24 10:00:00' WHERE id = 1;
              UPDATE orders SET note = 'C' WHERE id = 3;
              ALTER TABLE orders ADD COLUMN size INTEGER;
              INSERT INTO orders VALUES (4, 'equal', '2026-10-24 09:00:00', 7),
                                        (5, 'late', '2026-10-24 08:55:00', 8)""")
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "A"), (2, "b"), (3, "C"), (4, "equal"), (5, "late")]
    assert lakeload.sql("SELECT sum(size) AS n FROM t") == [{"n": 15}]
    metrics = next(iter(DeltaTable(lakeload.location("t")).history(1)))["operationMetrics"]
    assert (int(metrics["numTargetRowsInserted"]), int(metrics["numTargetRowsUpdated"])) == (2, 2)
    source("ALTER TABLE orders DROP COLUMN size; UPDATE orders SET note = 'E', at = '2026-10-24 11:00:00' WHERE id = 5")
    assert lakeload.sql(f"{REFRESH}; SELECT note, size FROM t WHERE id = 5") == [{"note": "E", "size": 8}]


@pytest.mark.parametrize("options", ["", KEYED])
def test_a_refresh_without_changes_commits_nothing(lakeload, source, options):
    lakeload.sql(define(options, "*, current_timestamp() AS loaded, uuid() AS tag, map('k', note) AS m"))
    before = version(lakeload), sorted(lakeload.location("t").glob("*.parquet"))
    lakeload.sql(REFRESH)
    assert (version(lakeload), sorted(lakeload.location("t").glob("*.parquet"))) == before


def test_look_back(lakeload, source):
    lakeload.sql(define(KEYED))
    source("INSERT INTO orders VALUES (4, 'too late', '2026-10-24 08:30:00')")
    assert lakeload.sql(f"{REFRESH}; SELECT count(*) AS n FROM t") == [{"n": 3}]
    assert lakeload.sql(define(KEYED + ", lookBack => '1 hour'") + "; SELECT count(*) AS n FROM t") == [{"n": 4}]
    assert "such as '1 hour'" in lakeload.error(define(KEYED + ", lookBack => 'long'"))


def test_look_back_by_a_number(lakeload, source):
    source("INSERT INTO orders VALUES (2000, 'last', NULL)")
    lakeload.sql(define(KEYED, cursor="id"))
    source("INSERT INTO orders VALUES (999, 'too late', NULL), (1000, 'late', NULL)")
    lakeload.sql(REFRESH)
    assert notes(lakeload)[3:] == [(1000, "late"), (2000, "last")]


def test_a_row_dated_ahead_hides_nothing(lakeload, source):
    source("INSERT INTO orders VALUES (4, 'ahead', '2999-01-01 00:00:00')")
    lakeload.sql(define(KEYED))
    source("INSERT INTO orders VALUES (5, 'next', '2026-10-25 00:00:00')")
    lakeload.sql(REFRESH)
    assert notes(lakeload)[3:] == [(4, "ahead"), (5, "next")]


def test_without_keys_a_row_dated_ahead_waits_and_hides_nothing(lakeload, source):
    source("INSERT INTO orders VALUES (4, 'ahead', '2999-01-01 00:00:00')")
    lakeload.sql(define())
    assert "left for a later refresh" in lakeload.notices
    source("INSERT INTO orders VALUES (5, 'next', '2026-10-25 00:00:00')")
    lakeload.sql(REFRESH)
    assert notes(lakeload)[3:] == [(5, "next")]


def test_without_keys_rows_wait_for_an_open_transaction(lakeload, postgresql):
    postgresql("CREATE TABLE orders (id INT, note TEXT, at TIMESTAMPTZ DEFAULT now())")
    with postgresql.connect(autocommit=False) as slow:
        slow.execute("INSERT INTO orders VALUES (1, 'slow')")
        postgresql("INSERT INTO orders VALUES (2, 'quick')")
        lakeload.sql(define())
        slow.commit()
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "slow"), (2, "quick")]


def insert_in_a_later_second(database, row):
    """Even without a look-back, a refresh reads the cursor's whole second again."""
    database("SELECT pg_sleep(1)")
    database(f"INSERT INTO orders VALUES {row}")


def test_an_open_transaction_holds_the_cursor_back(lakeload, postgresql):
    postgresql("CREATE TABLE orders (id INT PRIMARY KEY, note TEXT, at TIMESTAMPTZ DEFAULT now())")
    with postgresql.connect(autocommit=False) as slow:
        slow.execute("INSERT INTO orders VALUES (1, 'slow')")
        insert_in_a_later_second(postgresql, "(2, 'quick')")
        lakeload.sql(define(KEYED + ", lookBack => 0"))
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "slow"), (2, "quick")]


def test_a_transaction_that_commits_during_a_refresh_holds_the_cursor_back(lakeload, postgresql):
    postgresql("CREATE TABLE orders (id INT PRIMARY KEY, note TEXT, at TIMESTAMPTZ DEFAULT now())")
    with postgresql.connect(autocommit=False) as slow:
        postgresql("INSERT INTO orders VALUES (1, 'early', '2026-10-24')")
        slow.execute("INSERT INTO orders VALUES (2, 'slow')")
        insert_in_a_later_second(postgresql, "(3, 'quick')")
        # The refresh has its snapshot by the time that it waits for this.
        slow.execute("LOCK TABLE orders")
        refresh = subprocess.Popen(lakeload.command(define(KEYED + ", lookBack => 0")))
        eventually(lambda: postgresql.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert refresh.wait(timeout=60) == 0
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "early"), (2, "slow"), (3, "quick")]


def test_appends_each_row_once_without_keys(lakeload, source):
    lakeload.sql(define())
    source("""INSERT INTO orders VALUES (4, 'equal', '2026-10-24 09:00:00'), (5, 'null', NULL);
              ALTER TABLE orders ADD COLUMN size INTEGER DEFAULT 1""")
    lakeload.sql(REFRESH)
    source("""UPDATE orders SET note = 'B', at = '2026-10-24 10:00:00' WHERE id = 2;
              UPDATE orders SET note = 'unseen' WHERE id = 1""")
    lakeload.sql(f"{REFRESH}; {REFRESH}")
    assert notes(lakeload) == [(1, "a"), (2, "B"), (2, "b"), (3, "c"), (4, "equal"), (5, "null")]


@pytest.mark.parametrize("leaves", ["DELETE FROM orders", "UPDATE orders SET at = '2026-10-24 10:00:00'"])
def test_a_new_row_at_the_last_cursor_loads_though_another_has_left_it(lakeload, source, leaves):
    lakeload.sql(define())
    source(f"INSERT INTO orders VALUES (4, 'equal', '2026-10-24 09:00:00'); {leaves} WHERE id = 2")
    lakeload.sql(f"{REFRESH}; {REFRESH}")
    assert notes(lakeload).count((4, "equal")) == 1


def test_a_change_to_the_newest_row_of_a_key_cursor_is_no_new_row(lakeload, source):
    lakeload.sql(define(cursor="id"))
    source("UPDATE orders SET note = 'C' WHERE id = 3; INSERT INTO orders VALUES (4, 'd', NULL)")
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "a"), (2, "b"), (3, "c"), (4, "d")]


def test_a_new_row_at_the_last_cursor_loads_though_a_column_was_dropped(lakeload, source):
    source(
        "ALTER TABLE orders ADD COLUMN size INTEGER; INSERT INTO orders VALUES (5, 'stays', '2026-10-24 09:00:00', 1)"
    )
    lakeload.sql(define())
    source("""ALTER TABLE orders DROP COLUMN size; DELETE FROM orders WHERE id = 2;
              INSERT INTO orders VALUES (4, 'equal', '2026-10-24 09:00:00')""")
    lakeload.sql(f"{REFRESH}; {REFRESH}")
    assert notes(lakeload) == [(1, "a"), (2, "b"), (3, "c"), (4, "equal"), (5, "stays")]


def test_a_row_that_takes_the_place_of_one_among_many_ties_is_not_lost(lakeload, postgresql):
    postgresql("CREATE TABLE orders AS SELECT id, 1 AS size, DATE '2026-10-24' AS at FROM generate_series(1, 5000) id")
    lakeload.sql(define())
    postgresql("ALTER TABLE orders DROP COLUMN size")
    lakeload.sql(REFRESH)
    postgresql("DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (0, '2026-10-24')")
    assert "DATABASE_CURSOR_AMBIGUOUS" in lakeload.error(REFRESH)
    assert lakeload.sql(f"{define(KEYED)}; SELECT count(*) AS n, min(id) AS low FROM t") == [{"n": 5001, "low": 0}]


def test_a_uuid_is_a_cursor_only_if_it_rises_with_time(lakeload, postgresql):
    postgresql("""CREATE TABLE orders (id INT, note TEXT, at UUID, random UUID DEFAULT gen_random_uuid());
                  INSERT INTO orders VALUES (1, 'a', '0192f0c1-0000-7000-8000-00000000000f')""")
    assert "do not rise with time" in lakeload.error(define(cursor="random"))
    lakeload.sql(define())
    postgresql("INSERT INTO orders VALUES (2, 'b', '0192f0c2-0000-7000-8000-000000000001')")
    lakeload.sql(f"{REFRESH}; {REFRESH}")
    assert notes(lakeload) == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("options", ["", KEYED])
def test_a_widened_column_goes_on_while_its_values_fit(lakeload, postgresql, options):
    postgresql("CREATE TABLE orders (id INT, note NUMERIC(12, 2), at INT); INSERT INTO orders VALUES (1, 1.5, 1)")
    lakeload.sql(define(options))
    postgresql("""ALTER TABLE orders ALTER note TYPE NUMERIC(14, 2), ALTER id TYPE BIGINT;
                  INSERT INTO orders VALUES (2, 2.5, 2)""")
    lakeload.sql(REFRESH)
    postgresql("INSERT INTO orders VALUES (3, 1e11, 3)")
    assert "ALTER COLUMN note TYPE DECIMAL(14,2)" in lakeload.error(REFRESH)
    lakeload.sql(f"ALTER TABLE t ALTER COLUMN note TYPE DECIMAL(14,2); {REFRESH}")
    assert notes(lakeload) == [(1, Decimal("1.5")), (2, Decimal("2.5")), (3, Decimal("1e11"))]


def test_too_many_ties_are_an_error_that_keys_mend(lakeload, postgresql):
    postgresql("CREATE TABLE orders AS SELECT id, DATE '2026-10-24' AS at FROM generate_series(1, 5000) id")
    lakeload.sql(f"{define()}; {REFRESH}")
    postgresql("INSERT INTO orders VALUES (0, '2026-10-24')")
    assert "DATABASE_CURSOR_AMBIGUOUS" in lakeload.error(REFRESH)
    assert lakeload.sql(f"{define(KEYED)}; SELECT count(*) AS n, min(id) AS low FROM t") == [{"n": 5001, "low": 0}]


def test_the_latest_version_of_a_key_wins(lakeload, source):
    source("""DROP TABLE orders; CREATE TABLE orders (id INTEGER, note TEXT, at INTEGER);
              INSERT INTO orders VALUES (1, 'unknown', NULL), (1, 'old', 1), (1, 'new', 2), (NULL, 'x', 9000)""")
    lakeload.sql(define(KEYED))
    source("INSERT INTO orders VALUES (NULL, 'y', 9001)")
    assert lakeload.sql(f"{REFRESH}; SELECT note FROM t ORDER BY id") == [{"note": "y"}, {"note": "new"}]
    source("INSERT INTO orders VALUES (2, 'this', 9002), (2, 'or that', 9002)")
    assert "DUPLICATE_KEY" in lakeload.error(REFRESH)


def test_partitions_and_expectations(lakeload, source):
    clauses = "(CONSTRAINT good EXPECT (note <> 'bad') ON VIOLATION DROP ROW) PARTITIONED BY (note)"
    lakeload.sql(define(KEYED, clauses=clauses))
    source(
        "UPDATE orders SET note = CASE id WHEN 1 THEN 'moved' ELSE 'bad' END, at = '2026-10-25 00:00:00' WHERE id < 3"
    )
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "moved"), (2, "b"), (3, "c")]
    source("DELETE FROM orders WHERE id = 3")
    lakeload.sql(REFRESH + " FULL")
    assert notes(lakeload) == [(1, "moved")]


def test_mistakes(lakeload, source):
    assert "Did you mean `note`" in lakeload.error(define(cursor="nte"))
    assert "Did you mean `primaryKeys`" in lakeload.error(define(", primaryKey => 'id'"))
    assert "must give the key id" in lakeload.error(define(KEYED, "note"))
    assert "several rows for one value" in lakeload.error(define(KEYED, "id % 2 AS id"))
    assert "several rows for one value" in lakeload.error(define(KEYED, "id, explode(array(1, 2))"))
    assert "needs primaryKeys" in lakeload.error(define(", lookBack => 5"))
    assert "TABLE_OR_VIEW_NOT_FOUND" in lakeload.error("SELECT * FROM read_database('c', table => 'orders; --')")
    assert "CONNECTION_NOT_FOUND" in lakeload.error("SELECT * FROM read_database('d', table => 'orders')")
    assert lakeload.sql("SHOW TABLES") == []
    lakeload.sql(define(KEYED))
    assert "STREAM_SOURCE_CHANGED" in lakeload.error(define(KEYED, cursor="id"))
    assert "STREAM_SOURCE_CHANGED" in lakeload.error(define())


def test_queries_and_odd_names(lakeload, source):
    source('''CREATE TABLE "it's-a ""Table""" ("a ""b" TEXT, "select" TEXT);
              INSERT INTO "it's-a ""Table""" VALUES ('x', 'O''Hara')''')
    odd = literal("""`it's-a "Table"`""")
    lakeload.sql(f"""CREATE STREAMING TABLE u AS SELECT * FROM STREAM
        read_database('c', table => {odd}, cursorColumn => 'select', primaryKeys => 'a "b'); REFRESH TABLE u""")
    assert lakeload.sql("SELECT * FROM u") == [{'a "b': "x", "select": "O'Hara"}]
    twice = "WITH o AS (SELECT * FROM read_database('C', table => 'Orders')) SELECT count(*) AS n FROM o a, o b"
    assert lakeload.sql(twice) == [{"n": 9}]


def test_postgresql_types(lakeload, postgresql):
    values = {
        "true": True,
        "1::int2": 1,
        "9223372036854775807": 9223372036854775807,
        "0.5::float4": Decimal("0.5"),
        "12345678901234567890.12::numeric(22,2)": Decimal("12345678901234567890.12"),
        "1.234::numeric(5,3)": Decimal("1.234"),
        "1 / 3::numeric": "0.33333333333333333333",
        "1200::numeric(2,-2)": "1200",
        "1.5::price": Decimal("1.50"),
        "'ü'::char(2)": "ü ",
        "''::text": "",
        "'\\x00ff'::bytea": "AP8=",
        "DATE '1500-03-01'": "1500-03-01",
        "'infinity'::date": "9999-12-31",
        "'-infinity'::timestamptz": "0001-01-01 00:00:00",
        "NULL::date": None,
        "TIMESTAMP '2026-10-24 08:30:00.123456'": "2026-10-24 08:30:00.123456",
        "TIMESTAMPTZ '2026-10-24 08:30:00+02'": "2026-10-24 06:30:00",
        "TIME '08:30'": "08:30:00",
        "INTERVAL '1 month 2 days'": "1 mon 2 days",
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        """'{"a": 1}'::jsonb""": '{"a": 1}',
        "'sad'::mood": "sad",
        "ARRAY[1, NULL]": [1, None],
        "'{}'::text[]": [],
        "ARRAY[1.5]::numeric(3,2)[]": [Decimal("1.50")],
        "ARRAY[TIMESTAMPTZ '2026-10-24 08:30:00+02']": ["2026-10-24 06:30:00"],
        "ARRAY['sad'::mood]": ["sad"],
        "'10.0.0.1'::inet": "10.0.0.1",
        "ARRAY['::1', '10.0.0.1/8', NULL]::inet[]": ["::1", "10.0.0.1/8", None],
        "ARRAY['infinity', '-infinity']::date[]": ["9999-12-31", "0001-01-01"],
        "ARRAY['infinity', NULL]::timestamptz[]": ["9999-12-31 23:59:59.999", None],
    }
    columns = ", ".join(f"{value} AS c{i}" for i, value in enumerate(values))
    postgresql(f"""CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN price AS numeric(6,2); CREATE SCHEMA s;
                   CREATE TABLE s.v AS SELECT {columns};
                   CREATE TABLE grid AS SELECT ARRAY[[1], [2]] AS cells, 'NaN'::numeric(4,1) AS n, 1 AS id""")
    (row,) = lakeload.sql("CREATE TABLE t AS SELECT * FROM read_database('c', table => 's.v'); SELECT * FROM t")[-1:]
    assert dict(zip(values, row.values(), strict=True)) == values
    assert "several dimensions" in lakeload.error("SELECT cells FROM read_database('c', table => 'grid')")
    assert "DATABASE_VALUE_DOES_NOT_FIT" in lakeload.error("SELECT n FROM read_database('c', table => 'grid')")
    assert lakeload.sql("SELECT id FROM read_database('c', table => 'grid')") == [{"id": 1}]


def test_sqlite_values_that_show_late(lakeload, sqlite):
    sqlite("""CREATE TABLE v (n INT, x REAL, s TEXT, b BLOB, ok BOOLEAN, price DECIMAL(10,2), any);
              WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r LIMIT 3000)
              INSERT INTO v (n) SELECT NULL FROM r;
              INSERT INTO v VALUES (9007199254740993, 0.1 + 0.2, 'a' || char(0) || 'b', x'00ff', 1, 3, 2.5),
                                   (0, 1e300, '', x'', 0, 0.1, 'text')""")
    rows = lakeload.sql("SELECT * FROM read_database('c', table => 'v') WHERE n IS NOT NULL")
    assert [list(row.values()) for row in rows] == [
        [9007199254740993, Decimal("0.30000000000000004"), "a\0b", "AP8=", True, 3, "2.5"],
        [0, Decimal("1e300"), "", "", False, Decimal("0.1"), "text"],
    ]
    sqlite("INSERT INTO v (n) VALUES (1.5)")
    assert "column n has the value" in lakeload.error("SELECT sum(n) FROM read_database('c', table => 'v')")


def test_a_missing_sqlite_file_is_not_created(lakeload, sqlite):
    assert "DATABASE_CONNECTION_FAILED" in lakeload.error(define())
    assert not list(lakeload.folder.glob("*.db*"))


def test_any_other_driver(lakeload):
    duckdb = pytest.importorskip("duckdb")
    path = lakeload.folder / "shop.duckdb"
    source = Source(lambda: duckdb.connect(path, config={"storage_compatibility_version": "v1.0.0"}))
    source("""CREATE TABLE orders (id UINTEGER, note TEXT, at2 TIMESTAMP, price DECIMAL(5,2));
              INSERT INTO orders VALUES (1, 'a', '2026-10-24 08:00:00', 1.5)""")
    driver = f"driver '{CACHE}/build/lib/libduckdb.so', entrypoint 'duckdb_adbc_init'"
    lakeload.sql(f"CREATE CONNECTION c TYPE adbc OPTIONS ({driver}, path '{path}'); {define(KEYED, cursor='at2')}")
    source("UPDATE orders SET note = 'A'; INSERT INTO orders VALUES (2, 'b', '2026-10-24 09:00:00', 2)")
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "A"), (2, "b")]
    lakeload.sql("ALTER CONNECTION c OPTIONS (driver 'no_such_driver')")
    assert "DATABASE_DRIVER_NOT_FOUND" in lakeload.error(REFRESH)


def test_failed_logins_are_clear_and_keep_the_password(lakeload, pg, postgresql):
    uri = f"postgresql://{USER}:hunter2%zz@127.0.0.1:{pg.port}/postgres"
    cases = {
        f"postgresql OPTIONS ({pg.options(postgresql.name, password='hunter2')})": "password authentication failed",
        f"postgresql OPTIONS ({pg.options('x', port=free_port(), password='hunter2')})": "Connection refused",
        f"adbc OPTIONS (driver 'postgresql', uri '{uri}')": "DATABASE_CONNECTION_FAILED",
        "postgresql OPTIONS (host '127.0.0.1' pwd 'hunter2')": "PARSE_SYNTAX_ERROR",
        "postgresql OPTIONS (hunter2 'x')": "UNKNOWN_OPTION",
    }
    for form, expected in cases.items():
        message = lakeload.error(
            f"DROP CONNECTION IF EXISTS c; CREATE CONNECTION c TYPE {form}; {define()}", timeout=30
        )
        assert expected in message
        assert "hunter2" not in message
    assert "hunter2" not in lakeload.error("CREATE CONECTION c (password 'hunter2')")


def test_the_password_lies_only_in_the_secrets(lakeload, postgresql):
    postgresql("CREATE TABLE orders AS SELECT 1 AS at")
    shown = lakeload.sql(f"{define()}; SHOW CONNECTIONS; DESCRIBE CONNECTION c; DESCRIBE EXTENDED t")
    assert shown[0]["connection_type"] == "POSTGRESQL"
    assert "test password" not in str(shown)

    def holders():
        files = (file for file in lakeload.warehouse.rglob("*") if file.is_file())
        return [file.name for file in files if re.search(rb"test.{1,3}password", file.read_bytes())]

    assert PASSWORD.endswith("test password")
    assert holders() == ["secrets.sqlite"]
    lakeload.sql("DROP CONNECTION c")
    assert holders() == []


def test_grants(lakeload, pg, postgresql):
    def as_ann(script):
        command = lakeload.command(script)
        done = subprocess.run([*command[:3], "--as", "ann", *command[3:]], capture_output=True, text=True, check=False)
        return done.stderr or done.stdout

    postgresql("CREATE TABLE orders AS SELECT 42 AS at")
    lakeload.sql("GRANT USE CATALOG, USE SCHEMA, CREATE TABLE ON CATALOG main TO ann")
    assert "does not have USE CONNECTION" in as_ann(define())
    assert "POSTGRESQL" not in as_ann("SHOW CONNECTIONS")
    lakeload.sql("GRANT USE CONNECTION ON CONNECTION c TO ann")
    assert "42" in as_ann(f"{define()}; SELECT * FROM t")
    assert {"source_type": "CONNECTION"} in lakeload.sql("SELECT source_type FROM information_schema.table_lineage")
    for statement in ("DROP CONNECTION c", f"ALTER CONNECTION c OPTIONS ({pg.options('postgres')})"):
        assert "does not have MANAGE" in as_ann(statement)
    # A refresh has its owner's rights.
    assert "does not have USE CONNECTION" in lakeload.error(
        f"REVOKE ALL PRIVILEGES, USE CONNECTION ON CONNECTION c FROM ann; {REFRESH}"
    )

    create = "CREATE CONNECTION own TYPE "
    own = f"{create} postgresql OPTIONS ({pg.options(postgresql.name)})"
    assert "does not have CREATE CONNECTION" in as_ann(own)
    lakeload.sql("GRANT CREATE CONNECTION ON METASTORE TO ann")
    for form in (
        "adbc OPTIONS (driver 'sqlite')",
        f"sqlite OPTIONS (path '{lakeload.warehouse}/secrets.sqlite')",
        f"postgresql OPTIONS ({pg.options('postgres', password=None)})",
        f"postgresql OPTIONS ({pg.options('postgres', host=lakeload.folder)})",
        f"postgresql OPTIONS ({pg.options('postgres', sslkey='key.pem')})",
    ):
        assert "PERMISSION_DENIED" in as_ann(create + form)
    assert "42" in as_ann(f"{own}; SELECT * FROM read_database('own', table => 'orders')")


def start_refresh(lakeload):
    return subprocess.Popen(lakeload.command(REFRESH), stderr=subprocess.PIPE, text=True)


def await_query(postgresql, condition):
    query = f"SELECT 1 FROM pg_stat_activity WHERE application_name = 'lakeload' AND {condition}"
    deadline = time.monotonic() + 60
    while not postgresql.rows(query):
        assert time.monotonic() < deadline


def test_an_interrupt_ends_the_wait_for_a_lock(lakeload, postgresql):
    postgresql("CREATE TABLE orders AS SELECT 1 AS at")
    lakeload.sql(define())
    with postgresql.connect(autocommit=False) as holder:
        holder.execute("LOCK orders")
        refresh = start_refresh(lakeload)
        await_query(postgresql, "wait_event_type = 'Lock'")
        refresh.send_signal(signal.SIGINT)
        assert "CANCELLED" in refresh.communicate(timeout=30)[1]


def test_a_server_that_crashes_in_mid_answer_loses_nothing(lakeload, pg, postgresql):
    postgresql("""CREATE TABLE base (id INT, note TEXT); CREATE TABLE pause AS SELECT 0 AS seconds;
                  CREATE VIEW orders AS SELECT *, CASE WHEN id = 40000 THEN
                      (SELECT pg_sleep(seconds)::text FROM pause) END AS slow FROM base""")
    lakeload.sql(define(cursor="id"))
    postgresql("INSERT INTO base SELECT i, 'n' FROM generate_series(1, 50000) i; UPDATE pause SET seconds = 60")
    refresh = start_refresh(lakeload)
    await_query(postgresql, "wait_event = 'PgSleep'")
    pg.crash()
    assert "DATABASE_CONNECTION_FAILED" in refresh.communicate(timeout=30)[1]
    pg.start()
    postgresql("UPDATE pause SET seconds = 0")
    assert notes(lakeload) == []
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(i, "n") for i in range(1, 50001)]


@pytest.mark.parametrize("options", ["", KEYED])
def test_killed_and_overlapping_refreshes(lakeload, source, options):
    chance = random.Random(1)
    source("DROP TABLE orders; CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT, at INTEGER)")
    lakeload.sql(define(options))

    def change(turn):
        rows = ", ".join(f"({turn * 1000 + i}, 'new', {turn * 1000 + i // 3})" for i in range(1000))
        source(f"INSERT INTO orders VALUES {rows}")
        if options:
            source(f"UPDATE orders SET note = 'turn {turn}', at = {turn * 1000} WHERE id % 97 = {turn % 97}")

    change(0)
    lakeload.sql(REFRESH)
    change(1)
    began = time.monotonic()
    lakeload.sql(REFRESH)
    window = time.monotonic() - began
    kills = 0
    for turn in range(2, 400):
        change(turn)
        refresh = start_refresh(lakeload)
        time.sleep(chance.uniform(0.4, 1.1) * window)
        refresh.kill()
        refresh.communicate()
        kills += refresh.returncode == -signal.SIGKILL
        window *= 1.05 if refresh.returncode else 0.9
        if kills == 20:
            break
    assert kills == 20
    change(400)
    rivals = [start_refresh(lakeload) for _ in range(3)]
    assert [(rival.communicate()[1], rival.returncode) for rival in rivals] == [("", 0)] * 3
    assert notes(lakeload) == source.rows("SELECT id, note FROM orders ORDER BY id")


def test_the_manual_s_examples(lakeload, pg):
    name = pg.new_database()
    with pg.connect(name) as session:
        session.execute("CREATE TABLE orders AS SELECT 1 AS id, now() AS updated_at")
    page = (ROOT / "docs/databases.md").read_text()
    script = ";\n".join(re.findall(r"^```sql postgresql\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    settings = {"host": "127.0.0.1", "password": PASSWORD}
    script = script.replace("5432", str(pg.port)).replace("'shop'", f"'{name}'", 1)
    lakeload.sql(script, *(word for key, value in settings.items() for word in ("--param", f"{key}={value}")))
    assert lakeload.sql("SELECT id FROM orders") == [{"id": 1}]
