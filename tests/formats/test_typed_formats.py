"""Parquet, ORC and BINARYFILE, and what the formats that state their types share."""

import gzip
import io
import json
import math
import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyarrow import orc
from pyarrow.parquet import encryption
from readers import CORPUS, delta_rs_rows, inserted, table_types
from skips import NO_CORPUS
from test_avro import avro, record

MERGE = "COPY_OPTIONS ('mergeSchema' = 'true')"
BOTH = pytest.mark.parametrize("kind", ["PARQUET", "ORC"])


def encoded(columns, kind="PARQUET", metadata=None, **options):
    out = io.BytesIO()
    (pq.write_table if kind == "PARQUET" else orc.write_table)(pa.table(columns, metadata=metadata), out, **options)
    return out.getvalue()


def load(columns="", kind="PARQUET", source="'in'", table="t", **options):
    stated = ", ".join(f"'{name}' = '{value}'" for name, value in options.items())
    return (
        f"CREATE OR REPLACE TABLE {table} {columns and f'({columns})'}; COPY INTO {table} FROM {source} "
        f"FILEFORMAT = {kind} {stated and f'FORMAT_OPTIONS ({stated})'} {'' if columns else MERGE};"
    )


def loaded(lakeload, *args, **options):
    return lakeload.sql(load(*args, **options) + "SELECT * FROM t")[1:]


def comparable(column):
    """As Python values, in which NaN equals itself and timestamps have no zone."""

    def plain(value):
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, datetime):
            return value.replace(tzinfo=None)
        return "NaN" if isinstance(value, float) and math.isnan(value) else value

    return plain(column.to_pylist())


REFUSED = {"TestOrcFile.testTimestamp.orc": "has nanoseconds"}
# pyarrow cannot give these as Python values.
ELSEWHERE = {"int96_from_spark.parquet", "nested_structs.rust.parquet"}


@pytest.mark.skipif(not CORPUS.exists(), reason=NO_CORPUS)
@BOTH
def test_public_files(lakeload, kind):
    paths = sorted(CORPUS.glob(f"{kind.lower()}/*.{kind.lower()}"))
    for path in paths:
        if path.name in REFUSED:
            assert REFUSED[path.name] in lakeload.error(load("", kind, f"'{path}'"))
    paths = [path for path in paths if path.name not in REFUSED.keys() | ELSEWHERE]
    script = "".join(load("", kind, f"'{path}'", f"t{i}") + f"DESCRIBE DETAIL t{i};" for i, path in enumerate(paths))
    locations = [row["location"] for row in lakeload.sql(script) if "location" in row]
    for path, location in zip(paths, locations, strict=True):
        expected = (pq if kind == "PARQUET" else orc).read_table(path)
        actual = DeltaTable(location).to_pyarrow_table()
        assert actual.num_rows == expected.num_rows, path.name
        for name in expected.column_names if expected.num_rows else []:
            assert comparable(actual[name]) == comparable(expected[name]), (path.name, name)


@BOTH
def test_schemas_merge_over_files(lakeload, kind):
    lakeload.write(
        "in/a", encoded({"id": pa.array([1], "int16"), "s": [{"a": 1}], "x": pa.array([0.5], "float32")}, kind)
    )
    lakeload.write("in/b", encoded({"S": [{"b": "y", "a": 2}], "ID": [2**40], "new": [[True]], "x": [0.1]}, kind))
    assert sorted(loaded(lakeload, "", kind), key=lambda row: row["id"]) == [
        {"id": 1, "s": {"a": 1, "b": None}, "x": Decimal("0.5"), "new": None},
        {"id": 2**40, "s": {"a": 2, "b": "y"}, "x": Decimal("0.1"), "new": [True]},
    ]
    assert "mergeSchema" in lakeload.error(load("", kind, table="u", mergeSchema="false"))
    lakeload.write("in/c", encoded({"id": [[1]]}, kind))
    assert "CANNOT_MERGE_SCHEMAS" in lakeload.error(load("", kind, table="u"))


@BOTH
def test_misfits_fail_or_are_rescued_or_rejected(lakeload, kind):
    numbers = pa.array([[("1", 1)], [("x", 2), ("3", 3)], None], pa.map_(pa.string(), pa.int8()))
    columns = {"id": [1, 300, 3], "day": ["2026/10/24", None, "soon"], "s": [{"v": [1.0]}, None, {"v": [2.0, 2.5]}]}
    path = lakeload.write("in/a", encoded(columns | {"m": numbers}, kind))
    types = "id TINYINT, day DATE, s STRUCT<v: ARRAY<INT>>, m MAP<INT, INT>"
    assert "row 2, column id: '300'" in lakeload.error(load(types, kind))
    first = {"id": 1, "day": "2026-10-24", "s": {"v": [1]}, "m": {"1": 1}}
    assert loaded(lakeload, types, kind, mode="DROPMALFORMED") == [first]
    rejects = lakeload.sql("SELECT line, record FROM load_rejects('t')")
    assert [(row["line"], json.loads(row["record"])["id"]) for row in rejects] == [(2, 300), (3, 3)]
    rows = lakeload.sql(
        f"SELECT * FROM read_files('in', format => '{kind}', schema => '{types}', rescuedDataColumn => 'r')"
    )
    assert [row["m"] for row in rows] == [{"1": 1}, {"3": 3}, None]
    assert [row["r"] and json.loads(row["r"]) for row in rows] == [
        None,
        {"id": 300, "m": {"x": 2}, "_file_path": str(path)},
        {"day": "soon", "s": {"v": {"1": 2.5}}, "_file_path": str(path)},
    ]


def test_extra_columns_and_fields_are_rescued_and_missing_ones_take_defaults(lakeload):
    lakeload.write("in/a", encoded({"s": [{"a": 1, "b": 2}], "more": ["x"]}))
    (row,) = loaded(lakeload, "s STRUCT<a: INT>, d INT DEFAULT 7, r STRING", rescuedDataColumn="r")
    assert (row["s"], row["d"]) == ({"a": 1}, 7)
    assert json.loads(row["r"]).items() >= {"s": {"b": 2}, "more": "x"}.items()


def test_arrows_types_widen(lakeload):
    columns = {
        "u8": pa.array([255], "uint8"),
        "u32": pa.array([2**32 - 1], "uint32"),
        "u64": pa.array([2**64 - 1], "uint64"),
        "big": pa.array([["é"]], pa.large_list(pa.large_string())),
        "pair": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
        "coded": pa.array(["x"]).dictionary_encode(),
        "wide": pa.array([Decimal("1.5")], pa.decimal256(9, 1)),
        "local": pa.array([datetime(2026, 7, 1)], pa.timestamp("ms")),
    }
    lakeload.write("in/a", encoded(columns))
    lakeload.sql("SET TIME ZONE 'Europe/Paris';" + load())
    expected = pa.table(columns).to_pylist()[0] | {"local": datetime(2026, 6, 30, 22, tzinfo=UTC)}
    assert delta_rs_rows(lakeload.location("t")) == [expected]
    assert table_types(lakeload).items() >= {"u8": "short", "u32": "long", "u64": "decimal(20,0)"}.items()


@pytest.mark.parametrize("options", [{}, {"use_deprecated_int96_timestamps": True}, {"kind": "ORC"}])
def test_nanoseconds_are_never_cut(lakeload, options):
    kind = options.get("kind", "PARQUET")
    lakeload.write("in/a", encoded({"at": pa.array([1000, None, 1_000_000_001], pa.timestamp("ns"))}, **options))
    assert "row 3, column at: '1970-01-01 00:00:01.000000001' has nanoseconds" in lakeload.error(load("", kind))
    query = f"SELECT `at` FROM read_files('in', format => '{kind}', schemaHints => 'at {{}}');"
    values = [row["at"] for row in lakeload.sql(query.format("BIGINT") + query.format("STRING"))]
    assert values == [1000, None, 1_000_000_001, "1970-01-01 00:00:00.000001", None, "1970-01-01 00:00:01.000000001"]


@pytest.mark.parametrize("options", [{"use_deprecated_int96_timestamps": True}, {"kind": "ORC"}])
def test_far_timestamps_do_not_wrap(lakeload, options):
    lakeload.write("in/a", encoded({"at": [datetime(9999, 12, 31), datetime(1600, 1, 1)]}, **options))
    rows = loaded(lakeload, "", options.get("kind", "PARQUET"))
    assert rows == [{"at": "9999-12-31 00:00:00"}, {"at": "1600-01-01 00:00:00"}]


@pytest.mark.skipif(not CORPUS.exists(), reason=NO_CORPUS)
def test_public_files_of_extreme_times(lakeload):
    rows = lakeload.sql(f"SELECT unix_micros(a) AS a FROM read_files('{CORPUS}/parquet/int96_from_spark.parquet')")
    expected = [1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000, None, 9089380393200000000]
    assert [row["a"] for row in rows] == expected
    path = CORPUS / "orc/TestOrcFile.testTimestamp"
    rows = lakeload.sql(f"SELECT value FROM read_files('{path}.orc', schemaHints => 'value STRING')")
    lines = gzip.decompress(Path(f"{path}.jsn.gz").read_bytes()).splitlines()
    assert [row["value"] for row in rows] == [json.loads(line).removesuffix(".0") for line in lines]
    path = CORPUS / "parquet/nested_structs.rust.parquet"
    lakeload.sql(load(source=f"'{path}'"))
    expected = pq.read_table(path)
    assert DeltaTable(lakeload.location("t")).to_pyarrow_table().cast(expected.schema) == expected


def test_nested_int96(lakeload):
    rows = [{"s": [None, {"at": datetime.fromtimestamp(i, UTC)}, {"at": None}][: i % 4] or None} for i in range(20_000)]
    lakeload.write("in/a", encoded(pa.Table.from_pylist(rows), use_deprecated_int96_timestamps=True))
    lakeload.sql(load())
    assert delta_rs_rows(lakeload.location("t")) == rows


def test_orc_unions_become_structs(lakeload):
    members = [pa.array([1, None, None]), pa.array([None, ["x"], None]), pa.array([None, None, True])]
    lakeload.write("in/a", encoded({"u": pa.UnionArray.from_sparse(pa.array([0, 1, 2], "int8"), members)}, "ORC"))
    values = [list(row["u"].values()) for row in loaded(lakeload, "", "ORC")]
    assert values == [[1, None, None], [None, ["x"], None], [None, None, True]]


def test_the_calendar_comes_from_sparks_metadata_or_the_options(lakeload):
    columns = {"d": [date(1000, 1, 6)], "t": [datetime(1000, 1, 6, 12, tzinfo=UTC)]}
    old, new = {"d": "1000-01-01", "t": "1000-01-01 12:00:00"}, {"d": "1000-01-06", "t": "1000-01-06 12:00:00"}
    spark = "org.apache.spark."
    lakeload.write("two/a", encoded(columns, metadata={spark + "version": "2.4.8"}))
    lakeload.write("new/a", encoded(columns, metadata={spark + "version": "3.5.0"}))
    lakeload.write("marked/a", encoded(columns, metadata={spark + "version": "3.5.0", spark + "legacyDateTime": ""}))
    lakeload.write("plain/a", encoded(columns, use_deprecated_int96_timestamps=True))
    query = (
        "SELECT d, t FROM read_files('{}', format => 'parquet', datetimeRebaseMode => '{}', int96RebaseMode => '{}');"
    )
    cases = [
        ("two", "CORRECTED", "CORRECTED", old),
        ("new", "LEGACY", "LEGACY", new),
        ("marked", "EXCEPTION", "EXCEPTION", old),
        ("plain", "LEGACY", "CORRECTED", old | {"t": new["t"]}),
        ("plain", "CORRECTED", "LEGACY", new | {"t": old["t"]}),
    ]
    assert lakeload.sql("".join(query.format(*case) for case in cases)) == [case[3] for case in cases]
    assert "Set int96RebaseMode" in lakeload.error(query.format("plain", "LEGACY", "EXCEPTION"))


def test_a_type_that_delta_lacks_is_refused_only_if_it_is_read(lakeload):
    lakeload.write("in/a", encoded({"id": [1], "huge": pa.array([10**39], pa.decimal256(40, 0))}))
    assert "huge has the type decimal256(40, 0), which Delta lacks" in lakeload.error(load())
    assert loaded(lakeload, source="(SELECT * EXCEPT (huge) FROM 'in')") == [{"id": 1}]
    rows = lakeload.sql("SELECT huge FROM read_files('in', format => 'parquet', schemaHints => 'huge STRING')")
    assert rows == [{"huge": str(10**39)}]


class OpenKeys(encryption.KmsClient):
    def wrap_key(self, key, _name):
        return key.hex()


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_columns_are_refused(lakeload, plaintext_footer):
    settings = encryption.EncryptionConfiguration("f", column_keys={"c": ["secret"]}, plaintext_footer=plaintext_footer)
    factory = encryption.CryptoFactory(lambda _: OpenKeys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    lakeload.write("in/a", encoded({"secret": ["x"], "id": [1]}, encryption_properties=properties))
    assert "[ENCRYPTED_FILE]" in lakeload.error(load())
    if plaintext_footer:
        assert loaded(lakeload, source="(SELECT id FROM 'in')") == [{"id": 1}]


@BOTH
def test_a_split_file_gives_each_row_once(lakeload, kind):
    rng = random.Random(1)
    columns = {"id": [*map(str, range(14_000)), "x"], "pad": [rng.randbytes(1000) for _ in range(14_001)]}
    parts = {"row_group_size": 900} if kind == "PARQUET" else {"stripe_size": 1 << 20, "batch_size": 100}
    lakeload.write("in/a", encoded(columns, kind, **parts))
    environment = os.environ | {"LAKELOAD_THREADS": "3"}
    assert "row 14001" in lakeload.error(load("id INT, pad BINARY", kind), env=environment)
    assert inserted(lakeload, load("id INT, pad BINARY", kind, mode="DROPMALFORMED"), env=environment) == 14_000
    assert len(DeltaTable(lakeload.location("t")).file_uris()) == 3
    counts = f"SELECT count(DISTINCT id) AS n FROM t; SELECT count(*) AS n FROM read_files('in', format => '{kind}')"
    assert lakeload.sql(counts) == [{"n": 14_000}, {"n": 14_001}]


@pytest.mark.parametrize("kind", ["PARQUET", "ORC", "AVRO"])
def test_damaged_files_never_crash(lakeload, kind):
    rng = random.Random(kind)
    rows = [{"id": i, "s": f"é{i % 7}", "l": [i / 2] * (i % 3)} for i in range(200)]
    schema = record(id="long", s="string", l={"type": "array", "items": "double"})
    whole = avro(schema, rows) if kind == "AVRO" else encoded(pa.Table.from_pylist(rows), kind)
    types = "id BIGINT, s STRING, l ARRAY<DOUBLE>"
    lakeload.write("cut/whole", whole)
    for size in rng.sample(range(1, len(whole)), 100):
        lakeload.write(f"cut/{size}", whole[:size])
    assert inserted(lakeload, load(types, kind, "'cut'", ignoreCorruptFiles="true")) == 200
    for i in range(400):
        flipped = bytearray(whole)
        flipped[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        lakeload.write(f"flipped/{i}", flipped)
    options = f"schema => '{types}', ignoreCorruptFiles => true, mode => 'PERMISSIVE'"
    query = f"SELECT count(id) + count(s) + count(l) AS n FROM read_files('flipped', format => '{kind}', {options})"
    assert lakeload.sql(query, timeout=60)[0]["n"] > 0


def test_binary_files(lakeload):
    path = lakeload.write("in/day=1/a.png", b"\0\xff")
    os.utime(path, (1e9, 1e9))
    lakeload.sql(load("", "BINARYFILE"))
    time = datetime.fromtimestamp(1e9, UTC)
    expected = {"path": str(path), "modificationTime": time, "length": 2, "content": b"\0\xff", "day": 1}
    assert delta_rs_rows(lakeload.location("t")) == [expected]
    os.truncate(path, 2**28 + 1)
    assert lakeload.sql("SELECT length FROM read_files('in', format => 'binaryFile')") == [{"length": 2**28 + 1}]
    assert "[RECORD_TOO_LARGE]" in lakeload.error(load("", "BINARYFILE", table="u"))


def test_one_orc_stripe_is_shared_among_threads(lakeload):
    rng = random.Random(1)
    rows = [
        {"id": n, "pad": rng.randbytes(200), "items": [{"s": str(n % 7)} for _ in range(n % 3)] if n % 5 else None}
        for n in range(70_500)
    ]
    orc.write_table(pa.Table.from_pylist(rows), lakeload.write("in/a.orc", ""), row_index_stride=1000)
    load = "CREATE TABLE t; COPY INTO t FROM 'in' FILEFORMAT = ORC COPY_OPTIONS ('mergeSchema' = 'true')"
    lakeload.sql(load, env=os.environ | {"LAKELOAD_THREADS": "3"})
    assert lakeload.sql("DESCRIBE DETAIL t")[0]["numFiles"] == 3
    assert sorted(delta_rs_rows(lakeload.location("t")), key=lambda row: row["id"]) == rows
