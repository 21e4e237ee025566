"""CSV as people save it: the clean file's rows, or an error that names the cause."""

import resource
from datetime import date
from decimal import Decimal

import pytest
from readers import inserted, table_rows, table_types

CREATE = "CREATE TABLE t (id INT NOT NULL, name VARCHAR(20), amount DECIMAL(10,2), day DATE)"
CLEAN = 'id,name,amount,day\n1,"Café, ""5""",1234.50,2026-10-24\n2,,3.00,\n'
ROWS = [(1, 'Café, "5"', Decimal("1234.50"), date(2026, 10, 24)), (2, None, Decimal("3.00"), None)]
SEMICOLONS = 'id;name;amount;day\n1;"Café, ""5""";1234.50;2026-10-24\n2;;3.00;\n'


def copy(options=""):
    return f"COPY INTO t FROM 'in' FILEFORMAT = CSV {f'FORMAT_OPTIONS ({options})' if options else ''}"


SAME_ROWS = {
    "clean": (CLEAN, ""),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "mark": ("\ufeff" + CLEAN.rstrip(), ""),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n\n  \n"), ""),
    "empty rows": (",,,\n" + CLEAN + ",,,\n,,,\n", ""),
    "title": ("Orders for October,,,\n,,,\nExported by the shop\n" + CLEAN, ""),
    "skipped rows": ('a, b and "c\n\n' + CLEAN, "'skipRows' = '2'"),
    "header spelling": (CLEAN.replace("id,name,amount", ' ID ,"Name", amount'), ""),
    "reordered": ('day,amount,id,name\n2026-10-24,1234.5,1,"Café, ""5"""\n,3,2,\n', ""),
    "unused columns": (CLEAN.replace("\n", ",,\n"), ""),
    "rows end in a separator": (CLEAN.replace("\n", ",\n").replace("day,", "day"), ""),
    "semicolons": (SEMICOLONS, ""),
    "tabs": (SEMICOLONS.replace(";", "\t"), ""),
    "tabs, stated": (SEMICOLONS.replace(";", "\t"), r"'sep' = '\\t'"),
    "long separator": (SEMICOLONS.replace(";", "¦¦"), "'delimiter' = '¦¦'"),
    "sep line": ("sep=:\r\n" + SEMICOLONS.replace(";", ":"), ""),
    "german": (SEMICOLONS.replace("1234.50", "1.234,50").replace("3.00", "3").replace("2026-10-24", "24.10.2026"), ""),
    "thousands": (CLEAN.replace("1234.50", '"1,234.50"'), ""),
    "locale": (SEMICOLONS.replace("1234.50", "1234,500").replace("3.00", "3"), "'locale' = 'fr-FR'"),
    "date pattern": (CLEAN.replace("2026-10-24", "24/10/2026"), "'dateFormat' = 'dd/MM/yyyy'"),
    "spaces": (CLEAN.replace("1234.50,", " 1234.50 , "), ""),
    "space before quote": (CLEAN.replace(',"Café', ', "Café'), "'ignoreLeadingWhiteSpace' = 'true'"),
    "backslashes": (CLEAN.replace('""5""', r"\"5\""), r"'escape' = '\\'"),
    "comments": ("# it's \"open\n" + CLEAN + "#,\n", "'comment' = '#'"),
    "null text": (CLEAN.replace(",,3.00,", ",NA,3.00,NA"), "'nullValue' = 'NA'"),
    "line end": (CLEAN.replace("\n", "~"), "'lineSep' = '~'"),
    "utf-16": (CLEAN.encode("utf-16"), ""),
    "utf-16, stated": (CLEAN.encode("utf-16-le"), "'encoding' = 'UTF-16LE'"),
    "windows-1252": (CLEAN.encode("cp1252"), "'encoding' = 'windows-1252'"),
}


@pytest.mark.parametrize(("content", "options"), SAME_ROWS.values(), ids=SAME_ROWS)
def test_same_rows_as_the_clean_file(lakeload, content, options):
    lakeload.write("in/a.csv", content)
    lakeload.sql(f"{CREATE}; {copy(options)}")
    assert table_rows(lakeload) == ROWS


FAULTS = {
    "bad value": ("3,x,1.5x,", ["line 4, column 3 (amount)", "'1.5x'", "DECIMAL(10,2)", "STRING"]),
    "no value": ("3,x,n/a,", ["line 4, column 3 (amount)", "nullValue"]),
    "would round": ("3,x,1.505,", ["line 4, column 3 (amount)", "losing"]),
    "would wrap": ("4294967297,x,1,", ["line 4, column 1 (id)", "range of INT"]),
    "two styles": ('3,x,"12,50",', ["line 4, column 3", "locale"]),
    "day or month": ("3,x,1,24/10/2026", ["line 4, column 4 (day)", "dateFormat"]),
    "after a quoted line break": ('3,"x\r\ny",1,soon', ["line 5, column 4"]),
    "too few fields": ("3,x", ["line 4, column 3", "2 fields", "has 4"]),
    "too many fields": ("3,x,y,1,", ["line 4, column 5", "5 fields"]),
    "open quote": ('3,"x,1,\n4,y,1,', ["line 4, column 2", "not closed"]),
    "backslash": (r'3,"a \"b\" c",1,', ["line 4, column 2", "escape"]),
    "not utf-8": ("3,\udce9,1,", ["line 4", "encoding"]),
    "null": (",x,1,", ["DELTA_NOT_NULL_CONSTRAINT_VIOLATED", "line 4", "column id"]),
    "too long": (f"3,{'x' * 21},1,", ["DELTA_EXCEED_CHAR_VARCHAR_LIMIT", "line 4", "column name"]),
}


@pytest.mark.parametrize(("line", "parts"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_located_and_loads_nothing(lakeload, line, parts):
    lakeload.write("in/a.csv", CLEAN)
    path = lakeload.write("in/b.csv", (CLEAN + line + "\n").encode(errors="surrogateescape"))
    message = lakeload.error(f"{CREATE}; {copy()}")
    for part in [str(path), *parts]:
        assert part in message
    assert [path.name for path in lakeload.location("t").iterdir()] == ["_delta_log"]
    path.write_text(CLEAN)
    assert inserted(lakeload, copy()) == 4


@pytest.mark.parametrize(
    ("content", "options", "option"),
    [
        ("1;12,50\n2;3,75\n", "", "sep"),
        ("Report\na,b\nc,d\n", "'header' = 'true'", "skipRows"),
        ("Report,,\n1,2,3\n4,5,6\n", "'header' = 'true'", "skipRows"),
        ("a,b\n1,2\n".encode("utf-16-le"), "'header' = 'true'", "encoding"),
        ("a\n1\n", "'haeder' = 'true'", "`header`"),
        ("a\n1\n", "'header' = 'yes please'", "'true' or 'false'"),
    ],
)
def test_doubt_names_the_option(lakeload, content, options, option):
    lakeload.write("in/a.csv", content)
    assert option in lakeload.error(f"CREATE TABLE t; {copy(options)} COPY_OPTIONS ('mergeSchema' = 'true')")


@pytest.mark.parametrize("values", [["1,234"], ["1.234"], ["1.25", "12,50"], ["12.5"] * 100_000 + ["12,5"]])
def test_a_number_style_is_settled_for_the_whole_file(lakeload, values):
    lakeload.write("in/a.csv", "id;n\n" + "".join(f"1;{value}\n" for value in values))
    assert "locale" in lakeload.error(f"CREATE TABLE t (id INT, n DOUBLE); {copy()}")


def test_each_file_has_its_own_style(lakeload):
    lakeload.write("in/a.csv", "id;n\n1;1,234\n2;12,5\n")
    lakeload.write("in/b.csv", 'id,n\n3,"1,234"\n4,12.5\n')
    lakeload.sql(f"CREATE TABLE t (id INT, n DOUBLE); {copy()}")
    assert table_rows(lakeload) == [(1, 1.234), (2, 12.5), (3, 1234), (4, 12.5)]


def test_names_and_text_are_kept(lakeload):
    lakeload.write("in/a.csv", 'Order Id,a,A,,zip\n7,"",5" disk, x ,0420\n')
    options = "'header' = 'true', 'inferSchema' = 'true'"
    lakeload.sql(f"CREATE TABLE t; {copy(options)} COPY_OPTIONS ('mergeSchema' = 'true')")
    assert list(table_types(lakeload)) == ["Order Id", "a1", "A2", "_c3", "zip"]
    assert table_rows(lakeload) == [(7, "", '5" disk', " x ", "0420")]


@pytest.mark.parametrize(
    ("start", "filler", "megabytes", "expected"),
    [
        ("a\n", "x", 300, "256 MiB"),
        ('a\n"', "x\n", 300, "not closed within 256 MiB"),
        ("", "x,", 50, "20480 columns"),
        ("a,b\n", ",", 50, "20480 columns"),
    ],
)
def test_limits_refuse_within_bounded_memory(lakeload, start, filler, megabytes, expected):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    path = lakeload.write("in/a.csv", start + filler * ((megabytes << 20) // len(filler)))
    assert expected in lakeload.error(f"CREATE TABLE t; {copy()} COPY_OPTIONS ('mergeSchema' = 'true')", preexec_fn=cap)
    path.unlink()
