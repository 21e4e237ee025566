"""Ingestion pipelines and read_changes on PostgreSQL's log."""

import contextlib
import re
import shutil
import signal
import subprocess
from decimal import Decimal

import psycopg
import pytest
from conftest import ROOT
from deltalake import DeltaTable
from postgres import PASSWORD, postgres
from replicas import kill_refreshes, writers
from servers import free_port, new_name
from waiting import eventually

pytestmark = pytest.mark.xdist_group("postgres_log")

REFRESH = "REFRESH INGESTION PIPELINE p"
ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, item text); INSERT INTO orders VALUES (1, 'a'), (2, 'b')"
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series({0}, {0} + 500) n)"


def define(objects="SCHEMA public", options="", how="OR REFRESH", schedule=""):
    options = options and f"OPTIONS ({options})"
    return f"CREATE {how} INGESTION PIPELINE p FROM CONNECTION c {objects} INTO main.default {options} {schedule}"


@pytest.fixture(scope="module")
def pg(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


class Source:
    def __init__(self, pg, lakeload):
        self.pg, self.lakeload, self.name = pg, lakeload, pg.new_database()

    def __call__(self, *scripts):
        """Each script is a transaction. Gives the last one's rows."""
        with self.pg.connect(self.name) as session:
            answer = [session.execute(script) for script in scripts][-1]
            return answer.fetchall() if answer.description else None

    def slots(self):
        return self("SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT temporary")

    def check(self, table, replica=None):
        """The replica has the rows that a query of the source gives."""
        wanted = self.lakeload.sql(f"SELECT * FROM read_database('c', table => '{table}')")
        columns = ", ".join(f"`{name}`" for name in wanted[0]) if wanted else "*"
        assert sorted(self.lakeload.sql(f"SELECT {columns} FROM {replica or table}"), key=str) == sorted(
            wanted, key=str
        )

    def refreshed(self, table, *scripts):
        """Gives the refresh's notices."""
        self(*scripts)
        self.lakeload.sql(REFRESH)
        notices = self.lakeload.notices
        self.check(table)
        return notices


@pytest.fixture
def source(lakeload, pg):
    made = Source(pg, lakeload)
    lakeload.sql(f"CREATE CONNECTION c TYPE postgresql OPTIONS ({pg.options(made.name)})")
    yield made
    with pg.connect("postgres") as session:
        session.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [made.name])
        session.execute(f"DROP DATABASE {made.name} WITH (FORCE)")


@contextlib.contextmanager
def running(lakeload, statement):
    process = subprocess.Popen(lakeload.command(statement), stderr=subprocess.PIPE, text=True)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def test_a_schema_stays_current(lakeload, source):
    source(ORDERS, 'CREATE TABLE "Line Items" (a int, b text, "unit price" numeric(6, 2), PRIMARY KEY (b, a))')
    assert [tuple(row.values()) for row in lakeload.sql(define())] == [
        ("main.default.line_items", "public.`Line Items`", 0, 0),
        ("main.default.orders", "public.orders", 2, 0),
    ]
    source(
        "INSERT INTO orders VALUES (3, 'c'), (4, 'd'); UPDATE orders SET item = 'B' WHERE id = 2",
        "DELETE FROM orders WHERE id IN (1, 4); UPDATE orders SET id = 9 WHERE id = 3",
        "BEGIN; DELETE FROM orders; ROLLBACK",
        """INSERT INTO "Line Items" VALUES (1, 'x', 1.5), (2, 'x', 2); DELETE FROM "Line Items" WHERE a = 2""",
        "CREATE TABLE later (id uuid PRIMARY KEY DEFAULT gen_random_uuid()); INSERT INTO later DEFAULT VALUES",
    )
    lakeload.sql(REFRESH)
    assert not lakeload.notices
    assert lakeload.rows("SELECT * FROM orders") == [(2, "B"), (9, "c")]
    assert lakeload.rows("SELECT * FROM line_items") == [(1, "x", Decimal("1.50"))]
    source.check("later")
    assert sorted(DeltaTable(lakeload.location("orders")).to_pyarrow_table()["id"].to_pylist()) == [2, 9]
    assert len(source.slots()) == 1

    history = lakeload.sql("DESCRIBE HISTORY orders")
    lakeload.sql(REFRESH)
    assert lakeload.sql("DESCRIBE HISTORY orders") == history
    assert "REFRESH INGESTION PIPELINE p FULL (main.default.orders)" in lakeload.error("REFRESH TABLE orders FULL")


TYPES = {
    "bool": ["true", "false"],
    "int2": ["-32768"],
    "int8": ["9223372036854775807"],
    "float4": ["1.1", "NaN", "-Infinity", "1e-45"],
    "float8": ["0.1", "1.7976931348623157e308", "Infinity", "-0"],
    "numeric(38, 10)": ["-1234567890123456789012345678.0123456789", "0"],
    "numeric": ["1e-30", "NaN"],
    "money": ["12.30"],
    "text": ["", " é 😀\n\t\\ ", "unchanged", "NULL"],
    "char(4)": ["ab"],
    "varchar(9)": [" a "],
    "bytea": ["", "\\x00ff5c"],
    "date": ["2027-01-05", "0001-01-01", "0044-03-15 BC", "infinity", "-infinity"],
    "timestamp": ["2027-03-14 02:30:00.000001", "1500-02-28 01:02:03", "infinity", "-infinity"],
    "timestamptz": ["2027-01-05 01:02:03.5+05:30", "1800-01-01 00:00+00", "0002-01-01 00:00+00 BC", "infinity"],
    "time": ["24:00:00"],
    "timetz": ["01:02:03+04"],
    "interval": ["1 year -2 days 03:04:05.6"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"b": 1,  "a": null}'],
    "jsonb": ['{"b": 1.50, "a": "\\u00e9"}'],
    "xml": ["<a>b</a>"],
    "inet": ["10.0.0.1", "10.0.0.0/8"],
    "cidr": ["10.0.0.1"],
    "bit(3)": ["101"],
    "point": ["(1.5,2)"],
    "tstzrange": ["[2027-01-01 00:00+02,)"],
    "mood": ["so so"],
    "positive": ["7"],
    "pair": ['(1,"a b")'],
    "int4[]": ["{}", "{1,NULL}", "[0:1]={5,6}"],
    "text[]": ['{"",NULL,"NULL","a,\\"b\\\\","{}"}'],
    "bool[]": ["{t,f}"],
    "bytea[]": ['{"\\\\x00",""}'],
    "numeric(5, 1)[]": ["{1.5}"],
    "timestamptz[]": ['{"2027-01-05 01:02:03+02",infinity}'],
    "date[]": ["{2027-01-05,-infinity}"],
    "mood[]": ['{"so so"}'],
    "box[]": ["{(1,1),(0,0);(2,2),(1,1)}"],
}


def test_the_log_gives_each_type_as_a_copy_does(lakeload, source):
    columns = ", ".join(f"c{number} {name}" for number, name in enumerate(TYPES))
    source(
        "CREATE TYPE mood AS ENUM ('so so'); CREATE DOMAIN positive AS int; CREATE TYPE pair AS (a int, b text)",
        f"CREATE TABLE t (id int PRIMARY KEY, {columns}, twice int GENERATED ALWAYS AS (id * 2) STORED)",
        "ALTER TABLE t ADD thrice int GENERATED ALWAYS AS (id * 3) VIRTUAL",
    )

    def insert(first):
        for row in range(6):
            values = [f"$q${texts[row]}$q$" if row < len(texts) else "NULL" for texts in TYPES.values()]
            source(f"INSERT INTO t VALUES ({first + row}, {', '.join(values)})")

    insert(0)
    lakeload.sql("SET TIME ZONE 'America/New_York';" + define())
    assert "lacks the generated column thrice" in lakeload.notices
    insert(100)
    lakeload.sql(define())
    assert not lakeload.notices
    copied, logged = (
        lakeload.sql(f"SELECT * EXCEPT (id, twice) FROM t WHERE id {side} ORDER BY id") for side in ("< 100", ">= 100")
    )
    assert logged == copied
    assert len(copied) == 6
    assert lakeload.rows("SELECT c12::string, c13, twice FROM t WHERE id = 100") == lakeload.rows(
        "SELECT '2027-01-05', TIMESTAMP '2027-03-14 02:30:00.000001 America/New_York', 200"
    )


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
@pytest.mark.parametrize("scd", [1, 2])
def test_large_values_that_an_update_leaves_alone_are_kept(lakeload, source, identity, scd):
    source(
        "CREATE TABLE t (id int PRIMARY KEY, n int, large text, bytes bytea)",
        f"ALTER TABLE t REPLICA IDENTITY {identity}",
        f"INSERT INTO t SELECT id, 0, {LARGE.format('id')}, {LARGE.format('id + 1')}::bytea "
        "FROM generate_series(1, 4) id",
        "UPDATE t SET n = -1 WHERE id = 4",
    )
    lakeload.sql(define(options=f"scd_type = {scd}, row_filter = 'n >= 0'"))
    source(
        "UPDATE t SET n = 1 WHERE id IN (1, 4)",
        "UPDATE t SET id = 20 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 20",
        "UPDATE t SET id = 21, n = 1 WHERE id = 2",
        f"UPDATE t SET large = {LARGE.format(77)} WHERE id = 3; UPDATE t SET n = 2 WHERE id = 3",
        f"INSERT INTO t VALUES (5, 0, {LARGE.format(5)}); UPDATE t SET n = 5 WHERE id = 5",
    )
    lakeload.sql(REFRESH)
    assert not lakeload.notices
    source.check("t", "t" if scd == 1 else "t WHERE __END_AT IS NULL")
    assert lakeload.rows("SELECT count(*) FROM t WHERE large IS NULL") == [(0,)]


def test_scd_type_2_keeps_each_version(lakeload, source):
    source(ORDERS)
    lakeload.sql(define(options="scd_type = 2"))
    source(
        "UPDATE orders SET item = 'A' WHERE id = 1", "UPDATE orders SET item = item", "DELETE FROM orders WHERE id = 2"
    )
    lakeload.sql(REFRESH)
    source("UPDATE orders SET item = 'AA'; INSERT INTO orders VALUES (2, 'again')")
    lakeload.sql(REFRESH)
    source("INSERT INTO orders VALUES (3, 'c')", "TRUNCATE orders; INSERT INTO orders VALUES (1, 'AA')")
    lakeload.sql(REFRESH)
    versions = lakeload.sql("""SELECT id, item, __END_AT IS NULL AS is_current,
        __END_AT = lead(__START_AT) OVER (PARTITION BY id ORDER BY __START_AT) AS is_followed
        FROM orders ORDER BY id, __START_AT""")
    assert [tuple(row.values()) for row in versions] == [
        (1, "a", False, True),
        (1, "A", False, True),
        (1, "AA", True, None),
        (2, "b", False, False),
        (2, "again", False, None),
        (3, "c", False, None),
    ]


def test_append_and_read_changes_give_each_change_in_order(lakeload, source):
    source(ORDERS)
    script = f"""{define(options="scd_type = 'append'")};
        CREATE OR REFRESH STREAMING TABLE events AS SELECT * FROM STREAM read_changes('c', table => 'public.orders');
        CREATE OR REFRESH STREAMING TABLE replica;
        CREATE FLOW f AS AUTO CDC INTO replica FROM STREAM read_changes('c', table => 'orders') KEYS (id)
        APPLY AS DELETE WHEN _change_type = 'delete' APPLY AS TRUNCATE WHEN _change_type = 'truncate'
        SEQUENCE BY _sequence COLUMNS id, item"""
    lakeload.sql(script)
    source("UPDATE orders SET id = 5 WHERE id = 1; UPDATE orders SET item = 'B' WHERE id = 2")
    source("TRUNCATE orders; INSERT INTO orders VALUES (7, 'g')")
    lakeload.sql(script)
    for table in ("orders", "events"):
        found = lakeload.sql(f"SELECT _change_type, id, item FROM {table} ORDER BY _sequence, id")
        assert [tuple(row.values()) for row in found] == [
            ("snapshot", 1, "a"),
            ("snapshot", 2, "b"),
            ("delete", 1, None),
            ("insert", 5, "a"),
            ("update", 2, "B"),
            ("truncate", None, None),
            ("insert", 7, "g"),
        ]
    source.check("orders", "replica")

    assert len(source.slots()) == 3
    assert "follows the log of c" in lakeload.error("DROP CONNECTION c")
    lakeload.sql("REFRESH STREAMING TABLE events FULL")
    assert lakeload.rows("SELECT _change_type, id FROM events") == [("snapshot", 7)]
    assert len(source.slots()) == 3
    lakeload.sql("DROP TABLE events; DROP TABLE replica; DROP INGESTION PIPELINE p; DROP CONNECTION c")
    assert source.slots() == source("SELECT * FROM pg_publication") == []
    assert len(lakeload.rows("SELECT * FROM orders")) == 7


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        ("ALTER TABLE orders ADD note text; UPDATE orders SET note = 'n' WHERE id = 1", ""),
        ("ALTER TABLE orders ADD note text", ""),
        ("ALTER TABLE orders DROP size", ""),
        ("TRUNCATE orders", ""),
        ("VACUUM FULL orders", ""),
        ("ALTER TYPE size ADD VALUE 'xl'", ""),
        ("ALTER TABLE orders ADD n int NOT NULL DEFAULT 7", "added with a value"),
        ("ALTER TABLE orders ADD n serial", "rewritten"),
        ("ALTER TABLE orders ALTER id TYPE bigint", "id has changed"),
        ("ALTER TABLE orders ALTER item TYPE text USING upper(item)", "rewritten"),
        ("ALTER TABLE orders RENAME item TO thing", "renamed"),
        ("ALTER TABLE orders DROP size; ALTER TABLE orders ADD size size", "size has changed"),
        ("ALTER TYPE size RENAME VALUE 's' TO 'small'", "label"),
        ("ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, item)", "keys"),
        ("DROP TABLE orders; CREATE TABLE orders (id int PRIMARY KEY, item text)", "replaced"),
    ],
)
def test_a_table_is_copied_again_only_where_the_log_does_not_tell(lakeload, source, change, notice):
    source(ORDERS, "CREATE TYPE size AS ENUM ('s'); ALTER TABLE orders ADD size size; UPDATE orders SET size = 's'")
    lakeload.sql(define())
    told = source.refreshed(
        "orders", "INSERT INTO orders VALUES (3, 'c')", change, "INSERT INTO orders VALUES (4, 'd')"
    )
    assert notice in told
    assert bool(told) == bool(notice)
    assert not source.refreshed("orders", "DELETE FROM orders WHERE id = 4")


def test_partitions_are_one_table(lakeload, source):
    source(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    )
    assert len(lakeload.sql(define())) == 1
    assert not source.refreshed("t", "CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)")
    assert not source.refreshed("t", "UPDATE t SET id = 11 WHERE id = 1")
    assert "partitions" in source.refreshed("t", "TRUNCATE low")
    assert "partitions" in source.refreshed("t", "ALTER TABLE t DETACH PARTITION high")
    assert "partitions" in source.refreshed("t", "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)")
    brief = "CREATE TABLE brief PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (21, 'x')"
    assert "partitions" in source.refreshed("t", brief, "DROP TABLE brief")
    assert "is a partition" in lakeload.error(define("TABLE low"))


def test_a_table_without_an_identity_is_never_published(lakeload, source):
    source(ORDERS, "CREATE TABLE notes (n int); INSERT INTO notes VALUES (1), (1), (2)")
    assert 'ALTER TABLE "public"."notes" REPLICA IDENTITY FULL' in lakeload.error(define())
    source.check("orders")
    source("UPDATE notes SET n = 3 WHERE n = 2")
    lakeload.sql(define(options="exclude_tables = 'notes'"))

    source("ALTER TABLE notes REPLICA IDENTITY FULL")
    lakeload.sql(define())
    assert not source.refreshed("notes", "INSERT INTO notes VALUES (1)")
    assert "no keys" in source.refreshed("notes", "DELETE FROM notes WHERE n = 3")

    source("ALTER TABLE orders DROP CONSTRAINT orders_pkey")
    assert "no replica identity" in lakeload.error(REFRESH)
    source("DELETE FROM orders WHERE id = 1", "ALTER TABLE orders ADD PRIMARY KEY (id)")
    assert "not followed" in source.refreshed("orders", "SELECT 1")


def test_keys_columns_and_filters_can_be_chosen(lakeload, source):
    source(
        "CREATE TABLE t (code text, n int, secret text); ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t VALUES ('a', 1, 's'), ('b', 2, 's'), ('c', 9, 's')",
    )
    objects = """TABLE t AS few OPTIONS (include_columns = 'n', row_filter = 'n < 5 -- small'),
        TABLE t AS other.safe OPTIONS (exclude_columns = 'Secret', 'delta.enableChangeDataFeed' = true)"""
    assert "Did you mean `secret`" in lakeload.error(define(objects.replace("Secret", "secrte")))
    assert "DUPLICATE_KEY" in lakeload.error(define(objects, "primary_keys = 'secret'"))
    lakeload.sql(define(objects, "primary_keys = 'CODE'"))
    source("ALTER TABLE t ADD later int", "UPDATE t SET n = 10 - n WHERE code <> 'b'; UPDATE t SET later = 1")
    lakeload.sql(REFRESH)
    assert lakeload.rows("SELECT * FROM few") == [("b", 2), ("c", 1)]
    assert lakeload.rows("SELECT * FROM other.safe") == [("a", 9, 1), ("b", 2, 1), ("c", 1, 1)]
    assert lakeload.rows(
        "SELECT count(*) FROM table_changes('other.safe', 2) WHERE _change_type = 'update_postimage'"
    ) == [(3,)]
    lakeload.sql(define(objects.replace("n < 5", "n > 1"), "primary_keys = 'code'"))
    assert lakeload.rows("SELECT * FROM few") == [("a", 9), ("b", 2)]
    assert "Start it over, with FULL" in lakeload.error(define(objects, "primary_keys = 'code', scd_type = 2"))
    lakeload.sql(f"{REFRESH} FULL")
    assert lakeload.rows("SELECT code FROM few WHERE __END_AT IS NULL") == [("b",), ("c",)]


def test_a_value_that_does_not_fit_stops_only_its_table(lakeload, source):
    source(ORDERS, "CREATE TABLE t (id int PRIMARY KEY, a int[])")
    lakeload.sql(define())
    source("INSERT INTO t VALUES (1, '{{1},{2}}'); DELETE FROM orders WHERE id = 1")
    assert "several dimensions" in lakeload.error(REFRESH)
    source.check("orders")
    source.refreshed("t", "UPDATE t SET a = '{1}'")


@pytest.mark.parametrize(
    "loss",
    [
        ["SELECT pg_drop_replication_slot('{}')"],
        ["SELECT pg_drop_replication_slot('{}')", "SELECT pg_create_logical_replication_slot('{}', 'pgoutput')"],
        ["SELECT pg_replication_slot_advance('{}', pg_current_wal_lsn())"],
    ],
)
def test_a_lost_slot_is_an_error(lakeload, source, loss):
    source(ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")
    lakeload.sql(define())
    source("DELETE FROM orders WHERE id = 1", *(step.format(source.slots()[0][0]) for step in loss))
    for _ in range(2):
        assert lakeload.error(REFRESH).count("Start the table over") == 2
    assert lakeload.error(f"{REFRESH} FULL (other)").count("Start the table over") == 1
    lakeload.sql(f"{REFRESH} FULL (orders)")
    assert not source.refreshed("orders", "INSERT INTO orders VALUES (3, 'c')")


def test_the_slot_moves_only_after_each_table_has_committed(lakeload, source):
    source(ORDERS, "CREATE TABLE idle (id int PRIMARY KEY); CREATE SCHEMA other; CREATE TABLE other.busy (n int)")
    lakeload.sql(define(options="'delta.appendOnly' = true"))

    def is_confirmed(script):
        end = source(script, "SELECT pg_current_wal_lsn()")[0][0]
        lakeload.run(REFRESH)
        return source(
            f"SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots WHERE database = current_database()"
        )

    assert is_confirmed("INSERT INTO other.busy VALUES (1)") == [(True,)]
    assert len(lakeload.sql("DESCRIBE HISTORY idle")) == 2
    assert is_confirmed("DELETE FROM orders WHERE id = 1; INSERT INTO idle VALUES (1)") == [(False,)]
    source.check("idle")
    lakeload.sql(define())
    source.check("orders")
    assert is_confirmed("SELECT 1") == [(True,)]


def test_a_commit_that_did_not_wait_for_the_disk_is_loaded(lakeload, source):
    source(ORDERS)
    lakeload.sql(define())
    with source.pg.connect(source.name, autocommit=False) as unfinished:
        unfinished.execute("INSERT INTO orders SELECT n, 'x' FROM generate_series(10, 5000) n")
        source.refreshed("orders", "SET synchronous_commit = off", "DELETE FROM orders WHERE id = 1")
    source.refreshed("orders", "SELECT 1")
    assert lakeload.rows("SELECT count(*) FROM orders") == [(4992,)]


def test_a_large_copy_is_shared_and_goes_on_after_a_failure(lakeload, source):
    source(
        "CREATE TABLE t (id int PRIMARY KEY, n int, a int[]); INSERT INTO t SELECT generate_series(1, 250000), 0",
        "UPDATE t SET a = '{{1},{2}}' WHERE id = 240000; ANALYZE t",
    )
    assert "several dimensions" in lakeload.error(define(options="snapshot_batch_rows = 100000"))
    assert lakeload.rows("SELECT count(*) BETWEEN 150000 AND 230000 FROM t") == [(True,)]
    source(
        "UPDATE t SET a = NULL, n = 1 WHERE id % 1000 = 0; DELETE FROM t WHERE id % 1000 = 1",
        "UPDATE t SET id = -id WHERE id = 245002; UPDATE t SET id = 300000 WHERE id = 2",
    )
    assert lakeload.sql(REFRESH)[0]["num_written_rows"] < 100000
    sums = "SELECT count(*), sum(id), sum(n) FROM t"
    assert lakeload.rows(sums) == source(sums)
    assert lakeload.sql(f"{REFRESH} FULL")[0]["num_written_rows"] == 249750
    assert lakeload.rows(sums) == source(sums)


def test_a_user_without_rights_is_told_what_to_run(lakeload, source):
    role = new_name()
    source(ORDERS, f"CREATE ROLE {role} LOGIN PASSWORD 'x'")
    lakeload.sql(f"ALTER CONNECTION c OPTIONS ({source.pg.options(source.name, user=role, password='x')})")
    assert f"ALTER ROLE {role} REPLICATION" in lakeload.error(define())
    source(f"ALTER ROLE {role} REPLICATION")
    assert "GRANT SELECT" in lakeload.error(define("TABLE orders"))
    source(f"GRANT SELECT ON orders TO {role}")
    assert "publication_name" in lakeload.error(define())

    own = define(options=f"publication_name = 'Their''s', slot_name = '{role}'")
    source("""CREATE PUBLICATION "Their's" FOR TABLE orders WHERE (id > 1)""")
    assert "all rows and columns" in lakeload.error(own)
    source("""ALTER PUBLICATION "Their's" SET TABLE orders""")
    assert "has no slot" in lakeload.error(own)
    source(
        f"SELECT pg_create_logical_replication_slot('{role}', 'pgoutput')",
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
    )
    assert "row-level security" in lakeload.error(own)
    source.refreshed("orders", "ALTER TABLE orders DISABLE ROW LEVEL SECURITY")
    assert not source.refreshed("orders", "DELETE FROM orders WHERE id = 1")
    lakeload.sql("DROP INGESTION PIPELINE p")
    assert source.slots() == [(role,)]


def test_a_server_that_is_not_ready_says_so_and_no_secret_shows(lakeload, source, tmp_path):
    source(ORDERS, "CREATE VIEW v AS SELECT 1 AS n")
    assert "cursor_column" in lakeload.error(define("TABLE v"))
    assert "TABLE_OR_VIEW_NOT_FOUND" in lakeload.error(define("TABLE nothing"))
    assert "SCHEMA_NOT_FOUND" in lakeload.error(define("SCHEMA pubilc"))
    for wrong, cause in ({"password": "hunter2"}, "authentication failed"), ({"port": free_port()}, "refused"):
        lakeload.sql(f"ALTER CONNECTION c OPTIONS ({source.pg.options(source.name, **wrong)})")
        told = lakeload.error(define("TABLE orders"))
        assert cause in told
        assert "hunter2" not in told
        assert PASSWORD not in told
    (tmp_path / "plain").mkdir()
    with postgres(tmp_path / "plain", wal_level="replica") as plain:
        lakeload.sql(f"ALTER CONNECTION c OPTIONS ({plain.options('postgres')})")
        assert "ALTER SYSTEM SET wal_level = logical" in lakeload.error(define("TABLE orders"))
    assert lakeload.sql("SHOW INGESTION PIPELINES") == source.slots() == []


def test_the_source_never_waits_for_the_pipeline_as_for_a_standby(lakeload, tmp_path):
    (tmp_path / "strict").mkdir()
    with postgres(tmp_path / "strict", synchronous_standby_names="*", synchronous_commit="local") as server:
        source = Source(server, lakeload)
        source(ORDERS)
        lakeload.sql(f"CREATE CONNECTION c TYPE postgresql OPTIONS ({server.options(source.name)}); {define()}")
        end = source("DELETE FROM orders WHERE id = 1", "SELECT pg_current_wal_lsn()")[0][0]
        assert not source.refreshed("orders", "SELECT 1")
        assert source(f"SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots") == [(True,)]
    assert "is now a synchronous standby" not in (tmp_path / "strict/log").read_text()


def test_a_continuous_refresh_outlasts_a_restart_and_lets_others_in(lakeload, source):
    source(ORDERS)
    lakeload.sql(define())
    with running(lakeload, f"{REFRESH} CONTINUOUS") as process:
        source("DELETE FROM orders WHERE id = 1")
        eventually(lambda: lakeload.rows("SELECT id FROM orders") == [(2,)])
        source.pg.process.send_signal(signal.SIGINT)
        source.pg.process.wait(60)
        source.pg.start()
        source("INSERT INTO orders VALUES (3, 'c')")
        eventually(lambda: lakeload.rows("SELECT id FROM orders") == [(2,), (3,)])

        lakeload.sql(define("TABLE orders, TABLE orders AS twin"))
        source("DELETE FROM orders WHERE id = 2")
        eventually(lambda: lakeload.rows("SELECT id FROM twin") == [(3,)])
        lakeload.sql("DROP INGESTION PIPELINE p")
        assert process.wait(60) == 0
    assert source.slots() == source("SELECT * FROM pg_publication") == []


def test_the_server_runs_a_continuous_pipeline(lakeload, source, server):
    source(ORDERS)
    lakeload.sql(define(how="", schedule="CONTINUOUS"))
    eventually(lambda: lakeload.run("SELECT id FROM orders").returncode == 0)
    source("DELETE FROM orders WHERE id = 1")
    eventually(lambda: lakeload.rows("SELECT id FROM orders") == [(2,)])


def test_a_slot_that_a_drop_could_not_reach_goes_with_the_next(lakeload, source):
    source(ORDERS)
    lakeload.sql(define())
    source.pg.crash()
    lakeload.sql("DROP INGESTION PIPELINE p")
    source.pg.start()
    assert f"pg_drop_replication_slot('{source.slots()[0][0]}')" in lakeload.notices
    lakeload.sql("DROP INGESTION PIPELINE IF EXISTS p")
    assert source.slots() == []


def test_replicas_equal_their_source_through_kills_and_restarts(lakeload, source):
    columns = "id int PRIMARY KEY, n bigint, t text, large text, d numeric(9, 2), at timestamptz, tags text[]"
    for table in ("a", "b"):
        source(
            f"CREATE TABLE {table} ({columns}); INSERT INTO {table} SELECT generate_series(1, 3000), 0; ANALYZE {table}"
        )
    objects = "SCHEMA public, TABLE public.a, TABLE a AS a_history OPTIONS (scd_type = 2)"
    lakeload.sql(define(objects, "snapshot_batch_rows = 100", how=""))

    def attempt(script):
        with contextlib.suppress(psycopg.OperationalError, psycopg.IntegrityError, psycopg.ProgrammingError):
            source(script)

    def change_rows(chance):
        steps = []
        for _ in range(chance.randint(1, 6)):
            table, key, other = chance.choice("ab"), chance.randint(1, 3300), chance.randint(1, 3300)
            values = (
                f"{key}, {other}, md5('{other}'), {LARGE.format(key)}, {other} / 100.0, now(), ARRAY['{key}', NULL]"
            )
            steps += chance.sample(
                [
                    f"INSERT INTO {table} VALUES ({values}) ON CONFLICT (id) DO UPDATE SET large = excluded.large",
                    f"UPDATE {table} SET n = n + 1, at = now() WHERE id BETWEEN {key} AND {key + 20}",
                    f"UPDATE {table} SET id = {other} WHERE id = {key} AND {other} NOT IN (SELECT id FROM {table})",
                    f"DELETE FROM {table} WHERE id = {key}",
                    f"SAVEPOINT s; DELETE FROM {table} WHERE id = {other}; ROLLBACK TO s",
                    "SELECT pg_sleep(0.02)",
                ],
                1,
            )
        attempt(f"BEGIN; {'; '.join(steps)}; {chance.choice(['COMMIT'] * 9 + ['ROLLBACK'])}")

    def change_tables(chance):
        extra = f"x{chance.randint(1, 3)}"
        choices = [
            f"ALTER TABLE b ADD {extra} int",
            f"ALTER TABLE b ADD {extra} int DEFAULT 5",
            f"ALTER TABLE b DROP {extra}",
            f"ALTER TABLE b ALTER {extra} TYPE text",
            f"ALTER TABLE b RENAME {extra} TO x{chance.randint(1, 3)}",
            f"UPDATE b SET {extra} = id WHERE id % 50 = 0",
            f"ALTER TABLE a ADD {extra} int; UPDATE a SET {extra} = id WHERE id % 70 = 0",
            "TRUNCATE b; INSERT INTO b SELECT generate_series(1, 3000), 0",
            "CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)",
        ]
        attempt(f"SET lock_timeout = 200; {chance.choice(choices)}")
        attempt("SELECT pg_sleep(0.4)")

    def restart():
        source.pg.crash()
        source.pg.start()

    with writers(change_rows, change_rows, change_tables):
        kill_refreshes(lakeload, f"{REFRESH} CONTINUOUS", restart)
    lakeload.sql(REFRESH)
    for table in ("a", "b", "late"):
        source.check(table)
    source.check("a", "a_history WHERE __END_AT IS NULL")
    assert len(lakeload.sql("DESCRIBE HISTORY a")) > 20
    assert len(source.slots()) == 1


def test_the_examples_of_the_manual_run(lakeload, source):
    page = (ROOT / "docs/ingestion.md").read_text(encoding="utf-8")
    script, spec = (
        re.search(rf"^```{kind}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1] for kind in ("sql postgresql", "yaml")
    )
    source(ORDERS, "CREATE TABLE customers (id int PRIMARY KEY, phone text); INSERT INTO customers VALUES (1, '555')")
    script = script.replace("5432", str(source.pg.port)).replace("'shop'", f"'{source.name}'")
    lakeload.sql(script, "--param", "host=127.0.0.1", "--param", f"password={PASSWORD}")
    source("DELETE FROM orders WHERE id = 1")
    lakeload.pipeline(lakeload.write("sales.yml", spec))
    source.check("orders", "bronze.orders")
    assert list(lakeload.sql("SELECT * FROM bronze.customers")[0]) == ["id", "__START_AT", "__END_AT"]


def test_a_stream_that_fails_at_first_leaves_no_slot(lakeload, source):
    source(ORDERS)
    query = "SELECT CAST(item AS INT) AS n FROM STREAM read_changes('c', table => 'orders')"
    assert "CAST_INVALID_INPUT" in lakeload.error(f"CREATE STREAMING TABLE t AS {query}")
    assert source.slots() == source("SELECT * FROM pg_publication") == []


def test_a_python_stream_follows_the_log(lakeload, source, spark):
    source(ORDERS)
    changes = spark.sql("SELECT id, _change_type FROM STREAM read_changes('c', table => 'orders')")
    stream = changes.writeStream.option("checkpointLocation", "checkpoint").toTable("events")
    eventually(lambda: stream.lastProgress)
    source("DELETE FROM orders WHERE id = 1")
    eventually(lambda: spark.table("events").count() == 3)
    stream.stop()
    assert lakeload.rows("SELECT * FROM events") == [(1, "delete"), (1, "snapshot"), (2, "snapshot")]
    shutil.rmtree(lakeload.folder / "checkpoint")
    lakeload.sql("DROP TABLE events")
    assert source.slots() == []
