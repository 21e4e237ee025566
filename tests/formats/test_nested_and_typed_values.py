"""Values that JSON, XML and the typed formats must not misread: maps, times, durations and numbers in strings."""

import json
from datetime import time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from readers import duckdb_rows, inserted
from test_avro import avro, by_hand, logical, long, record
from test_typed_formats import encoded, load, loaded


def avro_map(*maps):
    """fastavro takes only dicts, which cannot hold a key twice."""
    entries = [b"".join(long(len(key)) + key.encode() + long(value) for key, value in pairs) for pairs in maps]
    block = b"".join(long(len(pairs)) + items + long(0) for pairs, items in zip(maps, entries, strict=True))
    return by_hand(record(m={"type": "map", "values": "int"}), len(maps), block)


def json_map(pairs):
    return "{" + ",".join(f'"{key}":{value}' for key, value in pairs) + "}"


MAP_FILES = {
    "JSON": lambda *maps: "\n".join(f'{{"m":{json_map(pairs)}}}' for pairs in maps),
    "XML": lambda *maps: "".join(
        "<r><m>" + "".join(f"<{key}>{value}</{key}>" for key, value in pairs) + "</m></r>" for pairs in maps
    ),
    "PARQUET": lambda *maps: encoded({"m": pa.array(maps, pa.map_(pa.string(), pa.int32()))}),
    "ORC": lambda *maps: encoded({"m": pa.array(maps, pa.map_(pa.string(), pa.int32()))}, "ORC"),
    "AVRO": avro_map,
}


@pytest.mark.parametrize("kind", MAP_FILES)
@pytest.mark.parametrize(
    ("key_type", "equal", "message"),
    [
        ("STRING", [("y", 1), ("n", 2), ("y", 3)], "the key 'y' twice."),
        ("STRING", [(f"k{n % 40}", n) for n in range(41)], "the key 'k0' twice."),
        ("BOOLEAN", [("yes", 1), ("true", 3)], "the key 'true' twice, once its keys are BOOLEAN"),
    ],
    ids=["text", "many", "converted"],
)
def test_a_map_with_equal_keys_does_not_fit(lakeload, kind, key_type, equal, message):
    good = [("true", 1), ("false", 2)]
    lakeload.write("in/a", MAP_FILES[kind](good, equal, good))
    options = {"rowTag": "r"} if kind == "XML" else {}
    columns = f"m MAP<{key_type}, INT>"
    assert message in lakeload.error(load(columns, kind, **options))
    assert loaded(lakeload, columns, kind, mode="DROPMALFORMED", **options) == [{"m": dict(good)}] * 2
    rows = loaded(lakeload, f"{columns}, rest STRING", kind, rescuedDataColumn="rest", **options)
    assert [row["m"] for row in rows] == [dict(good), None, dict(good)]
    assert all(str(value) in rows[1]["rest"] for _, value in equal)
    assert len(duckdb_rows(lakeload.location("t"))) == 3


def test_keys_that_an_expression_gives_must_differ_in_the_tables_type(lakeload):
    lakeload.write("in/a", '{"k": "01"}')
    source = "(SELECT map('1', 1, k, 2) AS m FROM 'in')"
    assert "the key '1' twice" in lakeload.error(load("m MAP<INT, INT>", "JSON", source))


def test_equal_keys_spoil_only_their_own_map(lakeload):
    lakeload.write("in/a", '{"l": [{"a": "x"}, {"b": "y", "b": 1}, {"b": 2, "B": 3}]}')
    [row] = loaded(lakeload, "l ARRAY<MAP<STRING, INT>>, rest STRING", "JSON", rescuedDataColumn="rest")
    assert row["l"] == [{"a": None}, None, {"b": 2, "B": 3}]
    assert sorted(json.loads(row["rest"], object_pairs_hook=list)[0][1]) == [
        ("0", [("a", "x")]),
        ("1", [("b", "y"), ("b", 1)]),
    ]


@pytest.mark.parametrize("kind", ["JSON", "XML"])
def test_the_keys_of_a_given_map_are_no_columns(lakeload, kind):
    count = 21_000
    line = (
        '{{"id":{0},"s":{{"m":{{"k{0}":1}}}}}}\n'
        if kind == "JSON"
        else "<r><id>{0}</id><s><m><k{0}>1</k{0}></m></s></r>"
    )
    lakeload.write("in/a", "".join(map(line.format, range(count))))
    options = {"rowTag": "r"} if kind == "XML" else {}
    assert inserted(lakeload, load("id BIGINT, s STRUCT<m: MAP<STRING, BIGINT>>", kind, **options)) == count
    call = f"read_files('in', format => '{kind}', schemaHints => 's.m MAP<STRING, BIGINT>'"
    call += ", rowTag => 'r')" if options else ")"
    lakeload.sql(f"CREATE STREAMING TABLE s AS SELECT * FROM STREAM {call}")
    for source in ("t", "s", call):
        assert lakeload.sql(f"SELECT sum(s.m['k' || id]) AS n FROM {source}") == [{"n": count}]


def test_durations_of_any_unit_are_seconds(lakeload):
    for unit in ("s", "ms", "us", "ns"):
        took = pa.array([timedelta(seconds=90), None], pa.duration(unit))
        lakeload.write(f"in/{unit}", encoded({"took": took, "laps": pa.ListArray.from_arrays([0, 1, 2], took)}))
    rows = [{"took": 90, "laps": [90]}, {"took": None, "laps": [None]}]
    assert loaded(lakeload) == rows * 4
    assert loaded(lakeload, "took DOUBLE, laps ARRAY<DECIMAL(5, 1)>") == rows * 4
    message = lakeload.error(load("took BIGINT, laps ARRAY<DOUBLE>"))
    assert "durations in milliseconds, and BIGINT would not show that unit" in message
    assert "ALTER COLUMN took TYPE DECIMAL(28,9)" in message
    assert loaded(lakeload, "took BIGINT", source="(SELECT took FROM 'in/ns')")[0] == {"took": 90 * 10**9}
    counted = "(SELECT CAST(took * 1000 AS BIGINT) AS took FROM 'in')"
    assert loaded(lakeload, "took BIGINT", source=counted) == [{"took": 90_000}, {"took": None}] * 4


def test_times_of_day_of_any_unit_are_the_same_text(lakeload):
    times = [time(9, 30), time(23, 59, 59, 250_000)]
    texts = [{"opens": "09:30:00"}, {"opens": "23:59:59.25"}]
    for layout in (pa.time32("ms"), pa.time64("us"), pa.time64("ns")):
        lakeload.write(f"in/{layout.unit}", encoded({"opens": pa.array(times, layout)}))
    assert loaded(lakeload) == texts * 3
    for kind, unit in (("int", "millis"), ("long", "micros")):
        schema = record(opens=logical(kind, f"time-{unit}"))
        lakeload.write(f"avro/{unit}", avro(schema, [{"opens": each} for each in times]))
    assert loaded(lakeload, "", "AVRO", "'avro'") == texts * 2
    assert "times of day in milliseconds" in lakeload.error(load("opens BIGINT", "AVRO", "'avro'"))
    assert loaded(lakeload, "opens INT", "AVRO", "'avro/millis'")[0] == {"opens": 34_200_000}
    assert loaded(lakeload, "opens BIGINT", "AVRO", "'avro/micros'")[0] == {"opens": 34_200_000_000}


def test_the_advice_for_nanoseconds_keeps_them(lakeload):
    copy = "COPY INTO t FROM 'in' FILEFORMAT = PARQUET COPY_OPTIONS ('mergeSchema' = 'true');"
    lakeload.write("in/a", encoded({"seen": pa.array([1000], pa.timestamp("ns"))}))
    lakeload.sql(f"CREATE TABLE t; {copy}")
    lakeload.write("in/b", encoded({"seen": pa.array([1001], pa.timestamp("ns"))}))
    message = lakeload.error(copy)
    assert "set schemaHints to 'seen STRING'" in message
    assert "ALTER COLUMN seen TYPE STRING" in message
    kept = [{"seen": "1970-01-01 00:00:00.000001"}, {"seen": "1970-01-01 00:00:00.000001001"}]
    assert lakeload.sql(f"ALTER TABLE t ALTER COLUMN seen TYPE STRING; {copy} SELECT * FROM t ORDER BY 1")[1:] == kept
    assert loaded(lakeload, schemaHints="seen STRING") == kept


def test_a_json_number_is_always_seconds(lakeload):
    lakeload.write("in/a", '{"t": 20250317} {"t": 20251317} {"t": -1.5} {"t": "20250317"}')
    times = ["1970-08-23 09:05:17", "1970-08-23 09:21:57", "1969-12-31 23:59:58.5", "2025-03-17 00:00:00"]
    for options in ({}, {"timestampFormat": "yyyyMMdd"}):
        assert [row["t"] for row in loaded(lakeload, "t TIMESTAMP", "JSON", **options)] == times
    lakeload.write("in/a", '{"t": 1742169600123}')
    assert "SELECT timestamp_millis(" in lakeload.error(load("t TIMESTAMP", "JSON"))
    assert loaded(lakeload, "t TIMESTAMP", "JSON", "(SELECT timestamp_millis(t) AS t FROM 'in')") == [
        {"t": "2025-03-17 00:00:00.123"}
    ]


def test_zone_names_in_files_and_in_functions(lakeload):
    lakeload.write("in/a", "seen\n2026-08-03 12:00 BST\n2026-08-03 12:00 PST\n")
    inferring = {"header": "true", "inferSchema": "true"}
    assert "Set timeZone" in lakeload.error(load("", "CSV", **inferring))
    times = [{"seen": "2026-08-03 11:00:00"}, {"seen": "2026-08-03 20:00:00"}]
    assert loaded(lakeload, "", "CSV", timeZone="Europe/London", **inferring) == times
    lakeload.sql("SET TIME ZONE 'Europe/London';" + load("seen TIMESTAMP", "CSV", timestampFormat="yyyy-MM-dd HH:mm z"))
    assert lakeload.sql("SELECT * FROM t") == times
    as_spark = [{"seen": "2026-08-03 06:00:00"}, {"seen": "2026-08-03 19:00:00"}]
    for seen in ("seen", "seen || ''"):
        source = f"(SELECT to_timestamp({seen}, 'yyyy-MM-dd HH:mm VV') AS seen FROM 'in')"
        assert loaded(lakeload, "seen TIMESTAMP", "CSV", source) == as_spark
    assert "write MM" in lakeload.error(load("seen DATE", "CSV", dateFormat="dd/mm/yyyy"))


def test_numbers_in_json_strings_follow_the_files_style(lakeload):
    columns = "own DOUBLE, text DOUBLE"
    lakeload.write("in/a", '{"own": 1.200, "text": "1.200"}')
    assert loaded(lakeload, columns, "JSON", locale="de-DE") == [{"own": Decimal("1.2"), "text": 1200}]
    lakeload.write("in/a", '{"own": 1.200, "text": "1.200"} {"own": 1, "text": "0,15"} {"text": 2.500}')
    assert [(row["own"], row["text"]) for row in loaded(lakeload, columns, "JSON", locale="de-DE")] == [
        (Decimal("1.2"), 1200),
        (1, Decimal("0.15")),
        (None, Decimal("2.5")),
    ]
    lakeload.write("in/a", '{"own": 1, "text": "1.200"} {"text": "0,15"}')
    assert [row["text"] for row in loaded(lakeload, columns, "JSON")] == [1200, Decimal("0.15")]


def zips_file(kind, code):
    if kind == "XML":
        return f"<r><zip>{code}</zip><to><zip>{code}</zip></to></r>"
    row = {"zip": code, "to": {"zip": code}}
    return json.dumps(row) if kind == "JSON" else encoded(pa.Table.from_pylist([row]))


@pytest.mark.parametrize("kind", ["JSON", "XML", "PARQUET"])
def test_a_code_does_not_fit_a_column_that_was_inferred_as_numbers(lakeload, kind):
    lakeload.write("first/a", zips_file("JSON", 97007))
    lakeload.sql(load("", "JSON", "'first'"))
    lakeload.write("in/a", zips_file(kind, "10115"))
    lakeload.write("in/b", zips_file(kind, "02035"))
    copy = f"COPY INTO t FROM 'in' FILEFORMAT = {kind}" + " FORMAT_OPTIONS ('rowTag' = 'r')" * (kind == "XML")
    for column in ("to.zip", "zip"):
        assert "'02035'" in lakeload.error(copy)
        lakeload.sql(f"ALTER TABLE t ALTER COLUMN {column} TYPE STRING")
    assert lakeload.sql(f"{copy}; SELECT zip, t.to.zip AS inner FROM t ORDER BY zip")[1:] == [
        {"zip": code, "inner": code} for code in ("02035", "10115", "97007")
    ]
