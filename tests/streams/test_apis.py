"""read_api on connections of TYPE http, against mocks."""

import contextlib
import datetime
import gzip
import json
import os
import random
import re
import signal
import ssl
import subprocess
import sys
import time

import pytest
from conftest import PROGRAM, ROOT
from deltalake import DeltaTable
from mock_api import (
    CLIENT_ID,
    CLIENT_SECRET,
    REFRESH_TOKEN,
    MockApi,
    OAuth,
    Reply,
    claims_of,
    create_connection,
    private_key,
    read_api,
)
from servers import CACHE, free_port
from waiting import eventually

REFRESH = "REFRESH STREAMING TABLE t"
TEN = [{"id": n} for n in range(10)]
TOKEN = "hush-bearer"


@pytest.fixture
def serve(lakeload):
    """Starts a mock, with the connection `c` to it. `{url}` in an option stands for its address."""
    with contextlib.ExitStack() as servers:

        def start(answer, tls=None, **options):
            api = servers.enter_context(MockApi(answer, tls))
            options = {name: value.replace("{url}", api.url) for name, value in options.items()}
            lakeload.sql("DROP CONNECTION IF EXISTS c;" + create_connection("http", host=api.url, **options))
            return api

        yield start


def ids(lakeload, **options):
    return [row["id"] for row in lakeload.sql(f"SELECT id FROM {read_api(**options)} ORDER BY id")]


def refusal(lakeload, **options):
    error = lakeload.error(f"SELECT * FROM {read_api(**options)}")
    assert "hush" not in error
    return error


def part(request, name, size=4, scale=1, first=0):
    start = (int(request.query.get(name, first)) - first) * scale
    return TEN[start : start + size], start + size if start + size < len(TEN) else None


def by_link_header(request):
    records, after = part(request, "from")
    return Reply(records, headers={"Link": f'<?x=a,b>; rel="prev", <?from={after}>; rel="next"'} if after else {})


def by_link(request):
    records, after = part(request, "$skip")
    link = {"@odata.nextLink": f"http://{request.headers['Host']}/?$skip={after}"} if after else {}
    return {"value": records} | link


def by_cursor(request):
    records, after = part(request, "pageToken")
    return {"meta": {"nextPageToken": after or ""}, "result": {"items": records}}


def by_cursor_header(request):
    records, after = part(request, "cursor")
    return Reply(records, headers={"X-Next": after} if after else {})


def by_last_record(request):
    records = [record for record in TEN if record["id"] > int(request.query.get("starting_after", -1))]
    return {"data": records[:4], "has_more": len(records) > 4}


PAGINGS = {
    "link header": (by_link_header, {}, 3),
    "link": (by_link, {"records": "value", "nextLink": "$['@odata.nextLink']"}, 3),
    "cursor": (
        by_cursor,
        {"records": "result.items", "nextCursor": "meta.nextPageToken", "pageParameter": "pageToken"},
        3,
    ),
    "cursor header": (by_cursor_header, {"nextCursorHeader": "X-Next"}, 3),
    "last record": (
        by_last_record,
        {"records": "data", "nextCursorField": "id", "pageParameter": "starting_after", "hasMore": "has_more"},
        3,
    ),
    "offset with a capped size": (lambda r: part(r, "offset")[0], {"pagination": "offset", "pageSize": 100}, 4),
    "page": (lambda r: part(r, "page", scale=4, first=1)[0], {"pagination": "page"}, 4),
    "page from 0, with a total": (
        lambda r: {"rows": part(r, "p", int(r.query["n"]), int(r.query["n"]))[0], "count": 10},
        {"records": "rows", "pagination": "page", "pageParameter": "p", "firstPage": 0, "total": "count"}
        | {"pageSize": 5, "pageSizeParameter": "n"},
        2,
    ),
}


@pytest.mark.parametrize("name", PAGINGS)
def test_paging(lakeload, serve, name):
    answer, options, pages = PAGINGS[name]
    api = serve(answer)
    assert ids(lakeload, **options) == list(range(10))
    assert len(api.requests) == pages
    lakeload.sql(f"CREATE MATERIALIZED VIEW v AS SELECT * FROM {read_api(**options)}")
    assert lakeload.rows("SELECT count(*) FROM v") == [(10,)]


@pytest.mark.parametrize(
    ("answer", "options", "sign"),
    [
        (by_link, {"records": "value"}, "@odata.nextLink"),
        (by_cursor, {"records": "result.items", "nextCursor": "meta.misspelled"}, "meta.nextPageToken"),
        (by_last_record, {"records": "data"}, "has_more"),
        (by_cursor_header, {}, "x-next"),
        (lambda _: Reply(TEN[:4], headers={"X-Total-Count": 10}), {}, "x-total-count"),
        (lambda _: {"d": TEN[:4], "offset": "itr1/rec4"}, {"records": "d"}, "offset"),
        (lambda _: {"d": TEN[:4], "isLast": False}, {"records": "d"}, "isLast"),
        (lambda _: {"d": TEN[:4], "meta": {"last_page": 3}}, {"records": "d"}, "meta.last_page"),
        (lambda _: {"d": TEN[:4], "links": [{"rel": "self"}, {"rel": "next"}]}, {"records": "d"}, "links.rel"),
    ],
)
def test_a_first_page_does_not_pass_for_all(lakeload, serve, answer, options, sign):
    serve(answer)
    assert f"'{sign}' seems to tell of more pages" in refusal(lakeload, **options)
    options.pop("nextCursor", None)
    assert ids(lakeload, **options, pagination="single") == [0, 1, 2, 3]


def test_a_lone_page_with_an_empty_link_is_all(lakeload, serve):
    serve(lambda _: {"data": TEN, "next": {"href": None, "title": "Next"}, "total": 50})
    assert len(ids(lakeload, records="data", nextLink="next.href")) == 10


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        (lambda _: TEN, {"pagination": "page"}),
        (lambda _: {"d": TEN, "n": 20}, {"records": "d", "pagination": "page", "total": "n"}),
        (lambda _: {"d": [1, 2], "n": 3}, {"records": "d", "pagination": "offset", "total": "n"}),
        (lambda r: {"d": [r.query], "n": (int(r.query.get("cursor", 0)) + 1) % 7}, {"records": "d", "nextCursor": "n"}),
        (lambda r: [r.query], {"pagination": "page", "maxPages": 20}),
    ],
)
def test_endless_pages_are_refused(lakeload, serve, answer, options):
    api = serve(answer)
    assert "ENDLESS_PAGES" in refusal(lakeload, **options)
    assert len(api.requests) <= 20


def test_a_total_loses_no_record(lakeload, serve):
    def answer(request):
        records, after = part(request, "cursor")
        return {"d": records, "later": after, "n": totals.pop(0)}

    serve(answer)
    options = {"records": "d", "nextCursor": "later", "total": "n"}
    # Records are deleted, or added, among those that have been read.
    for totals in ([10, 8, 8], [10, 11, 12]):  # noqa: B007
        assert ids(lakeload, **options) == list(range(10))
    totals = [50, 50, 50]
    assert "counts 50 records, but its pages end after 10" in refusal(lakeload, **options)


def test_a_record_that_is_pushed_to_the_next_page_counts_once(lakeload, serve):
    pages = [[{"id": 3}, {"id": 2}], [{"id": 2}, {"id": 1}], []]
    serve(lambda request: pages[int(request.query["page"]) - 1])
    assert ids(lakeload, pagination="page") == [1, 2, 3]
    pages = [[{"degrees": 3}, {"degrees": 2}], [{"degrees": 2}], []]
    assert lakeload.rows(f"SELECT degrees FROM {read_api(pagination='page')}") == [(2,), (2,), (3,)]


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (
            b'\xef\xbb\xbf {\r\n"a": {"data": [0]}, "data" : [\r\n{"id":\r\n1}\r\n, {"id": 2, "t": "]}\\"\\\\"}]}',
            "data",
        ),
        (b'{"id": 1}\n{"id": 2}\n', "$"),
        (b'[{"page": 1}, [{"id": 1}, {"id": 2}]]', "$[1]"),
        (Reply(gzip.compress(b'[{"id": 1}, {"id": 2}]'), headers={"Content-Encoding": "gzip"}), "$"),
    ],
)
def test_shapes_of_replies(lakeload, serve, reply, options):
    serve(lambda _: reply)
    assert ids(lakeload, records=options) == [1, 2]


@pytest.mark.parametrize(
    ("reply", "options", "advice"),
    [
        ({"orders": TEN}, {}, "option records, such as 'orders'"),
        (b'\xef\xbb\xbf{"orders": [{"id": 1}]}', {}, "option records, such as 'orders'"),
        ({"orders": TEN}, {"records": "data"}, "allowMissingRecords"),
        ({"data": None, "errors": ["quota"]}, {"records": "data"}, "an error in the place of records"),
        ({"success": False}, {"records": "data", "allowMissingRecords": True}, "an error in the place of records"),
        (TEN, {"parameters__a": 1, "Parameters__a": 2}, "given twice"),
        (b"<html>Sign in</html>", {}, "not whole JSON"),
        (b'[{"id": 1}, {"id"', {}, "not whole JSON"),
        (b'[{"id": 1}, {"id": oops}]', {}, "Record 2"),
        ('[{"id": "é"}]'.encode("latin-1"), {}, "not in UTF-8, as JSON must be"),
        ([], {}, "option schema"),
        ([{"id": "x"}], {"schema": "id INT"}, "Record 1"),
        (Reply(b"no such thing", 404), {}, "HTTP 404"),
        (TEN, {"record": "data"}, "Did you mean `records`?"),
        (TEN, {"headers__Host": "other"}, "is the connection's to set"),
        (TEN, {"headers__X": "a\r\nHost: other"}, "no line break"),
        (TEN, {"primaryKeys": "id"}, "needs cursorColumn"),
    ],
)
def test_errors_name_the_remedy(lakeload, serve, reply, options, advice):
    serve(lambda _: reply)
    assert advice in refusal(lakeload, **options)


def test_values_parameters_and_headers(lakeload, serve):
    record = {"n": 2**60 + 1, "zip": "00501", "tags": ["é", None], "to": {"a b": 1.5}, "free": {"x": 1}, "none": None}
    api = serve(lambda _: [record, 7], base_path="/v1/")
    call = read_api(
        path="a b?fixed=1", parameters__Q_x="a&b=ü", headers__Accept="x/y", schemaHints="free MAP<STRING, INT>"
    )
    empty = dict.fromkeys([*record, "value", "_rescued_data"])
    assert lakeload.sql(f"SELECT * FROM {call}") == [empty | record, empty | {"value": 7}]
    [request] = api.requests
    assert (request.path, request.query) == ("/v1/a b", {"fixed": "1", "Q_x": "a&b=ü"})
    assert request.headers.get_all("Accept") == ["x/y"]


SIGN_INS = {
    "bearer": ({"bearer_token": TOKEN}, lambda r: r.headers["Authorization"] == f"Bearer {TOKEN}"),
    "key": ({"api_key": TOKEN}, lambda r: r.headers["X-API-Key"] == TOKEN),
    "key header": ({"api_key": TOKEN, "api_key_header": "Shop-Key"}, lambda r: r.headers["Shop-Key"] == TOKEN),
    "key parameter": ({"api_key": "hush/+", "api_key_parameter": "k"}, lambda r: r.query.get("k") == "hush/+"),
    "basic": ({"user": "ann", "password": "hush:ü"}, lambda r: r.login == ("ann", "hush:ü")),
    "key as user": ({"user": TOKEN, "password": "X"}, lambda r: r.login == (TOKEN, "X")),
}


@pytest.mark.parametrize("name", SIGN_INS)
def test_signing_in_and_a_server_that_repeats_the_secret(lakeload, serve, name):
    options, is_right = SIGN_INS[name]
    api = serve(lambda request: by_link_header(request) if is_right(request) else Reply(status=401), **options)
    assert len(ids(lakeload)) == 10
    api.answer = lambda r: Reply(f"Refused: {r.query} {r.login} {dict(r.headers)}".encode(), 401)
    error = refusal(lakeload)
    assert "ACCESS_DENIED" in error
    assert "[REDACTED]" in error
    assert "hush" not in str(lakeload.sql("DESCRIBE CONNECTION c; SHOW CONNECTIONS"))


def guarded(oauth):
    def answer(request):
        if request.path == "/token":
            return oauth.grant(request)
        if not oauth.admits(request):
            return Reply(status=401)
        # Each token is good for one page.
        oauth.tokens.clear()
        return by_link_header(request)

    return answer


CLIENT = {"token_endpoint": "{url}/token", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}


@pytest.mark.parametrize("method", ["header_and_body", "header_only", "body_only"])
@pytest.mark.parametrize("more", [{}, {"refresh_token": REFRESH_TOKEN}])
def test_oauth_renews_a_token_that_has_expired(lakeload, serve, method, more):
    oauth = OAuth()
    oauth.rotates = bool(more)
    api = serve(guarded(oauth), **CLIENT, **more, oauth_scope="read all", oauth_credential_exchange_method=method)
    assert len(ids(lakeload)) == 10
    first = api.requests[0]
    assert (bool(first.login), b"client_secret" in first.body) == (method != "body_only", method != "header_only")
    assert b"scope=read%20all" in first.body


def test_jwt(lakeload, serve):
    oauth = OAuth("the-api")
    key = {"private_key": private_key(), "jwt_issuer": "me", "jwt_subject": "ann", "jwt_audience": "the-api"}
    serve(guarded(oauth), **key, token_endpoint="{url}/token")
    assert len(ids(lakeload)) == 10
    assert (oauth.claims["iss"], oauth.claims["sub"]) == ("me", "ann")
    api = serve(lambda _: TEN, **key)
    ids(lakeload)
    assert claims_of(api.requests[0].headers["Authorization"].removeprefix("Bearer "), "the-api")["iss"] == "me"


def test_a_wrong_client_or_no_server_is_a_quick_error(lakeload, serve):
    api = serve(guarded(OAuth()), **CLIENT | {"client_secret": "hush-wrong"})
    assert "invalid_client" in refusal(lakeload)
    assert len(api.requests) == 1
    lakeload.sql(create_connection("http", "gone", host=f"http://127.0.0.1:{free_port()}", bearer_token=TOKEN))
    started = time.monotonic()
    assert "that the server is up" in refusal(lakeload, connection="gone")
    assert time.monotonic() - started < 6


def test_a_silent_server_times_out(lakeload, serve):
    serve(lambda _: time.sleep(4) or TEN)
    assert "set timeout" in refusal(lakeload, timeout="1 second")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"host": "https://ann:hush@127.0.0.1"}, "without a login or a path"),
        ({"host": "file:///etc"}, "without a login or a path"),
        ({"port": "70000"}, "up to 65535"),
        ({"bearer_token": "hush", "user": "ann"}, "one way to sign in"),
        ({"bearer_token": "hush\n"}, "line break"),
        ({"client_id": "a", "client_secret": "hush"}, "needs the option token_endpoint"),
        ({"private_key": "hush", "jwt_issuer": "me"}, "RSA key in PEM"),
    ],
)
def test_a_wrong_connection_is_refused(lakeload, options, advice):
    error = lakeload.error(create_connection("http", **{"host": "127.0.0.1"} | options))
    assert advice in error
    assert "hush" not in error


def test_a_certificate_is_checked(lakeload, serve):
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    )
    subprocess.run(
        [CACHE / "build/bin/openssl", *request.split()], cwd=lakeload.folder, check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lakeload.folder / "cert", lakeload.folder / "key")
    api = serve(lambda _: TEN, tls, bearer_token=TOKEN)
    assert "SSL_CERT_FILE" in refusal(lakeload)
    assert api.requests == []
    trusting = os.environ | {"SSL_CERT_FILE": str(lakeload.folder / "cert")}
    assert len(lakeload.sql(f"SELECT * FROM {read_api()}", env=trusting)) == 10


def test_retries(lakeload, serve):
    api = serve(lambda _: TEN)
    api.faults = [Reply(status=503), Reply(TEN, cut_at=30), Reply(status=403, headers={"Retry-After": 0})]
    assert len(ids(lakeload)) == 10
    api.faults = [Reply(status=429, headers={"Retry-After": 2})]
    started = time.monotonic()
    assert len(ids(lakeload)) == 10
    assert time.monotonic() - started >= 2
    api.faults = [Reply(status=500)] * 2
    assert "raise retries" in refusal(lakeload, retries=1)
    api.faults = [Reply(status=429, headers={"Retry-After": 86400})]
    assert "Retry-After is '86400'" in refusal(lakeload)


def test_a_wait_can_be_cancelled(lakeload, serve):
    api = serve(lambda _: Reply(status=429, headers={"Retry-After": 600}))
    with subprocess.Popen(lakeload.command(f"SELECT * FROM {read_api()}"), stderr=subprocess.PIPE, text=True) as query:
        eventually(lambda: api.requests)
        query.send_signal(signal.SIGINT)
        assert "CANCELLED" in query.communicate(timeout=30)[1]


@pytest.mark.parametrize("way", ["link", "header", "redirect"])
def test_no_request_leaves_the_connection(lakeload, serve, way):
    with MockApi(lambda _: TEN) as other:
        api = serve(lambda _: TEN, base_path="/v1", bearer_token=TOKEN)
        there, here = other.url.removeprefix("http://"), api.url.removeprefix("http://")
        outside = [other.url + "/v1", f"//{there}/v1", f"http://{here}@{there}/v1", f"https://{here}/v1", "file:///v1"]
        for target in [*outside, "/v10", "/v1/../admin", "/v1/%2e%2e/admin", "/v1/..;/admin", "/v1/..%5Cadmin"]:
            api.requests.clear()
            api.faults = [
                {
                    "link": Reply({"data": TEN, "next": target}),
                    "header": Reply({"data": TEN}, headers={"Link": f"<{target}>; rel=next"}),
                    "redirect": Reply(status=307, headers={"Location": target}),
                }[way]
            ]
            options = {"nextLink": "next"} if way == "link" else {}
            assert "OUTSIDE_CONNECTION" in refusal(lakeload, path="/orders", records="data", **options), target
            assert (len(api.requests), other.requests) == (1, [])


def test_paths_and_redirects_within_the_connection(lakeload, serve):
    api = serve(lambda _: TEN, base_path="/v1", bearer_token=TOKEN)
    for path in ["../admin", "/a/%2E%2e/%252e%252e/b", api.url + "/x", api.url.removeprefix("http:")]:
        assert "no host and no `..`" in refusal(lakeload, path=path)
    assert api.requests == []
    api.faults = [Reply(status=301, headers={"Location": "orders/"})]
    assert len(ids(lakeload, path="/orders")) == 10
    assert (api.requests[1].path, api.requests[1].headers["Authorization"]) == ("/v1/orders/", f"Bearer {TOKEN}")
    api.answer = lambda _: Reply(status=302, headers={"Location": "/v1/again"})
    assert "without end" in refusal(lakeload)


def test_only_an_administrator_names_a_host(lakeload, serve):
    api = serve(lambda _: TEN)

    def as_ann(script):
        command = [PROGRAM, "--warehouse", lakeload.warehouse, "--as", "ann", "sql", script]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    lakeload.sql("CREATE USER ann; GRANT CREATE CONNECTION ON METASTORE TO ann")
    assert "USE CONNECTION" in as_ann(f"SELECT * FROM {read_api()}")
    assert api.requests == []
    lakeload.sql("GRANT USE CONNECTION, MANAGE ON CONNECTION c TO ann")
    assert as_ann(f"SELECT * FROM {read_api()}") == ""
    for script in [
        create_connection("http", "own", host=api.url),
        f"ALTER CONNECTION c OPTIONS (host '{api.url}')",
        create_connection("salesforce", "own", instance_url=api.url, bearer_token=TOKEN),
        create_connection("workday_raas", "own", host=api.url, user="a", password=TOKEN),
        create_connection("ga4_raw_data", "own", host=api.url, bearer_token=TOKEN),
        create_connection("ga4_raw_data", "own", token_endpoint=api.url, refresh_token=TOKEN),
    ]:
        assert "name the host of an API" in as_ann(script)


class Orders:
    """An API with `?since=`, whose pages go by id."""

    def __init__(self):
        self.records = {}

    def put(self, key, note, at, **more):
        self.records[key] = {"id": key, "note": note, "at": f"2026-10-24T{at}Z" if isinstance(at, str) else at} | more

    def __call__(self, request):
        since, after = request.query.get("since"), int(request.query.get("cursor", -1))
        found = [record for key, record in sorted(self.records.items()) if key > after]
        found = [one for one in found if not since or one["at"] is None or one["at"] > type(one["at"])(since)]
        return {"data": found[:50], "next": found[49]["id"] if len(found) > 50 else None}


@pytest.fixture
def orders(serve):
    source = Orders()
    source.put(1, "a", "08:00:00")
    source.put(2, "b", "09:00:00")
    source.api = serve(source, bearer_token=TOKEN)
    return source


def changes(**options):
    usual = {"records": "data", "nextCursor": "next", "cursorColumn": "at", "cursorParameter": "since"}
    return "STREAM " + read_api(**usual | options)


def define(**options):
    return f"CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM {changes(**options)}"


def define_flow(scd=1, **options):
    sequence = "named_struct('cursor', at, 'read_at', current_timestamp())"
    flow = f"AUTO CDC INTO t FROM {changes(**options)} KEYS (id) SEQUENCE BY {sequence} STORED AS SCD TYPE {scd}"
    return f"CREATE OR REFRESH STREAMING TABLE t; {flow}"


MERGING = {"keys": define(primaryKeys="id"), "AUTO CDC": define_flow()}
DEFINITIONS = MERGING | {"appends": define()}


def notes(lakeload):
    rows = DeltaTable(lakeload.location("t")).to_pyarrow_table(columns=["id", "note"]).to_pylist()
    return sorted((row["id"], row["note"]) for row in rows)


@pytest.mark.parametrize("kind", MERGING)
def test_merges_changes_and_adds_columns(lakeload, orders, kind):
    orders.put(3, "c", None)
    lakeload.sql(MERGING[kind])
    orders.put(1, "A", "10:00:00")
    orders.put(3, "C", None)
    orders.put(4, "equal", "09:00:00", size=7)
    orders.put(5, "late", "08:55:00")
    orders.put(6, "too late", "08:30:00")
    orders.api.requests.clear()
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "A"), (2, "b"), (3, "C"), (4, "equal"), (5, "late")]
    assert lakeload.rows("SELECT sum(size), typeof(max(at)) FROM t") == [(7, "timestamp")]
    assert [request.query for request in orders.api.requests] == [{"since": "2026-10-24T08:49:59Z"}]
    for note in ("x", "A", "y"):
        orders.put(1, note, "10:00:00")
        assert lakeload.rows(f"{REFRESH}; SELECT note FROM t WHERE id = 1") == [(note,)]


def test_appends_each_version_once(lakeload, orders):
    lakeload.sql(define())
    orders.put(3, "equal", "09:00:00")
    orders.records[2] = dict(reversed(orders.records[2].items()), added=None)
    lakeload.sql(REFRESH)
    orders.put(1, "A", "10:00:00")
    lakeload.sql(f"{REFRESH}; {REFRESH}")
    assert notes(lakeload) == [(1, "A"), (1, "a"), (2, "b"), (3, "equal")]


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_a_refresh_without_changes_commits_nothing(lakeload, orders, kind):
    orders.put(3, "c", None)
    lakeload.sql(DEFINITIONS[kind])
    before = DeltaTable(lakeload.location("t")).version()
    lakeload.sql(REFRESH)
    assert DeltaTable(lakeload.location("t")).version() == before


@pytest.mark.parametrize("kind", DEFINITIONS)
@pytest.mark.parametrize("spell", [lambda at: at.strftime("%Y-%m-%dT%H:%M:%SZ"), lambda at: int(at.timestamp())])
def test_a_record_dated_ahead_hides_nothing(lakeload, orders, kind, spell):
    now = datetime.datetime.now(datetime.UTC)
    orders.records = {1: {"id": 1, "note": "ahead", "at": spell(now + datetime.timedelta(hours=5))}}
    lakeload.sql(DEFINITIONS[kind])
    orders.records[2] = {"id": 2, "note": "next", "at": spell(now + datetime.timedelta(hours=1))}
    lakeload.sql(REFRESH)
    assert notes(lakeload) == [(1, "ahead"), (2, "next")]


@pytest.mark.parametrize(("first", "second"), [("99", "100"), ("2026-10-24T11:00:00+02:00", "2026-10-24T09:30:00Z")])
def test_cursors_that_are_out_of_order_as_text(lakeload, serve, first, second):
    api = serve(lambda _: {"data": [{"id": 1, "note": "old", "at": first}]})
    lakeload.sql(define_flow(scd=2))
    api.answer = lambda _: {"data": [{"id": 1, "note": "new", "at": second}]}
    assert lakeload.rows(f"{REFRESH}; SELECT note FROM t WHERE __END_AT IS NULL") == [("new",)]


def test_start_value_and_the_cursor_in_a_parameter(lakeload, orders):
    options = {"parameters__filter": "at ge {cursor}", "parameters__ms": "{cursor_millis}"}
    lakeload.sql(define(startValue="2026-10-24T09:00:00Z", **options))
    assert notes(lakeload) == [(2, "b")]
    sent = orders.api.requests[-1].query
    assert (sent["filter"], sent["ms"]) == ("at ge 2026-10-24T08:59:59Z", "1792832399000")


def test_a_key_on_two_pages_keeps_its_latest(lakeload, serve):
    pages = [
        [{"id": 1, "note": "new", "at": 6}, {"id": 2, "note": "b", "at": 1}],
        [{"id": 1, "note": "old", "at": 5}],
        [],
    ]
    serve(lambda request: pages[int(request.query["page"]) - 1])
    call = read_api(pagination="page", cursorColumn="at", primaryKeys="id")
    lakeload.sql(f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {call}; {REFRESH}")
    assert notes(lakeload) == [(1, "new"), (2, "b")]


def test_a_text_that_was_cut_inside_an_emoji_stops_no_stream(lakeload, serve):
    serve(lambda _: b'{"data": [{"id": 1, "note": "a\tb \\ud83d", "at": 1}]}')
    lakeload.sql(define(primaryKeys="id"))
    assert notes(lakeload) == [(1, "a\tb \\ud83d")]


def test_a_value_that_does_not_fit_is_rescued(lakeload, orders):
    orders.put(2, "b", "09:00:00", price=10)
    lakeload.sql(define(primaryKeys="id"))
    orders.put(3, "c", "10:00:00", price=10.5)
    [row] = lakeload.sql(f"{REFRESH}; SELECT price, _rescued_data FROM t WHERE id = 3")
    assert (row["price"], json.loads(row["_rescued_data"])["price"]) == (None, 10.5)
    assert "schemaHints" in lakeload.notices


def test_an_api_that_is_empty_at_first_or_later(lakeload, orders):
    records, orders.records = orders.records, {}
    lakeload.sql(f"CREATE STREAMING TABLE t AS SELECT id, note FROM {changes(schema='id INT, note STRING')}")
    lakeload.sql(f"CREATE STREAMING TABLE u AS SELECT * FROM {changes()}")
    orders.records = records
    lakeload.sql(f"{REFRESH}; REFRESH STREAMING TABLE u; CREATE STREAMING TABLE v AS SELECT note FROM {changes()}")
    orders.records = {}
    lakeload.sql("REFRESH STREAMING TABLE v")
    for table in "tuv":
        assert lakeload.rows(f"SELECT note FROM {table}") == [("a",), ("b",)]


def test_a_stream_refuses_what_would_lose_rows(lakeload, orders):
    assert "needs cursorColumn" in lakeload.error(f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {read_api()}")
    assert "Check its spelling" in lakeload.error(define(cursorColumn="At"))
    assert "must all be numbers" in lakeload.error(define(cursorColumn="note"))
    assert "no value for" in lakeload.error(define(primaryKeys="key"))
    lakeload.sql(define())
    assert "STREAM_SOURCE_CHANGED" in lakeload.error(define(path="/other"))
    orders.api.answer = lambda _: {"data": [{"id": n, "at": "2026-10-25T00:00:00Z"} for n in range(50_001)]}
    assert "Give primaryKeys" in lakeload.error(REFRESH)
    assert lakeload.rows(define(primaryKeys="id") + "; SELECT count(*) FROM t") == [(50_001,)]


def test_a_materialized_view_follows_deletes(lakeload, orders):
    lakeload.sql(f"CREATE MATERIALIZED VIEW t AS SELECT * FROM {read_api(records='data')}")
    del orders.records[1]
    orders.api.requests.clear()
    lakeload.sql("REFRESH MATERIALIZED VIEW t")
    assert (notes(lakeload), len(orders.api.requests)) == ([(2, "b")], 1)


def test_a_pipeline_follows_a_path(lakeload, orders):
    options = "records 'data', next_cursor 'next', cursor_column 'at', cursor_parameter 'since', primary_keys 'id'"
    table = f"TABLE orders AS t OPTIONS ({options})"
    lakeload.sql(f"CREATE OR REFRESH INGESTION PIPELINE p FROM CONNECTION c {table} INTO main.default")
    orders.put(2, "changed", "09:00:00")
    orders.put(3, "c", "10:00:00")
    lakeload.sql("REFRESH INGESTION PIPELINE p")
    assert notes(lakeload) == [(1, "a"), (2, "changed"), (3, "c")]
    assert (orders.api.requests[-1].path, "since" in orders.api.requests[-1].query) == ("/orders", True)


def test_no_secret_is_stored(lakeload, orders):
    lakeload.sql("CREATE SECRET SCOPE s; ALTER SECRET SCOPE s SET SECRETS ('k' = 'hush-scoped')")
    assert "SECRET_IN_DEFINITION" in lakeload.error(define(parameters__api_key="hush-literal"))
    assert "Only a parameter or a header" in lakeload.error("SELECT * FROM read_api('c', path => secret('s', 'k'))")
    lakeload.sql(define().removesuffix(")") + ", `headers.X-Extra` => secret('s', 'k'))")
    assert orders.api.requests[-1].headers["X-Extra"] == "hush-scoped"
    orders.api.answer = lambda request: Reply(dict(request.headers), 400)
    assert "hush" not in lakeload.error(REFRESH)
    assert "hush" not in str(lakeload.sql("DESCRIBE HISTORY t; SHOW CREATE TABLE t"))
    holders = [file.name for file in lakeload.warehouse.rglob("*") if file.is_file() and b"hush" in file.read_bytes()]
    assert holders == ["secrets.sqlite"]


def test_a_running_stream_asks_once_in_each_interval(lakeload, orders, spark):
    stream = spark.sql(f"SELECT * FROM {changes(pollInterval='2 seconds')}")
    query = stream.writeStream.option("checkpointLocation", "checkpoint").toTable("t")
    eventually(lambda: query.lastProgress)
    started, before = time.monotonic(), len(orders.api.requests)
    orders.put(3, "c", "10:00:00")
    eventually(lambda: spark.table("t").count() == 3)
    query.stop()
    assert len(orders.api.requests) - before <= (time.monotonic() - started) / 2 + 1


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_kills_and_rivals_lose_and_double_nothing(lakeload, orders, kind):
    chance, orders.records, clock = random.Random(1), {}, iter(range(10**6))

    def change():
        with orders.api.lock:
            for _ in range(60):
                key = len(orders.records) if kind == "appends" else chance.randrange(300)
                orders.put(key, str(chance.random()), next(clock) // 7)

    def start():
        return subprocess.Popen(lakeload.command(REFRESH), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    change()
    started = time.monotonic()
    lakeload.sql(DEFINITIONS[kind])
    window, kills = time.monotonic() - started, 0
    while kills < 10:
        change()
        refresh = start()
        time.sleep(chance.uniform(0.4, 1.1) * window)
        refresh.kill()
        assert refresh.communicate()[1] == ""
        kills += refresh.returncode == -signal.SIGKILL
        window *= 1.05 if refresh.returncode else 0.8
    change()
    assert [(rival.communicate()[1], rival.returncode) for rival in [start() for _ in range(3)]] == [("", 0)] * 3
    assert notes(lakeload) == [(key, record["note"]) for key, record in sorted(orders.records.items())]


def test_memory_does_not_grow_with_a_reply(lakeload, serve):
    def peak_megabytes(records):
        serve(lambda _: b"[" + b",".join([b'{"text": "%s"}' % (b"x" * 1000)] * records) + b"]")
        script = f"SELECT sum(length(text)) FROM {read_api()}"
        measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
        command = [sys.executable, "-c", measure, *lakeload.command("--format", "csv", script)]
        *_, total, kilobytes = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        assert int(total) == 1000 * records
        return int(kilobytes) / 1000

    assert peak_megabytes(200_000) < peak_megabytes(20_000) + 60


def test_the_manual_s_example(lakeload):
    def answer(request):
        assert (request.path, request.headers["Authorization"]) == ("/v1/orders", f"Bearer {TOKEN}")
        page = int(request.query.get("page", 1))
        return {"data": [{"id": page, "updated_at": "2026-10-24"}], "links": {"next": "?page=2" if page == 1 else None}}

    script = re.search(r"^```sql http\n(.*?)^```", (ROOT / "docs/apis.md").read_text(), re.MULTILINE | re.DOTALL)[1]
    with MockApi(answer) as api:
        [count] = lakeload.sql(script.replace("https://api.example.com", api.url), "--param", f"token={TOKEN}")
    assert list(count.values()) == [2]
    assert lakeload.rows("SELECT id FROM orders") == [(1,), (2,)]
