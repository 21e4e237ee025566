"""Numbers and codes as vendors write them keep their value in each way of loading, on the first day and later."""

import json
import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from loading import WAYS, by_command, by_copy_into, by_stream, loaded_rows, sheet

each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def column(lakeload, name="n"):
    return [row[name] for row in lakeload.sql(f"SELECT {name} FROM t ORDER BY id")]


def write_csv(lakeload, values, other="x", name="a", separator=";"):
    rows = [f'{i}{separator}"{value}"{separator}"{other}"' for i, value in enumerate(values, 100 * (name != "a"))]
    lakeload.write(f"in/{name}.csv", "\n".join([separator.join(["id", "n", "other"]), *rows]))


INFERRED = {
    "groups beside a decimal comma": (["1.200", "950"], "0,15", [1200, 950]),
    "fractions beside a point": (["1.200", "950"], "0.15", [Decimal("1.2"), 950]),
    "decimal commas": (["12,50", "-1.250,00"], "x", [Decimal("12.5"), -1250]),
    "groups of commas": (["1,250.50", "1,200"], "x", [Decimal("1250.5"), 1200]),
    "groups of spaces": (["1 200", "3,5"], "x", [1200, Decimal("3.5")]),
    "signs": (["(33.52)", "50.00-", "\u2212100"], "x", [Decimal("-33.52"), -50, -100]),
    "plus": (["+12,50", "-3,10"], "x", [Decimal("12.5"), Decimal("-3.1")]),
    "currency": (["$1,234.50", "$2.00"], "x", ["$1,234.50", "$2.00"]),
    "exponents without a point": (["32E0134", "12E3", "4501"], "x", ["32E0134", "12E3", "4501"]),
    "exponents": (["1.5E3", "2e-2"], "x", [1500, Decimal("0.02")]),
    "phone numbers": (["555 123 456"], "0,15", ["555 123 456"]),
    "addresses": (["192.168.100.200"], "0,15", ["192.168.100.200"]),
}


@each_way
@pytest.mark.parametrize(("values", "other", "expected"), INFERRED.values(), ids=INFERRED)
def test_inference(lakeload, way, values, other, expected):
    write_csv(lakeload, values, other)
    done = way(lakeload, {}, "csv")
    assert (done.returncode, done.stderr) == (0, "")
    assert column(lakeload) == expected


@each_way
@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("values", "other"), [(["12.500", "830"], "x"), (["1,234"], "x"), (["1.5", "2,5"], "x"), (["1.200"], "10.1.1.100")]
)
def test_no_style_or_two_names_locale(lakeload, way, separator, values, other):
    write_csv(lakeload, values, other, separator=separator)
    assert re.search(r"a\.csv, line \d, column n: .* Set locale", way(lakeload, {}, "csv").stderr)


@pytest.mark.parametrize("kind", ["INT", "DOUBLE", "DECIMAL(9,2)"])
def test_a_column_that_is_not_read_shows_the_style_too(lakeload, kind):
    write_csv(lakeload, ["1.200"], "0,15", separator=",")
    lakeload.sql(f"CREATE TABLE t (id INT, n {kind}); COPY INTO t FROM (SELECT id, n FROM 'in') FILEFORMAT = CSV")
    assert column(lakeload) == [1200]


def test_the_last_row_may_show_the_style(lakeload):
    lakeload.write("in/a.csv", "id;n;other\n" + "1;1.200;x\n" * 900_000 + "2;3;0,15\n")
    by_command(lakeload, {}, "csv")
    assert lakeload.sql("SELECT sum(n) AS n FROM t") == [{"n": 900_000 * 1200 + 3}]


@pytest.mark.parametrize(
    ("separator", "values", "loads"), [(",", ["1.125"], True), (";", ["1.125"], False), (",", ["1.200", "950"], False)]
)
def test_commas_between_fields_suggest_a_point_for_a_given_type(lakeload, separator, values, loads):
    write_csv(lakeload, values, separator=separator)
    done = by_copy_into(lakeload, {}, "csv", "id INT, n DOUBLE, other STRING")
    assert column(lakeload) == [Decimal("1.125")] if loads else "Set locale" in done.stderr


def test_a_table_remembers_that_it_came_with_decimal_commas(lakeload):
    write_csv(lakeload, ["12,50"], separator=",")
    by_command(lakeload, {}, "csv")
    write_csv(lakeload, ["1.200"], name="b", separator=",")
    assert "Set locale" in by_command(lakeload, {}, "csv").stderr


def write_texts(lakeload, file_format, rows, name="a"):
    """Each value as the format's text or number. Returns the options that the format needs."""
    path = lakeload.write(f"in/{name}.{file_format}", "")
    if file_format == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif file_format == "excel":
        path.write_bytes(sheet(list(rows[0]), *(list(row.values()) for row in rows)))
    elif file_format == "xml":
        fields = ["".join(f"<{name}>{value}</{name}>" for name, value in row.items()) for row in rows]
        path.write_text("<all>" + "".join(f"<row>{text}</row>" for text in fields) + "</all>")
    elif file_format == "json":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        path.write_text("\n".join(";".join(map(str, row)) for row in [rows[0], *(row.values() for row in rows)]))
    return {"rowTag": "row"} if file_format == "xml" else {}


each_format = pytest.mark.parametrize("file_format", ["csv", "excel", "json", "xml", "parquet"])


@each_format
@pytest.mark.parametrize(
    ("values", "other", "expected"),
    [
        (["1.200", "950"], "0,15", ["1200", "950"]),
        (["$1,234.50", "($33.52)", "-$2", "7"], "5 €", ["1234.5", "-33.52", "-2", "7"]),
        (["-1.000,00 €", "50,00-"], "x", ["-1000", "-50"]),
        (["$5", "5 €"], "x", "currency"),
    ],
)
def test_amounts_into_a_given_type(lakeload, file_format, values, other, expected):
    options = write_texts(lakeload, file_format, [{"id": i, "n": n, "other": other} for i, n in enumerate(values)])
    done = by_copy_into(lakeload, options, file_format, "id INT, n DECIMAL(9,2), other STRING")
    assert expected in done.stderr if expected == "currency" else column(lakeload) == list(map(Decimal, expected))


@each_way
def test_a_sheets_text_is_text_and_its_numbers_have_no_style(lakeload, way):
    write_texts(lakeload, "excel", [{"id": 1, "ref": "12E3", "version": "1.10", "n": 1.234, "other": "0,15"}])
    way(lakeload, {}, "excel")
    assert loaded_rows(lakeload) == [{"id": 1, "ref": "12E3", "version": "1.10", "n": 1.234, "other": "0,15"}]


def test_a_sheets_column_may_have_both(lakeload):
    write_texts(lakeload, "excel", [{"id": 1, "n": 1.234}, {"id": 2, "n": "1.200,5"}])
    by_copy_into(lakeload, {}, "excel", "id INT, n DOUBLE")
    assert column(lakeload) == [Decimal("1.234"), Decimal("1200.5")]


@pytest.mark.parametrize("file_format", ["csv", "excel", "json", "xml"])
@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (97007, "02035", ["97007", "02035"]),
        (4501, "12E3", ["4501", "12E3"]),
        (1, "+4412", ["1", "+4412"]),
        (1, "$5", ["1", "$5"]),
        (1, 2.5, [1, Decimal("2.5")]),
        (0.5, "12345678901234567891", ["0.5", "12345678901234567891"]),
    ],
)
def test_an_inferred_type_is_mended_as_the_error_says(lakeload, file_format, first, later, expected):
    options = write_texts(lakeload, file_format, [{"id": 1, "n": first}])
    by_command(lakeload, options, file_format)
    write_texts(lakeload, file_format, [{"id": 2, "n": later}], "b")
    lakeload.sql(re.search("ALTER TABLE .*", by_command(lakeload, options, file_format).stderr)[0])
    assert by_command(lakeload, options, file_format).returncode == 0
    assert column(lakeload) == expected


def test_an_inferred_field_is_mended_too(lakeload):
    write_texts(lakeload, "json", [{"id": 1, "homes": [{"zip": 97007}]}])
    by_command(lakeload, {}, "json")
    write_texts(lakeload, "json", [{"id": 2, "homes": [{"zip": "02035"}]}], "b")
    lakeload.sql(re.search("ALTER TABLE .*", by_command(lakeload, {}, "json").stderr)[0])
    by_command(lakeload, {}, "json")
    assert column(lakeload, "homes") == [[{"zip": "97007"}], [{"zip": "02035"}]]


def test_a_type_that_the_user_confirms_takes_usual_spellings(lakeload):
    write_csv(lakeload, ["97007"])
    by_command(lakeload, {}, "csv")
    write_csv(lakeload, ["02035", "3.0"], name="b")
    lakeload.sql("ALTER TABLE t ALTER COLUMN n TYPE INT")
    by_command(lakeload, {}, "csv")
    assert column(lakeload) == [97007, 2035, 3]


@pytest.mark.parametrize("way", [by_command, by_copy_into, by_stream])
def test_a_hint_is_never_ignored(lakeload, way):
    write_csv(lakeload, ["97007"])
    way(lakeload, {}, "csv")
    write_csv(lakeload, ["02035"], name="b")
    hint = {"schemaHints": "n STRING"}
    lakeload.sql(re.search("ALTER TABLE .*", way(lakeload, hint, "csv").stderr)[0])
    assert way(lakeload, hint, "csv").returncode == 0
    assert column(lakeload) == ["97007", "02035"]


@pytest.mark.parametrize("expression", ["n::STRING", "trim(n)"])
def test_text_from_a_select_does_not_become_an_inferred_number(lakeload, expression):
    write_csv(lakeload, ["97007"])
    by_command(lakeload, {}, "csv")
    write_csv(lakeload, ["02035"], name="b")
    copy = f"COPY INTO t FROM (SELECT id, {expression} AS n FROM 'in') FILEFORMAT = CSV"
    lakeload.sql(re.search("ALTER TABLE .*", lakeload.error(copy))[0] + ";" + copy)
    assert column(lakeload) == ["97007", "02035"]


def test_a_stream_rescues_a_code_from_an_inferred_number(lakeload):
    write_csv(lakeload, ["97007"])
    by_stream(lakeload, {}, "csv")
    write_csv(lakeload, ["02035"], name="b")
    by_stream(lakeload, {}, "csv")
    assert lakeload.sql("SELECT n, _rescued_data:n AS kept FROM t WHERE id > 0") == [{"n": None, "kept": "02035"}]


@each_way
@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        (["1", "2", "n/a", "4"], "nullValue"),
        (["1.5", "2.5", "$3.5", "4.5"], "schemaHints"),
        (["2026-10-01", "2026-10-02", "03/10/2026", "2026-10-04"], "dateFormat"),
    ],
)
def test_a_few_texts_get_a_notice(lakeload, way, values, remedy):
    write_csv(lakeload, values)
    assert re.search(
        f"column n is STRING .* '{re.escape(values[2])}' in .*a.csv, line 4\\. .*{remedy}",
        way(lakeload, {}, "csv").stderr,
    )
    assert column(lakeload) == values
