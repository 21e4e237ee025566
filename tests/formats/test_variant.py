"""VARIANT: from each format, in Parquet's own encoding, and through the Python package."""

import json
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from readers import corpus_files

WHOLE = "FORMAT_OPTIONS ('singleVariantColumn' = 'v') COPY_OPTIONS ('mergeSchema' = 'true')"


def random_json(rng, depth=0):
    kind = rng.randrange(8 if depth < 4 else 5) if depth else 7
    # Around the sizes at which counts and offsets get wider.
    size = rng.choice([0, 1, 3, 3, 300 if depth == 1 else 2])
    if kind == 5:
        return [random_json(rng, depth + 1) for _ in range(size)]
    if kind > 5:
        return {rng.choice(["a", "A", "", "é", "k" * 70]) + str(i): random_json(rng, depth + 1) for i in range(size)}
    whole = rng.choice([-1, 1]) * (2 ** rng.choice([0, 7, 15, 31, 62]) - rng.randrange(2))
    text = "".join(rng.choices('ab"\\\n\0é😀', k=rng.choice([0, 2, 63, 64, 300])))
    return [None, rng.random() < 0.5, whole, rng.randrange(-9999, 9999) / 8, text][kind]


@pytest.fixture
def records(lakeload):
    rng = random.Random(1)
    made = [{"n": n, **random_json(rng)} for n in range(300)]
    lakeload.write("in/a.json", "\n".join(map(json.dumps, made)))
    return made


def test_json_arrives_whole_and_duckdb_reads_it(lakeload, records):
    lakeload.sql(f"CREATE TABLE t; COPY INTO t FROM 'in' FILEFORMAT = JSON {WHOLE}")
    assert [row["v"] for row in lakeload.sql("SELECT v FROM t ORDER BY v:n::int")] == records
    assert lakeload.sql(f"SELECT v FROM read_files('{next(lakeload.location('t').glob('*.parquet'))}') LIMIT 1") == [
        {"v": records[0]}
    ]
    decoded = "variant_bytes_to_variant(v.metadata || v.value)::JSON"
    stored = duckdb.sql(f"SELECT {decoded} FROM '{lakeload.location('t')}/*.parquet'").fetchall()
    assert [json.loads(text) for (text,) in stored] == records


def test_duckdbs_shredded_files_load(lakeload):
    made = [{"n": n, "user": {"name": f"u{n}", "tags": [n, "x"]}, "odd": n if n % 9 else "none"} for n in range(200)]
    rows = pa.table({"text": [*map(json.dumps, made), None]})
    duckdb.from_arrow(rows).select("text::JSON::VARIANT AS v").to_parquet(str(lakeload.folder / "a.parquet"))
    assert "typed_value" in str(pq.read_schema(lakeload.folder / "a.parquet"))
    lakeload.sql("CREATE TABLE t AS SELECT v FROM read_files('a.parquet')")
    assert [row["v"] for row in lakeload.sql("SELECT v FROM t ORDER BY v:n::int NULLS LAST")] == [*made, None]


def write_unshredded(path, variants):
    """As Spark 4.0 does. Each is its metadata and then its value."""
    halves = []
    for whole in variants:
        width = (whole[0] >> 6) + 1 if whole else 1
        number = lambda at: int.from_bytes(whole[1 + at * width :][:width], "little")  # noqa: B023, E731
        end = whole and 1 + (number(0) + 2) * width + number(number(0) + 1)
        halves.append(whole and {"value": whole[end:], "metadata": whole[:end]})
    layout = pa.struct([pa.field(name, pa.binary(), nullable=False) for name in ("value", "metadata")])
    marks = {"org.apache.spark.sql.parquet.row.metadata": '{"type":"variant"}'}
    pq.write_table(pa.table({"var": pa.array(halves, layout)}, metadata=marks), path)


@pytest.mark.parametrize("listing", corpus_files("parquet-variant/cases.json"))
def test_parquets_shredding_cases(lakeload, listing):
    query = "SELECT to_json(var) AS json, schema_of_variant(var) AS type FROM read_files('{}', format => 'parquet');"
    given, expected = [], []
    for case in json.loads(listing.read_text()):
        name = case.get("parquet_file", "INVALID")
        if case.get("error_message", "").startswith("Invalid"):
            assert "malformed VARIANT" in lakeload.error(query.format(listing.with_name(name))), name
        elif "INVALID" not in name and "error_message" not in case:
            given.append(query.format(listing.with_name(name)))
            rows = case.get("variant_files") or [case["variant_file"]]
            expected += [row and listing.with_name(row).read_bytes() for row in rows]
    write_unshredded(lakeload.folder / "expected.parquet", expected)
    assert len(given) > 100
    assert lakeload.sql("".join(given)) == lakeload.sql(query.format("expected.parquet"))


@pytest.mark.parametrize(
    "value", [b"", b"\x0c", b"\x02\x01\x00\x00\x01\x00", b"\x03\x02\x00\x09\x02\x00\x00", b"\x05\xff"]
)
def test_a_damaged_value_is_refused(lakeload, value):
    write_unshredded(lakeload.folder / "a.parquet", [b"\x01\x00\x00" + value])
    assert "malformed VARIANT" in lakeload.error("SELECT * FROM read_files('a.parquet')")


def test_a_tables_column_takes_any_shape(lakeload):
    shapes = [{"b": [1, {"c": None}]}, [], "text", 1.5, None, {f"k{i}": i for i in range(50_000)}]
    lines = [json.dumps({"n": n, "v": shape, "s": {"v": shape}}) for n, shape in enumerate(shapes)]
    lakeload.write("in/a.json", "\n".join([*lines, '{"n": 9}']))
    lakeload.sql("CREATE TABLE t (n INT, v VARIANT, s STRUCT<v: VARIANT>); COPY INTO t FROM 'in' FILEFORMAT = JSON")
    rows = lakeload.sql("SELECT v, s.v AS inner, v IS NULL AS absent FROM t ORDER BY n")
    expected = [{"v": shape, "inner": shape, "absent": False} for shape in shapes]
    assert rows == [*expected, {"v": None, "inner": None, "absent": True}]


def test_a_hint_makes_a_column_variant_for_the_select_too(lakeload):
    lakeload.write("in/a.json", '{"body": {"id": 1, "x": [2]}}\n{"body": "gone"}')
    load = "COPY INTO t FROM (SELECT body, body:id::int AS id FROM 'in') FILEFORMAT = JSON"
    lakeload.sql(f"CREATE TABLE t (body VARIANT, id INT); {load} FORMAT_OPTIONS ('schemaHints' = 'body VARIANT')")
    assert lakeload.rows("SELECT * FROM t") == [("gone", None), ({"id": 1, "x": [2]}, 1)]


def test_a_repeated_name_is_never_dropped(lakeload):
    lakeload.write("in/a.json", '{"a": 1}\n{"a": 1, "b": {"c": 1, "c": 2}}\n{"a": \n')
    assert "line 2" in lakeload.error(f"CREATE TABLE t; COPY INTO t FROM 'in' FILEFORMAT = JSON {WHOLE}")
    lakeload.sql("CREATE STREAMING TABLE s AS SELECT * FROM STREAM read_files('in', singleVariantColumn => 'v')")
    assert lakeload.rows("SELECT * FROM s") == [({"a": 1},)]
    assert lakeload.rows("SELECT line FROM load_rejects('s')") == [(2,), (3,)]


@pytest.mark.parametrize(
    ("name", "content", "option"),
    [
        ("a.csv", "id,zip,price,size,ok,note\n7,02035,12.50,1.200,true,\n", "header => true"),
        (
            "a.xml",
            '<all><row xmlns:xsi="x"><id>7</id><zip>02035</zip><price>12.50</price><size>1.200</size><ok>true</ok>'
            '<note xsi:nil="true"/></row></all>',
            "rowTag => 'row', excludeAttribute => true",
        ),
    ],
)
def test_untyped_text_is_a_number_only_beyond_doubt(lakeload, name, content, option):
    lakeload.write(name, content)
    rows = lakeload.sql(f"SELECT * FROM read_files('{name}', singleVariantColumn => 'v', {option})")
    assert rows == [
        {"v": {"id": 7, "zip": "02035", "price": Decimal("12.5"), "size": "1.200", "ok": True, "note": None}}
    ]


def test_typed_values_go_into_a_variant_column(lakeload):
    pq.write_table(pa.table({"v": [{"b": [1, None], "a": "x"}, None]}), lakeload.write("in/a.parquet", ""))
    lakeload.sql("CREATE TABLE t (v VARIANT); COPY INTO t FROM 'in' FILEFORMAT = PARQUET")
    assert lakeload.rows("SELECT * FROM t") == [(None,), ({"a": "x", "b": [1, None]},)]


def test_statements_keep_the_values(lakeload):
    lakeload.sql("""CREATE TABLE t (n INT, v VARIANT NOT NULL, all ARRAY<VARIANT>);
        INSERT INTO t VALUES (1, parse_json('{"a": 1}'), array(NULL, 2::variant)), (2, parse_json('null'), NULL);
        INSERT INTO t VALUES (3, 'x'::variant, array());
        UPDATE t SET v = to_variant_object(named_struct('was', v)) WHERE v:a::int = 1;
        MERGE INTO t USING (SELECT 3 AS n) s ON t.n = s.n WHEN MATCHED THEN UPDATE SET all = array(v);
        OPTIMIZE t""")
    assert lakeload.rows("SELECT * FROM t") == [(1, {"was": {"a": 1}}, [None, 2]), (2, None, None), (3, "x", ["x"])]
    assert "parse_json" in lakeload.error("""INSERT INTO t VALUES (4, '{"a": 1}', NULL)""")
    assert "PARTITION_COLUMN_TYPE" in lakeload.error("CREATE TABLE p (n INT, v VARIANT) PARTITIONED BY (v)")


def test_python_gets_and_gives_variants(spark):
    frame = spark.sql("""SELECT v, array(v) AS all FROM (SELECT parse_json('{"b": 1.5, "a": "x"}') AS v)""")
    row = frame.first()
    assert row.v.toPython() == row.all[0].toPython() == {"a": "x", "b": Decimal("1.5")}
    assert frame.toArrow().to_pylist() == [{"v": '{"a":"x","b":1.5}', "all": ['{"a":"x","b":1.5}']}]
    assert spark.createDataFrame([(row.v,)], ["v"]).selectExpr("v:a::string").first()[0] == "x"
