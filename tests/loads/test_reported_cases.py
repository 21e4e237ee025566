"""What users of other loaders have reported, and Spark's own CSV samples. Those about races and kills, scale and
streams have their own tests."""

import csv
import datetime as dt
import io

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyarrow import parquet
from readers import corpus_files, inserted, table_rows

EVOLVE = "COPY_OPTIONS ('mergeSchema' = 'true')"
CSV = f"CSV FORMAT_OPTIONS ('header' = 'true', 'inferSchema' = 'true') {EVOLVE}"
JSON = f"JSON {EVOLVE}"
MOMENT = dt.datetime(2025, 1, 2, 3, 4, 5)


def zoneless_parquet():
    saved = io.BytesIO()
    parquet.write_table(pa.table({"at": [MOMENT]}), saved)
    return saved.getvalue()


# The table's columns, how files are read, each day's file, and the rows in the end.
CASES = {
    "text into a typed column": ("(id BIGINT)", "CSV", ["id\n1\n"], [(1,)]),
    "a zoneless timestamp": ("(at TIMESTAMP)", "PARQUET", [zoneless_parquet()], [(MOMENT.replace(tzinfo=dt.UTC),)]),
    "the table's type decides": ("(p DOUBLE)", JSON, ['{"p":1}', '{"p":1.5}'], [(1.0,), (1.5,)]),
    "leading zeros": ("", CSV, ["zip\n0420\n"], [("0420",)]),
    "null, then a struct": ("", JSON, ['{"n":1,"a":null}', '{"n":2,"a":{"b":1}}'], [(1, None), (2, {"b": 1})]),
    "a new column": ("", JSON, ['{"a":1}', '{"a":2,"b":3}'], [(1, None), (2, 3)]),
    "a space in a name": ("(`Order Id` INT)", CSV, ["Order Id\n7\n"], [(7,)]),
    "keys in two letter cases": ("", JSON, ['{"runId":1}\n{"runid":2}'], [(1,), (2,)]),
    "reordered columns": ("", CSV, ["name,age\nAl,3\n", "age,name\n4,Bo\n"], [("Al", 3), ("Bo", 4)]),
    "a byte-order mark": ("(id INT)", CSV, ["\ufeffid\n1\n"], [(1,)]),
    "UTF-16": ("(id INT)", "CSV FORMAT_OPTIONS ('encoding' = 'UTF-16LE')", ["id\n1\n".encode("utf-16-le")], [(1,)]),
    "doubled quotes": ("", CSV, ['n,s\n1,"a ""b"", c"\n'], [(1, 'a "b", c')]),
    "an empty string": ("", CSV, ['n,s\n1,""\n2,\n'], [(1, ""), (2, None)]),
    "CRLF": ("", CSV, ["a\r\n1\r\n"], [(1,)]),
    "a late file with an earlier name": ("", CSV, ["n\n3\n", "n\n2\n"], [(2,), (3,)]),
    "one bad file": ("(n INT)", "CSV FORMAT_OPTIONS ('badRecordsPath' = 'bad')", ["n\n1\n", "n\noops\n"], [(1,)]),
    "an odd partition": ("(n INT, dept STRING) PARTITIONED BY (dept)", CSV, ["n,dept\n1,R&D\n"], [(1, "R&D")]),
    "the lowest protocol": ("", CSV, [f"at\n{MOMENT}\n"], [(MOMENT.replace(tzinfo=dt.UTC),)]),
}


@pytest.mark.parametrize("case", CASES)
def test_case(lakeload, case):
    columns, reading, files, rows = CASES[case]
    for day, content in enumerate(files):
        lakeload.write(f"in/{9 - day}", content)
        lakeload.sql(f"CREATE TABLE IF NOT EXISTS t {columns}; COPY INTO t FROM 'in' FILEFORMAT = {reading}")
    assert sorted(table_rows(lakeload), key=lambda row: row[0]) == rows
    assert DeltaTable(lakeload.location("t")).protocol().min_reader_version == 1


def test_a_changed_type_is_not_lost_in_a_merge(lakeload):
    lakeload.write("in/a.json", '{"n":"x"}')
    merge = "MERGE INTO t USING read_files('in') s ON false WHEN NOT MATCHED THEN INSERT (n) VALUES (s.n)"
    assert "'x'" in lakeload.error(f"CREATE TABLE t (n INT); {merge}")


def test_a_file_loads_once_it_is_copied_and_once_under_two_spellings(lakeload):
    unfinished = lakeload.write("d/a.csv._COPYING_", "n\n1\n")
    assert inserted(lakeload, f"CREATE TABLE t; COPY INTO t FROM 'd' FILEFORMAT = {CSV}") == 0
    unfinished.rename(unfinished.with_name("a.csv"))
    assert [inserted(lakeload, f"COPY INTO t FROM '{path}' FILEFORMAT = {CSV}") for path in ("d", "d/./a.csv")] == [
        1,
        0,
    ]


# For Python's reader and for ours.
DIALECTS = {
    "cars-alternative.csv": (
        {"delimiter": "|", "quotechar": "'", "skipinitialspace": True},
        {"quote": "\\'", "ignoreLeadingWhiteSpace": "true"},
    ),
    "cars.tsv": ({"delimiter": "\t"}, {"sep": "\\t"}),
    "cars_iso-8859-1.csv": ({"delimiter": "þ"}, {"sep": "þ", "encoding": "latin1"}),
    "comments.csv": ({}, {"comment": "~"}),
    "escape.csv": ({"escapechar": "|"}, {"escape": "|"}),
}


@pytest.mark.parametrize("path", corpus_files("spark-csv/*"))
def test_sparks_samples_give_their_whole_rows_and_reject_the_others(lakeload, path):
    dialect, options = DIALECTS.get(path.name, ({}, {}))
    lines = [line for line in path.read_text(encoding="latin1").splitlines(keepends=True) if not line.startswith("~")]
    rows = [row for row in csv.reader(lines, **dialect) if row]
    whole = [row for row in rows if len(row) == len(rows[0])]
    lakeload.write("in/a", path.read_bytes())
    stated = "".join(f"'{name}' = '{value}', " for name, value in options.items())
    load = f"CREATE OR REPLACE TABLE t; COPY INTO t FROM 'in' FILEFORMAT = CSV {EVOLVE} FORMAT_OPTIONS ({stated}"
    if whole != rows or "unbalanced" in path.name:
        assert "[MALFORMED_RECORD_IN_PARSING]" in lakeload.error(f"{load}'header' = 'false')")
    lakeload.sql(f"{load}'header' = 'false', 'mode' = 'DROPMALFORMED')")
    if rows:
        found = [[value or "" for value in row] for row in table_rows(lakeload)]
        assert found == (whole[:1] if "unbalanced" in path.name else whole)
