"""changeFormat => 'debezium', with events of the real Debezium on PostgreSQL, from files and from a real Kafka."""

import base64
import json
import random
import re
import types

import debezium
import pytest
from conftest import ROOT
from deltalake import DeltaTable
from postgres import literal, postgres

pytestmark = pytest.mark.xdist_group("debezium")

TYPES = """id int PRIMARY KEY, small smallint, big bigint, flag boolean, single real, wide float8, price numeric(10, 2),
    long numeric(38, 10), longer numeric(50, 2), free numeric, note text, raw bytea, day date, clock time,
    coarse_clock time(3), wall timestamp, coarse_wall timestamp(3), instant timestamptz, uid uuid, doc jsonb,
    numbers int[], prices numeric(6, 3)[], days date[]"""
VALUES = r"""
    (1, -32768, 9223372036854775807, true, 0.1, 1e-300, -0.05, 9999999999999999999999999999.9999999999,
     -123456789012345678901234567890123456789012345678.90, 0.000000000000000000000000000000000000000012, 'é"\ 😀',
     '\x00ff', '1969-12-31', '23:59:59.999999', '00:00:00.25', '1969-12-31 23:59:59.000001', '2026-03-29 02:30:00.5',
     '2026-10-24 08:00:00.123456+05:30', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": [1]}', '{1,NULL}',
     '{-1.28,0}', '{2024-02-29}'),
    (2, 0, 0, false, 'Infinity', '-Infinity', 1.28, -0.0000000128, 0, -25600, '', '', '0001-01-01', '00:00', '12:00',
     '9999-12-31 23:59:59.999999', '1500-01-01', '1900-01-01 00:00+00', NULL, '1', '{}', '{}', '{}')"""
# Those that Lakeload gives as STRING.
AS_TEXT = ("longer", "free", "clock", "coarse_clock", "uid", "doc")
APPLY = """KEYS (id) APPLY AS DELETE WHEN _change_type = 'delete' APPLY AS TRUNCATE WHEN _change_type = 'truncate'
    SEQUENCE BY _sequence COLUMNS * EXCEPT (_change_type, _sequence, _source)"""


def change_orders(session, chance, steps):
    """Few keys, so that each meets every order of changes, also within one transaction."""
    for _ in range(steps):
        with session.transaction():
            for _ in range(chance.randint(1, 5)):
                key, other, price = chance.randrange(20), chance.randrange(20), chance.randint(-99999, 99999)
                session.execute(
                    chance.choice(
                        [
                            f"INSERT INTO orders (id, price) VALUES ({key}, {price} / 100.0) ON CONFLICT DO NOTHING",
                            f"INSERT INTO orders (id) VALUES ({key}) ON CONFLICT (id) DO UPDATE SET price = NULL",
                            f"UPDATE orders SET price = {price} / 100.0 WHERE id IN ({key}, {other})",
                            f"UPDATE orders SET id = {other} WHERE id = {key} "
                            f"AND {other} NOT IN (SELECT id FROM orders)",
                            f"DELETE FROM orders WHERE id = {key}",
                        ]
                    )
                )


def rows_of(session, query):
    cursor = session.execute(query)
    return [dict(zip((column.name for column in cursor.description), row, strict=True)) for row in cursor]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """`stages` has the events of each stage, as pairs of key and value, and then the rows of `orders`."""
    if not debezium.IS_INSTALLED:
        pytest.skip("Debezium needs Java and Maven")
    folder, chance, stages = tmp_path_factory.mktemp("debezium"), random.Random(1), []
    with postgres(folder) as server, server.connect(database := server.new_database()) as session:
        session.execute(f"""
            CREATE TABLE kinds ({TYPES}); INSERT INTO kinds VALUES {VALUES}; CREATE TABLE marks (n int PRIMARY KEY);
            CREATE TABLE orders (id int PRIMARY KEY, price numeric(10, 2)); INSERT INTO orders VALUES (1, 1), (30, 30);
            CREATE TABLE ends (id int PRIMARY KEY, day date, wall timestamp, instant timestamptz, ratio real);
            INSERT INTO ends VALUES (1, 'infinity', 'infinity', 'infinity', 'NaN');
            CREATE TABLE texts (id int PRIMARY KEY, n int, body text, raw bytea, numbers int[], ids uuid[])""")
        for column in ("body", "raw", "numbers", "ids"):
            session.execute(f"ALTER TABLE texts ALTER {column} SET STORAGE EXTERNAL")
        settings = {"provide.transaction.metadata": "true", "heartbeat.interval.ms": 500}
        options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        with debezium.Debezium(server, database, folder, settings, java_options=options, with_keys=True) as engine:

            def end_stage():
                session.execute(f"INSERT INTO marks VALUES ({len(stages)})")
                mark = f'"after":{{"n":{len(stages)}}}'
                engine.await_condition(lambda: mark in engine.events.read_text())
                lines = engine.events.read_text().split("\n")
                lines = lines[: next(i for i, line in enumerate(lines) if mark in line) + 1]
                events = [tuple(line.split("\t")) for line in lines[sum(len(stage[0]) for stage in stages) :]]
                stages.append((events, rows_of(session, "SELECT * FROM orders ORDER BY id")))

            engine.await_streaming()
            session.execute(f"""
                INSERT INTO kinds VALUES {VALUES.replace("(1,", "(11,").replace("(2,", "(12,")};
                INSERT INTO kinds VALUES (13); SELECT pg_logical_emit_message(true, 'a', 'b');
                INSERT INTO ends VALUES (2, 'infinity', 'infinity', 'infinity'),
                    (3, '-infinity', '-infinity', '-infinity');
                INSERT INTO texts VALUES (1, 1, repeat('x', 9000), repeat('x', 9000)::bytea, array_fill(1, '{{9000}}'),
                    array_fill(gen_random_uuid(), '{{900}}'));
                UPDATE texts SET n = 2""")
            change_orders(session, chance, 60)
            end_stage()
            session.execute("""TRUNCATE orders; ALTER TABLE orders ADD day date;
                INSERT INTO orders VALUES (31, 0, '2026-10-24')""")
            change_orders(session, chance, 60)
            end_stage()
            session.execute("ALTER TABLE orders ALTER id TYPE bigint; DELETE FROM orders WHERE id = 31")
            end_stage()
        session.execute("SET timezone = 'UTC'")
        kinds = rows_of(session, f"SELECT *, {', '.join(f'{c}::text AS {c}' for c in AS_TEXT)} FROM kinds ORDER BY id")
    return types.SimpleNamespace(stages=stages, kinds=kinds, events=[event for stage in stages for event in stage[0]])


def of_table(events, table):
    return [(key, value) for key, value in events if f'"shop.public.{table}.' in key + value]


def write(lakeload, events, name="events/all.json"):
    lakeload.write(name, "".join(f"{value}\n" for _, value in events))


def send(broker, topic, events):
    producer = broker.producer()
    for event in events:
        key, value = (None if text == "null" else text for text in event)
        producer.produce(topic, value, key)
    assert producer.flush(60) == 0
    return topic


def arguments(options):
    return ", ".join(f"{key} => {literal(value)}" for key, value in ({"changeFormat": "debezium"} | options).items())


def files(**options):
    return f"read_files('events', {arguments(options)})"


def kafka(broker, topic, **options):
    given = {"bootstrapServers": broker.address, "subscribe": topic, "startingOffsets": "earliest"}
    return f"read_kafka({arguments(given | options)})"


def flow(source, clauses=APPLY):
    return f"CREATE OR REFRESH STREAMING TABLE t; CREATE FLOW f AS AUTO CDC INTO t FROM STREAM {source} {clauses}"


def replica(lakeload):
    rows = DeltaTable(lakeload.location("t")).to_pyarrow_table().sort_by("id").to_pylist()
    assert not any(row.pop("_rescued_data", None) for row in rows)
    assert lakeload.sql("SELECT * FROM load_rejects('t')") == []
    return rows


@pytest.mark.parametrize("way", ["files", "copy", "kafka"])
def test_each_type_equals_the_database(lakeload, shop, request, way):
    write(lakeload, shop.events)
    source = files(sourceTable="KINDS")
    if way == "kafka":
        broker = request.getfixturevalue("broker")
        source = kafka(broker, send(broker, broker.create_topic(), of_table(shop.events, "kinds")))
    if way == "copy":
        lakeload.sql("""CREATE TABLE t; COPY INTO t FROM 'events' FILEFORMAT = JSON
            FORMAT_OPTIONS ('changeFormat' = 'debezium', 'sourceTable' = 'public.k*')
            COPY_OPTIONS ('mergeSchema' = 'true')""")
    else:
        lakeload.sql(f"CREATE TABLE t AS SELECT * FROM {source}")
    table = DeltaTable(lakeload.location("t")).to_pyarrow_table().sort_by("id")
    names = list(shop.kinds[0])
    assert table.column_names[: len(names) + 3] == [*names, "_change_type", "_sequence", "_source"]
    assert (str(table["price"].type), str(table["small"].type)) == ("decimal128(10, 2)", "int16")
    for found, expected in zip(table.select(names).to_pylist(), shop.kinds, strict=True):
        for name in ("wall", "coarse_wall"):
            found[name] = found[name] and found[name].replace(tzinfo=None)
        assert found == expected | {"single": expected["single"] and pytest.approx(expected["single"])}


def test_infinities_zones_and_hints(lakeload, shop):
    write(lakeload, shop.events)
    texts = "CAST(day AS STRING) AS d, CAST(wall AS STRING) AS w, CAST(instant AS STRING) AS i, isnan(ratio) AS r"
    last = ("9999-12-31", *["9999-12-31 23:59:59.999999"] * 2)
    assert lakeload.rows(f"SELECT id, {texts} FROM {files(sourceTable='ends')}") == [
        (1, *last, True),
        (2, *last, False),
        (3, "0001-01-01", *["0001-01-01 00:00:00"] * 2, False),
    ]
    hints = "coarse_wall TIMESTAMP_NTZ, free DECIMAL(38,0)"
    source = files(sourceTable="kinds", timeZone="Europe/Berlin", schemaHints=hints)
    texts = "CAST(wall AS STRING) AS w, CAST(coarse_wall AS STRING) AS c, _rescued_data:free AS r"
    assert lakeload.rows(f"SELECT {texts} FROM {source} WHERE id = 1") == [
        ("1969-12-31 22:59:59.000001", "2026-03-29 02:30:00.5", shop.kinds[0]["free"])
    ]
    assert lakeload.rows(f"SELECT free FROM {source} WHERE id = 2") == [(-25600,)]


def test_a_replica_from_files_that_come_in_any_order(lakeload, shop):
    chance = random.Random(2)
    for stage, (events, expected) in enumerate(shop.stages):
        parts = [events[start : start + 37] for start in range(0, len(events), 37)]
        chance.shuffle(parts)
        for number, part in enumerate(parts):
            write(lakeload, part, f"events/{stage}-{number}.json")
        lakeload.sql("REFRESH STREAMING TABLE t" if stage else flow(files(sourceTable="orders", maxFilesPerTrigger=3)))
        assert replica(lakeload) == expected


def test_a_replica_from_kafka(lakeload, shop, broker):
    topic = broker.create_topic()
    for stage, (events, expected) in enumerate(shop.stages):
        events = of_table(events, "orders")  # noqa: PLW2901
        # As after a crash of the connector, the last events come twice.
        send(broker, topic, events + events[-20:])
        lakeload.sql("REFRESH STREAMING TABLE t" if stage else flow(kafka(broker, topic, maxOffsetsPerTrigger=70)))
        assert replica(lakeload) == expected


@pytest.mark.parametrize("has_key_schemas", [True, False])
def test_a_tombstone_deletes_where_compaction_has_left_nothing_else(lakeload, shop, broker, has_key_schemas):
    events, expected = shop.stages[0]
    events = [event for event in of_table(events, "orders") if '"op":"d"' not in event[1]]
    if not has_key_schemas:
        events = [(json.dumps(json.loads(key)["payload"]), value) for key, value in events]
    topic = send(broker, broker.create_topic(partitions=3), events)
    lakeload.sql(
        flow(kafka(broker, topic), APPLY.replace("* EXCEPT (_change_type, _sequence, _source)", "(id, price)"))
    )
    assert replica(lakeload) == expected
    # This batch shows no column but the key.
    key = next(key for key, _ in events if f'"id":{expected[0]["id"]}}}' in key.replace(" ", ""))
    send(broker, topic, [(key, "null")])
    lakeload.sql("REFRESH STREAMING TABLE t")
    assert replica(lakeload) == expected[1:]


def test_a_placeholder_is_never_taken_for_a_value(lakeload, shop, broker):
    events = of_table(shop.events, "texts")
    write(lakeload, events)
    topic = send(broker, broker.create_topic(), events)
    for source in (files(), kafka(broker, topic)):
        assert "REPLICA IDENTITY FULL" in lakeload.error(f"SELECT n FROM {source}")
    assert lakeload.rows(f"SELECT n FROM {kafka(broker, topic, mode='DROPMALFORMED')}") == [(1,)]
    assert "dropped as malformed: 1" in lakeload.notices
    clauses = APPLY.replace("KEYS (id)", "KEYS (id) IGNORE NULL UPDATES ON (body, raw, numbers, ids)")
    error = lakeload.error(flow(files(), clauses))
    assert "DEBEZIUM_VALUE_UNAVAILABLE" in error
    assert "all.json" in error
    lakeload.sql(flow(files(unavailableValues="null"), clauses))
    sizes = "length(body) AS b, length(raw) AS r, size(numbers) AS m, size(ids) AS i"
    assert lakeload.rows(f"SELECT n, {sizes} FROM t") == [(2, 9000, 9000, 9000, 900)]


def test_what_cannot_be_read_names_its_remedy(lakeload, shop, broker):
    write(lakeload, shop.events)
    assert "sourceTable" in lakeload.error(f"SELECT * FROM {files()}")
    assert "of the sourceTable 'order'" in lakeload.error(f"SELECT * FROM {files(sourceTable='order')}")
    key, sound = of_table(shop.events, "orders")[0]
    payload = json.loads(sound)["payload"]
    write(lakeload, [(key, json.dumps(payload["after"]))])
    assert "ExtractNewRecordState" in lakeload.error(f"SELECT * FROM {files()}")
    for value, remedy in (
        (json.dumps(payload), "schemas.enable"),
        (json.dumps(payload["after"]), "ExtractNewRecordState"),
        ("{}", "ExtractNewRecordState"),
        (sound.replace('"id":1,', '"id":"x",'), "is not the INT"),
        (sound[:-9], "not a JSON object"),
    ):
        write(lakeload, [(key, sound), (key, value)])
        topic = send(broker, broker.create_topic(), [(key, sound), (key, value)])
        for source, place in ((files(schemaEvolutionMode="none"), "line 2"), (kafka(broker, topic), "Offset 1")):
            error = lakeload.error(f"SELECT * FROM {source}")
            assert remedy in error
            assert place in error
    assert "needs changeFormat" in lakeload.error(f"SELECT * FROM {kafka(broker, topic, changeFormat='none')}")


def test_hints_let_a_stream_start_on_an_empty_topic(lakeload, shop, broker):
    topic = broker.create_topic()
    assert "schemaHints" in lakeload.error(flow(kafka(broker, topic, startingOffsets="latest")))
    lakeload.sql(flow(kafka(broker, topic, startingOffsets="latest", schemaHints="id INT")))
    send(broker, topic, of_table(shop.stages[0][0], "orders"))
    lakeload.sql("REFRESH STREAMING TABLE t")
    assert replica(lakeload) == shop.stages[0][1]


def test_the_types_of_sql_server_and_oracle(lakeload):
    def field(name, kind, logical, **parameters):
        return {"field": name, "type": kind, "name": logical, "parameters": parameters}

    row = [
        field("ID", "struct", "io.debezium.data.VariableScaleDecimal"),
        field("hundreds", "bytes", "org.apache.kafka.connect.data.Decimal", scale="-2"),
        field("money", "bytes", "org.apache.kafka.connect.data.Decimal", scale="4"),
        field("datetime2", "int64", "io.debezium.time.NanoTimestamp"),
        field("datetimeoffset", "string", "io.debezium.time.ZonedTimestamp"),
        field("time", "int64", "io.debezium.time.NanoTime"),
        field("iso", "string", "io.debezium.time.IsoDate"),
    ]
    values = [{"scale": 0, "value": base64.b64encode((10**37).to_bytes(16)).decode()}, "/w==", 12.3456, -100]
    values += ["2026-10-24T08:00:00.1234567+02:00", 3_600_000_000_100, "2026-10-24Z"]
    after = {each["field"]: value for each, value in zip(row, values, strict=True)}
    schema = {"type": "struct", "fields": [{"type": "struct", "field": "after", "fields": row}]}
    payload = {"op": "c", "after": after, "source": {"connector": "sqlserver"}, "ts_ms": 1}
    lakeload.write("events/a.json", json.dumps([{"payload": payload, "schema": schema}], indent=2))
    texts = ", ".join(f"CAST({name} AS STRING) AS {name}" for name in after)
    expected = [str(10**37), "-100", "12.3456", "1969-12-31 23:59:59.999999", "2026-10-24 06:00:00.123456"]
    assert lakeload.rows(f"SELECT {texts} FROM {files()}") == [(*expected, "01:00:00.0000001", "2026-10-24")]
    assert "microseconds" in lakeload.notices
    hinted = files(schemaHints="datetime2 STRING, datetimeoffset STRING, id DECIMAL(38,0)")
    assert lakeload.rows(f"SELECT id, datetime2, datetimeoffset FROM {hinted}") == [
        (10**37, "1969-12-31 23:59:59.9999999", values[4])
    ]
    assert "microseconds" not in lakeload.notices


def test_mongodb(lakeload, broker):
    def event(operation, identity, **members):
        after = json.dumps({"_id": identity} | members) if members else None
        value = {"op": operation, "after": after, "source": {"connector": "mongodb"}, "ts_ms": 1}
        return json.dumps({"id": json.dumps(identity)}), json.dumps(value)

    oid = {"$oid": "596e275826f08b2730779e1f"}
    typed = {"n": {"$numberLong": str(2**62 + 1)}, "at": [{"$date": 1500}], "price": {"$numberDecimal": "-19.99"}}
    events = [event("r", oid, n=0), event("c", 7, n=7), event("c", "a", n=8), event("u", oid, **typed)]
    events += [event("u", 7), event("d", 7), (event("d", "a")[0], "null")]
    lakeload.sql(flow(kafka(broker, send(broker, broker.create_topic(), events)), APPLY.replace("(id)", "(_id)")))
    shown = "_id, schema_of_variant(document) AS kinds, document:n::bigint AS n, document:at[0]::string AS at"
    kinds = "OBJECT<_id: STRING, at: ARRAY<TIMESTAMP>, n: BIGINT, price: DECIMAL(4,2)>"
    assert lakeload.rows(f"SELECT {shown} FROM t") == [(oid["$oid"], kinds, 2**62 + 1, "1970-01-01 00:00:01.5")]
    write(lakeload, events[:3])
    assert lakeload.rows(f"SELECT _id FROM {files()}") == [(oid["$oid"],), ("7",), ("a",)]
    write(lakeload, [events[0], events[5]])
    assert "capture.mode" in lakeload.error(f"SELECT _id FROM {files()}")


def test_the_page(lakeload, spark, shop, broker):
    write(lakeload, shop.events)
    send(broker, broker.create_topic("shop.public.orders"), of_table(shop.events, "orders"))
    page = (ROOT / "docs/debezium.md").read_text(encoding="utf-8").replace("localhost:9092", broker.address)
    changes = lakeload.sql("\n".join(re.findall(r"^```sql debezium\n(.*?)^```", page, re.MULTILINE | re.DOTALL)))
    assert {row.get("_change_type") for row in changes} >= {"insert", "update", "delete", "truncate"}
    assert lakeload.rows("SELECT id FROM orders") == sorted(((row["id"],) for row in shop.stages[-1][1]), key=str)
    options = {"kafka.bootstrap.servers": broker.address, "subscribe": "shop.public.orders", "changeFormat": "debezium"}
    assert spark.read.format("kafka").options(**options).load().columns[:3] == ["id", "price", "day"]
    options = {"cloudFiles.format": "json", "changeFormat": "debezium", "sourceTable": "orders"}
    assert dict(spark.readStream.format("cloudFiles").options(**options).load("events").dtypes)["day"] == "date"
