"""Streaming tables beside another engine, under kills and races, and the jobs that run them."""

import random
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pyarrow as pa
import pytest
from conftest import PROGRAM
from deltalake import DeltaTable, write_deltalake
from readers import delta_rs_rows
from waiting import eventually

SILVER = "CREATE OR REFRESH STREAMING TABLE silver AS SELECT * FROM STREAM delta.`source`"


def append(lakeload, ids, **options):
    write_deltalake(lakeload.folder / "source", pa.table({"id": list(ids)}), **{"mode": "append"} | options)


def ids_of(lakeload, table="silver"):
    return [row["id"] for row in lakeload.sql(f"SELECT id FROM {table} ORDER BY id")]


def start(lakeload, *args):
    command = [PROGRAM, "--warehouse", lakeload.warehouse, *args]
    process = subprocess.Popen(command, cwd=lakeload.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    watchdog = threading.Timer(120, process.kill)
    watchdog.daemon = True
    watchdog.start()
    return process


def test_follows_the_appends_of_delta_rs(lakeload):
    source = lakeload.folder / "source"
    append(lakeload, [1, 2, 9])
    DeltaTable(source).delete("id = 9")
    lakeload.sql(SILVER)
    append(lakeload, [3])
    DeltaTable(source).optimize.compact()
    write_deltalake(source, pa.table({"id": [4], "note": ["new"]}), mode="append", schema_mode="merge")
    lakeload.sql("REFRESH TABLE silver", cwd=source)
    rows = delta_rs_rows(lakeload.location("silver"))
    assert sorted((row["id"], row["note"]) for row in rows) == [(1, None), (2, None), (3, None), (4, "new")]

    DeltaTable(source).update({"id": "5"}, predicate="id = 4")
    assert "[DELTA_SOURCE_TABLE_IGNORE_CHANGES]" in lakeload.error("REFRESH TABLE silver")
    lakeload.sql("REFRESH TABLE silver FULL")
    assert sorted(row["id"] for row in delta_rs_rows(lakeload.location("silver"))) == [1, 2, 3, 5]


def test_rows_before_a_skipped_change_of_columns_keep_their_values(lakeload):
    append(lakeload, [1])
    lakeload.sql(SILVER + " WITH (SKIPCHANGECOMMITS)")
    append(lakeload, [2])
    write_deltalake(lakeload.folder / "source", pa.table({"other": ["x"]}), mode="overwrite", schema_mode="overwrite")
    lakeload.sql("REFRESH TABLE silver")
    assert ids_of(lakeload) == [1, 2]


def test_an_unread_version_that_left_the_log_is_an_error(lakeload):
    append(lakeload, [0])
    lakeload.sql(SILVER)
    for number in (1, 2, 3):
        append(lakeload, [number])
    DeltaTable(lakeload.folder / "source").create_checkpoint()
    for version in (0, 1, 2):
        (lakeload.folder / f"source/_delta_log/{version:020}.json").unlink()
    assert "[DELTA_LOG_FILE_NOT_FOUND_FOR_STREAMING_SOURCE]" in lakeload.error("REFRESH TABLE silver")
    lakeload.sql("REFRESH TABLE silver FULL")
    assert ids_of(lakeload) == [0, 1, 2, 3]


def test_an_unread_file_that_was_vacuumed_is_an_error(lakeload):
    append(lakeload, [0])
    lakeload.sql(SILVER)
    append(lakeload, [1])
    source = DeltaTable(lakeload.folder / "source")
    source.optimize.compact()
    source.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    assert "REFRESH ... FULL" in lakeload.error("REFRESH TABLE silver")
    assert ids_of(lakeload) == [0]


def test_expectations_count_the_rows_of_all_threads(lakeload):
    for first in range(0, 400_000, 100_000):
        append(lakeload, range(first, first + 100_000))
    lakeload.sql(SILVER.replace(" AS", " (CONSTRAINT odd EXPECT (id % 4 > 0) ON VIOLATION DROP ROW) AS"))
    metrics = lakeload.sql("DESCRIBE HISTORY silver")[0]["operationMetrics"]
    keys = ("expectation.odd.passed", "expectation.odd.failed", "numDroppedRows", "numOutputRows")
    assert [metrics[key] for key in keys] == ["300000", "100000", "100000", "300000"]
    assert len(delta_rs_rows(lakeload.location("silver"))) == 300_000


@pytest.mark.parametrize(
    "source",
    [
        "STREAM read_files('in', format => 'csv')",
        "STREAM(read_files('in', format => 'csv', maxFilesPerTrigger => 1))",
        "cloud_files('in', 'csv', map('cloudFiles.inferColumnTypes', 'true'))",
    ],
)
def test_files_feed_bronze_and_bronze_feeds_silver(lakeload, source):
    lakeload.write("in/a.csv", "id,city\n1,Oslo\n-1,Oslo\n")
    lakeload.write("in/b.csv", "id,city\n2,Rome\n")
    lakeload.sql(f"""
        CREATE OR REFRESH STREAMING TABLE bronze (CONSTRAINT positive EXPECT (id > 0) ON VIOLATION DROP ROW)
        PARTITIONED BY (city) AS SELECT *, _metadata.file_name AS name FROM {source};
        {SILVER.replace("delta.`source`", "bronze")}""")
    assert "1 of 3 rows failed positive. Dropped: 1." in lakeload.notices
    lakeload.write("in/c.csv", "id,city,note\n3,Bern,new\n")
    lakeload.sql("REFRESH TABLE bronze; REFRESH TABLE silver; REFRESH TABLE bronze", cwd=lakeload.warehouse)
    rows = sorted((row["id"], row["name"], row["note"]) for row in delta_rs_rows(lakeload.location("silver")))
    assert rows == [(1, "a.csv", None), (2, "b.csv", None), (3, "c.csv", "new")]

    (lakeload.folder / "in/a.csv").unlink()
    lakeload.sql("REFRESH TABLE bronze FULL; REFRESH TABLE bronze")
    assert ids_of(lakeload, "bronze") == [2, 3]
    assert lakeload.sql("DESCRIBE DETAIL bronze")[0]["partitionColumns"] == ["city"]
    assert len(list((lakeload.location("bronze") / "_streams").iterdir())) == 1


def test_a_failed_full_refresh_of_files_leaves_the_table_as_it_was(lakeload):
    lakeload.write("in/a.json", '{"id": 1}')
    create = "CREATE OR REPLACE STREAMING TABLE t {} AS SELECT id FROM STREAM read_files('in', format => 'json')"
    strict = create.format("(CONSTRAINT big EXPECT (id > 1) ON VIOLATION FAIL UPDATE)")
    assert "a.json" in lakeload.error(strict)
    assert lakeload.sql("SHOW TABLES") == []
    lakeload.sql(create.format("(id INT)"))
    assert "[EXPECTATION_VIOLATION]" in lakeload.error(strict)
    lakeload.write("in/b.json", '{"id": 0}')
    lakeload.sql("REFRESH TABLE t")
    assert ids_of(lakeload, "t") == [0, 1]
    assert len(list((lakeload.location("t") / "_streams").iterdir())) == 1


def test_killed_refreshes_give_each_row_once(lakeload):
    append(lakeload, range(1000))
    started = time.monotonic()
    lakeload.sql(SILVER)
    duration = time.monotonic() - started
    chance = random.Random(5)
    for first in range(1000, 31_000, 1000):
        append(lakeload, range(first, first + 1000))
        with start(lakeload, "sql", "REFRESH TABLE silver" + chance.choice(["", "", " FULL"])) as refresh:
            time.sleep(chance.uniform(0.3, 1.1) * duration)
            refresh.kill()
    lakeload.sql("REFRESH TABLE silver")
    assert ids_of(lakeload) == list(range(31_000))


@pytest.mark.parametrize("rival", [SILVER, "REFRESH TABLE silver FULL"])
def test_racing_refreshes_give_each_row_once(lakeload, rival):
    append(lakeload, range(1000))
    if rival != SILVER:
        lakeload.sql(SILVER)
    for first in range(1000, 6000, 1000):
        refreshes = [start(lakeload, "sql", statement) for statement in (SILVER, rival, SILVER)]
        append(lakeload, range(first, first + 1000))
        for refresh in refreshes:
            errors = refresh.communicate(timeout=120)[1]
            assert refresh.returncode == 0 or (rival != SILVER and "[DELTA_CONCURRENT_WRITE]" in errors), errors
    lakeload.sql(SILVER)
    assert ids_of(lakeload) == list(range(6000))


@contextmanager
def job(lakeload, script, *args):
    """A job that must stop cleanly at SIGTERM."""
    lakeload.write("job.sql", script)
    with start(lakeload, "run", "job.sql", "--format", "jsonl", *args) as process:
        try:
            yield process
            process.send_signal(signal.SIGTERM)
            assert process.wait(timeout=60) == 0, process.stderr.read()
        finally:
            process.kill()


def wait_for(lakeload, ids):
    eventually(lambda: ids_of(lakeload, "t") == ids)


def test_a_job_runs_when_files_arrive_even_during_a_run(lakeload):
    lakeload.sql("CREATE TABLE t (id INT); CREATE VOLUME landing")
    lakeload.write("late.json", '{"id": 2}')
    folder = lakeload.sql("DESCRIBE VOLUME landing")[0]["storage_location"]
    path = "/Volumes/main/default/landing/in"
    script = f"""COPY INTO t FROM '{path}' FILEFORMAT = JSON;
                 CREATE TEMPORARY VIEW fresh AS SELECT 1;
                 PUT 'late.json' INTO '{path}/deep/late.json'"""
    with job(lakeload, script, "--on-file-arrival", path):
        lakeload.write(f"{folder}/in/first.json", '{"id": 1}')
        wait_for(lakeload, [1, 2])
        with open(f"{folder}/in/slow.json", "w", encoding="utf-8") as slow:
            print('{"id": 3}', file=slow, flush=True)
            time.sleep(0.7)
        wait_for(lakeload, [1, 2, 3])


def test_a_job_runs_in_a_new_session_in_each_period(lakeload):
    script = "CREATE TEMPORARY VIEW v AS SELECT 1; SELECT :p AS p FROM v"
    with job(lakeload, script, "--every", "100ms", "--param", "p=x") as process:
        assert [process.stdout.readline() for _ in range(3)] == ['{"p":"x"}\n'] * 3


def test_a_job_retries(lakeload):
    lakeload.write("job.sql", "SELECT * FROM t")
    with start(lakeload, "run", "job.sql", "--retries", "2") as failing:
        assert failing.communicate(timeout=60)[1].count("[TABLE_OR_VIEW_NOT_FOUND]") == 3
        assert failing.returncode == 1
    with start(lakeload, "run", "job.sql", "--retries", "-1") as patient:
        assert "[TABLE_OR_VIEW_NOT_FOUND]" in patient.stderr.readline()
        lakeload.sql("CREATE TABLE t (id INT)")
        assert patient.wait(timeout=60) == 0


@pytest.mark.parametrize(
    "args",
    [["--every", "1"], ["--every", "0s"], ["--every", "1h", "--on-file-arrival", "in"], ["--retries", "-2"]],
)
def test_wrong_usage_of_a_job(lakeload, args):
    lakeload.write("job.sql", "SELECT 1")
    with start(lakeload, "run", "job.sql", *args) as process:
        assert process.wait(timeout=60) == 2


def test_a_full_refresh_keeps_a_schedule_that_is_added_meanwhile(lakeload):
    for number in range(300):
        lakeload.write(f"in/{number}.json", "".join(f'{{"id": {row}}}\n' for row in range(3000)))
    lakeload.sql("CREATE STREAMING TABLE t AS SELECT id FROM STREAM read_files('in', format => 'json')")
    location = lakeload.location("t")
    with start(lakeload, "sql", "REFRESH TABLE t FULL") as refresh:
        while not list(location.glob("_writing-*")) and refresh.poll() is None:
            pass
        refresh.send_signal(signal.SIGSTOP)
        lakeload.sql("ALTER STREAMING TABLE t ADD SCHEDULE EVERY 1 HOUR")
        refresh.send_signal(signal.SIGCONT)
        assert refresh.wait(timeout=60) == 0, refresh.stderr.read()
    assert "lakeload.definition.schedule" in DeltaTable(location).metadata().configuration
    assert lakeload.sql("SELECT count(*) AS n FROM t") == [{"n": 900_000}]


def pause_while_writing(process, folder):
    """Stops a refresh once it has begun a data file."""
    known = set(folder.glob("*.parquet"))
    while not set(folder.glob("*.parquet")) - known:
        assert process.poll() is None, process.stderr.read()
    process.send_signal(signal.SIGSTOP)


def test_a_refresh_goes_on_after_a_full_refresh_that_overtook_it(lakeload):
    lakeload.write("in/0.csv", "a\n1\n")
    lakeload.sql("CREATE STREAMING TABLE s AS SELECT * FROM STREAM read_files('in', format => 'csv', header => true)")
    folder = lakeload.location("s")
    lakeload.write("in/1.csv", "a\n" + "1\n" * 8_000_000)
    process = start(lakeload, "sql", "REFRESH STREAMING TABLE s")
    pause_while_writing(process, folder)
    lakeload.sql("REFRESH STREAMING TABLE s FULL")
    process.send_signal(signal.SIGCONT)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    assert lakeload.sql("SELECT count(*) AS n FROM s") == [{"n": 8_000_001}]
    assert len(list(folder.glob("_streams/*"))) == 1


@pytest.mark.parametrize("location", ["", "LOCATION 'lake/m'"])
def test_a_failed_first_refresh_leaves_the_table_to_a_second_run(lakeload, location):
    create = f"CREATE OR REFRESH MATERIALIZED VIEW m {location} AS SELECT sum(id % 2) AS n FROM range({{}})".format

    def writers():
        return {path.name for path in lakeload.folder.rglob("_writing-*")}

    first = start(lakeload, "sql", create(10**13))
    eventually(writers)
    time.sleep(0.2)
    first.send_signal(signal.SIGSTOP)
    known = writers()
    second = start(lakeload, "sql", create(10**7))
    while not writers() - known:
        assert second.poll() is None, second.stderr.read()
    second.send_signal(signal.SIGSTOP)
    first.send_signal(signal.SIGTERM)
    first.send_signal(signal.SIGCONT)
    assert "[CANCELLED]" in first.communicate()[1]
    second.send_signal(signal.SIGCONT)
    assert (second.communicate()[1], second.returncode) == ("", 0)
    assert lakeload.sql("TABLE m") == [{"n": 5 * 10**6}]
