"""read_database and connections, against MySQL."""

import signal
import socket
import subprocess

import mysql_values
import pytest
from deltalake import DeltaTable
from mysql import PASSWORD, connected, mysql
from postgres import literal
from servers import CACHE, free_port
from waiting import eventually

pytestmark = pytest.mark.xdist_group("mysql")

REFRESH = "REFRESH STREAMING TABLE t"
ONE = "SELECT * FROM read_database('c', query => 'SELECT 1 AS n')"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with mysql(tmp_path_factory.mktemp("mysql")) as started:
        yield started


@pytest.fixture
def source(lakeload, server):
    return connected(lakeload, server)


def query(text):
    return f"SELECT * FROM read_database('c', query => {literal(text)})"


@pytest.mark.parametrize("rows", ["table => 'typed'", "query => 'SELECT * FROM typed ORDER BY id LIMIT 99'"])
def test_types(lakeload, source, rows):
    source(f"{mysql_values.CREATE}; {mysql_values.insert(0)}")
    lakeload.sql(f"SET TIME ZONE 'UTC'; CREATE TABLE t AS SELECT * FROM read_database('c', {rows})")
    assert [row["data_type"] for row in lakeload.sql("DESCRIBE t")] == mysql_values.TYPES
    loaded = DeltaTable(lakeload.location("t")).to_pyarrow_table().sort_by("id").to_pylist()
    assert [list(row.values()) for row in loaded] == mysql_values.expected(source)


def test_only_datetime_is_in_the_session_s_zone(lakeload, source):
    source("CREATE TABLE t (a DATETIME, b TIMESTAMP); INSERT INTO t VALUES ('2026-10-24 09:00', '2026-10-24 09:00')")
    rows = "SELECT string(a) AS a, string(b) AS b FROM read_database('c', table => 't')"
    assert lakeload.rows(f"SET TIME ZONE '+02:00'; {rows}") == [("2026-10-24 09:00:00", "2026-10-24 02:00:00")]


def test_names_stay_names(lakeload, source):
    name = "`it's ``a\\ é`"
    source(f"CREATE TABLE {name} ({name} INT, hidden INT DEFAULT 2 INVISIBLE); INSERT INTO {name} VALUES (1)")
    source(f"CREATE VIEW orders AS SELECT * FROM {name}")
    rows = lakeload.sql(f"SELECT * FROM read_database('c', table => {literal(f'{source.name}.{name}')})")
    assert rows == [{"it's `a\\ é": 1, "hidden": 2}]
    assert lakeload.rows("SELECT count(*) FROM read_database('c', table => 'Orders')") == [(1,)]
    assert "TABLE_OR_VIEW_NOT_FOUND" in lakeload.error("SELECT * FROM read_database('c', table => 'mysql.user')")


def test_a_query_means_what_it_does_on_the_server(lakeload, server, source):
    source("CREATE TABLE t (a CHAR(3), n INT); INSERT INTO t VALUES ('a', 1), ('a', 2), ('b', 4)")
    text = r"SELECT a, sum(n) AS n, avg(n) AS mean, 'it\'s\n' AS s, NULL AS z FROM t GROUP BY a -- the end"
    assert lakeload.rows(query(text)) == [("a", 3, 1.5, "it's\n", None), ("b", 4, 4, "it's\n", None)]
    with server.setting("sql_mode", "ANSI,PAD_CHAR_TO_FULL_LENGTH"), server.setting("sql_select_limit", 1):
        assert lakeload.rows(query('SELECT "a" || "n" AS b FROM t')) == [("a1",), ("a2",), ("b4",)]
    assert "Unknown column 'x'" in lakeload.error(query("SELECT x FROM t"))


def test_a_query_changes_nothing(lakeload, source):
    source("""CREATE TABLE t (a INT); INSERT INTO t VALUES (1);
              CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END""")
    source(f"GRANT ALL ON {source.name}.* TO loader")
    for text in ("DELETE FROM t", "SELECT 1; DELETE FROM t", "SELECT 1) a, (SELECT 2", "SELECT f()"):
        assert "DATABASE_QUERY_FAILED" in lakeload.error(query(text))
    assert source("SELECT a FROM t") == [(1,)]


def test_many_rows_and_few_of_them(lakeload, source):
    source("""SET cte_max_recursion_depth = 100000; CREATE TABLE t AS
              WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 100000) SELECT n FROM r""")
    rows = "read_database('c', table => 't')"
    assert lakeload.rows(f"SELECT * FROM {rows} LIMIT 1; SELECT sum(n) FROM {rows}") == [(1,), (5000050000,)]
    failing = "SELECT (SELECT 1 UNION SELECT 2 WHERE n > 90000) AS a FROM t"
    assert "more than 1 row" in lakeload.error(f"SELECT sum(a) FROM ({query(failing)})")


@pytest.mark.parametrize("rows", ["table => 'orders'", "query => 'SELECT * FROM orders'"])
@pytest.mark.parametrize("kind", ["DATETIME(3)", "TIMESTAMP(6)"])
def test_streams(lakeload, source, rows, kind):
    source(f"""CREATE TABLE orders (id INT PRIMARY KEY, note TEXT, at {kind});
               INSERT INTO orders VALUES (1, 'a', '2026-10-24 08:00'),
                                         (2, 'b', '2026-10-24 09:00:00.5'), (3, 'c', NULL)""")
    stream = "CREATE OR REFRESH STREAMING TABLE {} AS SELECT * FROM STREAM read_database('c', {}, cursorColumn => {})"
    tables = {"keyed": "'at', primaryKeys => 'id'", "appended": "'at'", "numbered": "'id'"}
    script = ";".join(stream.format(name, rows, options) for name, options in tables.items())
    lakeload.sql(script)
    source("""UPDATE orders SET note = 'A', at = '2026-10-24 10:00' WHERE id = 1;
              INSERT INTO orders VALUES (4, 'd', '2026-10-24 09:00:00.5')""")
    lakeload.sql(f"{script}; {script}")
    notes = ["".join(note for (note,) in lakeload.rows(f"SELECT note FROM {name}")) for name in tables]
    assert notes == ["Abcd", "Aabcd", "abcd"]


def test_a_zero_date_as_the_cursor_is_appended_once(lakeload, source):
    source("SET sql_mode = ''; CREATE TABLE z (id INT, at DATETIME NOT NULL); INSERT INTO z VALUES (1, 0)")
    stream = "STREAM read_database('c', table => 'z', cursorColumn => 'at')"
    lakeload.sql(f"CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM {stream}")
    for rows in ("(2, 0)", "(3, 0), (4, '2026-10-24')", "(5, 0)"):
        source(f"SET sql_mode = ''; INSERT INTO z VALUES {rows}")
        lakeload.sql(REFRESH)
    assert lakeload.rows("SELECT id FROM t") == [(1,), (2,), (3,), (4,), (5,)]


def test_the_latest_version_of_a_key_wins(lakeload, source):
    source("CREATE TABLE v (id INT, at DECIMAL(50)); INSERT INTO v VALUES (1, 9), (1, 10), (2, 3)")
    stream = "STREAM read_database('c', table => 'v', cursorColumn => 'at', primaryKeys => 'id')"
    lakeload.sql(f"CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM {stream}")
    source("INSERT INTO v VALUES (2, 100)")
    assert lakeload.rows(f"{REFRESH}; SELECT * FROM t") == [(1, "10"), (2, "100")]


def test_an_interrupt_ends_a_query_that_waits(lakeload, server, source):
    command = lakeload.command(query("SELECT SLEEP(600) AS n"))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as reader:
        eventually(lambda: server.run("SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'"))
        reader.send_signal(signal.SIGINT)
        assert "CANCELLED" in reader.communicate(timeout=60)[1]


def test_failed_connections_tell_no_secret(lakeload, server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cases = [
            ({"password": PASSWORD + "x"}, "Access denied"),
            ({"port": free_port()}, "DATABASE_CONNECTION_FAILED"),
            ({"port": silent.getsockname()[1]}, "DATABASE_CONNECTION_FAILED"),
            ({"host": "127.0.0.1;local_infile=1"}, "one name or address"),
            ({"sslmode": "sometimes"}, "verify-full"),
            ({"sslmode": "verify-full"}, "TLS"),
            ({"trustServerCertificate": "false"}, "TLS"),
        ]
        for options, message in cases:
            error = lakeload.error(f"CREATE CONNECTION c TYPE mysql OPTIONS ({server.options(**options)}); {ONE}")
            assert message in error
            assert "test password" not in error + str(lakeload.sql("DESCRIBE CONNECTION c; DROP CONNECTION c"))


def test_tls(lakeload, server, tmp_path):
    def refusal(**options):
        # The server then wants the password itself, not only a proof of it.
        server.run("FLUSH PRIVILEGES")
        script = f"DROP CONNECTION IF EXISTS c; CREATE CONNECTION c TYPE mysql OPTIONS ({server.options(**options)})"
        return lakeload.run(input=f"{script}; {ONE}").stderr

    def use_certificate(name):
        key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:{name}".split()
        command = [CACHE / "build/bin/openssl", *request, "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        server.run(f"SET GLOBAL ssl_key = '{key}', ssl_cert = '{certificate}'; ALTER INSTANCE RELOAD TLS")
        return certificate

    assert refusal(sslmode="disable") == ""
    server.run("ALTER USER loader REQUIRE SSL")
    assert "Access denied" in refusal(sslmode="disable")
    assert refusal() == refusal(sslmode="require") == refusal(host="127.1", trustServerCertificate="true") == ""
    server.run("ALTER USER loader REQUIRE NONE")
    # The client compares no names for the usual spellings of loopback.
    verified = {"host": "127.1", "sslmode": "verify-full"}
    assert refusal(**verified, sslrootcert=use_certificate("127.1")) == ""
    assert "self-signed" in refusal(**verified)
    assert "Hostname" in refusal(**verified, sslrootcert=use_certificate("other"))
    server.run("SET GLOBAL ssl_key = '', ssl_cert = '', ssl_ca = ''; ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR")
    # The server would refuse a password that came in the clear.
    assert refusal() == ""
    assert "does not support it" in refusal(sslmode="require")
