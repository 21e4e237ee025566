"""read_kinesis and format("kinesis") against kinesalite, behind a proxy where it lacks one of the service's habits."""

import contextlib
import datetime
import email.utils
import hashlib
import itertools
import json
import os
import random
import re
import socket
import time

import pytest
import servers
from conftest import ROOT
from deltalake import DeltaTable
from postgres import literal
from proxy import proxy
from servers import AWS_KEY, AWS_SECRET, S3, free_port, new_name
from waiting import eventually, refresh_until_commit

NUMBER = "CAST(CAST(data AS STRING) AS INT) AS n"
# By aws-kinesis-agg 4.2.8: 1 and 3 under the key a, and 2 under é with an explicit hash key.
AGGREGATE = bytes.fromhex(
    "f3899ac20a01610a02c3a91201371a0508001a01311a07080110001a01321a0508001a01332199fc99225c222e1173c5abe1f0bfb5"
)


class Stream:
    def __init__(self, endpoint, shards=1, name=None):
        self.endpoint, self.name, self.client = endpoint, name or new_name(), S3(endpoint).connect("kinesis")
        self.create(shards)

    def create(self, shards):
        self.client.create_stream(StreamName=self.name, ShardCount=shards)
        self.await_active()

    def await_active(self):
        describe = self.client.describe_stream
        eventually(lambda: describe(StreamName=self.name)["StreamDescription"]["StreamStatus"] == "ACTIVE")

    def put(self, values, key=str):
        for some in itertools.batched(values, 500):
            records = [{"Data": v if isinstance(v, bytes) else str(v), "PartitionKey": key(v)[:99]} for v in some]
            assert not self.client.put_records(StreamName=self.name, Records=records).get("FailedRecordCount")

    def open_shards(self):
        shards = self.client.list_shards(StreamName=self.name)["Shards"]
        shards = [shard for shard in shards if "EndingSequenceNumber" not in shard["SequenceNumberRange"]]
        return sorted(shards, key=lambda shard: int(shard["HashKeyRange"]["StartingHashKey"]))

    def split(self):
        shard = self.open_shards()[0]
        middle = sum(map(int, shard["HashKeyRange"].values())) // 2
        self.client.split_shard(StreamName=self.name, ShardToSplit=shard["ShardId"], NewStartingHashKey=str(middle))
        self.await_children()

    def merge(self):
        one, other = (shard["ShardId"] for shard in self.open_shards()[-2:])
        self.client.merge_shards(StreamName=self.name, ShardToMerge=one, AdjacentShardToMerge=other)
        self.await_children()

    def await_children(self):
        self.await_active()
        # For a second, kinesalite dates a new shard's records ahead, and a refresh ends at those after its start.
        time.sleep(1)

    def call(self, **options):
        given = {"streamName": self.name, "endpoint": self.endpoint, "minFetchPeriod": "5ms"} | options
        return f"read_kinesis({', '.join(f'{k} => {literal(v)}' for k, v in given.items() if v is not None)})"

    def refresh(self, **options):
        source = self.call(**{"initialPosition": "trim_horizon"} | options)
        return f"CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM STREAM {source}"


@pytest.fixture(scope="module")
def kinesalite(tmp_path_factory):
    with servers.kinesalite(tmp_path_factory.mktemp("kinesalite")) as endpoint:
        yield endpoint


@pytest.fixture
def stream(kinesalite):
    return Stream(kinesalite, 2)


def numbers(lakeload, relation="t", *args):
    return [row["n"] for row in lakeload.sql(f"SELECT {NUMBER} FROM {relation} ORDER BY n", *args)]


def operation(exchange):
    return exchange.headers["X-Amz-Target"].split(".")[1]


def refuse(exchange, code, message="", status=400):
    exchange.reply(status, body=json.dumps({"__type": code, "message": message}).encode())


def test_columns(lakeload, stream):
    before = time.time()
    stream.put([b"\xff\x00", b""], key=lambda _: "clé")
    query = "SELECT *, hex(data) AS hex, CAST(approximateArrivalTimestamp AS DOUBLE) AS at"
    rows = lakeload.sql(f"{query} FROM {stream.call()} ORDER BY sequenceNumber")
    assert [(row["partitionKey"], row["hex"], row["stream"]) for row in rows] == [
        ("clé", "FF00", stream.name),
        ("clé", "", stream.name),
    ]
    assert " ".join(rows[0]) == "partitionKey data stream shardId sequenceNumber approximateArrivalTimestamp hex at"
    assert before - 1 < rows[0]["at"] < time.time()
    assert lakeload.rows(f"SELECT count(*) FROM {stream.call()}") == [(2,)]


def test_aggregates_are_taken_apart_and_lookalikes_are_not(lakeload, stream):
    damaged = AGGREGATE[:-1] + bytes([AGGREGATE[-1] ^ 1])
    no_protobuf = AGGREGATE[:4] + b"\x1a\x7f" + hashlib.md5(b"\x1a\x7f").digest()
    stream.put([AGGREGATE, damaged, no_protobuf], key=lambda _: "outer")
    lakeload.sql(stream.refresh(maxRecordsPerFetch=1))
    rows = DeltaTable(lakeload.location("t")).to_pyarrow_table().to_pylist()
    assert sorted((row["partitionKey"], row["data"]) for row in rows) == sorted(
        [("a", b"1"), ("é", b"2"), ("a", b"3"), ("outer", damaged), ("outer", no_protobuf)]
    )
    assert len({row["sequenceNumber"] for row in rows}) == 3


@pytest.mark.parametrize("server", ["kinesalite", "moto"])
def test_where_a_stream_starts(lakeload, request, server):
    """Only moto tells how far behind a reader is, which makes that jump to the time."""
    found = request.getfixturevalue(server)
    stream = Stream(getattr(found, "endpoint", found), 2)
    stream.put(range(5))
    time.sleep(0.1)
    stream.put(range(5, 10))
    time.sleep(0.1)
    start = json.dumps({"at_timestamp": str(datetime.datetime.now(datetime.UTC))})
    lakeload.sql(stream.refresh(initialPosition=None))
    assert numbers(lakeload) == []
    stream.put(range(10, 20))
    lakeload.sql("REFRESH STREAMING TABLE t")
    assert numbers(lakeload) == numbers(lakeload, stream.call(initialPosition=start)) == list(range(10, 20))
    assert numbers(lakeload, stream.call(initialPosition='{"at_timestamp": "2999-01-01"}')) == []
    history = lakeload.sql("DESCRIBE HISTORY t")
    lakeload.sql("REFRESH STREAMING TABLE t")
    assert lakeload.sql("DESCRIBE HISTORY t") == history


def test_a_start_as_databricks_spells_it(lakeload, stream):
    stream.put([1])
    pacific = datetime.timezone(datetime.timedelta(hours=-7))
    for minutes, expected in ((-10, [1]), (10, [])):
        at = datetime.datetime.now(pacific) + datetime.timedelta(minutes=minutes)
        for start in (
            {"at_timestamp": f"{at:%m/%d/%Y %H:%M:%S} PDT"},
            {"at_timestamp": f"{at:%Y/%d/%m %H:%M} PDT", "format": "yyyy/dd/MM HH:mm ZZZ"},
            {"format": "dd.MM.yyyy HH:mm ZZZ", "at_timestamp": f"{at:%d.%m.%Y %H:%M %z}"},
        ):
            assert numbers(lakeload, stream.call(initialPosition=json.dumps(start))) == expected


def test_a_key_stays_in_order_through_splits_and_merges(lakeload, stream):
    for step, reshard in enumerate((stream.split, stream.merge, stream.split, stream.merge, stream.merge)):
        stream.put(range(100 * step, 100 * step + 100), key=lambda n: str(n % 10))
        if step == 0:
            lakeload.sql(stream.refresh(maxRecordsPerFetch=30, maxFetchDuration="1ms"))
        reshard()
    stream.put(range(500, 600), key=lambda n: str(n % 10))
    lakeload.sql("REFRESH STREAMING TABLE t")
    assert numbers(lakeload) == numbers(lakeload, stream.call()) == list(range(600))
    table = DeltaTable(lakeload.location("t"))
    for version in range(1, table.version()):
        table.load_as_version(version)
        loaded = {int(data) for data in table.to_pyarrow_table()["data"].to_pylist()}
        assert all(n < 10 or n - 10 in loaded for n in loaded)


def test_each_record_once_under_kills_rivals_and_resharding(lakeload, stream):
    lakeload.sql(stream.refresh(maxRecordsPerFetch=25, maxFetchDuration="1ms"))
    log, chance, total = lakeload.location("t") / "_delta_log", random.Random(1), 0

    kills = 0
    with contextlib.ExitStack() as stack:
        for step in range(25):
            stream.put(range(total, total := total + 300))
            if step % 6 == 3:
                stream.split() if step % 12 == 3 else stream.merge()
            run = refresh_until_commit(lakeload, log, stack)
            time.sleep(chance.uniform(0, 0.02))
            assert not run.poll(), run.stderr.read()
            kills += run.poll() is None
            run.kill()
            run.communicate()
        rival = refresh_until_commit(lakeload, log, stack)
        lakeload.sql("REFRESH STREAMING TABLE t")
        assert (rival.communicate()[1], rival.returncode) == ("", 0)
    assert kills >= 20
    assert sorted(map(int, DeltaTable(log.parent).to_pyarrow_table()["data"].to_pylist())) == list(range(total))


def test_throttling_expiry_empty_pages_and_broken_replies(lakeload, stream):
    stream.put(range(1000))
    chance, met = random.Random(2), set()

    def spoil(exchange):
        fetches = operation(exchange) == "GetRecords"
        met.add(fault := chance.randrange(14) if fetches else chance.choice([0, 9, 9]))
        if fault == 0:
            refuse(exchange, "ProvisionedThroughputExceededException" if fetches else "LimitExceededException")
        elif fault == 1:
            refuse(exchange, "ExpiredIteratorException")
        elif fault == 2:
            refuse(exchange, "InternalFailure", status=500)
        elif fault == 3:
            same = json.loads(exchange.body)["ShardIterator"]
            page = {"Records": [], "NextShardIterator": same, "MillisBehindLatest": 5000}
            exchange.reply(200, body=json.dumps(page).encode())
        else:
            exchange.reply(*exchange.forward(), cut=fault == 4)

    with proxy(stream.endpoint, spoil) as endpoint:
        lakeload.sql(stream.refresh(endpoint=endpoint, maxRecordsPerFetch=10))
    assert met >= set(range(5))
    assert numbers(lakeload) == list(range(1000))


def test_a_gap_that_retention_may_have_left_is_an_error(lakeload, kinesalite):
    stream, gone, hours = Stream(kinesalite), set(), 0

    def later(exchange):
        status, _, body = exchange.forward()
        reply = json.loads(body)
        if "Records" in reply:
            reply["Records"] = [record for record in reply["Records"] if record["PartitionKey"] not in gone]
        date = email.utils.formatdate(time.time() + 3600 * hours, usegmt=True)
        exchange.reply(status, [("Date", date)], json.dumps(reply).encode())

    stream.put([1])
    with proxy(kinesalite, later) as endpoint:
        lakeload.sql(stream.refresh(endpoint=endpoint))
        stream.put([2])
        # The last loaded record is still there, which proves that none after it is gone.
        hours = 25
        lakeload.sql("REFRESH STREAMING TABLE t")
        stream.put([3, 4])
        hours, gone = 50, {"1", "2", "3"}
        assert "KINESIS_DATA_LOSS" in lakeload.error("REFRESH STREAMING TABLE t")
        lakeload.sql(stream.refresh(endpoint=endpoint, failOnDataLoss="false"))
        assert "are gone" in lakeload.notices
    assert numbers(lakeload) == [1, 2, 4]


def test_a_stream_that_was_made_again(lakeload, stream):
    stream.put([1])
    lakeload.sql(stream.refresh())
    stream.client.delete_stream(StreamName=stream.name)
    eventually(lambda: stream.name not in stream.client.list_streams(Limit=1000)["StreamNames"])
    assert "KINESIS_STREAM_NOT_FOUND" in lakeload.error("REFRESH STREAMING TABLE t")
    time.sleep(1)
    stream.create(1)
    stream.put([2])
    assert "KINESIS_DATA_LOSS" in lakeload.error("REFRESH STREAMING TABLE t")
    lakeload.sql(stream.refresh(failOnDataLoss="false"))
    assert numbers(lakeload) == [1, 2]


def test_a_second_stream_is_read_from_its_beginning(lakeload, stream):
    other = Stream(stream.endpoint)
    stream.put([1])
    other.put([2])
    lakeload.sql(stream.refresh())
    lakeload.sql(stream.refresh(streamName=f"{stream.name}, {other.name}"))
    assert numbers(lakeload) == [1, 2]


def test_a_refusal_or_no_server_is_a_quick_error_without_secrets(lakeload, stream):
    def deny(exchange):
        refuse(exchange, "InvalidSignatureException", str(exchange.headers))

    keys = {"awsAccessKey": "hush-key", "awsSecretKey": "hush-secret", "awsSessionToken": "hush-token"}
    with proxy(stream.endpoint, deny) as denying, socket.create_server(("127.0.0.1", 0)) as silent:
        for endpoint, expected in (
            (denying, "Check the keys"),
            (f"http://127.0.0.1:{free_port()}", "KINESIS_UNAVAILABLE"),
            (f"http://127.0.0.1:{silent.getsockname()[1]}", "KINESIS_UNAVAILABLE"),
        ):
            error = lakeload.error(f"SELECT * FROM {stream.call(endpoint=endpoint, **keys)}", timeout=25)
            assert expected in error
            assert "hush" not in error


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"streamName": None}, "Name the stream"),
        ({"streamName": "a/b"}, "cannot be the name"),
        ({"streamNam": "a"}, "Did you mean"),
        ({"initialPosition": "latest"}, "Only a STREAM"),
        ({"initialPosition": "at_timestamp"}, '{"at_timestamp"'),
        ({"consumerMode": "efo"}, "fan-out"),
        ({"maxRecordsPerFetch": "10001"}, "1 to 10000"),
        ({"minFetchPeriod": "soon"}, "not a time"),
        ({"region": "example.com/"}, "like eu-west-1"),
        ({"awsAccessKey": "a"}, "Give both"),
    ],
)
def test_wrong_options(lakeload, stream, options, expected):
    assert expected in lakeload.error(f"SELECT * FROM {stream.call(**options)}")


def test_connections_are_granted_and_keep_their_secrets(lakeload, stream):
    stream.put([1])
    keys = f"awsAccessKey '{AWS_KEY}', awsSecretKey '{AWS_SECRET}'"
    create = f"CREATE CONNECTION k TYPE kinesis OPTIONS (endpoint '{stream.endpoint}', {keys})"
    lakeload.sql(f"{create}; CREATE USER ann; GRANT CREATE CONNECTION ON METASTORE TO ann")
    named = stream.call(connection="k", endpoint=None)
    for source in (named, stream.call(), stream.call(endpoint=None)):
        assert "PERMISSION_DENIED" in lakeload.error(f"SELECT * FROM {source}", "--as", "ann")
    for own in (create.replace(" k ", " own "), "CREATE CONNECTION own TYPE kinesis OPTIONS (region 'us-east-1')"):
        assert "PERMISSION_DENIED" in lakeload.error(own, "--as", "ann")
    lakeload.sql("GRANT USE CONNECTION ON CONNECTION k TO ann")
    assert numbers(lakeload, named, "--as", "ann") == [1]
    assert "for the connection to say" in lakeload.error(f"SELECT * FROM {stream.call(connection='k')}", "--as", "ann")
    assert "SECRET_IN_DEFINITION" in lakeload.error(stream.refresh(awsAccessKey=AWS_KEY, awsSecretKey=AWS_SECRET))
    lakeload.sql(stream.refresh(connection="k", endpoint=None))
    assert AWS_SECRET not in str(lakeload.sql("DESCRIBE CONNECTION k; SHOW CONNECTIONS; DESCRIBE HISTORY t"))
    files = [path for path in lakeload.warehouse.rglob("*") if path.is_file() and "secrets" not in path.name]
    assert not [path for path in files if AWS_SECRET.encode() in path.read_bytes()]


def test_a_role_signs_the_requests(lakeload, stream, moto):
    signers = set()

    def note(exchange):
        signers.add(re.search("Credential=([^/]*)", exchange.headers["Authorization"])[1])
        exchange.reply(*exchange.forward())

    stream.put([1])
    with proxy(stream.endpoint, note) as endpoint:
        role = {"roleArn": "arn:aws:iam::123456789012:role/reader", "stsEndpoint": moto.endpoint}
        assert numbers(lakeload, stream.call(endpoint=endpoint, **role)) == [1]
    assert [signer[:4] for signer in signers] == ["ASIA"]


def test_a_waiting_stream_follows_a_split(spark, stream):
    options = {"streamName": stream.name, "endpoint": stream.endpoint, "initialPosition": "earliest"}
    writer = spark.readStream.format("kinesis").options(**options).load().selectExpr(NUMBER).writeStream
    query = writer.option("checkpointLocation", "checkpoint").toTable("t")
    for step in range(2):
        stream.put(range(20 * step, 20 * step + 20))
        eventually(lambda: query.exception() or query.lastProgress)
        eventually(lambda step=step: query.exception() or spark.table("t").count() >= 20 * step + 20)
        stream.split()
    query.stop()
    assert sorted(row.n for row in spark.table("t").collect()) == list(range(40))


def test_the_page(lakeload, spark, kinesalite, monkeypatch):
    Stream(kinesalite, name="events").put([json.dumps({"id": i, "kind": "click"}) for i in range(3)])
    monkeypatch.setitem(os.environ, "AWS_ENDPOINT_URL_KINESIS", kinesalite)
    page = (ROOT / "docs/kinesis.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(sql|python)[^\n]*\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        lakeload.sql(block) if language == "sql" else exec(block, {"spark": spark})
    assert lakeload.rows("SELECT id, kind FROM events") == [(i, "click") for i in range(3)]
    assert spark.table("clicks").count() == 3
