"""`lakeload serve`, with Databricks' own SDK as the client wherever that can say what a test needs."""

import contextlib
import csv
import io
import json
import os
import random
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from conftest import PROGRAM
from databricks.sdk import errors
from databricks.sdk.service.sql import Disposition, Format, StatementParameterListItem, StatementState
from served import STATEMENTS, Server, rows
from servers import AWS_KEY, AWS_SECRET, CACHE
from waiting import eventually

VOLUME = "/Volumes/main/default/landing"
FILES = f"/api/2.0/fs/files{VOLUME}"
COPY = f"""COPY INTO orders FROM '{VOLUME}' FILEFORMAT = CSV
    FORMAT_OPTIONS ('header' = 'true', 'inferSchema' = 'true') COPY_OPTIONS ('mergeSchema' = 'true')"""
ENDLESS = "SELECT max(id % 7) FROM range(1000000000000)"


@pytest.fixture
def sdk(server):
    """The administrator's client, with the volume `landing` and the empty table `orders`."""
    client = server.sdk()
    rows(client, "CREATE VOLUME landing; CREATE TABLE orders")
    return client


@pytest.fixture
def folder(sdk):
    """Where the volume lies."""
    return Path(rows(sdk, "DESCRIBE VOLUME landing")[0]["storage_location"])


def upload(client, name, content, **options):
    client.files.upload(f"{VOLUME}/{name}", io.BytesIO(content), **options)


def names(client, path="", **options):
    return [entry.name for entry in client.files.list_directory_contents(VOLUME + path, **options)]


def count(client, table):
    return int(rows(client, f"SELECT count(*) AS n FROM {table}")[0]["n"])


def state_of(server, statement):
    return server.request("GET", f"{STATEMENTS}/{statement}").json()["status"]["state"]


def audit(lakeload):
    return [json.loads(line) for line in (lakeload.warehouse / "audit.jsonl").read_text().splitlines()]


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=30)


def begin_upload(server, name, size=100):
    """A connection that has sent the head of an upload and five bytes."""
    connection = connect(server)
    head = f"PUT {FILES}/{name} HTTP/1.1\r\nAuthorization: Bearer {server.token}\r\nContent-Length: {size}\r\n\r\n"
    connection.sendall(head.encode() + b"id\n9\n")
    return connection


def test_the_sdk_uploads_a_file_and_loads_it_once(sdk):
    assert sdk.current_user.me().user_name == "admin"
    assert [warehouse.id for warehouse in sdk.warehouses.list()] == ["lakeload"]
    upload(sdk, "2030/a.csv", b"id,name\n1,Ana\n2,\n")
    assert [rows(sdk, COPY)[0]["num_inserted_rows"] for _ in range(2)] == ["2", "0"]
    assert rows(sdk, "SELECT * FROM orders ORDER BY id") == [{"id": "1", "name": "Ana"}, {"id": "2", "name": None}]


@pytest.mark.parametrize("is_seekable", [True, False])
def test_a_large_upload_is_not_held_in_memory(server, sdk, is_seekable):
    def peak_bytes():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) << 10

    class Source(io.BytesIO):
        def seekable(self):
            return is_seekable

    content = random.Random(1).randbytes(60 << 20)
    before = peak_bytes()
    sdk.files.upload(f"{VOLUME}/large", Source(content))
    assert sdk.files.download(f"{VOLUME}/large").contents.read() == content
    assert peak_bytes() - before < 20 << 20


def test_files_and_directories(server, sdk):
    odd = "ä #?%41+'<b>.csv"
    for name in (odd, "b", "d/e"):
        upload(sdk, name, b"0123456789")
    upload(sdk, "empty", b"")
    sdk.files.create_directory(f"{VOLUME}/c/c")
    assert names(sdk, page_size=1) == names(sdk) == ["b", "c", "d", "empty", odd]
    [entry] = sdk.files.list_directory_contents(f"{VOLUME}/d/")
    assert (entry.path, entry.file_size, entry.is_directory) == (f"{VOLUME}/d/e", 10, False)
    assert sdk.files.get_metadata(f"{VOLUME}/{odd}").content_length == 10
    assert sdk.files.download(f"{VOLUME}/empty").contents.read() == b""

    part = server.request("GET", f"{FILES}/b", headers={"Range": "bytes=2-4"})
    assert (part.status_code, part.content, part.headers["Content-Disposition"]) == (206, b"234", "attachment")
    assert server.request("GET", f"{FILES}/b", headers={"Range": "bytes=10-"}).status_code == 416
    for since, status in ((part.headers["Last-Modified"], 200), ("Sat, 01 Jan 2000 00:00:00 GMT", 412)):
        assert server.request("GET", f"{FILES}/b", headers={"If-Unmodified-Since": since}).status_code == status

    with pytest.raises(errors.AlreadyExists):
        upload(sdk, "b", b"new", overwrite=False)
    upload(sdk, "b", b"new", overwrite=True)
    assert sdk.files.download(f"{VOLUME}/b").contents.read() == b"new"
    with pytest.raises(errors.BadRequest, match="not empty"):
        sdk.files.delete_directory(f"{VOLUME}/d")
    for name in ("d", "b/below", "n" * 300):
        with pytest.raises(errors.BadRequest, match="INVALID_PATH"):
            upload(sdk, name, b"x")
    sdk.files.delete(f"{VOLUME}/d/e")
    sdk.files.get_directory_metadata(f"{VOLUME}/d")
    sdk.files.delete_directory(f"{VOLUME}/d")
    for call in (sdk.files.get_directory_metadata, sdk.files.get_metadata, sdk.files.download, sdk.files.delete):
        for path in (f"{VOLUME}/d", "/Volumes/main/default/absent/d"):
            with pytest.raises(errors.NotFound):
                call(path)


def test_a_body_is_stored_as_it_is_whatever_its_type(server, sdk):
    for kind in ("multipart/form-data; boundary=x", "application/x-www-form-urlencoded"):
        assert server.request("PUT", f"{FILES}/a", headers={"Content-Type": kind}, data=iter([b"a=", b"1"])).ok
        assert sdk.files.download(f"{VOLUME}/a").contents.read() == b"a=1"


def test_an_unfinished_upload_is_never_seen(server, sdk, folder):
    with begin_upload(server, "a.csv"):
        eventually(lambda: list(folder.glob(".*")))
        assert names(sdk) == []
    eventually(lambda: not list(folder.iterdir()))


def test_no_path_leaves_a_volume(lakeload, server, sdk, folder):
    private = lakeload.write("private/file", "private")
    upload(sdk, "own", b"own")
    (folder / "file").symlink_to(private)
    (folder / "folder").symlink_to(private.parent)
    climb = os.path.relpath(private, folder).replace("/", "%2F")
    for path in (f"{FILES}/file", f"{FILES}/folder/file", f"{FILES}/{climb}", f"/api/2.0/fs/files{private}"):
        for method in ("GET", "PUT", "DELETE"):
            assert server.request(method, path).status_code == 400
    assert server.request("GET", f"/api/2.0/fs/directories{VOLUME}/folder").status_code == 400
    assert names(sdk) == ["own"]
    assert private.read_text() == "private"


def test_each_principal_has_only_its_own_privileges_and_statements(lakeload, server, sdk):
    token = server.new_token("ana")
    ana = server.sdk(token)
    upload(sdk, "a.csv", b"id\n1\n")
    rows(sdk, "GRANT USE CATALOG ON CATALOG main TO ana; GRANT USE SCHEMA ON SCHEMA default TO ana")
    for call in (lambda: names(ana), lambda: ana.files.download(f"{VOLUME}/a.csv")):
        with pytest.raises(errors.PermissionDenied, match="READ VOLUME"):
            call()
    rows(sdk, "GRANT READ VOLUME ON VOLUME landing TO ana")
    assert ana.files.download(f"{VOLUME}/a.csv").contents.read() == b"id\n1\n"
    for call in (lambda path: ana.files.upload(path, io.BytesIO(b"x")), ana.files.delete, ana.files.create_directory):
        with pytest.raises(errors.PermissionDenied, match="WRITE VOLUME"):
            call(f"{VOLUME}/a.csv")
    rows(sdk, "GRANT WRITE VOLUME ON VOLUME landing TO ana")
    upload(ana, "new/b.csv", b"id\n2\n")
    assert "[PERMISSION_DENIED]" in server.execute(COPY, token)["status"]["error"]["message"]
    assert "[PERMISSION_DENIED]" in lakeload.error(COPY, "--as", "ana")

    others = f"{STATEMENTS}/{server.execute('SELECT 1')['statement_id']}"
    for method, path in (("GET", others), ("GET", f"{others}/result/chunks/0"), ("POST", f"{others}/cancel")):
        assert (server.request(method, path).status_code, server.request(method, path, token).status_code) == (200, 404)


def test_tokens(lakeload, server):
    token, expired = server.new_token("ana", "--lifetime", "30d"), server.new_token("bo", "--lifetime", "1ms")
    assert server.request("GET", "/metrics", token).ok
    listed = [json.loads(line) for line in server.cli("token", "list", "--format", "jsonl").splitlines()]
    assert [(each["principal"], bool(each.get("expires"))) for each in listed] == [
        ("admin", False),
        ("ana", True),
        ("bo", True),
    ]
    server.cli("token", "revoke", listed[1]["id"])
    for path in ("/metrics", f"{FILES}/a", f"{STATEMENTS}/x", "/api/2.0/sql/warehouses", "/unknown"):
        assert requests.get(server.url + path, timeout=30).status_code == 401
        assert {server.request("GET", path, bad).status_code for bad in (token, expired, "wrong")} == {401}
    with pytest.raises(subprocess.CalledProcessError):
        server.cli("--as", "ana", "token", "create", "admin")
    assert not any(token.encode() in file.read_bytes() for file in lakeload.warehouse.rglob("*") if file.is_file())


def test_the_health_check_and_the_console_need_no_token(server):
    assert requests.get(f"{server.url}/health", timeout=30).json() == {"status": "ok"}
    page = requests.get(server.url, timeout=30)
    assert page.headers["Content-Type"].startswith("text/html")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert (page.headers["X-Content-Type-Options"], page.headers["X-Frame-Options"]) == ("nosniff", "DENY")


def test_types_parameters_and_the_current_schema(sdk):
    text = 'it\'s \\ ${x} :n "é"\n'
    given = [("n", "7", "BIGINT"), ("d", "1.5", "DECIMAL(5,2)"), ("s", text, None), ("b", text, "BINARY")]
    given += [("day", "2030-01-31", "DATE"), ("none", None, "INT")]
    parameters = [StatementParameterListItem(name=name, value=value, type=kind) for name, value, kind in given]
    rows(sdk, "CREATE CATALOG `a-b`; CREATE SCHEMA `a-b`.s")
    reply = sdk.statement_execution.execute_statement(
        "SELECT 0; SELECT :n + 1, :d, :s, CAST(:b AS STRING), :day, :none, array(1Y), current_schema()",
        "lakeload",
        parameters=parameters,
        catalog="a-b",
        schema="s",
    )
    assert reply.result.data_array == [["8", "1.50", text, text, "2030-01-31", None, "[1]", "s"]]
    columns = reply.manifest.schema.columns
    assert " ".join(each.type_name.value for each in columns) == "LONG DECIMAL STRING STRING DATE INT ARRAY STRING"
    assert (columns[1].type_precision, columns[1].type_scale) == (5, 2)


def test_cells_are_spelled_for_programs(server):
    query = """SET TIME ZONE '+02:00'; SELECT TIMESTAMP'2030-01-31 12:00:00', TIMESTAMP_NTZ'1969-12-31 23:59:59.000001',
        X'FF00', named_struct('a', array('x, y', NULL), 'm', map(X'FF', TIMESTAMP'2030-01-31 12:00:00.5'))"""
    nested = '{"a":["x, y",null],"m":{"/w==":"2030-01-31T10:00:00.500Z"}}'
    expected = ["2030-01-31T10:00:00.000Z", "1969-12-31T23:59:59.000001", "/wA=", nested]
    assert server.execute(query)["result"]["data_array"] == [expected]
    reply = server.execute("SELECT NULL AS a, '' AS b, 'null' AS c", format="CSV", disposition="EXTERNAL_LINKS")
    link = reply["result"]["external_links"][0]["external_link"]
    assert requests.get(link, timeout=30).text == 'a,b,c\nnull,"","null"\n'


def test_a_failure_and_a_notice_are_in_the_reply(server, sdk):
    status = sdk.statement_execution.execute_statement("SELECT * FROM absent", "lakeload").status
    assert (status.state, status.error.error_code.value) == (StatementState.FAILED, "BAD_REQUEST")
    assert status.error.message.startswith("[TABLE_OR_VIEW_NOT_FOUND]")
    view = "CREATE MATERIALIZED VIEW v (CONSTRAINT small EXPECT (id < 1)) AS SELECT * FROM range(3)"
    assert "2 of 3 rows failed" in server.execute(view)["notices"][0]
    for depth in (90, 100_000):
        state = server.execute(f"SELECT {'abs(' * depth}1{')' * depth}")["status"]["state"]
        assert state == ("SUCCEEDED" if depth == 90 else "FAILED")


def test_bad_requests(server):
    typed = {"name": "n", "value": "1", "type": "INT) --"}
    faults = [{"statement": 1}, {"wait_timeout": "3s"}, {"row_limit": -1}, {"format": "CSV"}, {"disposition": "X"}]
    faults += [{"parameters": each} for each in (1, [1], [typed], [{"name": "n"}] * 2)]
    for body in (b"", b"{", b"[]", b"\xff", b"[" * 10**7, *(json.dumps({"statement": "SELECT 1"} | f) for f in faults)):
        reply = server.request("POST", STATEMENTS, data=body)
        assert (reply.status_code, reply.json()["error_code"]) == (400, "INVALID_PARAMETER_VALUE"), body[:99]
    large = b" " * (17 << 20)
    assert server.request("POST", STATEMENTS, data=large).status_code == 413
    server.execute("CREATE VOLUME landing")
    with begin_upload(server, "a", 6 << 30) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert server.request("GET", "/api/2.0/" + "x" * 8000).status_code == 404
    assert server.request("POST", "/api/2.0/" + "x" * 8000).status_code == 404


def test_results_are_bounded(server):
    for limit, expected in (({"row_limit": 3}, 3), ({"byte_limit": 12}, 2), ({"row_limit": 5}, 5)):
        manifest = server.execute("SELECT * FROM range(5)", **limit)["manifest"]
        assert (manifest["total_row_count"], manifest["truncated"]) == (expected, expected < 5)
    endless = server.execute("SELECT repeat('x', 1000) FROM range(1000000000000)")
    assert "[RESULT_TOO_LARGE]" in endless["status"]["error"]["message"]


@pytest.mark.parametrize("form", [Format.JSON_ARRAY, Format.CSV])
def test_external_links(server, form):
    api, text = server.sdk().statement_execution, 'a,"\n' * 250
    query = "SELECT id, :text AS text FROM range(12000) ORDER BY id"
    parameters = [StatementParameterListItem(name="text", value=text)]
    reply = api.execute_statement(
        query, "lakeload", parameters=parameters, disposition=Disposition.EXTERNAL_LINKS, format=form
    )
    found, links = [], list(reply.result.external_links)
    for link in links:
        fetched = requests.get(link.external_link, timeout=30)
        found += fetched.json() if form == Format.JSON_ARRAY else csv.reader(io.StringIO(fetched.text))
        if link.next_chunk_index:
            links += api.get_statement_result_chunk_n(reply.statement_id, link.next_chunk_index).external_links
    assert len(links) == reply.manifest.total_chunk_count > 1
    assert found == [["id", "text"]] * (form == Format.CSV) + [[str(i), text] for i in range(12000)]
    assert requests.get(links[0].external_link + "0", timeout=30).status_code == 404


def test_cancel(server):
    api = server.sdk().statement_execution
    statement = api.execute_statement(ENDLESS, "lakeload", wait_timeout="0s").statement_id
    eventually(lambda: api.get_statement(statement).status.state == StatementState.RUNNING)
    time.sleep(0.2)
    api.cancel_execution(statement)
    eventually(lambda: api.get_statement(statement).status.state == StatementState.CANCELED)
    assert server.execute(ENDLESS, wait_timeout="5s", on_wait_timeout="CANCEL")["status"]["state"] == "CANCELED"


def test_a_busy_principal_gets_429_and_others_go_on(server):
    token = server.new_token("ana")
    body = {"statement": ENDLESS, "wait_timeout": "0s"}
    replies = [server.request("POST", STATEMENTS, json=body) for _ in range(73)]
    assert (replies[0].status_code, replies[-1].status_code, replies[-1].headers["Retry-After"]) == (200, 429, "1")
    assert server.execute("SHOW CATALOGS", token)["status"]["state"] == "SUCCEEDED"
    waiting = replies[60].json()["statement_id"]
    assert state_of(server, waiting) == "PENDING"
    server.request("POST", f"{STATEMENTS}/{waiting}/cancel")
    assert state_of(server, waiting) == "CANCELED"


def test_idle_and_slow_clients_starve_no_one(server, sdk, folder):
    with contextlib.ExitStack() as stack:
        slow = stack.enter_context(begin_upload(server, "slow.csv", 7))
        eventually(lambda: list(folder.glob(".*")))
        for index in range(700):
            stack.enter_context(connect(server)).sendall(b"GET /hea" * (index % 2))
        start = time.monotonic()
        assert server.request("GET", "/metrics").ok
        assert time.monotonic() - start < 5
        slow.sendall(b"8\n")
        assert slow.recv(12) == b"HTTP/1.1 204"
        assert server.stop() == 0


def test_clients_that_load_at_once_load_each_file_once(server, sdk):
    def load(number):
        upload(sdk, f"{number}.csv", b"id\n1\n2\n3\n")
        return int(rows(sdk, COPY)[0]["num_inserted_rows"])

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(load, range(24))) == count(sdk, "orders") == 72


def test_the_audit_log_and_the_metrics(lakeload, server, sdk):
    upload(sdk, "a.csv", b"id\n1\n")
    server.execute("SELECT :p", parameters=[{"name": "p", "value": "hunter2", "type": "INT"}])
    server.execute("SELEC * FROM x WITH (CREDENTIAL (AWS_SECRET_KEY = 'hunter2'))")
    server.execute(f"SELECT '{server.token}'")
    server.request("GET", "/hunter2", "hunter2")
    log = lakeload.warehouse / "audit.jsonl"
    assert log.stat().st_mode & 0o777 == 0o600
    assert "hunter2" not in log.read_text()
    assert server.token not in log.read_text()
    events = audit(lakeload)
    assert [(event.get("principal"), event["action"], event["outcome"]) for event in events[2:]] == [
        ("admin", "upload file", "SUCCEEDED"),
        ("admin", "statement", "STARTED"),
        ("admin", "statement", "CAST_INVALID_INPUT"),
        ("admin", "statement", "STARTED"),
        ("admin", "statement", "PARSE_SYNTAX_ERROR"),
        ("admin", "statement", "STARTED"),
        ("admin", "statement", "SUCCEEDED"),
        (None, "authenticate", "UNAUTHENTICATED"),
    ]
    assert (events[2]["subject"], events[3]["sql"]) == (f"{VOLUME}/a.csv", "SELECT :p")
    metrics = server.request("GET", "/metrics").text.splitlines()
    for line in ('statements_total{state="FAILED"} 2', "uploaded_bytes_total 5", "statements_running 0"):
        assert f"lakeload_{line}" in metrics


def test_a_schedule_runs_as_its_owner_and_is_tried_again(lakeload, server, sdk):
    ana = server.sdk(server.new_token("ana"))
    upload(sdk, "a.csv", b"id\n1\n")
    rows(sdk, "GRANT USE CATALOG, USE SCHEMA, CREATE TABLE, READ VOLUME ON CATALOG main TO ana")
    rows(
        ana,
        f"""CREATE STREAMING TABLE events SCHEDULE CRON '* * * * * ?'
            AS SELECT * FROM STREAM read_files('{VOLUME}', format => 'csv')""",
    )
    rows(sdk, "REVOKE READ VOLUME ON CATALOG main FROM ana")
    eventually(lambda: "PERMISSION_DENIED" in server.messages.read_text())
    upload(sdk, "b.csv", b"id\n2\n")
    assert count(sdk, "events") == 1
    rows(sdk, "GRANT READ VOLUME ON CATALOG main TO ana")
    eventually(lambda: count(sdk, "events") == 2)
    assert {event["principal"] for event in audit(lakeload) if event["action"] == "scheduled refresh"} == {"ana"}


def test_triggers_catch_up_and_other_schedules_wait(lakeload):
    lakeload.write("in/a.csv", "id\n1\n")
    lakeload.sql("""
        CREATE TABLE t AS SELECT 1 AS id;
        CREATE MATERIALIZED VIEW hourly SCHEDULE EVERY 1 HOUR AS SELECT * FROM t;
        CREATE MATERIALIZED VIEW viewed TRIGGER ON UPDATE AS SELECT * FROM t;
        CREATE STREAMING TABLE streamed TRIGGER ON UPDATE AS SELECT * FROM STREAM t;
        CREATE STREAMING TABLE loaded TRIGGER ON UPDATE AS SELECT * FROM STREAM read_files('in');
        CREATE GROUP team;
        GRANT ALL PRIVILEGES ON CATALOG main TO team;
        ALTER TABLE viewed OWNER TO team;
        INSERT INTO t VALUES (2)""")
    lakeload.write("in/b.csv", "id\n2\n")
    with Server(PROGRAM, lakeload.warehouse) as server:
        sdk = server.sdk()
        eventually(lambda: [count(sdk, table) for table in ("viewed", "streamed", "loaded")] == [2, 2, 2])
        assert count(sdk, "hourly") == 1


def test_sigterm_answers_those_who_wait(server):
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(server.execute, ENDLESS)
        eventually(lambda: "lakeload_statements_running 1" in server.request("GET", "/metrics").text)
        assert server.stop() == 0
        assert reply.result()["status"]["state"] == "CANCELED"


def test_sigkill_loses_nothing_that_was_acknowledged(server, sdk):
    uploaded, loaded = [], []

    def load():
        with contextlib.suppress(requests.RequestException):
            for number in range(10_000):
                assert server.request("PUT", f"{FILES}/{number}.csv", data=f"id\n{number}\n").ok
                uploaded.append(number)
                assert server.execute(COPY)["status"]["state"] == "SUCCEEDED"
                loaded.append(number)

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load)
        eventually(lambda: len(loaded) >= 5 or loading.done())
        server.stop(signal.SIGKILL)
        loading.result()
    server.start()
    sdk = server.sdk()
    assert set(loaded) <= {int(row["id"]) for row in rows(sdk, "SELECT id FROM orders")}
    rows(sdk, COPY)
    ids = [int(row["id"]) for row in rows(sdk, "SELECT id FROM orders ORDER BY id")]
    assert ids in (uploaded, [*uploaded, len(uploaded)])


def test_tls(lakeload):
    key, certificate = lakeload.folder / "key.pem", lakeload.folder / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl = CACHE / "build/bin/openssl"
    subprocess.run([openssl, *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    lakeload.sql("CREATE VOLUME landing")
    with Server(PROGRAM, lakeload.warehouse, "--tls-cert", certificate, "--tls-key", key) as server:
        content = random.Random(1).randbytes(3 << 20)
        assert server.request("PUT", f"{FILES}/a", data=content, verify=certificate).ok
        assert server.request("GET", f"{FILES}/a", verify=certificate).content == content
        with pytest.raises(requests.ConnectionError):
            requests.get(server.url.replace("https", "http"), timeout=30)


def test_a_server_that_cannot_start_says_why(lakeload, server):
    junk = lakeload.write("junk.pem", "junk")
    for options, expected in (
        (["--host", "0.0.0.0", "--port", "0"], "TLS_REQUIRED"),
        (["--port", server.url.rpartition(":")[2]], "CANNOT_LISTEN"),
        (["--port", "0", "--tls-cert", junk, "--tls-key", junk], "INVALID_TLS_FILES"),
        (["--port", "0", "--tls-cert", junk], "requires --tls-key"),
        (["--port", "0", "--as", "ana"], "principal of its token"),
    ):
        done = subprocess.run(
            [*server.command, "serve", *options], capture_output=True, text=True, timeout=30, check=False
        )
        assert done.returncode != 0
        assert expected in done.stderr


def test_a_volume_in_a_bucket(lakeload, minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    bucket = minio.new_bucket()
    lakeload.sql(
        f"""CREATE STORAGE CREDENTIAL k WITH (AWS_ACCESS_KEY = '{AWS_KEY}', AWS_SECRET_KEY = '{AWS_SECRET}');
        CREATE EXTERNAL LOCATION l URL '{bucket}' WITH (STORAGE CREDENTIAL k);
        CREATE EXTERNAL VOLUME landing LOCATION '{bucket}/in'; GRANT ALL PRIVILEGES ON CATALOG main TO ana"""
    )
    content = random.Random(1).randbytes(20 << 20)
    with Server(PROGRAM, lakeload.warehouse) as server:
        ana = server.sdk(server.new_token("ana"))
        assert names(ana) == []
        upload(ana, "d/a", content)
        ana.files.create_directory(f"{VOLUME}/d")
        assert (names(ana), names(ana, "/d")) == (["d"], ["a"])
        assert ana.files.download(f"{VOLUME}/d/a").contents.read() == content
        ana.files.delete(f"{VOLUME}/d/a")
        assert names(ana) == []
