"""Avro against fastavro's writing and reading of it."""

import io
import json
import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from readers import corpus_files, delta_rs_rows, inserted

LOAD = "CREATE TABLE {0}; COPY INTO {0} FROM '{1}' FILEFORMAT = AVRO COPY_OPTIONS ('mergeSchema' = 'true');"
SYNC = bytes(range(16))


def record(name="row", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def avro(schema, rows, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, rows, **options)
    return out.getvalue()


def long(number):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, "long", number)
    return out.getvalue()


def by_hand(schema, count, block, codec="null"):
    parts = [b"avro.schema", json.dumps(schema).encode(), b"avro.codec", codec.encode()]
    header = b"Obj\1" + long(2) + b"".join(long(len(part)) + part for part in parts) + b"\0" + SYNC
    return header + long(count) + long(len(block)) + block + SYNC


def table(lakeload, name):
    return DeltaTable(lakeload.location(name)).to_pyarrow_table().to_pylist(maps_as_pydicts="strict")


def random_type(rng, depth):
    """A schema, and a function that draws its values."""
    name = f"n{rng.getrandbits(48)}"
    kind = rng.choice(["leaf"] * 3 + ["array", "map", "record"] * (depth < 4))
    if kind == "leaf":
        schema, draw = rng.choice(
            [
                ("boolean", lambda: rng.random() < 0.5),
                ("int", lambda: rng.randint(-(2**31), 2**31 - 1) >> rng.randrange(32)),
                ("long", lambda: rng.randint(-(2**63), 2**63 - 1) >> rng.randrange(64)),
                ("float", lambda: rng.randint(-999, 999) / 8),
                ("double", lambda: rng.uniform(-1e30, 1e30)),
                ("string", lambda: "".join(rng.choices("aé😀\0", k=rng.randrange(50)))),
                ("bytes", lambda: rng.randbytes(rng.randrange(9))),
                ({"type": "fixed", "name": name, "size": 3}, lambda: rng.randbytes(3)),
                ({"type": "enum", "name": name, "symbols": ["A", "BB"]}, lambda: rng.choice(["A", "BB"])),
                (logical("int", "date"), lambda: date.fromordinal(rng.randint(1, 3_000_000))),
                (logical("long", "timestamp-millis"), lambda: datetime.fromtimestamp(rng.randint(-9, 2**33), UTC)),
                (logical("bytes", "decimal", precision=25, scale=3), lambda: Decimal(rng.randint(-(9**25), 99)) / 1000),
            ]
        )
    elif kind == "record":
        fields = {f"f{i}": random_type(rng, depth + 1) for i in range(rng.randint(1, 3))}
        schema = record(name, **{key: field[0] for key, field in fields.items()})
        draw = lambda: {key: field[1]() for key, field in fields.items()}  # noqa: E731
    else:
        inner, item = random_type(rng, depth + 1)
        schema, draw = {
            "array": ({"type": "array", "items": inner}, lambda: [item() for _ in range(rng.randrange(4))]),
            "map": ({"type": "map", "values": inner}, lambda: {f"k{i}": item() for i in range(rng.randrange(3))}),
        }[kind]
    if rng.random() < 0.5:
        return schema, draw
    return rng.sample([schema, "null"], 2), lambda: None if rng.random() < 0.3 else draw()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_random_records_come_back(lakeload, codec):
    rng = random.Random(codec)
    fields = {f"c{i}": random_type(rng, 0) for i in range(40)}
    rows = [{name: draw() for name, (_, draw) in fields.items()} for _ in range(300)]
    schema = record(**{name: kind for name, (kind, _) in fields.items()})
    lakeload.write("in/a.avro", avro(schema, rows, codec=codec, sync_interval=9000))
    kept = list(fields)[::3]
    lakeload.sql(LOAD.format("t", "in") + f"CREATE TABLE part AS SELECT {','.join(kept)} FROM read_files('in')")
    assert table(lakeload, "t") == rows
    assert table(lakeload, "part") == [{name: row[name] for name in kept} for row in rows]


def test_unions_map_as_in_spark(lakeload):
    schema = record(a=["int", "long", "null"], b=["float", "double"], c=["null", "int", "string"], d=["string"])
    rows = [{"a": 1, "b": ("float", 0.5), "c": 7, "d": "x"}, {"a": 2**40, "b": ("double", 0.1), "c": "y", "d": ""}]
    lakeload.write("in/a.avro", avro(schema, [*rows, {"a": None, "b": 1.0, "c": None, "d": "z"}]))
    lakeload.sql(LOAD.format("t", "in"))
    assert table(lakeload, "t") == [
        {"a": 1, "b": 0.5, "c": {"member0": 7, "member1": None}, "d": "x"},
        {"a": 2**40, "b": 0.1, "c": {"member0": None, "member1": "y"}, "d": ""},
        {"a": None, "b": 1.0, "c": None, "d": "z"},
    ]


def test_logical_types_and_sparks_old_calendar(lakeload):
    schema = record(
        local=logical("long", "local-timestamp-micros"),
        nanos=logical("long", "timestamp-nanos"),
        time=logical("int", "time-millis"),
        money={"type": "fixed", "name": "m", "size": 20, "logicalType": "decimal", "precision": 5, "scale": 2},
        day=logical("int", "date"),
    )
    row = {"local": 0, "nanos": 1000, "time": 5, "money": Decimal("-1.25"), "day": -719164}
    lakeload.write("in/a.avro", avro(schema, [row], metadata={"org.apache.spark.version": "2.4.5"}))
    lakeload.sql("SET TIME ZONE '+02:00';" + LOAD.format("t", "in"))
    assert table(lakeload, "t") == [
        row
        | {
            "local": datetime(1969, 12, 31, 22, tzinfo=UTC),
            "nanos": datetime(1970, 1, 1, microsecond=1, tzinfo=UTC),
            "time": "00:00:00.005",
            "day": date(1, 1, 1),
        }
    ]


def test_avro_schema_picks_renames_promotes_and_fills(lakeload):
    written = record(id="int", old="string", gone="double", inner=record("i", a="float", b="long"))
    lakeload.write("in/a.avro", avro(written, [{"id": 1, "old": "x", "gone": 2.0, "inner": {"a": 0.5, "b": 3}}] * 2))
    wanted = record(inner=record("i", a="double"), id=["null", "double"])
    wanted["fields"] += [
        {"name": "new", "type": "string", "aliases": ["old"]},
        {"name": "tags", "type": {"type": "map", "values": "int"}, "default": {"k": 5}},
        {"name": "none", "type": ["null", "int"], "default": None},
    ]
    query = "SELECT * EXCEPT (_rescued_data) FROM read_files('in', avroSchema => '{}')"
    expected = {"inner": {"a": 0.5}, "id": 1.0, "new": "x", "tags": {"k": 5}, "none": None}
    assert lakeload.sql(query.format(json.dumps(wanted))) == [expected] * 2
    assert "lacks the field other" in lakeload.error(query.format(json.dumps(record(other="int"))))
    assert "cannot read the file's" in lakeload.error(query.format(json.dumps(record(old="int"))))
    assert "avroSchema is not valid" in lakeload.error(query.format("{"))


def test_a_split_file_gives_each_record_once(lakeload):
    # Each record holds the sync marker, so ranges guess wrongly where they start.
    rows = [{"id": str(i), "pad": SYNC * 600 if i < 700 else bytes(9600)} for i in range(1800)]
    lakeload.write(
        "in/a.avro", avro(record(id="string", pad="bytes"), [*rows, {"id": "x", "pad": b""}], sync_marker=SYNC)
    )
    lakeload.sql("CREATE TABLE t (id INT, pad BINARY)")
    load = "COPY INTO t FROM 'in' FILEFORMAT = AVRO FORMAT_OPTIONS ('mode' = 'DROPMALFORMED')"
    assert inserted(lakeload, load, env=os.environ | {"LAKELOAD_THREADS": "4"}) == 1800
    assert sorted(row["id"] for row in delta_rs_rows(lakeload.location("t"))) == list(range(1800))
    assert lakeload.sql("SELECT line FROM load_rejects('t')") == [{"line": 1801}]


def doubling(levels):
    return record(f"r{levels}", a=doubling(levels - 1), b=f"r{levels - 1}") if levels else record("r0", a="null")


HOSTILE = {
    "contains itself": by_hand(record(next=["null", "row"]), 0, b""),
    "over the limit": by_hand(doubling(40), 0, b""),
    "a length runs past": by_hand(record(a="string"), 1, long(2**60)),
    "a count runs past": by_hand(record(a={"type": "array", "items": "int"}), 1, long(2**60)),
    "take no bytes": by_hand(record(a={"type": "array", "items": "null"}), 1, long(2**60) + b"\0"),
    "lacks its records": by_hand(record(a="int"), 2**60, b"\0"),
    "no such choice": by_hand(record(a=["null", "int"]), 1, long(2)),
    "bytes after": by_hand(record(a="int"), 1, b"\0\0"),
    "does not decompress": by_hand(record(a="int"), 1, b"\xff\xff\xff\xff\x07abcd", "snappy"),
    "checksum": by_hand(record(a="int"), 1, pa.compress(b"\0", "snappy", asbytes=True) + b"abcd", "snappy"),
    "codec 'lzo'": by_hand(record(a="int"), 1, b"\0", "lzo"),
    "not UTF-8": by_hand(record(a="string"), 1, b"\2\xff"),
    "Delta lacks": by_hand(record(a=logical("bytes", "decimal", precision=50, scale=0)), 1, b"\2\1"),
}


@pytest.mark.parametrize("message", HOSTILE)
def test_hostile_files_are_refused_quickly(lakeload, message):
    lakeload.write("in/a.avro", HOSTILE[message])
    assert message in lakeload.error(LOAD.format("t", "in"), timeout=10)


def without_members(value):
    if isinstance(value, dict) and list(value)[:1] == ["member0"]:
        return without_members(next(member for member in value.values() if member is not None))
    if isinstance(value, dict):
        return {name: without_members(item) for name, item in value.items()}
    return [without_members(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("path", corpus_files("spark-avro/*.avro"))
def test_public_files(lakeload, path):
    lakeload.sql(LOAD.format("t", path))
    with path.open("rb") as file:
        assert without_members(table(lakeload, "t")) == list(fastavro.reader(file))
