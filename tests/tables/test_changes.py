"""Changes and maintenance, as other engines read them, and beside loaders and each other."""

import contextlib
import os
import random
import signal
import sqlite3
import subprocess
import time

import pyarrow
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import inserted, polars_rows, table_rows
from test_exactly_once import COPY, CREATE, ids, land

UNGUARDED = "SET spark.databricks.delta.retentionDurationCheck.enabled = false;"


def start(lakeload, script):
    return subprocess.Popen(
        lakeload.command(script), cwd=lakeload.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(*processes):
    for process in processes:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def live_files(table):
    return set(DeltaTable(table).file_uris())


def wait_for_data_file(process, table, known=frozenset()):
    while not set(table.glob("*.parquet")) - known:
        assert process.poll() is None
        time.sleep(0.001)


def pause(lakeload, process):
    """Never while it writes to the catalog, which would hold up every other statement."""
    with contextlib.closing(sqlite3.connect(lakeload.warehouse / "catalog.sqlite", timeout=60)) as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        process.send_signal(signal.SIGSTOP)
        if process.returncode is None:
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


@pytest.mark.parametrize("partitioning", ["", "PARTITIONED BY (p)"])
def test_random_statements_match_a_model(lakeload, partitioning):
    chance = random.Random(3)
    script = [f"CREATE TABLE t (id INT, n INT, p STRING) {partitioning} TBLPROPERTIES (delta.checkpointInterval = 7)"]
    rows = {}
    for step in range(60):
        low = chance.randrange(40)
        span = range(low, low + chance.randrange(1, 12))
        where = f"id BETWEEN {span[0]} AND {span[-1]}"
        part = chance.choice(["a b", "c:%", "d"])
        values = "VALUES " + ", ".join(f"({i}, {step}, '{part}')" for i in span)
        kind = chance.choice(["merge", "merge", "replace", "delete", "update", "optimize"])
        if kind in ("merge", "replace"):
            script.append(
                f"INSERT INTO t REPLACE WHERE {where} {values}"
                if kind == "replace"
                else f"MERGE INTO t USING ({values}) s(id, n, p) ON t.id = s.id "
                "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
            )
            rows |= dict.fromkeys(span, (step, part))
        elif kind == "delete":
            script.append(f"DELETE FROM t WHERE {where}")
            rows = {i: row for i, row in rows.items() if i not in span}
        elif kind == "update":
            script.append(f"UPDATE t SET n = n + 100, p = '{part}' WHERE {where}")
            rows |= {i: (rows[i][0] + 100, part) for i in span if i in rows}
        else:
            script.append(chance.choice(["OPTIMIZE t", "OPTIMIZE t ZORDER BY (id, n)", "VACUUM t RETAIN 0 HOURS"]))
    lakeload.sql(UNGUARDED + ";".join([*script, "VACUUM t RETAIN 0 HOURS"]))
    expected = sorted((i, *row) for i, row in rows.items())
    table = lakeload.location("t")
    assert sorted(table_rows(lakeload)) == expected
    assert sorted(tuple(row.values()) for row in polars_rows(table)) == expected
    assert len(list(table.rglob("part-*"))) == len(live_files(table))


def test_only_touched_files_are_rewritten(lakeload):
    lakeload.sql("CREATE TABLE t (id BIGINT); INSERT INTO t SELECT id * 2 FROM range(50000)")
    table = lakeload.location("t")
    evens = live_files(table)
    lakeload.sql("INSERT INTO t SELECT id * 2 + 1 FROM range(50000); DELETE FROM t WHERE id IN (1, 70001)")
    assert evens < live_files(table)
    metrics = lakeload.sql("DESCRIBE HISTORY t")[0]["operationMetrics"]
    assert (metrics["numRemovedFiles"], metrics["numDeletedRows"], metrics["numCopiedRows"]) == ("1", "2", "49998")
    assert ids(lakeload) == [i for i in range(100_000) if i not in (1, 70001)]


def test_changes_to_a_table_of_delta_rs(lakeload):
    table = lakeload.folder / "theirs"
    for first in (0, 10):
        batch = pyarrow.table({"id": range(first, first + 10), "p": ["a b", "c"] * 5})
        write_deltalake(table, batch, mode="append", partition_by=["p"])
    DeltaTable(table).alter.add_constraint({"small": "id < 100"})
    lakeload.sql("CREATE TABLE t LOCATION 'theirs'; UPDATE t SET id = id + 50 WHERE id % 3 = 0; OPTIMIZE t")
    assert "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES" in lakeload.error("INSERT INTO t VALUES (100, 'c')")
    assert ids(lakeload) == sorted(i + 50 * (i % 3 == 0) for i in range(20))
    lakeload.sql(f"RESTORE t TO VERSION AS OF 0; {UNGUARDED} VACUUM t RETAIN 0 HOURS")
    assert ids(lakeload) == list(range(10))


def test_times_of_the_history_name_their_versions(lakeload):
    for script in ("CREATE TABLE t AS SELECT 1 AS id", "INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (3)"):
        lakeload.sql(script)
    moment = lakeload.sql("DESCRIBE HISTORY t")[1]["timestamp"]
    assert lakeload.sql(f"SELECT max(id) AS id FROM t TIMESTAMP AS OF '{moment}'") == [{"id": 2}]
    lakeload.sql(f"RESTORE TABLE t TO TIMESTAMP AS OF '{moment}'")
    assert ids(lakeload) == [1, 2]


def test_concurrent_changes_take_turns(lakeload):
    lakeload.sql("CREATE TABLE t AS SELECT 0 AS id, 0 AS n")
    script = "".join(
        f"UPDATE t SET n = n + 1 WHERE id = 0; MERGE INTO t USING (SELECT {i} AS id, 1 AS n) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED THEN INSERT *;"
        for i in range(1, 9)
    )
    finish(*[start(lakeload, each) for each in (script, script, script, "OPTIMIZE t;" * 20)])
    assert sorted(table_rows(lakeload)) == [(0, 24)] + [(i, 3) for i in range(1, 9)]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE t SET text = 'seen' WHERE id % 2 = 0",
        "INSERT OVERWRITE t SELECT DISTINCT * FROM t",
        "CREATE OR REPLACE TABLE t AS SELECT DISTINCT * FROM t",
        f"OPTIMIZE t; {UNGUARDED} VACUUM t RETAIN 0 HOURS",
    ],
)
def test_changes_beside_loaders_lose_no_row(lakeload, change):
    count = land(lakeload, 0, 1000)
    lakeload.sql(f"{CREATE}; {COPY}")
    changer = start(lakeload, f"{change};" * 15)
    while changer.poll() is None:
        count = land(lakeload, count, 1000)
        finish(start(lakeload, COPY), start(lakeload, COPY))
    finish(changer)
    assert inserted(lakeload, COPY) == 0
    assert ids(lakeload) == list(range(count))


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET id = 1 DIV (id - 299999)",
        "INSERT INTO t SELECT 1 DIV (id - 299999), p FROM t",
        "CREATE TABLE u PARTITIONED BY (p) AS SELECT 1 DIV (id - 299999) AS id, p FROM t",
        "CREATE TABLE u LOCATION 'u' TBLPROPERTIES (delta.targetFileSize = '1kb') PARTITIONED BY (p) "
        "AS SELECT 1 DIV (id - 299999) AS id, p FROM t",
    ],
)
def test_a_failed_statement_leaves_no_file(lakeload, statement):
    lakeload.sql(
        "CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.targetFileSize = '100kb') "
        "AS SELECT id, 1 AS p FROM range(300000)"
    )
    before = files_in(lakeload.folder)
    assert "DIVIDE_BY_ZERO" in lakeload.error(statement)
    assert files_in(lakeload.folder) == before
    lakeload.sql(statement.replace("1 DIV", ""))


def test_a_cancelled_statement_leaves_no_file(lakeload):
    lakeload.sql("CREATE TABLE t (id BIGINT) TBLPROPERTIES (delta.targetFileSize = '1mb')")
    table = lakeload.location("t")
    before = files_in(table)
    writer = start(lakeload, "INSERT INTO t SELECT id FROM range(10000000000)")
    wait_for_data_file(writer, table)
    writer.send_signal(signal.SIGINT)
    assert "CANCELLED" in writer.communicate()[1]
    assert files_in(table) == before


def test_vacuum_spares_a_running_load_and_clears_a_killed_one(lakeload):
    land(lakeload, -1, 1)
    lakeload.sql(f"{CREATE}; {COPY}; ALTER TABLE t SET TBLPROPERTIES (delta.targetFileSize = '1mb')")
    table = lakeload.location("t")
    clean = files_in(table)
    lakeload.write("in/big.csv", "id,text\n" + "".join(f"{i},{i * 7919}\n" for i in range(100_000)) * 60)
    loader = start(lakeload, COPY)
    wait_for_data_file(loader, table, clean)
    pause(lakeload, loader)
    os.waitpid(loader.pid, os.WUNTRACED)
    for name in ("_ledger/s-staged.parquet", "_ledger/m-99999999.json", "_delta_log/.draft.tmp"):
        (table / name).write_text("as a load leaves it")
    written = files_in(table) - clean
    try:
        lakeload.sql(f"{UNGUARDED} VACUUM t RETAIN 0 HOURS")
        assert written <= files_in(table)
    finally:
        loader.kill()
        loader.communicate()
    assert lakeload.sql("VACUUM t DRY RUN") == []
    listed = lakeload.sql(f"{UNGUARDED} VACUUM t RETAIN 0 HOURS DRY RUN; VACUUM t RETAIN 0 HOURS")[1:-1]
    assert {row["path"] for row in listed} == set(map(str, written))
    assert not written & files_in(table)
    assert clean <= files_in(table)
    assert inserted(lakeload, COPY) == 6_000_000


def test_the_folder_of_a_killed_create_is_deleted_later(lakeload):
    lakeload.sql("CREATE TABLE kept AS SELECT 1 AS id")
    tables = lakeload.warehouse / "tables"
    before = files_in(tables)
    creator = start(lakeload, "CREATE TABLE t AS SELECT id FROM range(10000000000)")
    try:
        while len(list(tables.glob("*/*.parquet"))) < 2:
            assert creator.poll() is None
            time.sleep(0.001)
        lakeload.sql("DROP TABLE IF EXISTS other")
        assert len(list(tables.iterdir())) == 2
    finally:
        creator.kill()
        creator.communicate()
    lakeload.sql("DROP TABLE IF EXISTS other")
    assert files_in(tables) == before


def test_vacuum_leaves_what_is_not_the_tables(lakeload):
    lakeload.sql("CREATE TABLE delta.`./t` AS SELECT 1 AS id; CREATE TABLE delta.`./t/inner` AS SELECT 2 AS id")
    table = lakeload.folder / "t"
    lakeload.warehouse = table / "warehouse"
    outside = lakeload.write("outside/file.parquet", "")
    (table / "link").symlink_to(outside.parent)
    kept = {outside, lakeload.write("t/_notes", ""), *files_in(table / "inner"), lakeload.warehouse / "catalog.sqlite"}
    stray = lakeload.write("t/stray.parquet", "")
    lakeload.sql(f"{UNGUARDED} VACUUM './t' RETAIN 0 HOURS")
    assert kept <= files_in(lakeload.folder)
    assert not stray.exists()


def test_vacuum_keeps_what_a_longer_retention_needs(lakeload):
    lakeload.sql(
        "CREATE TABLE t TBLPROPERTIES (delta.deletedFileRetentionDuration = '0 hours', delta.checkpointInterval = 1) "
        "AS SELECT 1 AS id"
    )
    for path in lakeload.location("t").glob("*.parquet"):
        os.utime(path, (0, 0))
    lakeload.sql("DELETE FROM t; INSERT INTO t VALUES (2); VACUUM t RETAIN 1 HOURS; RESTORE t TO VERSION AS OF 0")
    assert ids(lakeload) == [1]


def test_the_log_and_the_ledger_clean_themselves_up(lakeload):
    lakeload.sql(f"{CREATE}; ALTER TABLE t SET TBLPROPERTIES (delta.logRetentionDuration = '0 hours')")
    table = lakeload.location("t")
    count = 0
    for _ in range(40):
        count = land(lakeload, count, 1)
        lakeload.sql(COPY)
    assert len(files_in(table / "_delta_log")) < 10
    assert len(files_in(table / "_ledger")) < 35
    # Another engine's RESTORE is still honoured once it has left the log.
    DeltaTable(table).restore(40)
    lakeload.sql("COMMENT ON TABLE t IS 'later';" * 12)
    assert lakeload.sql("DESCRIBE HISTORY t")[-1]["version"] > 42
    assert inserted(lakeload, COPY) == 1
    assert lakeload.notices == ""
    assert ids(lakeload) == list(range(count))


def test_vacuum_keeps_the_rejects(lakeload):
    lakeload.sql("CREATE TABLE t (id INT)")
    for number in range(6):
        lakeload.write(f"in/{number}.csv", f"id\n{number}\nbad\n")
        lakeload.sql(
            "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true', 'mode' = 'DROPMALFORMED')"
        )
    ledger = lakeload.location("t") / "_ledger"
    needed = files_in(ledger)
    assert any(path.name.startswith("r-") for path in needed)
    (ledger / "r-staged.parquet").write_text("as a killed load leaves it")
    lakeload.sql(f"{UNGUARDED} VACUUM t RETAIN 0 HOURS")
    assert needed <= files_in(ledger)
    assert not (ledger / "r-staged.parquet").exists()


def test_a_new_constraint_and_a_load_that_breaks_it_never_both_succeed(lakeload):
    land(lakeload, -1, 50_000)
    for _ in range(8):
        lakeload.sql(CREATE.replace("CREATE", "CREATE OR REPLACE"))
        racers = [start(lakeload, COPY), start(lakeload, "ALTER TABLE t ADD CONSTRAINT natural CHECK (id >= 0)")]
        errors = "".join(racer.communicate()[1] for racer in racers)
        assert sorted(racer.returncode for racer in racers) == [0, 1]
        assert "CONSTRAINT" in errors


@pytest.mark.parametrize(("level", "late_row"), [("WriteSerializable", 1), ("Serializable", 2)])
def test_rows_appended_during_an_update(lakeload, level, late_row):
    lakeload.sql(
        f"CREATE TABLE t TBLPROPERTIES (delta.isolationLevel = '{level}', delta.targetFileSize = '1mb') "
        "AS SELECT id, 1 AS n FROM range(3000000)"
    )
    table = lakeload.location("t")
    before = files_in(table)
    updater = start(lakeload, "UPDATE t SET n = n + 1")
    wait_for_data_file(updater, table, before)
    pause(lakeload, updater)
    try:
        lakeload.sql("INSERT INTO t VALUES (-1, 1)")
    finally:
        updater.send_signal(signal.SIGCONT)
    finish(updater)
    totals = lakeload.sql("SELECT sum(n) AS n FROM t GROUP BY id < 0 ORDER BY n")
    assert totals == [{"n": late_row}, {"n": 6_000_000}]


@pytest.mark.parametrize("partition", ["id * 7919 % 300", "IF(id % 9 = 0, id * 7919 % 200, id % 2)", "id DIV 9000"])
def test_more_partitioned_rows_than_a_writer_holds(lakeload, monkeypatch, partition):
    # With this many threads, each writer has the least memory.
    monkeypatch.setenv("LAKELOAD_THREADS", "16")
    rows = f"SELECT id, repeat(md5(CAST(id AS STRING)), 8) AS text, {partition} AS p FROM range(600000)"
    lakeload.sql(f"CREATE TABLE t PARTITIONED BY (p) AS {rows} ORDER BY id")
    assert lakeload.sql(f"SELECT count(*) AS n, count(t.id) AS found FROM ({rows}) NATURAL FULL JOIN t") == [
        {"n": 600_000, "found": 600_000}
    ]
    for file in lakeload.location("t").glob("p=1/*.parquet"):
        ids = pq.read_table(file, columns=["id"], partitioning=None)["id"].to_pylist()
        assert ids == sorted(ids)


def test_a_large_file_is_rewritten_by_several_threads(lakeload, monkeypatch):
    monkeypatch.setenv("LAKELOAD_THREADS", "3")
    lakeload.sql("CREATE TABLE t AS SELECT id, md5(CAST(id AS STRING)) AS text FROM range(1700000) ORDER BY id")
    assert lakeload.sql("DESCRIBE DETAIL t")[0]["numFiles"] == 1
    lakeload.sql("UPDATE t SET text = NULL WHERE id % 1000 = 0")
    assert lakeload.sql("DESCRIBE DETAIL t")[0]["numFiles"] == 3
    counts = "SELECT count(*) AS n, count(DISTINCT id) AS ids, count_if(text = md5(CAST(id AS STRING))) AS kept FROM t"
    assert lakeload.sql(counts) == [{"n": 1_700_000, "ids": 1_700_000, "kept": 1_698_300}]
    lakeload.sql("ALTER TABLE t SET TBLPROPERTIES (delta.targetFileSize = '55mb'); OPTIMIZE t")
    assert lakeload.sql("DESCRIBE DETAIL t")[0]["numFiles"] == 2
    assert lakeload.sql(counts) == [{"n": 1_700_000, "ids": 1_700_000, "kept": 1_698_300}]
