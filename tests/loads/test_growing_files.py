"""'onChange' = 'append': each record of a growing file loads once."""

import gzip
import json
import random
import subprocess

import pytest
from conftest import PROGRAM
from waiting import eventually

COPY = "COPY INTO t FROM 'in' FILEFORMAT = {} COPY_OPTIONS ('onChange' = 'append')"
STREAM = (
    "CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM STREAM read_files('in', format => 'csv', header => true, "
    "onChange => 'append'{})"
)
RECORDS = {
    "CSV": lambda i: f'{i},"line {i}\nand ""more"""\n',
    "CSV with CRLF": lambda i: f"{i},{'x' * (i % 90)}\r\n",
    "JSON": lambda i: json.dumps({"id": i, "value": "}"}) + "\n",
    "JSON on several lines": lambda i: json.dumps({"more": {"x": 1}, "id": i}, indent=2) + "\n",
    "TEXT": lambda i: f"{i}\n",
}


def add(path, text):
    with path.open("ab") as file:
        file.write(text.encode())


def ids(lakeload, column="id"):
    return [row["id"] for row in lakeload.sql(f"SELECT {column}::INT AS id FROM t ORDER BY 1")]


@pytest.mark.parametrize("kind", RECORDS)
def test_an_open_file_is_followed_wherever_its_writer_stops(lakeload, kind):
    rows = 12_000
    file_format = kind.split()[0]
    text = ("id,value\n" if file_format == "CSV" else "") + "".join(map(RECORDS[kind], range(rows)))
    draw = random.Random(kind)
    stops = [0, *sorted(draw.sample(range(len(text)), 8)), len(text)]
    lakeload.sql("CREATE TABLE t (id INT, value STRING, more STRUCT<x: INT>)")
    counts = []
    with lakeload.write("in/log", "").open("ab", buffering=0) as writer:
        for begin, end in zip(stops, stops[1:], strict=False):
            writer.write(text[begin:end].encode())
            counts.append(lakeload.sql(COPY.format(file_format))[0]["num_inserted_rows"])
    assert ids(lakeload, "value" if kind == "TEXT" else "id") == list(range(rows))
    assert sum(count > 0 for count in counts) > 5
    assert lakeload.sql("SELECT sum(rows_loaded) AS n FROM load_history('t')") == [{"n": rows}]


@pytest.mark.parametrize(("first", "rest"), [("id\n1\n", "2\n"), ("id\n1", "\n2"), ("id\r\n1", "\r\n2\r\n")])
def test_lakeload_load_appends_by_default_and_copy_into_does_not(lakeload, first, rest):
    path = lakeload.write("in/a.csv", first)
    lakeload.load("t", "in")
    add(path, rest)
    lakeload.sql("COPY INTO t FROM 'in' FILEFORMAT = CSV")
    assert "'append' loads the lines" in lakeload.notices
    assert ids(lakeload) == [1]
    for _ in range(2):
        lakeload.load("t", "in")
        assert ids(lakeload) == [1, 2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (b"id\n1\n", b"id\n7\n2\n"),
        (b"id\n1", b"id\n12\n"),
        (gzip.compress(b"id\n1\n", mtime=0), gzip.compress(b"id\n1\n", mtime=0) + gzip.compress(b"2\n")),
        ("id\n1\n".encode("utf-16"), "id\n1\n2\n".encode("utf-16")),
    ],
    ids=["an old line differs", "the last line goes on", "compressed", "not UTF-8"],
)
def test_any_other_change_is_skipped_with_a_notice(lakeload, first, second):
    for content in (first, second):
        lakeload.write("in/a.csv", content)
        notices = lakeload.load("t", "in")
    assert "changed since" in notices
    assert ids(lakeload) == [1]


def test_a_log_that_grows_and_rotates_between_runs(lakeload):
    log = lakeload.write("in/log.csv", "id\n1\n")
    lakeload.sql(STREAM.format(""))
    add(log, "2\n")
    log.rename(log.with_name("log.1.csv"))
    lakeload.write("in/log.csv", "id\n3\n")
    lakeload.sql(STREAM.format(""))
    add(log, "4\n")
    add(log.with_name("log.1.csv"), "5\n")
    lakeload.sql(STREAM.format(""))
    assert ids(lakeload) == [1, 2, 3, 4, 5]


def test_a_rotated_log_has_the_format_of_its_name(lakeload):
    for row, name in enumerate(["app.jsonl", "app.jsonl.1", "app.jsonl.2026-10-24"]):
        lakeload.write(f"in/{name}", f'{{"id": {row}}}\n')
    lakeload.load("t", "in")
    assert ids(lakeload) == [0, 1, 2]


def test_a_bad_record_has_its_line_in_the_whole_file_and_restore_takes_an_append_back(lakeload):
    path = lakeload.write("in/a.csv", "id\n1\n")
    lakeload.load("t", "in")
    add(path, "2\n")
    lakeload.load("t", "in")
    lakeload.sql("RESTORE t TO VERSION AS OF 1")
    lakeload.load("t", "in")
    assert ids(lakeload) == [1, 2]
    add(path, "3,4\n")
    assert "line 4" in lakeload.load("t", "in", status=1)


def test_clean_source_leaves_a_file_that_is_open(lakeload):
    cleaning = STREAM.format(", cleanSource => 'DELETE', `cleanSource.retentionDuration` => '0 seconds'")
    path = lakeload.write("in/log.csv", "id\n1\n")
    with path.open("ab", buffering=0) as writer:
        lakeload.sql(cleaning)
        writer.write(b"2\n")
    lakeload.sql(cleaning)
    assert ids(lakeload) == [1, 2]
    assert not path.exists()


def test_watch_loads_what_a_file_gains(lakeload):
    path = lakeload.write("in/log.csv", "id\n0\n")
    lakeload.load("t", "in")
    command = [PROGRAM, "--warehouse", lakeload.warehouse, "load", "t", "in", "--watch"]
    with subprocess.Popen(command, cwd=lakeload.folder, stdout=subprocess.DEVNULL) as watcher:
        try:
            for row in range(1, 200):
                add(path, f"{row}\n")
                if row % 50 == 0:
                    eventually(lambda row=row: row in ids(lakeload))
            eventually(lambda: 199 in ids(lakeload))
        finally:
            watcher.terminate()
    assert ids(lakeload) == list(range(200))
