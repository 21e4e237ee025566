"""What the vendors' services do and their emulators do not. A proxy adds each as the vendor documents it."""

import base64
import contextlib
import gzip
import hashlib
import json
import random
import re
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from conftest import PROGRAM
from proxy import proxy
from readers import inserted
from served import Server
from test_clouds import assert_ids, copy, gcs_with_conditions, rows, through, use

pytestmark = pytest.mark.xdist_group("clouds")


@pytest.fixture
def behind(monkeypatch):
    """`behind(store, handle)` sends the program's requests through `handle`, and gives a new bucket."""
    with contextlib.ExitStack() as stack:

        def start(store, handle):
            use(monkeypatch, through(store.env, store, stack.enter_context(proxy(store.endpoint, handle))))
            return store.new_bucket()

        yield start


def forward(exchange):
    exchange.reply(*exchange.forward())


def refuse(exchange, status, code):
    exchange.reply(status, body=f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode())


def query_of(exchange):
    return {name: values[0] for name, values in parse_qs(urlsplit(exchange.path).query, True).items()}


@pytest.mark.parametrize("kind", ["append blob", "hierarchical namespace"])
@pytest.mark.parametrize("grows_after", ["comp=list", "a.csv"])
def test_an_object_that_still_grows_waits(lakeload, azurite, behind, kind, grows_after):
    rest = [b"00\n"]

    def write(content):
        if kind == "append blob":
            blob.append_block(content)
        else:
            blob.upload_blob(blob.download_blob().readall() + content, overwrite=True)

    def handle(exchange):
        status, headers, body = exchange.forward()
        if kind == "hierarchical namespace":
            headers.append(("x-ms-resource-type", "file"))
            body = body.replace(b"<BlobType>", b"<ResourceType>file</ResourceType><BlobType>")
        is_probe = query_of(exchange).get("maxresults") == "1"
        if exchange.command == "GET" and grows_after in exchange.path and not is_probe and rest:
            write(rest.pop())
        exchange.reply(status, headers, body)

    bucket = behind(azurite, handle)
    blob = azurite.container_of(bucket).get_blob_client("in/a.csv")
    blob.create_append_blob() if kind == "append blob" else blob.upload_blob(b"")
    write(b"id,amount\n2,2")
    load = f"COPY INTO t FROM '{bucket}/in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
    assert inserted(lakeload, f"CREATE TABLE t (id INT, amount INT); {load}") == 0
    assert "still being written" in lakeload.notices
    assert inserted(lakeload, load) == 1
    assert lakeload.sql("SELECT * FROM t") == [{"id": 2, "amount": 200}]


def test_an_empty_azure_directory_is_an_empty_source(lakeload, azurite, behind):
    bucket = behind(azurite, forward)
    azurite.container_of(bucket).upload_blob("in", b"", metadata={"hdi_isfolder": "true"})
    assert inserted(lakeload, "CREATE TABLE t (id INT);" + copy(f"{bucket}/in")) == 0
    assert "PATH_NOT_FOUND" in lakeload.error(copy(f"{bucket}/none"))


@pytest.mark.parametrize("name", ["minio", "moto", "azurite"])
def test_a_volume_s_empty_directory_exists_until_it_is_deleted(lakeload, request, behind, name):
    store = request.getfixturevalue(name)
    bucket = behind(store, forward)
    lakeload.sql(f"CREATE EXTERNAL LOCATION l URL '{bucket}'; CREATE EXTERNAL VOLUME v LOCATION '{bucket}/v'")
    assert not store.objects(bucket)
    volume = "/Volumes/main/default/v"
    with Server(PROGRAM, lakeload.warehouse) as server:
        files = server.sdk().files
        files.create_directory(f"{volume}/new")
        files.get_directory_metadata(f"{volume}/new")
        assert [(each.name, each.is_directory) for each in files.list_directory_contents(volume)] == [("new", True)]
        assert not list(files.list_directory_contents(f"{volume}/new"))
        files.delete_directory(f"{volume}/new")
    assert not store.objects(bucket)


def test_a_profile_s_role_is_assumed(lakeload, moto, behind, monkeypatch):
    signers, allows = [], [True]

    def handle(exchange):
        signer = re.search(r"Credential=([^/]+)/", exchange.headers.get("Authorization", "Credential=nobody/"))[1]
        is_sts = b"Action=AssumeRole" in exchange.body
        signers.append((signer, b"ExternalId=shared" in exchange.body if is_sts else "s3"))
        return refuse(exchange, 403, "AccessDenied") if is_sts and not allows else forward(exchange)

    bucket = behind(moto, handle)
    moto.put(f"{bucket}/in/a.csv", rows(0, 3))
    role = "role_arn = arn:aws:iam::123456789012:role/loader\nsource_profile = own\nexternal_id = shared"
    config = lakeload.write("config", f"[profile loader]\n{role}\n")
    keys = lakeload.write("keys", "[own]\naws_access_key_id = ownkey\naws_secret_access_key = own-secret\n")
    use(
        monkeypatch, {"AWS_PROFILE": "loader", "AWS_CONFIG_FILE": str(config), "AWS_SHARED_CREDENTIALS_FILE": str(keys)}
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    assert inserted(lakeload, "CREATE TABLE t;" + copy(f"{bucket}/in")) == 3
    assert signers[0] == ("ownkey", True)
    assert {(signer[:4], service) for signer, service in signers[1:]} == {("ASIA", "s3")}

    allows.clear()
    signers.clear()
    error = lakeload.error(copy(f"{bucket}/in"))
    assert "role/loader cannot be assumed" in error
    assert "own-secret" not in error
    assert set(signers) == {("ownkey", True)}


def test_a_directory_bucket(lakeload, moto, behind):
    sessions = []

    def handle(exchange):
        query = query_of(exchange)
        if "session" in query:
            keys = "<SessionToken>s</SessionToken><SecretAccessKey>k</SecretAccessKey><AccessKeyId>i</AccessKeyId>"
            ending = "<Expiration>2999-01-01T00:00:00Z</Expiration>"
            body = f"<CreateSessionResult><Credentials>{keys}{ending}</Credentials></CreateSessionResult>"
            return exchange.reply(200, body=body.encode())
        sessions.append(exchange.headers.get("x-amz-s3session-token"))
        if "start-after" in query or "Content-MD5" in exchange.headers:
            return refuse(exchange, 501, "NotImplemented")
        return forward(exchange)

    name = behind(moto, handle).removeprefix("s3://") + "--use1-az4--x-s3"
    # Not through boto3, which would ask moto for a session.
    requests.put(f"{moto.endpoint}/{name}", timeout=60).raise_for_status()
    requests.put(f"{moto.endpoint}/{name}/in/a.csv", rows(0, 3), timeout=60).raise_for_status()
    table = f"CREATE TABLE t LOCATION 's3://{name}/t' TBLPROPERTIES (delta.checkpointInterval = 1);"
    assert inserted(lakeload, table + copy(f"s3://{name}/in"), timeout=60) == 3
    assert_ids(lakeload, 3)
    assert set(sessions) == {"s"}


def test_uploads_carry_the_checksum_that_object_lock_demands(lakeload, minio, behind):
    parts = []

    def handle(exchange):
        digest = base64.b64encode(hashlib.md5(exchange.body).digest()).decode()
        if exchange.command == "PUT" and exchange.headers.get("Content-MD5") != digest:
            return refuse(exchange, 400, "InvalidRequest")
        parts.extend(query_of(exchange).get("partNumber", ""))
        return forward(exchange)

    bucket = behind(minio, handle)
    content = random.Random(1).randbytes(9 << 20)
    lakeload.write("large", content)
    lakeload.sql(f"""CREATE EXTERNAL LOCATION l URL '{bucket}'; CREATE EXTERNAL VOLUME v LOCATION '{bucket}/v';
        PUT 'large' INTO '/Volumes/main/default/v/large'; CREATE TABLE t LOCATION '{bucket}/t' AS SELECT 0 AS id""")
    assert (minio.objects(bucket)["v/large"] == content, sorted(parts)) == (True, ["1", "2"])
    assert_ids(lakeload, 1)


def test_an_archived_object_is_named_as_such(lakeload, moto, behind):
    bucket = behind(moto, forward)
    moto.put(f"{bucket}/in/2019.csv", rows(3, 3), StorageClass="GLACIER")
    moto.put(f"{bucket}/in/2026.csv", rows(0, 3))
    error = lakeload.error("CREATE TABLE t;" + copy(f"{bucket}/in"))
    assert re.search(r"CLOUD_OBJECT_ARCHIVED.*2019.csv.*Restore it.*PATTERN", error)
    assert inserted(lakeload, copy(f"{bucket}/in", kind="CSV PATTERN = '202*' FORMAT_OPTIONS ('header' = 'true')")) == 3
    moto.client.restore_object(Bucket=bucket[5:], Key="in/2019.csv", RestoreRequest={"Days": 1})
    assert inserted(lakeload, copy(f"{bucket}/in", kind="CSV FORMAT_OPTIONS ('header' = 'true')")) == 3


def test_a_gcs_object_with_gzip_as_its_content_encoding(lakeload, gcs, behind):
    def handle(exchange):
        status, headers, body = exchange.forward()
        if query_of(exchange).get("alt") != "media":
            return exchange.reply(status, headers, body)
        headers.append(("x-goog-stored-content-encoding", "gzip"))
        if "gzip" not in exchange.headers.get("Accept-Encoding", ""):
            return exchange.reply(200, body=gzip.decompress(body))
        return exchange.reply(status, [*headers, ("Content-Encoding", "gzip")], body)

    bucket = behind(gcs, handle)
    gcs.put(f"{bucket}/in/a.csv", gzip.compress(rows(0, 1000)))
    assert inserted(lakeload, "CREATE TABLE t;" + copy(f"{bucket}/in")) == 1000
    assert_ids(lakeload, 1000)


def test_a_gcs_listing_goes_on_after_a_failed_page(lakeload, gcs, behind):
    names = [f"in/{n:02}/" if n % 3 == 0 else f"in/{n:02}" for n in range(60)]
    asked = []

    def handle(exchange):
        query = query_of(exchange)
        if "delimiter" not in query:
            return forward(exchange)
        asked.append(query)
        if len(asked) % 7 == 0:
            return exchange.reply(503)
        rest = [name for name in names if name >= (query.get("pageToken") or query.get("startOffset", ""))]
        page = {
            "prefixes": [name for name in rest[:2] if name.endswith("/")],
            "items": [{"name": name, "size": "1", "generation": "1"} for name in rest[:2] if not name.endswith("/")],
        }
        return exchange.reply(200, body=json.dumps(page | {"nextPageToken": "".join(rest[2:3])}).encode())

    assert [f"in/{row['name']}" for row in lakeload.sql(f"LIST '{behind(gcs, handle)}/in'")] == names


CLEAN = "`cleanSource` => 'DELETE', `cleanSource.retentionDuration` => '0 days'"


def clean(lakeload, bucket):
    source = f"STREAM read_files('{bucket}/in', format => 'csv', {CLEAN})"
    lakeload.sql(f"CREATE OR REFRESH STREAMING TABLE t AS SELECT id FROM {source}; REFRESH STREAMING TABLE t")


@pytest.mark.parametrize("name", ["moto", "azurite", "gcs"])
def test_an_object_that_is_replaced_just_before_its_deletion_stays(lakeload, request, behind, name):
    def handle(exchange):
        if exchange.command == "DELETE":
            store.put(f"{bucket}/in/a.csv", rows(0, 5))
        forward(exchange)

    server = request.getfixturevalue(name)
    with gcs_with_conditions(server) if name == "gcs" else contextlib.nullcontext(server) as store:
        bucket = behind(store, handle)
        store.put(f"{bucket}/in/a.csv", rows(0, 3))
        clean(lakeload, bucket)
        assert store.objects(bucket) == {"in/a.csv": rows(0, 5)}


def test_a_server_without_conditional_deletes_still_cleans(lakeload, minio, behind):
    def handle(exchange):
        is_conditional = exchange.command == "DELETE" and "If-Match" in exchange.headers
        return refuse(exchange, 501, "NotImplemented") if is_conditional else forward(exchange)

    bucket = behind(minio, handle)
    minio.put(f"{bucket}/in/a.csv", rows(0, 3))
    clean(lakeload, bucket)
    assert not minio.objects(bucket)
    assert_ids(lakeload, 3)
