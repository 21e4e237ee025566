"""read_kafka and format("kafka") against a real broker."""

import contextlib
import ctypes
import itertools
import json
import os
import random
import re
import socket
import subprocess
import sys
import threading
import time

import pytest
from confluent_kafka import Producer
from conftest import ROOT
from deltalake import DeltaTable
from kafka_broker import PASSWORD, PLAIN_MODULE, SCRAM_MODULE, STORE_PASSWORD, USER
from servers import CACHE, free_port
from waiting import eventually, refresh_until_commit

pytestmark = pytest.mark.xdist_group("kafka")

NUMBER = "CAST(CAST(value AS STRING) AS INT) AS n"


@pytest.fixture(scope="module")
def small(broker):
    """0 to 4 in partition 0 and 10 to 14 in partition 1. Record i of each has the time 1000 * (i + 1) ms."""
    topic = broker.create_topic(partitions=2)
    producer = broker.producer()
    for partition, i in itertools.product(range(2), range(5)):
        producer.produce(topic, str(10 * partition + i), partition=partition, timestamp=1000 * (i + 1))
    assert producer.flush(60) == 0
    return topic


def literal(value):
    text = json.dumps(value) if isinstance(value, dict | bool) else str(value)
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def call(address, options=(), **more):
    given = ({"bootstrapServers": address} if address else {}) | dict(options) | more
    return f"read_kafka({', '.join(f'`{key}` => {literal(value)}' for key, value in given.items())})"


def numbers(lakeload, relation, *args):
    return [row["n"] for row in lakeload.sql(f"SELECT {NUMBER} FROM {relation} ORDER BY n", *args)]


def stream(broker, **options):
    source = call(broker.address, {"startingOffsets": "earliest"} | options)
    return f"CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM STREAM {source}"


def refreshed(lakeload, statement):
    lakeload.sql(statement)
    notices = lakeload.notices
    found = numbers(lakeload, "t")
    lakeload.notices = notices
    return found


def login(module=PLAIN_MODULE, password=PASSWORD, protocol="SASL_PLAINTEXT"):
    return {
        "kafka.security.protocol": protocol,
        "kafka.sasl.mechanism": "PLAIN" if module == PLAIN_MODULE else "SCRAM-SHA-512",
        "kafka.sasl.jaas.config": f'kafkashaded.{module} required username="{USER}" password="{password}";',
    }


def create_connection(name, options):
    pairs = ", ".join(f"{literal(key)} = {literal(value)}" for key, value in options.items())
    return f"CREATE CONNECTION {name} TYPE kafka OPTIONS ({pairs})"


def test_columns_nulls_and_headers(lakeload, broker):
    topic = broker.create_topic()
    broker.send(topic, [b"\xff\x00"], key=b"k", timestamp=1_700_000_000_123, headers=[("h", b"1"), ("h", None)])
    broker.send(topic, [None], key=b"", timestamp=1)
    broker.send(topic, [b""], timestamp=1)
    source = call(broker.address, subscribe=topic, includeHeaders=True)
    types = lakeload.sql(f"CREATE TABLE t AS SELECT * FROM {source}; DESCRIBE t")
    assert ", ".join(f"{row['col_name']} {row['data_type']}" for row in types if "col_name" in row) == (
        "key binary, value binary, topic string, partition int, offset bigint, timestamp timestamp, "
        "timestampType int, headers array<struct<key:string,value:binary>>"
    )
    rows = DeltaTable(lakeload.location("t")).to_pyarrow_table().to_pylist()
    assert [(row["key"], row["value"], row["offset"], row["headers"]) for row in rows] == [
        (b"k", b"\xff\x00", 0, [{"key": "h", "value": b"1"}, {"key": "h", "value": None}]),
        (b"", None, 1, None),
        (None, b"", 2, None),
    ]
    assert (rows[0]["topic"], rows[0]["partition"], rows[0]["timestampType"]) == (topic, 0, 0)
    assert rows[0]["timestamp"].timestamp() == 1_700_000_000.123
    plain = call(broker.address, subscribe=topic)
    assert lakeload.sql(f"SELECT count(*) AS n, count(headers) AS h FROM {plain}") == [{"n": 3, "h": 0}]
    assert lakeload.notices == ""


def test_codecs_and_a_record_larger_than_a_fetch(lakeload, broker):
    topic = broker.create_topic(message_timestamp_type="LogAppendTime")
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        broker.send(topic, ["x" * 100] * 10, codec=codec)
    broker.send(topic, ["y" * 12_000_000])
    query = "SELECT count(*) AS n, sum(length(value)) AS size, min(timestampType) AS kind"
    assert lakeload.sql(f"{query} FROM {call(broker.address, subscribe=topic)}") == [
        {"n": 41, "size": 12_004_000, "kind": 1}
    ]


def test_bounds_of_a_batch_read(lakeload, broker, small):
    def read(**options):
        return numbers(lakeload, call(broker.address, subscribe=small, **options))

    assert read(startingOffsets={small: {0: 3, 1: -2}}, endingOffsets={small: {0: -1, 1: 2}}) == [3, 4, 10, 11]
    assert read(startingTimestamp=2500, endingTimestamp=5000) == [2, 3, 12, 13]
    assert read(startingOffsetsByTimestamp={small: {0: 5000, 1: 4000}}, endingTimestamp=9000) == [4, 13, 14]
    assert read(startingTimestamp=9000, startingOffsetsByTimestampStrategy="latest") == []
    assert read(endingOffsets={small: {0: 9, 1: 0}}, failOnDataLoss=False) == [0, 1, 2, 3, 4]
    assert numbers(lakeload, call(broker.address, assign={small: [1]})) == [10, 11, 12, 13, 14]
    for options, message in (
        ({"subscribe": small, "startingTimestamp": 9000}, "KAFKA_NO_OFFSET_FOR_TIMESTAMP"),
        ({"subscribe": small, "startingOffsets": {small: {0: 1}}}, f"lacks {small}-1"),
        ({"subscribe": small, "endingOffsets": {small: {0: 9, 1: 0}}}, "ends at offset 5, before 9"),
        ({"subscribe": small, "startingTimestamp": 3000, "endingTimestamp": 1000}, "after its end"),
        ({"subscribe": "absent"}, "has no topic 'absent'"),
        ({"assign": {small: [2]}}, f"has no partition {small}-2"),
    ):
        assert message in lakeload.error(f"SELECT * FROM {call(broker.address, options)}")


def test_a_query_may_read_a_topic_twice_or_in_part(lakeload, broker, small):
    source = call(broker.address, subscribe=small)
    query = f"WITH k AS (SELECT * FROM {source}) SELECT count(*) AS n FROM k a JOIN k b USING (offset)"
    assert lakeload.sql(query) == [{"n": 20}]
    assert len(lakeload.sql(f"SELECT offset FROM {source} LIMIT 3")) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"startingOffset": "earliest"}, "Did you mean `startingOffsets`"),
        ({"kafka.security.protocl": "SSL"}, "kafka.security.protocol"),
        ({"security.protocol": "SSL"}, "kafka.security.protocol"),
        ({"startingOffsets": "latest"}, "Only a stream"),
        ({"endingOffsets": "earliest"}, "cannot end at the earliest"),
        ({"assign": '{"t": [0]}'}, "Give one of"),
        ({"maxOffsetsPerTrigger": 0}, "at least 1"),
        ({"subscribe": "t" * 250}, "cannot be the name of a topic"),
        ({"kafka.client.id": "c" * 250}, "at most 249"),
        ({"kafka.auto.offset.reset": "earliest"}, "Use startingOffsets"),
        ({"kafka.sasl.kerberos.kinit.cmd": "true"}, "is not supported"),
        ({"kafka.plugin.library.paths": "none"}, "loads no code"),
        ({"kafka.isolation.level": "some"}, "kafka.isolation.level is wrong"),
        ({"kafka.security.protocol": "SASL_SSL", "kafka.sasl.mechanism": "GSSAPI"}, "not supported"),
        (login() | {"kafka.security.protocol": "PLAINTEXT"}, "SASL_SSL or SASL_PLAINTEXT"),
        (login(password=PASSWORD + '" x'), "must be one entry"),
    ],
)
def test_wrong_options(lakeload, options, message):
    error = lakeload.error(f"SELECT * FROM {call('127.0.0.1:1', {'subscribe': 't'} | options)}")
    assert message in error
    assert PASSWORD not in error


def test_a_stream_takes_new_records_and_partitions(lakeload, broker):
    topic = broker.create_topic()
    statement = stream(broker, subscribe=topic, maxOffsetsPerTrigger=4)
    assert refreshed(lakeload, statement) == []
    broker.send(topic, range(10))
    assert refreshed(lakeload, statement) == list(range(10))
    table = DeltaTable(lakeload.location("t"))
    assert sorted(table.get_add_actions().column("num_records").to_pylist()) == [2, 4, 4]
    lakeload.sql(statement)
    assert DeltaTable(lakeload.location("t")).version() == table.version()
    broker.grow_topic(topic, 2)
    broker.send(topic, [10, 11], partition=1)
    assert refreshed(lakeload, statement) == list(range(12))
    broker.expire(topic, 0, 8)
    assert refreshed(lakeload, "REFRESH STREAMING TABLE t FULL") == [8, 9, 10, 11]


def test_latest_is_fixed_at_the_first_start_and_a_pattern_finds_new_topics(lakeload, broker):
    first = broker.create_topic()
    broker.send(first, [0])
    statement = stream(broker, subscribePattern=f"{first}(-\\d)?", startingOffsets="latest")
    assert refreshed(lakeload, statement) == []
    broker.send(first, [1])
    broker.send(broker.create_topic(f"{first}-2"), [2])
    broker.send(broker.create_topic(f"{first}-other"), [3])
    assert refreshed(lakeload, statement) == [1, 2]


def test_offsets_lost_to_retention(lakeload, broker):
    topic = broker.create_topic()
    broker.send(topic, [0, 1])
    lakeload.sql(stream(broker, subscribe=topic))
    broker.send(topic, [2, 3, 4, 5])
    broker.expire(topic, 0, 4)
    lost = f"The offsets 2 to 3 of {topic}-0 are gone"
    assert f"[KAFKA_DATA_LOSS] {lost}" in lakeload.error("REFRESH STREAMING TABLE t")
    assert refreshed(lakeload, stream(broker, subscribe=topic, failOnDataLoss=False)) == [0, 1, 4, 5]
    assert lakeload.notices.count(lost) == 1
    assert refreshed(lakeload, stream(broker, subscribe=topic)) == [0, 1, 4, 5]


def test_a_topic_that_is_deleted_and_made_again(lakeload, broker):
    topic = broker.create_topic()
    broker.send(topic, [0, 1])
    lakeload.sql(stream(broker, subscribe=topic))
    broker.delete_topic(topic)
    assert "KAFKA_DATA_LOSS" in lakeload.error("REFRESH STREAMING TABLE t")
    # More records than before, so that the offsets alone look right.
    broker.send(broker.create_topic(topic), [2, 3, 4])
    assert "another of that name" in lakeload.error("REFRESH STREAMING TABLE t")
    assert refreshed(lakeload, stream(broker, subscribe=topic, failOnDataLoss=False)) == [0, 1, 2, 3, 4]


def test_transactions(lakeload, broker):
    topic = broker.create_topic()
    producer = broker.producer(transactional_id=topic)
    producer.init_transactions(60)
    for value, end in (("0", producer.commit_transaction), ("1", producer.abort_transaction), ("2", None)):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(60)
        if end:
            end(60)
    statement = stream(broker, subscribe=topic, maxOffsetsPerTrigger=1)
    assert refreshed(lakeload, statement) == [0]
    assert numbers(lakeload, call(broker.address, {"kafka.isolation.level": "read_uncommitted"}, subscribe=topic)) == [
        0,
        1,
        2,
    ]
    producer.commit_transaction(60)
    eventually(lambda: refreshed(lakeload, statement) != [0])
    assert refreshed(lakeload, statement) == [0, 2]


def test_gaps_from_compaction(lakeload, broker):
    topic = broker.create_topic(cleanup_policy="compact", segment_ms="1", min_cleanable_dirty_ratio="0")
    broker.send(topic, [0], key="first", timestamp=1000)
    broker.send(topic, range(1, 9), key="same", timestamp=2000)
    broker.send(topic, [9], key="last", timestamp=3000)
    eventually(lambda: len(numbers(lakeload, call(broker.address, subscribe=topic))) == 3)
    assert refreshed(lakeload, stream(broker, subscribe=topic, maxOffsetsPerTrigger=3)) == [0, 8, 9]


def test_a_backlog_takes_flat_memory(lakeload, broker):
    topic = broker.create_topic()

    chance = random.Random(1)

    def megabytes_after(count):
        broker.send(topic, (chance.randbytes(250) * 8 for _ in range(count)), codec="lz4")
        query = f"INSERT OVERWRITE t SELECT offset, length(value) FROM {call(broker.address, subscribe=topic)}"
        command = [sys.executable, ROOT / "bench/measure.py", "env", "LAKELOAD_THREADS=2", *lakeload.command(query)]
        return float(subprocess.check_output(command).split()[1])

    lakeload.sql("CREATE TABLE t (n BIGINT, size INT)")
    assert megabytes_after(50_000) + 150 > megabytes_after(250_000)
    assert lakeload.sql("SELECT count(*) AS n, count(DISTINCT n) AS once FROM t") == [{"n": 300_000, "once": 300_000}]


def test_each_record_once_under_kills_rivals_and_a_restart(lakeload, broker):
    topic = broker.create_topic(partitions=3)
    statement = stream(broker, subscribe=topic, maxOffsetsPerTrigger=240)
    lakeload.sql(statement)
    log = lakeload.location("t") / "_delta_log"
    for partition in range(3):
        broker.send(topic, range(partition, 30_000, 3), partition=partition)

    chance = random.Random(1)
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            run = refresh_until_commit(lakeload, log, stack)
            time.sleep(chance.uniform(0, 0.02))
            assert run.poll() is None, run.stderr.read()
            run.kill()
            run.communicate()
        survivor = refresh_until_commit(lakeload, log, stack)
        broker.kill()
        assert survivor.poll() is None
        broker.start()
        broker.send(topic, range(30_000, 31_000))
        lakeload.sql("REFRESH STREAMING TABLE t")
        assert (survivor.communicate()[1], survivor.returncode) == ("", 0)
    values = DeltaTable(log.parent).to_pyarrow_table()["value"].to_pylist()
    assert sorted(map(int, values)) == list(range(31_000))


def test_servers_that_refuse_or_stay_silent(lakeload):
    error = lakeload.error(f"SELECT * FROM {call(f'127.0.0.1:{free_port()}', subscribe='t')}")
    assert error.startswith("[KAFKA_UNREACHABLE]")
    assert "Connection refused" in error
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = call(f"127.0.0.1:{silent.getsockname()[1]}", {"kafka.request.timeout.ms": 600}, subscribePattern=".*")
        assert lakeload.error(f"SELECT * FROM {source}").startswith("[KAFKA_UNREACHABLE]")


@pytest.mark.parametrize("module", [PLAIN_MODULE, SCRAM_MODULE], ids=["plain", "scram"])
def test_sasl(lakeload, broker, small, module):
    address = broker.address_for("SASL_PLAINTEXT")
    assert len(numbers(lakeload, call(address, login(module), subscribe=small))) == 10
    error = lakeload.error(f"SELECT * FROM {call(address, login(module, 'not-the-phrase'), subscribe=small)}")
    assert error.startswith("[KAFKA_AUTHENTICATION_FAILED]")
    assert "not-the-phrase" not in error


def test_tls(lakeload, broker, small):
    def source(protocol, **options):
        given = {f"kafka.ssl.{key.replace('_', '.')}": value for key, value in options.items()}
        given |= login(protocol=protocol) if protocol == "SASL_SSL" else {"kafka.security.protocol": protocol}
        return call(broker.address_for(protocol), given, subscribe=small)

    certificate, key = ((broker.folder / name).read_text() for name in ("cert.pem", "key.pem"))
    trust = {"truststore_location": broker.folder / "cert.pem", "truststore_type": "PEM"}
    for working in (
        source("SASL_SSL", **trust),
        source("SASL_SSL", truststore_location=broker.folder / "trust.p12", truststore_password=STORE_PASSWORD),
        source("SASL_SSL", truststore_certificates=certificate.replace("\n", " ")),
        source("SSL", **trust, keystore_location=broker.folder / "keys.p12", keystore_password=STORE_PASSWORD),
        source("SSL", **trust, keystore_location=lakeload.write("both.pem", key + certificate)),
        source("SSL", **trust, keystore_key=key, keystore_certificate_chain=certificate),
    ):
        assert len(numbers(lakeload, working)) == 10
    trusting_machine = os.environ | {"SSL_CERT_FILE": str(broker.folder / "cert.pem")}
    assert len(lakeload.sql(f"SELECT offset FROM {source('SASL_SSL')}", env=trusting_machine)) == 10
    for failing, message in (
        (source("SASL_SSL"), "[KAFKA_TLS_FAILED]"),
        (source("SSL", **trust), "[KAFKA_TLS_FAILED]"),
        (source("SASL_SSL", **trust).replace("127.0.0.1", "localhost"), "[KAFKA_TLS_FAILED]"),
        (source("SSL", truststore_location=broker.folder / "trust.p12", truststore_password="no"), "password opens"),
        (source("SSL", truststore_location=lakeload.write("a.jks", b"\xfe\xed\xfe\xed\0\0\0\2")), "keytool"),
    ):
        assert message in lakeload.error(f"SELECT * FROM {failing}")


def test_connections_are_granted(lakeload, broker, small):
    options = login(protocol="SASL_SSL") | {"kafka.ssl.truststore.location": broker.folder / "cert.pem"}
    lakeload.sql(create_connection("k", {"bootstrapServers": broker.address_for("SASL_SSL")} | options))
    lakeload.sql("CREATE USER ann")
    named = call(None, connection="k", subscribe=small)
    for source in (named, call(broker.address, subscribe=small)):
        assert "PERMISSION_DENIED" in lakeload.error(f"SELECT * FROM {source}", "--as", "ann")
    lakeload.sql("GRANT USE CONNECTION ON CONNECTION k TO ann")
    assert len(numbers(lakeload, named, "--as", "ann")) == 10
    for key, value in (
        ("bootstrapServers", broker.address),
        ("KAFKA.bootstrap.servers", broker.address),
        ("kafka.security.protocol", "SASL_PLAINTEXT"),
        ("kafka.ssl.endpoint.identification.algorithm", ""),
    ):
        source = call(None, {key: value}, connection="k", subscribe=small)
        assert "for the connection to say" in lakeload.error(f"SELECT * FROM {source}", "--as", "ann")
    lakeload.sql(f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {named}")
    files = [path for path in lakeload.warehouse.rglob("*") if path.is_file() and "secrets" not in path.name]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]


def test_only_a_connection_of_an_administrator_reads_files(lakeload, broker, small):
    lakeload.sql("GRANT CREATE CONNECTION ON METASTORE TO ann")
    options = {"bootstrapServers": broker.address_for("SSL"), "kafka.security.protocol": "SSL"}
    create = create_connection("k", options | {"kafka.ssl.keystore.location": broker.folder / "key.pem"})
    script = f"{create}; SELECT * FROM {call(None, connection='k', subscribe=small)}"
    assert "PERMISSION_DENIED" in lakeload.error(script, "--as", "ann")


@pytest.mark.parametrize(
    "head",
    ["STREAMING TABLE d AS SELECT * FROM STREAM", "MATERIALIZED VIEW d AS SELECT * FROM", "VIEW d AS SELECT * FROM"],
)
def test_a_definition_holds_no_secret(lakeload, head):
    for options in (login(), {"kafka.ssl.key.password": PASSWORD}, {"kafka.ssl.keystore.key": PASSWORD}):
        error = lakeload.error(f"CREATE {head} {call('127.0.0.1:1', options, subscribe='t')}")
        assert "SECRET_IN_DEFINITION" in error
        assert PASSWORD not in error


def reader(source, broker, topic):
    return source.format("kafka").option("kafka.bootstrap.servers", broker.address).option("subscribe", topic)


def test_a_record_that_does_not_fit_is_a_reject(lakeload, broker):
    topic = broker.create_topic()
    broker.send(topic, [1, "two", 3])
    source = call(broker.address, startingOffsets="earliest", subscribe=topic)
    query = f"SELECT offset, CAST(value AS STRING) AS n FROM STREAM {source}"
    lakeload.sql(f"CREATE STREAMING TABLE t (offset BIGINT, n INT) AS {query}; REFRESH STREAMING TABLE t")
    assert lakeload.sql("SELECT n FROM t ORDER BY n") == [{"n": 1}, {"n": 3}]
    assert lakeload.sql("SELECT path, column_name, record FROM load_rejects('t')") == [
        {"path": f"KafkaV2[{topic}]", "column_name": "n", "record": '{"offset":1,"n":"two"}'}
    ]


def test_python_reads_a_batch(spark, broker, small):
    frame = reader(spark.read, broker, small).load()
    assert frame.columns == ["key", "value", "topic", "partition", "offset", "timestamp", "timestampType"]
    assert frame.where("partition = 1").count() == 5
    spark.sql(create_connection("k", {"bootstrapServers": broker.address}))
    named = spark.read.format("kafka").option("databricks.connection", "k").load(subscribe=small, includeHeaders=True)
    assert (named.columns[-1], named.count()) == ("headers", 10)


def test_python_stream_starts_at_latest_and_runs_on(spark, broker):
    topic = broker.create_topic()
    broker.send(topic, [0])
    writer = reader(spark.readStream, broker, topic).load().selectExpr(NUMBER).writeStream
    writer.option("checkpointLocation", "checkpoint").toTable("t").stop()
    broker.send(topic, [1])
    query = writer.toTable("t")
    broker.grow_topic(topic, 2)
    broker.send(topic, [2, 3], partition=1)
    eventually(lambda: query.awaitTermination(0.01) or sum(p["numInputRows"] for p in query.recentProgress) >= 3)
    query.stop()
    assert sorted(row.n for row in spark.table("t").collect()) == [1, 2, 3]


def test_python_stream_waits_for_enough_offsets(spark, broker):
    topic = broker.create_topic()
    frame = reader(spark.readStream, broker, topic).load(minOffsetsPerTrigger=3, maxTriggerDelay="1h")
    query = frame.writeStream.option("checkpointLocation", "checkpoint").toTable("t")
    for value in range(3):
        time.sleep(0.3)
        broker.send(topic, [value])
    eventually(lambda: query.awaitTermination(0.01) or query.recentProgress)
    query.stop()
    assert [progress["numInputRows"] for progress in query.recentProgress] == [3]


def test_foreach_batch_gets_a_failed_batch_again(spark, broker, small):
    calls = []
    has_failed = threading.Event()

    def handle(batch, batch_id):
        calls.append((batch_id, sorted(row.n for row in batch.collect())))
        if batch_id == 1 and not has_failed.is_set():
            has_failed.set()
            raise ValueError("not now")

    frame = reader(spark.readStream, broker, small).load(startingOffsets="earliest", maxOffsetsPerTrigger=6)
    writer = frame.selectExpr(NUMBER).writeStream.foreachBatch(handle).trigger(availableNow=True)
    with pytest.raises(Exception, match="not now"):
        writer.start(checkpointLocation="checkpoint").awaitTermination()
    writer.start().awaitTermination()
    assert calls == [(0, [0, 1, 2, 10, 11, 12]), (1, [3, 4, 13, 14]), (1, [3, 4, 13, 14])]


def test_records_that_expire_between_batches_are_an_error(spark, broker):
    topic = broker.create_topic()
    broker.send(topic, range(6))
    frame = reader(spark.readStream, broker, topic).load(startingOffsets="earliest", maxOffsetsPerTrigger=2)
    writer = frame.writeStream.foreachBatch(lambda *_: broker.expire(topic, 0, 5)).trigger(availableNow=True)
    with pytest.raises(Exception, match="KAFKA_DATA_LOSS"):
        writer.start(checkpointLocation="checkpoint").awaitTermination()


def test_a_running_stream_may_pass_over_a_replaced_topic(spark, broker):
    topic = broker.create_topic()
    frame = reader(spark.readStream, broker, topic).load(failOnDataLoss=False).selectExpr(NUMBER)
    query = frame.writeStream.option("checkpointLocation", "checkpoint").toTable("t")
    broker.send(topic, [0, 1])
    eventually(lambda: query.awaitTermination(0.01) or spark.table("t").count() == 2)
    broker.delete_topic(topic)
    broker.send(broker.create_topic(topic), [2, 3, 4])
    eventually(lambda: query.awaitTermination(0.01) or spark.table("t").count() >= 5)
    query.stop()
    assert sorted(row.n for row in spark.table("t").collect()) == [0, 1, 2, 3, 4]


def test_json_events_in_parallel(lakeload, broker):
    topic = broker.create_topic()
    events = [{"id": i, "in": {"tags": ["a"] * (i % 3)} if i % 5 else None} for i in range(210_000)]
    broker.send(topic, [*map(json.dumps, events), None, "{"])
    parsed = "from_json(CAST(value AS STRING), 'id INT, in STRUCT<tags: ARRAY<STRING>>') AS e"
    source = call(broker.address, subscribe=topic, startingOffsets="earliest")
    lakeload.sql(
        f"CREATE STREAMING TABLE t AS SELECT offset, e.*, e.in.tags FROM (SELECT offset, {parsed} FROM STREAM {source})"
    )
    rows = DeltaTable(lakeload.location("t")).to_pyarrow_table().sort_by("offset").drop_columns("offset").to_pylist()
    assert rows == [
        event | {"tags": event["in"] and event["in"]["tags"]} for event in events + [{"id": None, "in": None}] * 2
    ]


def test_the_page(lakeload, spark, broker):
    broker.send(broker.create_topic("events"), [json.dumps({"id": i, "kind": "click"}) for i in range(3)])
    page = (ROOT / "docs/kafka.md").read_text(encoding="utf-8")
    page = page.replace("localhost:9092", broker.address).replace("broker:9093", broker.address_for("SASL_SSL"))
    page = page.replace("/etc/kafka/ca.pem", str(broker.folder / "cert.pem")).replace("change-me", PASSWORD)
    for language, block in re.findall(r"^```(sql|python)[^\n]*\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        lakeload.sql(block) if language == "sql" else exec(block, {"spark": spark})
    for table in ("events", "raw_events", "clicks"):
        assert spark.table(table).count() == 3


def test_a_fetch_that_times_out_is_sent_again(lakeload):
    """A real broker cannot be made to answer so, but librdkafka's mock can."""
    library = ctypes.CDLL(str(CACHE / "build/lib/librdkafka.so.1"))
    library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    handle = ctypes.c_void_p(library.rd_kafka_new(0, None, None, 0))
    cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(handle, 1))
    try:
        # It names broker 0 as its controller.
        library.rd_kafka_mock_broker_add(cluster, 0)
        address = library.rd_kafka_mock_cluster_bootstraps(cluster).decode()
        producer = Producer({"bootstrap.servers": address})
        producer.produce("events", "7")
        assert producer.flush(60) == 0
        del producer
        fetch, request_timed_out = 1, 7
        library.rd_kafka_mock_push_request_errors_array(cluster, fetch, 2, (ctypes.c_int * 2)(*[request_timed_out] * 2))
        assert numbers(lakeload, call(address, subscribe="events")) == [7]
    finally:
        library.rd_kafka_mock_cluster_destroy(cluster)
        library.rd_kafka_destroy(handle)
