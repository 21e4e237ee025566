"""The Python package: values, parameters, errors, threads, signals and the examples of its page."""

import datetime as dt
import math
import os
import pickle
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import polars
import pyarrow
import pytest
from conftest import ROOT

from lakeload import Error, Row, connect, errors

ENDLESS = "SELECT sum(hash(id)) FROM range(1000000000000)"


@pytest.fixture
def db(tmp_path):
    return connect(tmp_path / "warehouse")


def start(folder, script):
    """Another interpreter, which has imported lakeload and opened `db`."""
    command = [sys.executable, "-u", "-c", f"import lakeload\ndb = lakeload.connect()\n{script}"]
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "LAKELOAD_WAREHOUSE": ""}
    return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        out, err = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out, err


@pytest.mark.parametrize(
    ("value", "type_"),
    [
        (None, "VOID"),
        (True, "BOOLEAN"),
        (-7, "INT"),
        (-(2**63), "BIGINT"),
        (1e300, "DOUBLE"),
        (-math.inf, "DOUBLE"),
        (Decimal("-12.50"), "DECIMAL(4,2)"),
        ("é'\\ ${x} :v ? --\0", "STRING"),
        (b"\0\xff", "BINARY"),
        (dt.date(1, 1, 1), "DATE"),
        (dt.datetime(1969, 12, 31, 1, 2, 3, 4, dt.timezone(dt.timedelta(hours=2))), "TIMESTAMP"),
        (dt.timedelta(days=-1, microseconds=5), "INTERVAL DAY TO SECOND"),
        ([1, None], "ARRAY<INT>"),
        ({"a": [Decimal("1.5")]}, "MAP<STRING, ARRAY<DECIMAL(2,1)>>"),
        (Row(a=1, b="x"), "STRUCT<a: INT, b: STRING>"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_parameter_comes_back_as_it_went(db, value, type_):
    for result in db.sql("SELECT :v AS v", {"v": value}), db.sql("SELECT ? AS v", [value]):
        assert (result.rows, result.columns) == ([(value,)], ["v"])
        assert result.types[0].replace(" ", "") == type_.replace(" ", "")


def test_any_text_stays_text(db):
    draw = random.Random(1)
    pieces = [
        "'",
        '"',
        "\\",
        "`",
        "${a}",
        "$",
        "{",
        "\n",
        "\r",
        "\0",
        "%",
        "_",
        ";",
        "--",
        "/*",
        "?",
        ":a",
        "😀",
        "u0041",
    ]
    texts = ["".join(draw.choices(pieces, k=draw.randrange(8))) for _ in range(300)]
    assert db.sql("SELECT " + ", ".join("?" * len(texts)), texts)[0] == tuple(texts)


def test_markers_count_only_where_they_are_markers(db):
    row = db.sql("""SELECT raw:a, ':a ?', 1-:a /* ? */ FROM VALUES ('{"a": "x"}') t(raw)""", {"a": -2})[0]
    assert row == ("x", ":a ?", 3)
    with pytest.raises(Error, match="2 values for 1"):
        db.sql("SELECT ?", [1, 2])


def test_a_result_outlives_its_connection_and_can_be_read_again(tmp_path):
    result = connect(tmp_path).sql("SELECT id, array(string(id)) AS a FROM range(100000)")
    assert pyarrow.table(result)["id"].to_pylist() == list(range(100000))
    assert polars.DataFrame(result).row(-1) == result[-1] == (99999, ["99999"])
    assert pickle.loads(pickle.dumps(result[1])).asDict() == {"id": 1, "a": ["1"]}


def test_errors_have_their_class(db):
    for sql, kind, name in [
        ("SELEC 1", errors.ParseException, "PARSE_SYNTAX_ERROR"),
        ("SELECT * FROM nowhere", errors.AnalysisException, "TABLE_OR_VIEW_NOT_FOUND"),
        ("SELECT 1 / id FROM range(1)", errors.ArithmeticException, "DIVIDE_BY_ZERO"),
    ]:
        with pytest.raises(kind, match=rf"^\[{name}\] ") as caught:
            db.sql(sql)
        assert caught.value.getCondition() == pickle.loads(pickle.dumps(caught.value)).error_class == name
    db.close()
    with pytest.raises(Error, match="closed"):
        db.sql("SELECT 1")


def test_a_fork_starts_the_same_and_goes_its_own_way(db):
    db.sql(
        "CREATE SCHEMA s; USE s; CREATE TABLE t AS SELECT 1 AS a; SET TIME ZONE '+02:00'; CREATE TEMP VIEW v AS TABLE t"
    )
    fork = db.fork()
    db.sql("DROP VIEW v; USE default")
    assert fork.sql("SELECT v.a, hour(timestamp_seconds(0)) FROM v, t").rows == [(1, 2)]


def test_threads_can_share_a_connection(db):
    db.sql("CREATE TABLE t (n INT)")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: db.sql("INSERT INTO t VALUES (?)", [n]), range(20)))
    assert db.sql("SELECT n FROM t ORDER BY n").rows == [(n,) for n in range(20)]


def test_ctrl_c_cancels_a_statement_while_other_threads_run(tmp_path):
    script = f"""
import threading
threading.Timer(0.3, print, ["running"]).start()
try:
    db.sql("CREATE TABLE t AS {ENDLESS}")
except KeyboardInterrupt:
    print(db.sql("SHOW TABLES").rows)"""
    process = start(tmp_path, script)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == ("[]\n", "")


def test_the_program_can_end_during_a_daemon_threads_statement(tmp_path):
    script = f"""
import threading, time
threading.Thread(target=db.sql, args=[{ENDLESS!r}], daemon=True).start()
time.sleep(0.3)"""
    assert finish(start(tmp_path, script)) == ("", "")


def test_notices_are_seen_and_no_other_package_is_needed(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("a\n1\n")
    (tmp_path / "in/empty.csv").touch()
    script = """
import sys
from lakeload.spark import spark
print(spark.read.csv("in", header=True).collect(), {"pyarrow", "pandas", "numpy"} & sys.modules.keys())"""
    out, err = finish(start(tmp_path, script))
    assert out == "[Row(a='1')] set()\n"
    assert "empty.csv" in err


def test_ctrl_c_ends_the_wait_for_a_stream_and_the_exit_stops_it(tmp_path):
    (tmp_path / "in").mkdir()
    script = """
from lakeload.spark import spark
query = spark.readStream.schema("a INT").json("in").writeStream.option("checkpointLocation", "c").toTable("t")
try:
    print("waiting")
    query.awaitTermination()
except KeyboardInterrupt:
    print(query.isActive)"""
    process = start(tmp_path, script)
    assert process.stdout.readline() == "waiting\n", process.stderr.read()
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    out, err = finish(process)
    assert out == "True\n"
    assert "which stops the stream" in err


def test_a_result_is_indexed_like_a_list(db):
    result, expected = db.sql("SELECT id FROM range(5000) ORDER BY id"), [(n,) for n in range(5000)]
    for index in (0, 1, 4999, -1, -5000, 2048, 2047, slice(2040, 2060), slice(None, None, -7), slice(4990, 9999)):
        assert result[index] == expected[index]
    assert list(result) == list(reversed(result))[::-1] == result.rows == expected
    for index in (5000, -5001):
        with pytest.raises(IndexError):
            result[index]


def test_one_row_of_a_result_needs_no_other(db):
    # The second row has no value in Python.
    result = db.sql("SELECT date_add(DATE'9999-12-31', int(id)) FROM range(2) ORDER BY id")
    assert result[0] == (dt.date.max,)
    with pytest.raises(OverflowError):
        result[1]


ONE_SHOT = """
import time
from lakeload.spark import spark
def slow(batch, _):
    time.sleep(0.5)
    batch.write.mode("append").saveAsTable("t")
writer = spark.readStream.schema("a INT").json("in").writeStream.option("checkpointLocation", "c")
"""


@pytest.mark.parametrize(
    "ending",
    [
        "writer.trigger(availableNow=True).toTable('t')",
        "writer.trigger(once=True).foreachBatch(slow).start()",
        "writer.trigger(availableNow=True).foreachBatch(slow).start(); spark.stop()",
    ],
)
def test_the_program_waits_for_a_one_shot_stream(lakeload, ending):
    lakeload.write("in/a.json", '{"a": 1}\n')
    assert finish(start(lakeload.folder, ONE_SHOT + ending)) == ("", "")
    assert connect(lakeload.folder / "lakeload-warehouse").sql("TABLE t").rows == [(1,)]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", 1),
        ("spark.stop()", 1),
        ("while query.exception() is None: time.sleep(0.01)", 0),
        ("try: query.awaitTermination()\nexcept lakeload.Error: pass", 0),
        ("try: spark.streams.awaitAnyTermination()\nexcept lakeload.Error: pass", 0),
    ],
)
def test_a_failure_that_the_program_has_not_seen_fails_it(lakeload, ending, status):
    lakeload.write("in/a.json", '{"a": 1}\n')
    script = ONE_SHOT + "query = writer.trigger(availableNow=True).foreachBatch(lambda *_: 1 / 0).start()\n"
    process = start(lakeload.folder, script + ending)
    _, err = process.communicate(timeout=60)
    assert (process.returncode, "ZeroDivisionError" in err) == (status, True)


def test_ctrl_c_ends_the_wait_at_the_exit(lakeload):
    lakeload.write("in/a.json", '{"a": 1}\n')
    endless = f"lambda batch, _: print('running') or batch.sparkSession.sql({ENDLESS!r}).collect()"
    process = start(lakeload.folder, f"{ONE_SHOT}writer.trigger(once=True).foreachBatch({endless}).start()")
    assert process.stdout.readline() == "running\n"
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert process.returncode != 0 and "which stops the stream" in err


def test_the_examples_of_the_page(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.MULTILINE | re.DOTALL)
    assert "|source_file|" in finish(start(tmp_path, "\n".join(blocks)))[0].replace(" ", "")


def test_regular_expressions_after_pyarrow_has_loaded_its_own(tmp_path):
    script = """
import pyarrow.compute
import lakeload
print(lakeload.connect("warehouse").sql("SELECT regexp_replace('Ann', 'n+', 'x')")[0][0])
print(pyarrow.compute.replace_substring_regex("Ann", "n+", "y"))
"""
    # As `./dev python` does, since the development build needs the toolchain's C++ library.
    library = Path(sys.base_prefix, "lib/libstdc++.so.6")
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "LD_PRELOAD": str(library)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True, timeout=60)
    assert output.split() == ["Ax", "Ay"]
