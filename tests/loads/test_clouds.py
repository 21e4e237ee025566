"""Sources, tables, volumes and checkpoints in buckets, and what goes wrong on the way there."""

import base64
import contextlib
import io
import json
import os
import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from conftest import ROOT
from deltalake import DeltaTable, write_deltalake
from proxy import proxy
from readers import inserted

pytestmark = pytest.mark.xdist_group("clouds")

MERGE = "COPY_OPTIONS ('mergeSchema' = 'true')"


def through(env, store, endpoint):
    return {name: value.replace(store.endpoint, endpoint) for name, value in env.items()}


@contextlib.contextmanager
def gcs_with_conditions(emulator):
    """The emulator ignores ifGenerationMatch, so a proxy enforces it as the JSON API describes it."""
    lock = threading.Lock()

    def handle(exchange):
        query = parse_qs(urlsplit(exchange.path).query)
        with lock:
            if wanted := query.get("ifGenerationMatch"):
                bucket, key = re.search(r"/b/([^/]+)/o/?([^?]*)", exchange.path).groups()
                name = unquote(key) or (query.get("name") or [None])[0]
                name = name or json.loads(re.search(rb'"name":\s*("(?:[^"\\]|\\.)*")', exchange.body)[1])
                if emulator.generation(bucket, name) != wanted[0]:
                    return exchange.reply(412, body=b'{"error": {"code": 412, "message": "conditionNotMet"}}')
            return exchange.reply(*exchange.forward())

    with proxy(emulator.endpoint, handle) as endpoint:
        yield servers.Gcs(endpoint)


@pytest.fixture(params=["minio", "moto", "azurite", "gcs"])
def store(request):
    server = request.getfixturevalue(request.param)
    with gcs_with_conditions(server) if request.param == "gcs" else contextlib.nullcontext(server) as checked:
        yield checked


def use(monkeypatch, env):
    for name, value in env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def bucket(store, monkeypatch):
    use(monkeypatch, store.env)
    return store.new_bucket()


@pytest.fixture
def s3(minio, monkeypatch):
    use(monkeypatch, minio.env)
    return minio.new_bucket()


def copy(source, access="", kind="CSV FORMAT_OPTIONS ('header' = 'true', 'inferSchema' = 'true')"):
    return f"COPY INTO t FROM '{source}' {access} FILEFORMAT = {kind} {MERGE}"


def rows(first, count):
    return ("id,text\n" + "".join(f"{i},row {i * 7919 % 100003}\n" for i in range(first, first + count))).encode()


def assert_ids(lakeload, count):
    found = lakeload.sql("SELECT count(*) AS n, count(DISTINCT id) AS ids, max(id) + 1 AS end FROM t")
    assert found == [{"n": count, "ids": count, "end": count}]


def test_storage_contract(bucket):
    program = ROOT / "build/release/tests/unit/cloud_test"
    done = subprocess.run(
        [program],
        env=os.environ | {"LAKELOAD_TEST_BUCKET": bucket},
        capture_output=True,
        text=True,
        check=False,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_object_that_is_written_again_with_more_lines_gives_only_those(lakeload, store, bucket):
    for count in (10, 20_000, 20_000, 20_001):
        store.put(f"{bucket}/in/a.csv", rows(0, count))
        assert "changed" not in lakeload.load("t", f"{bucket}/in")
        assert_ids(lakeload, count)


def test_source_table_and_volume(lakeload, store, bucket):
    store.put(f"{bucket}/in/day=1/a b+c.csv", rows(0, 10))
    store.put(f"{bucket}/in/day=2/b.csv", rows(10, 10))
    store.put(f"{bucket}/in/_hidden/c.csv", rows(0, 10))
    lakeload.sql(
        f"CREATE EXTERNAL LOCATION l URL '{bucket}'; CREATE EXTERNAL VOLUME v LOCATION '{bucket}/in';"
        f"CREATE TABLE t (id INT, text STRING) PARTITIONED BY (text) LOCATION '{bucket}/t'"
    )
    assert inserted(lakeload, copy(f"{bucket}/in/")) == 20
    lakeload.write("new.csv", rows(20, 5))
    assert (
        inserted(
            lakeload, "PUT 'new.csv' INTO '/Volumes/main/default/v/day=3/new.csv';" + copy("/Volumes/main/default/v")
        )
        == 5
    )
    assert [row["name"] for row in lakeload.sql(f"LIST '{bucket}/in'")] == ["_hidden/", "day=1/", "day=2/", "day=3/"]
    assert lakeload.sql(f"SELECT count(*) AS n FROM read_files('{bucket}/in/day=[12]/*.csv')") == [{"n": 20}]
    store.put(f"{bucket}/in/day=2/b.csv", rows(10, 11))
    assert inserted(lakeload, copy(f"{bucket}/in")) == 0
    assert "changed" in lakeload.notices
    lakeload.sql("DELETE FROM t WHERE day = 3")
    assert_ids(lakeload, 20)
    keys = [key for key in store.objects(bucket) if key.startswith("t/")]
    assert not [key for key in keys if "_writing" in key or key.endswith(".tmp")]


def test_racing_loads(lakeload, store, bucket):
    for i in range(6):
        store.put(f"{bucket}/in/{i}.csv", rows(i * 10, 10))
    lakeload.sql(f"CREATE TABLE t LOCATION '{bucket}/t'")
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(lambda _: inserted(lakeload, copy(f"{bucket}/in")), range(3))) == 60
    assert_ids(lakeload, 60)


def test_a_stream_with_its_checkpoint_and_archive_in_a_bucket(lakeload, store, bucket):
    script = f"""
from lakeload.spark import spark
options = {{"format": "csv", "cleanSource": "MOVE", "cleanSource.retentionDuration": "0 days",
    "cleanSource.moveDestination": "{bucket}/done"}}
reader = spark.readStream.format("cloudFiles").options(**{{f"cloudFiles.{{k}}": v for k, v in options.items()}})
writer = reader.load("{bucket}/in").writeStream.option("checkpointLocation", "{bucket}/checkpoint")
writer.trigger(availableNow=True).start("{bucket}/t").awaitTermination()
"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    for name in ("0", "1", None):
        if name:
            store.put(f"{bucket}/in/{name}.csv", rows(int(name) * 5, 5))
        subprocess.run([sys.executable, "-c", script], cwd=lakeload.folder, env=env, check=True, timeout=120)
    assert lakeload.sql(f"SELECT count(*) AS n FROM delta.`{bucket}/t`") == [{"n": 10}]
    assert {key for key in store.objects(bucket) if key.endswith(".csv")} == {"done/0.csv", "done/1.csv"}


def test_more_than_a_page_and_more_than_a_part(lakeload, minio, s3):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: minio.put(f"{s3}/in/{i}.csv", rows(i, 1)), range(1100)))
    minio.put(f"{s3}/in/large.csv", rows(1100, 1_000_000))
    noise = [random.Random(i).randbytes(20_000) for i in range(1000)]
    pq.write_table(pa.table({"id": range(1_001_100, 1_002_100), "noise": noise}), parquet := io.BytesIO())
    minio.put(f"{s3}/typed/a.parquet", parquet.getvalue())
    lakeload.sql(
        f"CREATE TABLE t LOCATION '{s3}/t';" + copy(f"s3a{s3[2:]}/in") + ";" + copy(f"{s3}/typed", kind="PARQUET")
    )
    options = minio.env | {"AWS_ALLOW_HTTP": "true"}
    assert (
        DeltaTable(f"{s3}/t", storage_options=options)
        .to_pyarrow_table(filters=[("id", ">", 1_001_099)])
        .sort_by("id")["noise"]
        .to_pylist()
        == noise
    )
    write_deltalake(
        f"{s3}/t",
        pa.table({"id": pa.array([1_002_100], pa.int32())}),
        mode="append",
        schema_mode="merge",
        storage_options=options,
    )
    lakeload.sql(
        "SET spark.databricks.delta.retentionDurationCheck.enabled = false; OPTIMIZE t; VACUUM t RETAIN 0 HOURS"
    )
    assert inserted(lakeload, copy(f"{s3}/in")) == 0
    assert_ids(lakeload, 1_002_101)


def assert_no_secret(lakeload, outputs, secrets):
    stored = [path.read_bytes() for path in lakeload.warehouse.rglob("*") if path.is_file()]
    for text in [*stored, *(output.encode() for output in outputs)]:
        assert not any(secret.encode() in text for secret in secrets)


def test_inline_aws_keys(lakeload, minio, s3, monkeypatch):
    minio.put(f"{s3}/in/a.csv", rows(0, 3))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "ambient-and-wrong")
    keys = "WITH (CREDENTIAL (AWS_ACCESS_KEY = '{}', AWS_SECRET_KEY = '{}'))".format
    right = keys(servers.AWS_KEY, servers.AWS_SECRET)
    errors = [
        lakeload.error("CREATE TABLE t;" + copy(f"{s3}/in")),
        lakeload.error(copy(f"{s3}/in", keys(servers.AWS_KEY, "inline-and-wrong"))),
        lakeload.error(copy(f"{s3}/in/*.csv", right) + ";" + copy(f"{s3}/in")),
        lakeload.error(copy("s3://no-such-bucket/in", right)),
        lakeload.error(copy(f"{s3}/none", right)),
        lakeload.error(copy(f"{s3}/in", f"WITH (CREDENTIAL ('{servers.AWS_SECRET}' = 'x'))")),
        lakeload.error(copy(f"s3://key:{servers.AWS_SECRET}@bucket/in")),
    ]
    classes = ["CLOUD_ACCESS_DENIED"] * 3 + [
        "CLOUD_BUCKET_NOT_FOUND",
        "PATH_NOT_FOUND",
        "CREDENTIAL_SYNTAX",
        "INVALID_PATH",
    ]
    assert [name for name, error in zip(classes, errors, strict=True) if name not in error] == []
    assert_ids(lakeload, 3)
    assert_no_secret(lakeload, errors, [servers.AWS_SECRET, servers.AWS_KEY, "and-wrong"])


def test_inline_sas_token(lakeload, azurite, monkeypatch):
    use(monkeypatch, azurite.env)
    bucket, other = azurite.new_bucket(), azurite.new_bucket()
    azurite.put(f"{bucket}/in/a.csv", rows(0, 3))
    right, wrong = azurite.sas_token(bucket), azurite.sas_token(other)
    with_token = "WITH (CREDENTIAL (AZURE_SAS_TOKEN = '{}'))".format
    denied = lakeload.error("CREATE TABLE t;" + copy(f"{bucket}/in", with_token(wrong)))
    assert "CLOUD_ACCESS_DENIED" in denied
    assert "CLOUD_BUCKET_NOT_FOUND" in lakeload.error(copy(bucket.replace("//", "//no")))
    assert inserted(lakeload, copy(f"{bucket}/in", with_token("?" + right))) == 3
    assert_no_secret(lakeload, [denied], [token.split("sig=")[1][:12] for token in (right, wrong)])


def test_a_customer_s_key(lakeload, tmp_path, monkeypatch):
    with servers.minio(tmp_path / "minio", tls=True) as server:
        use(monkeypatch, server.env)
        bucket = server.new_bucket()
        server.put(f"{bucket}/in/a.csv", rows(0, 3), SSECustomerAlgorithm="AES256", SSECustomerKey=b"k" * 32)
        key = base64.b64encode(b"k" * 32).decode()
        error = lakeload.error("CREATE TABLE t;" + copy(f"{bucket}/in"))
        assert "a.csv" in error
        assert (
            inserted(lakeload, copy(f"{bucket}/in", f"WITH (ENCRYPTION (TYPE = 'AWS_SSE_C', MASTER_KEY = '{key}'))"))
            == 3
        )
        assert_no_secret(lakeload, [error], [key])


def test_a_store_that_ignores_conditions_is_only_a_source(lakeload, gcs, monkeypatch):
    use(monkeypatch, gcs.env)
    bucket = gcs.new_bucket()
    gcs.put(f"{bucket}/in/a.csv", rows(0, 3))
    assert "CLOUD_CONDITIONAL_PUT_UNSUPPORTED" in lakeload.error(f"CREATE TABLE t LOCATION '{bucket}/t'")
    assert list(gcs.objects(bucket)) == ["in/a.csv"]
    assert inserted(lakeload, "CREATE TABLE t;" + copy(f"{bucket}/in")) == 3
    assert "CLOUD_BUCKET_NOT_FOUND" in lakeload.error(copy("gs://no-such-bucket/in"))


def test_throttling_and_dropped_connections(lakeload, store, bucket, monkeypatch):
    chance = random.Random(1)
    spoilt = []

    def handle(exchange):
        fault = chance.choice(["throttle", "lose request", "lose reply", "cut reply", *[None] * 16])
        spoilt.append(fault)
        if fault == "throttle":
            return exchange.reply(503, body=b"<Error><Code>SlowDown</Code></Error>")
        reply = exchange.forward() if fault != "lose request" else None
        return (
            exchange.drop()
            if fault in ("lose request", "lose reply")
            else exchange.reply(*reply, cut=fault is not None)
        )

    with proxy(store.endpoint, handle) as endpoint:
        use(monkeypatch, through(store.env, store, endpoint))
        lakeload.sql(f"CREATE TABLE t LOCATION '{bucket}/t'")
        for i in range(4):
            store.put(f"{bucket}/in/{i}.csv", rows(i * 100, 100))
            assert inserted(lakeload, copy(f"{bucket}/in")) == 100
        assert_ids(lakeload, 400)
    assert len(set(spoilt)) == 5


def test_a_commit_whose_reply_is_lost_and_a_server_that_is_gone(lakeload, minio, s3, monkeypatch):
    lost = []

    def handle(exchange):
        reply = exchange.forward()
        if (
            exchange.command == "PUT"
            and exchange.path.endswith("1.json")
            and "_delta_log" in exchange.path
            and not lost
        ):
            lost.append(exchange.path)
            return exchange.drop()
        return exchange.reply(*reply)

    minio.put(f"{s3}/in/a.csv", rows(0, 3))
    with proxy(minio.endpoint, handle) as endpoint:
        use(monkeypatch, through(minio.env, minio, endpoint))
        assert inserted(lakeload, f"CREATE TABLE t LOCATION '{s3}/t';" + copy(f"{s3}/in")) == 3
        assert lost and len(lakeload.sql("DESCRIBE HISTORY t")) == 2
    assert "CLOUD_STORAGE_UNAVAILABLE" in lakeload.error(copy(f"{s3}/in"))


def test_an_object_that_is_replaced_during_the_read_waits(lakeload, minio, s3, monkeypatch):
    def handle(exchange):
        if exchange.command == "GET" and re.match(r"bytes=[1-9]", exchange.headers.get("Range", "")):
            minio.put(f"{s3}/in/a.csv", rows(0, 7))
        exchange.reply(*exchange.forward())

    minio.put(f"{s3}/in/a.csv", rows(100, 500_000))
    minio.put(f"{s3}/in/b.csv", rows(7, 3))
    with proxy(minio.endpoint, handle) as endpoint:
        use(monkeypatch, through(minio.env, minio, endpoint))
        assert inserted(lakeload, "CREATE TABLE t;" + copy(f"{s3}/in")) == 3
        assert inserted(lakeload, copy(f"{s3}/in")) == 7
    assert_ids(lakeload, 10)


def test_a_notebook_moves_files_in_a_mounted_bucket(lakeload, bucket):
    lakeload.write("local/deep/a b.csv", "id\n1\n")
    lakeload.write(
        "n.py",
        """fs = dbutils.fs
fs.cp("local", "/mnt/b/in", True)
fs.put("/mnt/b/in/c.csv", "id\\n2\\n")
fs.put("/mnt/b/inner.csv", "kept")
fs.mv("/mnt/b/in", "/mnt/b/moved", True)
print([file.name for file in fs.ls("/mnt/b/moved")], spark.read.csv("/mnt/b/moved", header=True).count())
fs.cp("/mnt/b/moved", "back", True)
print(fs.rm("/mnt/b/in", True), fs.rm("/mnt/b/moved", True), [file.name for file in fs.ls("/mnt/b")])
print(fs.head("/mnt/b/inner.csv", 3))
fs.put("/mnt/b/inner.csv", "other")""",
    )
    shown = lakeload.printed("run", "n.py", "--mount", f"/mnt/b={bucket}", status=1)
    assert "['c.csv', 'deep/'] 2\nFalse True ['inner.csv']\nkep\n" in shown
    assert "n.py, line 10" in shown
    assert (lakeload.folder / "back/deep/a b.csv").read_text() == "id\n1\n"
