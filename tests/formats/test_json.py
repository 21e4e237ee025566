"""JSON against Python's own reading of it."""

import contextlib
import json
import os
import random
import resource

import pytest
from readers import corpus_files, delta_rs_rows, duckdb_rows, inserted, polars_rows

LOAD = "CREATE TABLE IF NOT EXISTS t; COPY INTO t FROM 'in' FILEFORMAT = JSON COPY_OPTIONS ('mergeSchema' = 'true')"


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def random_shape(rng, depth):
    """A function that draws values of one random type."""
    kind = rng.choice(["int", "real", "text", "truth"] + ["array", "struct"] * 2 * (depth < 4))
    element = kind == "array" and random_shape(rng, depth + 1)
    fields = {f"f{n} é": random_shape(rng, depth + 1) for n in range(rng.randint(1, 3) * (kind == "struct"))}
    draw = {
        "int": lambda: rng.randint(-(2**63), 2**63 - 1) >> rng.randrange(64),
        "real": lambda: rng.uniform(-1, 1) * 10.0 ** rng.randint(-3, 30),
        "text": lambda: "".join(rng.choices("ab {}[],:\"\\\n\t'/é😀", k=rng.randrange(12))),
        "truth": lambda: rng.random() < 0.5,
        "array": lambda: [element() for _ in range(rng.randrange(4))],
        "struct": lambda: {name: field() for name, field in rng.sample(list(fields.items()), len(fields))},
    }[kind]
    return lambda: None if rng.random() < 0.15 else draw()


STYLES = {
    "lines": lambda rows: "\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    "windows": lambda rows: "\ufeff" + "".join(json.dumps(row) + "\r\n\r\n" for row in rows),
    "array": lambda rows: json.dumps(rows, separators=(",", ":")),
    "pretty array": lambda rows: json.dumps(rows, indent=2),
    "pretty objects": lambda rows: "\n".join(json.dumps(row, indent=0) for row in rows),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("seed", "count"), [(1, 300), (2, 300), (3, 300), (4, 30_000)])
def test_random_records_come_back_equal_however_they_are_laid_out_and_cut(lakeload, style, seed, count):
    rng = random.Random(seed)
    columns = {f"c{n}": random_shape(rng, 0) for n in range(5)}
    rows = [{"id": n, "pad": "x" * 200} | {name: draw() for name, draw in columns.items()} for n in range(count)]
    lakeload.write("in/a.json", STYLES[style](rows))
    assert inserted(lakeload, LOAD, env=os.environ | {"LAKELOAD_THREADS": "3"}) == count
    found = sorted(delta_rs_rows(lakeload.location("t")), key=lambda row: row["id"])
    assert without_nulls(found) == without_nulls(rows)


@pytest.mark.parametrize("path", corpus_files("real/*.json"))
def test_public_files_load_as_python_reads_them(lakeload, path):
    lakeload.write("in/a.json", path.read_bytes())
    lakeload.sql(LOAD)
    rows = json.loads(path.read_bytes())
    assert without_nulls(delta_rs_rows(lakeload.location("t"))) == without_nulls(
        rows if isinstance(rows, list) else [rows]
    )


def test_a_field_or_a_type_past_the_sample_counts(lakeload):
    lines = ['{"n": 1, "s": {"a": 1}, "e": []}'] * 60_000 + ['{"n": 1.5, "s": {"b": "x"}, "e": [2], "late": true}']
    lakeload.write("in/a.json", "\n".join(lines))
    lakeload.sql(LOAD)
    assert lakeload.sql("SELECT * FROM t WHERE late") == [
        {"e": [2], "late": True, "n": 1.5, "s": {"a": None, "b": "x"}}
    ]


@pytest.mark.parametrize(
    "select", ["upper(a)", "a || ''", "max(upper(a))", "upper(s.a)", "lag(a, 0) OVER (ORDER BY n)"]
)
def test_an_expression_sees_a_value_that_comes_after_the_sample(lakeload, select):
    lakeload.write("in/a.json", '{"n": 1, "a": null, "s": {"a": null}}\n' * 60_000 + '{"a": "X", "s": {"a": "X"}}')
    lakeload.sql(f"CREATE TABLE t (v STRING); COPY INTO t FROM (SELECT {select} AS v FROM 'in') FILEFORMAT = JSON")
    assert lakeload.sql("SELECT v FROM t WHERE v IS NOT NULL") == [{"v": "X"}]


def test_rows_from_before_the_first_column_are_read_by_every_engine(lakeload):
    for name, content in (("a", '{"a": null}'), ("b", '{"a": {"b": 1}}')):
        lakeload.write(f"in/{name}.json", content)
        assert inserted(lakeload, LOAD) == 1
    for read in (delta_rs_rows, polars_rows, duckdb_rows):
        assert sorted((row["a"] for row in read(lakeload.location("t"))), key=bool) == [None, {"b": 1}]


def test_a_form_feed_is_no_space(lakeload):
    lakeload.write("in/a.json", '{"n": \f\f1}')
    assert "not valid JSON" in lakeload.error(LOAD)


def test_each_cut_line_is_one_reject_and_spoils_no_other(lakeload):
    rng = random.Random(5)
    whole = [json.dumps({"id": n, "a": [{"b": "x,y"}, {"b": "}"}], "c": {"d": 1}}) for n in range(3000)]
    cut = {n: whole[n][: rng.randrange(1, len(whole[n]))].rstrip() for n in range(0, 3000, 3)}
    lakeload.write("in/a.json", "\n".join(cut.get(n, line) for n, line in enumerate(whole)))
    lakeload.sql(f"{LOAD} FORMAT_OPTIONS ('mode' = 'DROPMALFORMED')")
    assert {row["id"] for row in lakeload.sql("SELECT id FROM t")} == set(range(3000)) - set(cut)
    assert {row["line"] - 1: row["record"].rstrip() for row in lakeload.sql("SELECT * FROM load_rejects('t')")} == cut


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (lambda: '{"a":' * 1_000_000, "128"),
        (lambda: '{"a":1}\n{"a":' + "[" * 200 + "]" * 200 + "}\n", "128"),
        (lambda: "\n".join(f'{{"m": {{"k{n}": 1}}}}' for n in range(500_000)), "20480"),
        (lambda: '{"a": "' + "x" * (300 << 20), "256 MiB"),
    ],
    ids=["nesting", "nesting on a line", "fields", "record"],
)
def test_a_limit_is_named_quickly(lakeload, content, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))

    lakeload.write("in/a.json", content())
    assert limit in lakeload.error(LOAD, preexec_fn=cap, timeout=30)


def test_damaged_records_are_those_that_python_refuses(lakeload):
    """Each record starts as the one before, which the reader counts on."""
    rng = random.Random(7)
    pieces = [*'",:{}[]\\ \t-./0e', "", "", "1", "é", "null", "tru", "\\u00", '"n":']
    lines, expected = [], {}
    for number in range(20_000):
        fields = {"n": rng.choice([0, -12.5, 1e-7, None, 10**20]), "text": rng.choice(["", 'a"é\n', "x" * 40])}
        fields |= {"more": [True, {"k": False}]} if rng.random() < 0.7 else {}
        rest = json.dumps(fields, ensure_ascii=False, separators=rng.choice([(",", ":"), (", ", ": ")]))[1:-1]
        at = rng.randrange(len(rest) + 1)
        rest = rest[:at] + rng.choice(pieces) + rest[at + rng.randrange(3) :]
        lines.append(f'{{"id":{number},{rest}}}')
        with contextlib.suppress(ValueError):
            expected[number] = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode(lines[-1])[0].get("text")
    lakeload.write("in/a.json", "\n".join(lines))
    schema = "id INT, n STRING, text STRING, more ARRAY<STRING>"
    options = f"format => 'json', schema => '{schema}', rescuedDataColumn => 'rescued', mode => 'DROPMALFORMED'"
    rows = lakeload.sql(f"SELECT id, text FROM read_files('in', {options}) WHERE id IS NOT NULL")
    assert 5000 < len(expected) < 15_000
    assert {row["id"]: row["text"] for row in rows} == expected


def test_files_and_functions_resolve_escapes_as_python_does(lakeload):
    chance = random.Random(1)
    pieces = [*'"\\/\b\f\n\r\t\0\x7f\x80é\u07ff\u0800\ud7ff\ue000\uffff😀\U0010ffff', "u", "a" * 15, "b" * 31]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(1, 9))) for _ in range(2000)]
    lines = [
        json.dumps({"id": i, "text": text}, ensure_ascii=i % 2).replace("/", "\\/") for i, text in enumerate(texts)
    ]
    lakeload.write("in/a.json", "\n".join(lines))
    queries = [
        "SELECT id, text FROM read_files('in', format => 'json', schema => 'id INT, text STRING')",
        """SELECT from_json(value, 'id INT').id AS id, from_json(value, 'text STRING').text AS text
        FROM read_files('in', format => 'text')""",
    ]
    for query in queries:
        assert [row["text"] for row in lakeload.sql(f"{query} ORDER BY id")] == texts


@pytest.mark.parametrize("escapes", [r"\ud83d", r"\uDE00", r"\ud83d\ud83d", r"\ud83d\n"])
def test_half_a_surrogate_pair_is_named_and_can_be_kept(lakeload, escapes):
    lakeload.write("in/a.json", rf'{{"text": "see //x \\ud83d \ud83d\ude00 {escapes}"}}')
    message = lakeload.error(LOAD)
    assert f"has {escapes[:6]}, which is half of a surrogate pair" in message
    assert "set allowBackslashEscapingAnyCharacter to 'true'" in message
    lakeload.sql(f"{LOAD} FORMAT_OPTIONS ('allowBackslashEscapingAnyCharacter' = 'true')")
    assert lakeload.sql("SELECT * FROM t") == [{"text": r"see //x \ud83d 😀 " + escapes.replace(r"\n", "\n")}]


@pytest.mark.parametrize("wrap", [lambda value: {"a": value}, lambda value: [value]], ids=["objects", "arrays"])
def test_the_deepest_record_that_loads_can_be_read(lakeload, wrap):
    value = 1
    for _ in range(127):
        value = wrap(value)
    lakeload.write("in/a.json", json.dumps({"a": value}) + "\n{}")
    lakeload.sql(LOAD)
    assert lakeload.sql("SELECT * FROM t") == [{"a": value}, {"a": None}]
    assert lakeload.sql("DELETE FROM t WHERE a IS NULL; SELECT * FROM t")[1:] == [{"a": value}]


def test_very_long_arrays_keep_their_values_and_the_places_of_their_faults(lakeload):
    """Their elements are converted in parts, and a part may span records, also one that turns out broken."""
    count = 300_000
    numbers = json.dumps([{"n": n} for n in range(count)])
    lines = [
        '{"id": 1, "a": [{"n": "x"}, {"n": 5}]}',
        f'{{"id": 2, "a": {numbers.replace("200000", "false")}, "broken"}}',
        f'{{"id": 3, "a": {numbers.replace("200001", "true")}}}',
        '{"id": 4, "a": [{"n": 6}]}',
    ]
    lakeload.write("in/a.json", "\n".join(lines))
    options = "schema => 'id INT, a ARRAY<STRUCT<n: INT>>', rescuedDataColumn => 'rest', mode => 'DROPMALFORMED'"
    rows = lakeload.sql(f"SELECT id, a.n, rest FROM read_files('in', format => 'json', {options}) ORDER BY id")
    assert [(row["id"], row["n"], row["rest"] and json.loads(row["rest"])["a"]) for row in rows] == [
        (1, [None, 5], {"0": {"n": "x"}}),
        (3, [None if n == 200_001 else n for n in range(count)], {"200001": {"n": True}}),
        (4, [6], None),
    ]


def test_every_engine_reads_an_array_that_spans_pages(lakeload):
    rows = [{"a": [1]}, {"a": [n if n % 7 else None for n in range(1_200_000)]}, {"a": None}, {"a": [2]}]
    lakeload.write("in/a.json", STYLES["lines"](rows))
    lakeload.sql(LOAD)
    assert lakeload.sql("SELECT * FROM t") == rows
    for read in (delta_rs_rows, polars_rows, duckdb_rows):
        assert read(lakeload.location("t")) == rows


def test_a_long_record_shows_its_types_only_if_it_is_whole(lakeload):
    ones = "1," * 600_000
    lakeload.write("in/a.json", f'{{"a": ["x",{ones}1], "b"}}\n{{"a": [{ones}2.5], "c": true}}\n')
    lakeload.sql(f"{LOAD} FORMAT_OPTIONS ('mode' = 'DROPMALFORMED')")
    assert lakeload.sql("SELECT size(a) AS n, a[600000] AS last, typeof(a) AS kind, c FROM t") == [
        {"n": 600_001, "last": 2.5, "kind": "array<double>", "c": True}
    ]


def test_records_that_each_have_a_field_of_their_own(lakeload):
    rows = [{"id": n, f"c{n}": "x", "m": {f"k{n}": n}} for n in range(1500)]
    lakeload.write("in/a.json", STYLES["lines"](rows))
    lakeload.sql(LOAD)
    assert without_nulls(delta_rs_rows(lakeload.location("t"))) == rows
