"""Parquet column chunks that go into a table as they are."""

import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from readers import delta_rs_rows
from test_typed_formats import comparable, encoded, load

COUNT = 6000


@cache
def source():
    rng = random.Random(1)

    def draw(make, kind=None):
        return pa.array([None if i % 11 == 3 else make(i) for i in range(COUNT)], kind)

    columns = {
        "id": pa.array(range(COUNT)),
        "tiny": draw(lambda i: i % 200 - 100, pa.int8()),
        "flag": draw(lambda i: i % 3 == 0),
        "real": draw(lambda i: i / 4),
        "nan": draw(lambda i: float("nan") if i == 5000 else float(i)),
        "price": draw(lambda i: Decimal(i - 3000) / 100, pa.decimal128(11, 2)),
        "word": draw(lambda i: rng.choice(["a", "z", "é", "😀" * 40])),
        "day": draw(lambda i: date(2020, 1, 1) + timedelta(i)),
        "at": draw(lambda i: datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=i)),
        "none": pa.nulls(COUNT, pa.string()),
        "list": draw(lambda i: [i] * (i % 3)),
        "pad": draw(lambda i: rng.randbytes(300)),
    }
    table = pa.table(columns)
    return table.cast(table.schema.set(0, pa.field("id", pa.int64(), nullable=False)))


def chunks(path):
    """The bytes of each column's chunks."""
    with open(path, "rb") as file:
        data = file.read()
    footer = pq.read_metadata(path)
    found = {}
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            found.setdefault(chunk.path_in_schema, []).append(data[start : start + chunk.total_compressed_size])
    return found


def copied(lakeload, path, table="t"):
    before, after = chunks(path), chunks(DeltaTable(lakeload.location(table)).file_uris()[0])
    return {name for name in before if before[name] == after.get(name)}


def statistics(lakeload, table):
    log = sorted((lakeload.location(table) / "_delta_log").glob("*.json"))[-1]
    (added,) = [action["add"] for action in map(json.loads, log.read_text().splitlines()) if "add" in action]
    return json.loads(added["stats"])


WRITERS = {
    "pyarrow": lambda path: pq.write_table(source(), path, row_group_size=3000),
    "no statistics": lambda path: pq.write_table(
        source(), path, write_statistics=False, use_dictionary=False, data_page_version="1.0"
    ),
    "polars": lambda path: polars.from_arrow(source()).write_parquet(path),
    "duckdb": lambda path: duckdb.from_arrow(source()).write_parquet(str(path)),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_matching_columns_are_copied_with_statistics_of_their_own(lakeload, writer):
    path = lakeload.write("in/a.parquet", b"")
    WRITERS[writer](path)
    create, copy = load(table="decoded").split(";", 1)
    lakeload.sql(load() + create + "; ALTER TABLE decoded ADD CONSTRAINT always CHECK (true);" + copy)
    assert copied(lakeload, path) >= {"id", "tiny", "real", "nan", "price", "word", "day", "at", "pad"}
    assert "pad" not in copied(lakeload, path, "decoded")
    assert statistics(lakeload, "t") == statistics(lakeload, "decoded")
    location = lakeload.location("t")
    expected = comparable(source())
    assert comparable(DeltaTable(location).to_pyarrow_table()) == expected
    assert comparable(polars.read_delta(str(location)).to_arrow()) == expected
    assert comparable(duckdb.read_parquet(DeltaTable(location).file_uris()).to_arrow_table().drop("at")) == comparable(
        source().drop("at")
    )
    for name, value in [("id", 4000), ("price", Decimal("-29.99")), ("word", "é"), ("word", "😀" * 40), ("nan", 5999)]:
        ids = [row["id"] for row in delta_rs_rows(location, [(name, "=", value)])]
        assert ids == [row["id"] for row in expected if row[name] == value] != []


def test_a_dropped_record_takes_its_copied_values_along(lakeload):
    lakeload.write("in/a.parquet", encoded(source().select(["id", "pad", "real"])))
    lakeload.sql(load("id BIGINT, pad BINARY, real INT", mode="DROPMALFORMED"))
    kept = [row for row in source().select(["id", "pad", "real"]).to_pylist() if (row["real"] or 0) % 1 == 0]
    assert delta_rs_rows(lakeload.location("t")) == kept
    assert lakeload.sql("SELECT min(record:id::INT) AS id FROM load_rejects('t')") == [{"id": 1}]


def test_false_statistics_are_not_passed_on(lakeload):
    data = encoded(source().select(["id", "pad"]))
    footer = len(data) - int.from_bytes(data[-8:-4], "little") - 8
    last = (COUNT - 1).to_bytes(8, "little")
    path = lakeload.write("in/a", data[:footer] + data[footer:].replace(last, (7).to_bytes(8, "little")))
    assert pq.read_metadata(path).row_group(0).column(0).statistics.max == 7
    lakeload.sql(load())
    assert copied(lakeload, path) == {"id", "pad"}
    assert len(delta_rs_rows(lakeload.location("t"), [("id", ">", 5000)])) == 999


def test_other_columns_are_computed_beside_the_copies(lakeload):
    path = lakeload.write("in/part=7/a", encoded(source(), row_group_size=3000))
    select = "(SELECT pad AS bytes, id, id + 1 AS next, real, part, _metadata.file_name AS name, now() AS at FROM 'in')"
    lakeload.sql(load(source=select))
    assert copied(lakeload, path) == {"real"}
    rows = delta_rs_rows(lakeload.location("t"))
    expected = [(row["pad"], row["id"], row["id"] + 1, row["real"], 7, "a") for row in source().to_pylist()]
    assert [tuple(row.values())[:6] for row in rows] == expected


def test_files_of_different_layouts_share_a_load(lakeload):
    part = source().select(["id", "price", "pad"])
    for i, options in enumerate([{}, {}, {"compression": "zstd"}, {"store_decimal_as_integer": True}]):
        lakeload.write(f"in/{i}", encoded(part, **options))
    lakeload.write("in/small", encoded(part.slice(0, 5)))
    lakeload.sql(load())
    rows = sorted(delta_rs_rows(lakeload.location("t")), key=lambda row: row["id"])
    assert rows == sorted(part.to_pylist() * 4 + part.slice(0, 5).to_pylist(), key=lambda row: row["id"])


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ("id BIGINT NOT NULL, pad BINARY", {}),
        ("id BIGINT, pad BINARY", {"compression": "brotli"}),
        ("id BIGINT, pad BINARY", {"row_group_size": 100}),
    ],
)
def test_what_cannot_be_copied_is_decoded(lakeload, columns, options):
    part = source().select(["id", "pad"])
    path = lakeload.write("in/a", encoded(part, **options))
    lakeload.sql(load(columns))
    assert not copied(lakeload, path)
    assert delta_rs_rows(lakeload.location("t")) == part.to_pylist()


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_invalid_text_is_not_copied(lakeload, use_dictionary):
    text = pa.array([b"a"] * (COUNT - 2) + [b"\xc3", b"\xa9"]).view(pa.string())
    lakeload.write("in/a", encoded({"text": text, "pad": source()["pad"]}, use_dictionary=use_dictionary))
    assert "row 5999, column text: '\\xC3' is not UTF-8" in lakeload.error(load())


def test_a_table_never_gains_a_chunk_that_cannot_be_read(lakeload):
    rng = random.Random(2)
    part = source().slice(0, 2200).select(["id", "tiny", "word", "price", "pad"])
    whole = encoded(part, use_dictionary=["word", "tiny"])
    end = pq.read_metadata(pa.BufferReader(whole)).row_group(0).column(4).data_page_offset + 100
    for i in range(60):
        flipped = bytearray(whole)
        flipped[rng.randrange(end)] ^= 1 << rng.randrange(8)
        lakeload.write(f"in/{i}", flipped)
    types = "id BIGINT, tiny TINYINT, word STRING, price DECIMAL(11, 2), pad BINARY, r STRING"
    count = lakeload.sql(load(types, ignoreCorruptFiles="true", rescuedDataColumn="r"))[0]["num_inserted_rows"]
    assert 0 < count < 60 * 2200
    table = DeltaTable(lakeload.location("t")).to_pyarrow_table()
    table.validate(full=True)
    assert table.num_rows == polars.read_delta(str(lakeload.location("t"))).height == count
