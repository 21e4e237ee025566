"""Ingestion pipelines and read_changes, against MySQL's binary log."""

import contextlib
import itertools
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import mysql_values
import pymysql
import pytest
from conftest import ROOT
from deltalake import DeltaTable
from mysql import PASSWORD, connected, mysql, run
from replicas import kill_refreshes, writers
from servers import new_name
from waiting import eventually

pytestmark = pytest.mark.xdist_group("mysql_changes")

REFRESH = "REFRESH INGESTION PIPELINE p"
TABLE = "CREATE TABLE {0} (id INT PRIMARY KEY, a INT, j JSON); INSERT INTO {0} VALUES (1, 1, '[1, 2]'), (2, 2, NULL)"
EVENTS = "CREATE OR REFRESH STREAMING TABLE events AS SELECT * FROM STREAM read_changes('c', table => 't')"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with mysql(tmp_path_factory.mktemp("mysql")) as started:
        yield started


@pytest.fixture
def source(lakeload, server):
    return connected(lakeload, server)


def define(source, options=""):
    return f"CREATE OR REFRESH INGESTION PIPELINE p FROM CONNECTION c SCHEMA {source.name} INTO main.replica {options}"


def refresh(lakeload, source, statement=REFRESH):
    """Checks that each replica equals its source. Returns why each that was copied again was."""
    queries, expected = [], []
    for (table,) in source("SHOW TABLES"):
        columns = ", ".join(f"`{row[0]}`" for row in source(f"SHOW COLUMNS FROM {table}"))
        queries.append(f"SELECT '{table}' AS origin, {columns} FROM main.replica.{table}")
        expected += source(queries[-1].replace("main.replica.", ""))
    rows = [tuple(row.values()) for row in lakeload.sql(";".join([statement, *queries])) if "origin" in row]
    assert sorted(rows, key=str) == sorted(expected, key=str)
    return dict(re.findall(r"\.(\w+) is copied again, as (.*)", lakeload.notices))


def check_each(lakeload, source, changes, after_change=lambda: None):
    """Gives each change a table `{0}` of its own. With it comes a part of why that is copied again, or None."""
    names = [f"t{number}" for number in range(len(changes))]
    source(";".join(map(TABLE.format, names)))
    refresh(lakeload, source, define(source))
    for name, change in zip(names, changes, strict=True):
        source(change.format(name))
    copied = refresh(lakeload, source)
    for name, (change, why) in zip(names, changes.items(), strict=True):
        assert why in copied.get(name, "") if why else name not in copied, (change, copied.get(name))
    source(";".join(f"DELETE FROM {name} WHERE id = 2" for name in names))
    assert refresh(lakeload, source) == {}


def test_each_type_is_the_same_in_the_source_the_copy_and_the_log(lakeload, source):
    source(f"{mysql_values.CREATE}; {mysql_values.insert(0)}")
    lakeload.sql(f"SET TIME ZONE 'UTC'; {define(source)}")
    source(f"{mysql_values.insert(100)}; SET binlog_transaction_compression = ON; {mysql_values.insert(200)}")
    source("SET sql_mode = ''; UPDATE typed SET id = id + 100 WHERE id >= 200")
    lakeload.sql(f"SET TIME ZONE 'UTC'; {REFRESH}; CREATE TABLE t AS SELECT * FROM main.replica.typed")
    assert "copied again" not in lakeload.notices
    assert [row["data_type"] for row in lakeload.sql("DESCRIBE main.replica.typed")] == mysql_values.TYPES
    rows = sorted(list(row.values()) for row in DeltaTable(lakeload.location("t")).to_pyarrow_table().to_pylist())
    assert rows == mysql_values.expected(source)
    # To Python, 0.0 equals -0.0.
    assert len({str([row[1:] for row in part]) for part in itertools.batched(rows, mysql_values.ROWS)}) == 1


def test_times_that_the_zone_skips_or_repeats(lakeload, source):
    insert = "INSERT INTO t VALUES ({0}1, '2026-03-08 02:30'), ({0}2, '2026-11-01 01:30')"
    source(f"CREATE TABLE t (id INT PRIMARY KEY, at DATETIME); {insert.format(1)}")
    lakeload.sql(f"SET TIME ZONE 'America/New_York'; {define(source)}")
    source(insert.format(2))
    lakeload.sql(REFRESH)
    times = lakeload.rows("SET TIME ZONE 'UTC'; SELECT string(at), count(*) FROM main.replica.t GROUP BY at")
    assert times == [("2026-03-08 07:30:00", 2), ("2026-11-01 05:30:00", 2)]


def test_changes_that_the_log_shows(lakeload, server, source):
    other = server.new_database()
    changes = [
        "UPDATE {0} SET id = id + 1, a = NULL ORDER BY id DESC; REPLACE INTO {0} VALUES (3, 9, '{{}}')",
        "INSERT INTO {0} (id) VALUES (3); truncate /* all */ table `{0}`; INSERT INTO {0} (id) VALUES (2), (4)",
        f"USE {other}; CREATE TABLE {{0}} (a INT); INSERT INTO {{0}} VALUES (1); TRUNCATE {{0}}; DROP TABLE {{0}}",
        f'USE {other}; SET sql_mode = ANSI_QUOTES; TRUNCATE "{source.name}"."{{0}}"',
        "CREATE TEMPORARY TABLE {0} (a INT); TRUNCATE {0}; DROP TABLE {0}; CREATE TABLE IF NOT EXISTS {0} (b INT)",
        "BEGIN; DELETE FROM {0} WHERE id = 1; SAVEPOINT s; DELETE FROM {0}; ROLLBACK TO s; COMMIT",
        "SET binlog_transaction_compression = ON, binlog_rows_query_log_events = ON; UPDATE {0} SET a = 5",
        "UPDATE {0} SET a = 3; ALTER TABLE {0} ADD b TEXT FIRST, ADD INDEX (a); UPDATE {0} SET b = 'b' WHERE id = 1",
        "UPDATE {0} SET a = 3; ALTER TABLE {0} DROP a; INSERT INTO {0} VALUES (3, '3')",
        "CREATE INDEX i ON {0} ((a + 1)); OPTIMIZE TABLE {0}; UPDATE {0} SET a = 7",
        "ALTER TABLE {0} COMMENT 'it''s, DROP id', ALTER a SET DEFAULT 4; INSERT INTO {0} (id) VALUES (3)",
        "UPDATE {0} SET j = JSON_REMOVE(j, '$[0]'); FLUSH BINARY LOGS; UPDATE {0} SET a = 0",
        "SET GLOBAL binlog_checksum = NONE; UPDATE {0} SET a = 0; SET GLOBAL binlog_checksum = CRC32",
    ]
    check_each(lakeload, source, dict.fromkeys(changes))


def test_changes_that_it_does_not_show(lakeload, source):
    ghost = "CREATE TABLE new LIKE {0}; INSERT INTO new SELECT id, 9, j FROM {0}"
    changes = {
        "ALTER TABLE {0} ADD b INT DEFAULT 5": "altered",
        "ALTER TABLE {0} ADD b INT AS (a * 2); UPDATE {0} SET a = 4": "altered",
        "ALTER TABLE {0} DROP a; ALTER TABLE {0} ADD a INT": "added again",
        "ALTER TABLE {0} RENAME COLUMN a TO b": "renamed",
        "ALTER TABLE {0} CHANGE a id INT, CHANGE id a INT, DROP PRIMARY KEY, ADD PRIMARY KEY (id)": "altered",
        "ALTER TABLE {0} MODIFY a BIGINT; UPDATE {0} SET a = 1e10": "column a",
        f"{ghost}; RENAME TABLE {{0}} TO old, new TO {{0}}; DROP TABLE old": "renamed",
        f"DROP TABLE {{0}}; {TABLE}; DELETE FROM {{0}} WHERE id = 1": "dropped",
        "ALTER TABLE {0} PARTITION BY HASH (id) PARTITIONS 2; ALTER TABLE {0} TRUNCATE PARTITION p1": "altered",
        """CREATE TABLE parts LIKE {0}; ALTER TABLE parts PARTITION BY HASH (id);
           ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE {0}; DROP TABLE parts""": "altered",
        "SET binlog_row_image = MINIMAL; UPDATE {0} SET a = 3": "binlog_row_image",
        "SET binlog_row_value_options = PARTIAL_JSON; UPDATE {0} SET j = JSON_SET(j, '$[0]', 3)": "parts of its JSON",
        """SET GLOBAL binlog_row_metadata = MINIMAL; UPDATE {0} SET a = 3;
           SET GLOBAL binlog_row_metadata = FULL""": "binlog_row_metadata",
        "XA START 'x'; DELETE FROM {0}; XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'": "XA",
        "UPDATE {0} SET a = 3": None,
    }
    check_each(lakeload, source, changes)


def test_a_statement_in_place_of_rows(lakeload, server, source):
    other = server.new_database()
    source(f"{TABLE.format('t')}; CREATE TABLE {other}.log (a INT)")
    refresh(lakeload, source, define(source))
    insert = f"SET binlog_format = STATEMENT; INSERT INTO {other}.log VALUES (RAND())"
    server.run(insert)
    assert refresh(lakeload, source) == {}
    server.run(f"CREATE TRIGGER g AFTER INSERT ON log FOR EACH ROW UPDATE {source.name}.t SET a = a + 1", other)
    load = f"SET binlog_format = STATEMENT; LOAD DATA INFILE '{lakeload.write('rows', '3')}' INTO TABLE t (id)"
    for script in (insert, load):
        source(script)
        assert "binlog_format" in refresh(lakeload, source)["t"]


def test_an_incident(lakeload, server, source):
    source(TABLE.format("t"))
    refresh(lakeload, source, define(source))
    overflow = "CREATE TABLE plain (a TEXT) ENGINE = MyISAM; INSERT INTO plain VALUES "
    overflow += ", ".join(["(REPEAT('a', 9999))"] * 20)
    with server.setting("max_binlog_stmt_cache_size", 32768), pytest.raises(pymysql.OperationalError):
        server.run(overflow, server.new_database())
    assert "lacks changes" in refresh(lakeload, source)["t"]


def test_names_in_a_session_s_own_character_set(lakeload, source):
    source(TABLE.format("`é表`"))
    events = EVENTS.replace("'t'", "'`é表`'")
    lakeload.sql(events)
    source("TRUNCATE `é表`", charset="gbk")
    assert lakeload.rows(f"{events}; SELECT count(*) FROM events WHERE _change_type = 'truncate'") == [(1,)]


def test_a_database_that_was_dropped_and_made_again(lakeload, source):
    source(TABLE.format("t"))
    refresh(lakeload, source, define(source).replace(source.name, source.name.upper()))
    source(f"DROP DATABASE {source.name}; CREATE DATABASE {source.name}; USE {source.name}; {TABLE.format('t')}")
    assert list(refresh(lakeload, source)) == ["t"]


def test_keys_and_columns_of_other_kinds(lakeload, source):
    source("""CREATE TABLE unique_key (a CHAR(3) NOT NULL UNIQUE, b INT UNIQUE, twice INT AS (b * 2), c INT INVISIBLE);
              CREATE TABLE keyless (a CHAR(3), b INT);
              CREATE TABLE parted (a CHAR(3), b INT, PRIMARY KEY (a, b)) PARTITION BY HASH (b) PARTITIONS 3;
              SET sql_generate_invisible_primary_key = ON; CREATE TABLE generated_key (a CHAR(3), b INT)""")
    tables = [table for (table,) in source("SHOW TABLES")]
    for change, copied in [
        ("INSERT INTO {} (a, b) VALUES ('a', 1)", []),
        ("INSERT INTO {} (a, b) VALUES ('b', 2)", []),
        ("UPDATE {} SET a = UPPER(a), b = b + 4", ["keyless"]),
    ]:
        source(";".join(map(change.format, tables)))
        assert list(refresh(lakeload, source, define(source))) == copied


@pytest.mark.parametrize("native", ["ON", "OFF"])
def test_cascades(lakeload, server, source, native):
    server.restart(innodb_native_foreign_keys=native)
    source("""CREATE TABLE a (id INT PRIMARY KEY, note INT);
              CREATE TABLE b (id INT PRIMARY KEY, a INT,
                              FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
              CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE SET NULL);
              CREATE TABLE d (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id));
              INSERT INTO a VALUES (1, 0), (2, 0), (3, 0); INSERT INTO b VALUES (1, 1), (2, 2), (3, 3);
              INSERT INTO c SELECT * FROM b""")
    refresh(lakeload, source, define(source))
    for change, copied in [
        ("UPDATE a SET note = 1", ""),
        ("UPDATE a SET id = 4 WHERE id = 1", "b"),
        ("DELETE FROM a WHERE id = 2", "bc"),
    ]:
        source(change)
        assert "".join(sorted(refresh(lakeload, source))) == (copied if native == "ON" else "")
    source("DELETE FROM a; ALTER TABLE b DROP FOREIGN KEY b_ibfk_1")
    assert sorted(refresh(lakeload, source)) == (["b", "c"] if native == "ON" else ["b"])
    hidden = new_name()
    source(f"""CREATE DATABASE {hidden}; CREATE TABLE {hidden}.z (id INT PRIMARY KEY);
               ALTER TABLE d ADD FOREIGN KEY (a) REFERENCES {hidden}.z (id) ON DELETE CASCADE;
               INSERT INTO a VALUES (1, 0); DELETE FROM a""")
    assert (f"GRANT SELECT ON `{hidden}`.`z`" in lakeload.run(REFRESH).stderr) == (native == "ON")


def test_events_have_their_order_and_the_time_of_their_commit(lakeload, source):
    source(TABLE.format("t"))
    lakeload.sql(EVENTS)
    times = []
    for gtid, change in [
        ("ANONYMOUS", "INSERT INTO t (id) VALUES (3)"),
        ("aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaff:7", "UPDATE t SET a = 9 WHERE id = 3"),
        ("aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaff:tagged:300", "DELETE FROM t WHERE id = 3"),
        ("AUTOMATIC", "TRUNCATE t"),
    ]:
        times.append(time.time_ns() // 1000)
        source(f"SET gtid_next = '{gtid}'; {change}")
    times.append(time.time_ns() // 1000)
    query = "SELECT _change_type, id, a, unix_micros(_commit_timestamp) AS at FROM events ORDER BY _sequence, id"
    rows = [tuple(row.values()) for row in lakeload.sql(f"{EVENTS}; {query}")]
    changes = [("insert", 3, None), ("update", 3, 9), ("delete", 3, 9), ("truncate", None, None)]
    assert [row[:3] for row in rows] == [("snapshot", 1, 1), ("snapshot", 2, 2), *changes]
    assert all(start <= row[3] <= end for row, (start, end) in zip(rows[2:], itertools.pairwise(times), strict=True))


def test_history(lakeload, source):
    source(TABLE.format("t"))
    lakeload.sql(define(source, "OPTIONS (scd_type = 2)"))
    source("UPDATE t SET a = 5 WHERE id = 1; UPDATE t SET a = 6 WHERE id = 1; DELETE FROM t WHERE id = 2")
    lakeload.sql(REFRESH)
    versions = lakeload.rows("SELECT id, a, __END_AT IS NULL FROM main.replica.t")
    assert versions == [(1, 1, False), (1, 5, False), (1, 6, True), (2, 2, False)]


def test_large_rows_and_a_large_compressed_transaction(lakeload, source):
    source("CREATE TABLE t (id INT PRIMARY KEY, a LONGTEXT)")
    refresh(lakeload, source, define(source))
    source("""INSERT INTO t VALUES (0, REPEAT('x', 17000000));
              SET cte_max_recursion_depth = 50000, binlog_transaction_compression = ON;
              INSERT INTO t WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 50000)
              SELECT n, SHA2(n, 256) FROM r""")
    assert refresh(lakeload, source) == {}


@pytest.mark.parametrize("loss", ["purge", "reset", "switchover"])
def test_a_lost_log_is_an_error_and_no_gap(lakeload, server, source, loss):
    server.run("RESET BINARY LOGS AND GTIDS")
    source(TABLE.format("t"))
    refresh(lakeload, source, define(source))
    source("DELETE FROM t WHERE id = 1")
    if loss == "purge":
        server.run("FLUSH BINARY LOGS; PURGE BINARY LOGS TO 'binlog.000002'")
    elif loss == "reset":
        # A file's time is in seconds. The new one then passes the stored position.
        time.sleep(1)
        source(f"RESET BINARY LOGS AND GTIDS; {TABLE.format('u')}; {TABLE.format('v')}")
    else:
        server.crash()
        (server.folder / "data/auto.cnf").unlink()
        server.start()
    assert "SOURCE_LOG_HAS_GAP" in lakeload.error(REFRESH)
    refresh(lakeload, source, f"{REFRESH} FULL")
    source("DELETE FROM t")
    assert refresh(lakeload, source) == {}


def test_says_what_to_change(lakeload, server, source):
    source(TABLE.format("t"))
    for name, value, advice in [
        ("binlog_row_metadata", "MINIMAL", "FULL"),
        ("binlog_row_image", "NOBLOB", "FULL"),
        ("binlog_format", "MIXED", "ROW"),
        ("binlog_row_value_options", "PARTIAL_JSON", ""),
    ]:
        with server.setting(name, value):
            assert f"SET PERSIST {name} = '{advice}'" in lakeload.error(define(source))
    user = new_name()
    server.run(f"CREATE USER {user} IDENTIFIED BY 'secret'; GRANT SELECT ON {source.name}.* TO {user}")
    lakeload.sql(f"ALTER CONNECTION c OPTIONS ({server.options(user=user, password='secret', database=source.name)})")
    assert "GRANT REPLICATION SLAVE" in lakeload.error(define(source))
    server.run(f"GRANT REPLICATION CLIENT ON *.* TO {user}")
    for _ in range(2):
        server.run(re.search(r"Run (GRANT .*`)", lakeload.error(define(source)))[1])
    refresh(lakeload, source, define(source))
    source("CREATE TABLE plain (a INT) ENGINE = MyISAM; CREATE VIEW v AS SELECT 1")
    assert "ENGINE = InnoDB" in lakeload.error(REFRESH)
    assert "no database absent" in lakeload.error(define(source).replace(source.name, "absent"))
    assert "is a view" in lakeload.error(EVENTS.replace("'t'", "'v'"))


def test_says_how_to_start_the_server(lakeload, server, source):
    source(TABLE.format("t"))
    try:
        server.restart(binlog_do_db="other", log_replica_updates="OFF")
        assert "binlog-do-db" in lakeload.error(define(source))
        server.run(f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {server.port}")
        error = lakeload.error(define(source))
        server.run("RESET REPLICA ALL")
        assert "log_replica_updates = ON" in error
        server.restart(skip_log_bin=1)
        assert "skip-log-bin" in lakeload.error(define(source))
    finally:
        server.restart()


def waiting_sessions(server):
    return [text for (text,) in server.run("SELECT info FROM information_schema.processlist WHERE state LIKE '%lock%'")]


@pytest.mark.parametrize(
    ("start", "end"), [("BEGIN; {}", "COMMIT"), ("XA START 'x'; {}; XA END 'x'; XA PREPARE 'x'", "XA COMMIT 'x'")]
)
def test_a_copy_waits_for_a_writer_and_holds_up_no_other(lakeload, server, source, start, end):
    source(TABLE.format("t"))
    with server.connect(source.name) as writer, ThreadPoolExecutor() as pool:
        run(writer, start.format("DELETE FROM t WHERE id = 1"))
        copying = pool.submit(lakeload.sql, define(source))
        eventually(lambda: waiting_sessions(server))
        source("SET lock_wait_timeout = 5; UPDATE t SET a = 5 WHERE id = 2")
        run(writer, end)
        copying.result()
    assert lakeload.rows("SELECT * FROM main.replica.t") == [(2, 5, None)]


def test_a_copy_starts_although_writers_always_overlap(lakeload, server, source):
    source(TABLE.format("t"))
    done = threading.Event()

    def write(key):
        with server.connect(source.name) as session:
            while not done.is_set():
                run(session, f"BEGIN; UPDATE t SET a = a + 1 WHERE id = {key}; DO SLEEP({0.1 + key / 29}); COMMIT")

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(write, key) for key in (1, 2, 3)]
        try:
            lakeload.sql(define(source))
        finally:
            done.set()
    assert [writer.result() for writer in running] == [None] * 3
    assert refresh(lakeload, source) == {}


def test_an_alter_table_that_waits_for_a_copy_does_not_stop_it(lakeload, server, source):
    source(TABLE.format("t"))
    with server.connect(source.name) as writer, ThreadPoolExecutor() as pool:
        run(writer, "BEGIN; DELETE FROM t WHERE id = 1")
        copying = pool.submit(lakeload.sql, define(source))
        eventually(lambda: waiting_sessions(server))
        altering = pool.submit(source, "ALTER TABLE t ADD b INT DEFAULT 5")
        eventually(lambda: any("ALTER" in text for text in waiting_sessions(server)))
        run(writer, "COMMIT")
        copying.result()
        altering.result()
    refresh(lakeload, source)


def test_a_continuous_refresh_outlasts_a_restart_and_gives_way(lakeload, server, source):
    source(TABLE.format("t"))
    refresh(lakeload, source, define(source))
    with subprocess.Popen(lakeload.command(f"{REFRESH} CONTINUOUS"), stderr=subprocess.PIPE, text=True) as follower:
        try:
            for value in (3, 4):
                source(f"UPDATE t SET a = {value}")
                eventually(lambda value=value: lakeload.rows("SELECT a FROM main.replica.t") == [(value,)] * 2)
                if value == 3:
                    server.restart()
            source("DELETE FROM t WHERE id = 1")
            assert refresh(lakeload, source) == {}
            assert follower.poll() is None, follower.stderr.read()
        finally:
            follower.kill()


def test_replicas_equal_their_source_through_kills_and_restarts(lakeload, server, source):
    for table in "ab":
        source(f"""CREATE TABLE {table} (id INT PRIMARY KEY, n BIGINT UNSIGNED, t TEXT CHARSET latin1, j JSON,
                                         e ENUM('x', 'y'));
                   SET cte_max_recursion_depth = 3000; INSERT INTO {table} (id, n)
                   WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3000) SELECT n, 0 FROM r;
                   ANALYZE TABLE {table}""")
    objects = f"SCHEMA {source.name}, TABLE {source.name}.a, TABLE a AS a_history OPTIONS (scd_type = 2)"
    lakeload.sql(
        f"CREATE INGESTION PIPELINE p FROM CONNECTION c {objects} INTO main.replica OPTIONS (snapshot_batch_rows = 100)"
    )

    def attempt(script):
        with contextlib.suppress(pymysql.OperationalError, pymysql.IntegrityError, pymysql.ProgrammingError):
            source(script)

    def change_rows(chance):
        steps = [f"SET binlog_transaction_compression = {chance.randrange(2)}", "BEGIN"]
        for _ in range(chance.randint(1, 6)):
            table, key, other = chance.choice(["a", "a", "b", "late"]), chance.randint(1, 3300), chance.randint(1, 3300)
            values = f"{key}, ~{other}, 'é{key}', JSON_ARRAY({other} / 7e0), 2"
            steps += chance.sample(
                [
                    f"REPLACE INTO {table} (id, n, t, j, e) VALUES ({values})",
                    f"UPDATE {table} SET n = n DIV 2 + 1, e = 1 WHERE id BETWEEN {key} AND {key + 20}",
                    f"UPDATE IGNORE {table} SET id = {other} WHERE id = {key}",
                    f"DELETE FROM {table} WHERE id = {key}",
                    f"SAVEPOINT s; DELETE FROM {table} WHERE id = {other}; ROLLBACK TO s",
                ],
                2,
            )
        attempt(";".join([*steps, "ROLLBACK" if chance.random() < 0.1 else "COMMIT"]))

    def change_tables(chance):
        # Nothing makes `a` be copied again, which would mend a fault.
        table, column = chance.choice(["b", "late"]), f"c{chance.randrange(3)}"
        changes = [
            f"ALTER TABLE {table} ADD {column} INT; UPDATE {table} SET {column} = id WHERE id % 50 = 0",
            f"ALTER TABLE b ADD {column} INT DEFAULT {chance.randrange(99)}",
            f"ALTER TABLE {table} DROP {column}",
            f"ALTER TABLE b RENAME COLUMN {column} TO c{chance.randrange(3)}",
            f"ALTER TABLE a ADD {column} INT AFTER id; UPDATE a SET {column} = 1 WHERE id % 50 = 0",
            "ALTER TABLE a FORCE",
            "TRUNCATE late; INSERT INTO late (id, n) SELECT id, 1 FROM a LIMIT 99",
            "RENAME TABLE b TO swap, late TO b, swap TO late",
            "FLUSH BINARY LOGS",
        ]
        attempt(chance.choice(changes))
        time.sleep(0.3)

    source("CREATE TABLE late LIKE a")
    with writers(change_rows, change_rows, change_tables):
        kill_refreshes(lakeload, f"{REFRESH} CONTINUOUS", server.restart)
    refresh(lakeload, source)
    current = lakeload.rows("SELECT id, n, t, j, e FROM main.replica.a_history WHERE __END_AT IS NULL")
    assert current == sorted(source("SELECT id, n, t, j, e FROM a"), key=str)
    assert len(lakeload.sql("DESCRIBE HISTORY main.replica.a")) > 20


def test_the_manual_s_example(lakeload, server):
    name = server.new_database()
    server.run(TABLE.format("orders"), name)
    [script] = re.findall(r"^```sql mysql\n(.*?)^```", (ROOT / "docs/mysql.md").read_text(), re.MULTILINE | re.DOTALL)
    script = script.replace("3306", str(server.port)).replace("shop", name)
    assert lakeload.sql(script, "--param", "host=127.0.0.1", "--param", f"password={PASSWORD}")[-1] == {"n": 2}
    assert lakeload.rows("SELECT id FROM main.replica.orders") == [(1,), (2,)]
