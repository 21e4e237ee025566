"""AUTO CDC, held to a small independent model."""

import json
import subprocess
import time
from random import Random

import pytest
from change_model import Event, history_rows, in_batches, latest_rows, random_events

from lakeload import Error, connect

EVENTS = "CREATE TABLE events (id INT, plan STRING, note STRING, op STRING, seq INT)"
CLAUSES = "KEYS (id) APPLY AS DELETE WHEN op = 'delete' SEQUENCE BY seq COLUMNS * EXCEPT (op, seq)"
HISTORY = "STORED AS SCD TYPE 2"
KINDS = {
    "type 1": ("APPLY AS TRUNCATE WHEN op = 'truncate'", latest_rows),
    "type 1 without nulls": (
        "IGNORE NULL UPDATES APPLY AS TRUNCATE WHEN op = 'truncate'",
        lambda events: latest_rows(events, ignores_nulls=True),
    ),
    "type 2": (HISTORY, history_rows),
    "type 2 of plan": (f"{HISTORY} TRACK HISTORY ON plan", lambda events: history_rows(events, tracked=1)),
    "type 2 without nulls": (
        f"IGNORE NULL UPDATES {HISTORY} TRACK HISTORY ON * EXCEPT (note)",
        lambda events: history_rows(events, ignores_nulls=True, tracked=1),
    ),
}


@pytest.fixture
def db(lakeload, monkeypatch):
    monkeypatch.chdir(lakeload.folder)
    with connect(lakeload.warehouse) as connection:
        connection.sql(EVENTS)
        yield connection


def define(db, clauses="", table="t", source="STREAM(events)", head=""):
    db.sql(f"CREATE STREAMING TABLE {table} {head}")
    db.sql(f"CREATE FLOW f AS AUTO CDC INTO {table} FROM {source} {CLAUSES} {clauses}")


def send(db, *events, tables=("t",)):
    marks = ", ".join(["(?, ?, ?, ?, ?)"] * len(events))
    db.sql(f"INSERT INTO events VALUES {marks}", [value for event in events for value in event])
    for table in tables:
        db.sql(f"REFRESH STREAMING TABLE {table}")


def rows(db, table="t"):
    return sorted((tuple(row) for row in db.sql(f"SELECT * FROM {table}")), key=lambda row: (row[0], row[3:4]))


def rejects(db, table="t"):
    return [(json.loads(row.record), row.reason) for row in db.sql(f"SELECT * FROM load_rejects('{table}')")]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS)
def test_any_order_and_any_batches_give_the_models_table(db, kind, seed):
    random = Random(f"{kind} {seed}")
    clauses, model = KINDS[kind]
    head = ["", "PARTITIONED BY (plan)", "TBLPROPERTIES (delta.enableDeletionVectors = true)"][seed % 3]
    define(db, clauses, head=head)
    sent = []
    for batch in in_batches(random, random_events(random, 60, truncates="TRUNCATE" in clauses)):
        send(db, *batch)
        sent += batch
        assert rows(db) == model(sent)
    assert rejects(db) == []


@pytest.mark.parametrize("kind", ["type 1", "type 2 without nulls"])
def test_kills_and_many_small_batches_change_nothing(lakeload, db, kind):
    random = Random(kind)
    clauses, model = KINDS[kind]
    events = random_events(random, 200, keys=20)
    for number in range(40):
        lakeload.write(f"in/{number:02}.json", "\n".join(json.dumps(e._asdict()) for e in events[number::40]))
    schema = "id INT, plan STRING, note STRING, op STRING, seq INT"
    script = f"""CREATE OR REFRESH STREAMING TABLE t; CREATE FLOW f AS AUTO CDC INTO t
        FROM STREAM read_files('in', format => 'json', schema => '{schema}', maxFilesPerTrigger => 1)
        {CLAUSES} {clauses}"""
    db.sql("CREATE STREAMING TABLE t")
    log = lakeload.location("t") / "_delta_log"
    for version in (3, 9, 20, 27):
        with subprocess.Popen(lakeload.command(script), cwd=lakeload.folder) as process:
            while not (log / f"{version:020}.json").exists() and process.poll() is None:
                time.sleep(0.001)
            time.sleep(random.random() / 20)
            process.kill()
        lakeload.sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS")
    lakeload.sql(script)
    assert rows(db) == model(events)


@pytest.mark.parametrize("clauses", ["", HISTORY])
def test_a_tie_has_one_winner_whatever_the_batches_and_its_loser_is_kept(db, clauses):
    one, other = Event(1, "free", "a", "upsert", 5), Event(1, "pro", "b", "upsert", 5)
    outcomes = []
    for number, batches in enumerate([[[one, other]], [[other, one]], [[one], [other]], [[other], [one]]]):
        db.sql(EVENTS.replace("CREATE", "CREATE OR REPLACE"))
        define(db, clauses, f"t{number}")
        for batch in batches:
            send(db, *batch, tables=[f"t{number}"])
        [winner], [(loser, reason)] = rows(db, f"t{number}"), rejects(db, f"t{number}")
        assert {winner[1], loser["plan"]} == {"free", "pro"}
        assert "same keys and sequence" in reason
        outcomes.append(winner)
    assert len(set(outcomes)) == 1


def test_a_delete_wins_a_tie_and_its_tombstone_outlasts_a_vacuum(db):
    define(db)
    send(db, (1, "free", "a", "upsert", 5), (1, None, None, "delete", 5), (2, None, None, "delete", 9))
    db.sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false; OPTIMIZE t; VACUUM t RETAIN 0 HOURS")
    send(db, (2, "pro", "late", "upsert", 8))
    assert rows(db) == []
    assert [record["plan"] for record, _ in rejects(db)] == ["free"]


@pytest.mark.parametrize("clauses", ["", HISTORY])
def test_an_event_without_a_key_or_a_sequence_is_rejected(db, clauses):
    define(db, clauses)
    send(db, (None, "a", "", "upsert", 1), (1, "b", "", "upsert", None), (2, "c", "", "upsert", 1))
    assert [row[:2] for row in rows(db)] == [(2, "c")]
    assert sorted(record["plan"] for record, _ in rejects(db)) == ["a", "b"]


def test_a_struct_sequence_compares_field_by_field(db):
    db.sql(f"""CREATE STREAMING TABLE t; APPLY CHANGES INTO t FROM STREAM(events) KEYS (id)
        SEQUENCE BY struct(seq, note) COLUMNS (id, plan) {HISTORY}""")
    send(db, (1, "c", "a", "", 10), (1, "b", "z", "", 9))
    send(db, (1, "a", "y", "", 9))
    history = db.sql("SELECT plan, __START_AT.note, __END_AT.seq FROM t ORDER BY __START_AT")
    assert list(map(tuple, history)) == [("a", "y", 9), ("b", "z", 10), ("c", "a", None)]


def test_two_flows_share_one_order_of_events(db):
    db.sql(
        EVENTS.replace("events", "backfill")
        + "; INSERT INTO backfill VALUES (1, 'old', '', '', 1), (2, 'x', '', '', 1)"
    )
    define(db, HISTORY)
    send(db, (1, "new", "", "upsert", 5))
    db.sql(f"CREATE FLOW early AS AUTO CDC ONCE INTO t FROM backfill {CLAUSES} {HISTORY}")
    db.sql("INSERT INTO backfill VALUES (3, 'ignored', '', '', 1); REFRESH STREAMING TABLE t")
    assert rows(db) == [(1, "old", "", 1, 5), (1, "new", "", 5, None), (2, "x", "", 1, None)]
    db.sql("REFRESH STREAMING TABLE t FULL")
    assert len(rows(db)) == 4


def test_other_keys_need_a_full_refresh_and_leave_the_table_working(db):
    define(db)
    send(db, (1, "free", "a", "upsert", 1))
    send(db, (1, "pro", "a", "upsert", 2), tables=[])
    with pytest.raises(Error, match="STATE_STORE_SCHEMA_NOT_COMPATIBLE"):
        db.sql(f"CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(events) {CLAUSES} {HISTORY}")
    db.sql("REFRESH STREAMING TABLE t")
    assert rows(db) == [(1, "pro", "a")]


def test_a_new_column_of_the_source_reaches_the_table(db):
    define(db, HISTORY)
    send(db, (1, "free", "a", "upsert", 1))
    db.sql("ALTER TABLE events ADD COLUMN seats INT; INSERT INTO events VALUES (1, 'free', 'a', '', 2, 7)")
    db.sql("REFRESH STREAMING TABLE t")
    assert list(map(tuple, db.sql("SELECT seats, __START_AT FROM t ORDER BY 2"))) == [(None, 1), (7, 2)]


def test_expectations_hold_for_upserts_and_let_deletes_pass(db):
    define(db, head="(CONSTRAINT has_plan EXPECT (plan IS NOT NULL) ON VIOLATION DROP ROW)")
    send(db, (1, "free", "", "upsert", 1), (2, "pro", "", "upsert", 1))
    send(db, (1, None, "", "upsert", 2), (2, None, "", "delete", 2))
    assert rows(db) == [(1, "free", "")]
    assert ["has_plan" in reason for _, reason in rejects(db)] == [True]


@pytest.mark.parametrize("seed", range(3))
def test_snapshots_give_the_history_of_their_differences(db, seed):
    random = Random(seed)
    db.sql(f"""CREATE STREAMING TABLE t; CREATE FLOW f AS AUTO CDC INTO t
        FROM SNAPSHOT (SELECT id, plan, note FROM events WHERE seq = (SELECT seq FROM current_snapshot_version()))
        WITH VERSION (SELECT min(seq) AS seq FROM events
                      WHERE seq > coalesce((SELECT seq FROM last_snapshot_version()), -1))
        KEYS (id) {HISTORY}""")
    changes = []
    for version in range(6):
        held = random.sample(range(6), 4)
        snapshot = [Event(key, random.choice(["free", "pro"]), None, "upsert", version) for key in held]
        changes += snapshot + [Event(key, None, None, "delete", version) for key in range(6) if key not in held]
        send(db, *snapshot, tables=["t"] if version % 2 else [])
    assert rows(db) == history_rows(changes)


def test_a_snapshot_without_versions_commits_only_when_it_differs(db):
    send(db, (1, "free", "", "", 0), (2, "pro", "", "", 0), tables=[])
    db.sql("CREATE STREAMING TABLE t; AUTO CDC INTO t FROM SNAPSHOT (SELECT id, plan FROM events) KEYS (id)")
    versions = len(db.sql("DESCRIBE HISTORY t"))
    db.sql("REFRESH STREAMING TABLE t")
    assert len(db.sql("DESCRIBE HISTORY t")) == versions
    db.sql("DELETE FROM events WHERE id = 1; UPDATE events SET plan = 'team'; REFRESH STREAMING TABLE t")
    assert rows(db) == [(2, "team")]
    with pytest.raises(Error, match="DUPLICATE_KEY"):
        send(db, (2, "twice", "", "", 0))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("head", ["", "TBLPROPERTIES (delta.enableDeletionVectors = true)"])
def test_a_target_feeds_another(db, head, seed):
    random = Random(seed)
    define(db, HISTORY, head=head)
    db.sql("""CREATE STREAMING TABLE newest; AUTO CDC INTO newest FROM (SELECT * FROM STREAM(t) WHERE __END_AT IS NULL)
        KEYS (id) SEQUENCE BY __START_AT COLUMNS (id, plan, note)""")
    sent = []
    for number, batch in enumerate(in_batches(random, random_events(random, 50), most=8)):
        send(db, *batch, tables=["t", "newest"] if number % 3 != 1 else ["t"])
        sent += batch
    db.sql("REFRESH STREAMING TABLE newest")
    assert rows(db, "newest") == latest_rows(sent)
    assert rejects(db, "newest") == []


def test_a_type_1_target_feeds_a_history_and_a_delete_needs_the_change_feed(db):
    db.sql(f"""CREATE STREAMING TABLE t TBLPROPERTIES (delta.enableChangeDataFeed = true);
        AUTO CDC INTO t FROM STREAM(events) KEYS (id) APPLY AS DELETE WHEN op = 'delete' SEQUENCE BY seq;
        CREATE STREAMING TABLE plain;
        AUTO CDC INTO plain FROM STREAM(t) KEYS (id) SEQUENCE BY seq COLUMNS (id, plan, note) {HISTORY};
        CREATE STREAMING TABLE fed;
        AUTO CDC INTO fed FROM STREAM(t) WITH (readChangeFeed = true) KEYS (id)
        APPLY AS DELETE WHEN _change_type = 'delete' SEQUENCE BY _commit_version COLUMNS (id, plan, note) {HISTORY}""")
    send(db, (1, "free", "", "", 10), (2, "free", "", "", 10), tables=["t", "plain", "fed"])
    send(db, (1, "pro", "", "", 20))
    send(db, (1, "team", "", "", 30), tables=["t", "plain", "fed"])
    assert [row[1:] for row in rows(db, "plain")[:3]] == [
        ("free", "", 10, 20),
        ("pro", "", 20, 30),
        ("team", "", 30, None),
    ]
    send(db, (2, None, None, "delete", 40), tables=["t", "fed"])
    assert [(row[1], row[4] is None) for row in rows(db, "fed")] == [
        ("free", False), ("pro", False), ("team", True), ("free", False)]  # fmt: skip
    with pytest.raises(Error, match="readChangeFeed"):
        db.sql("REFRESH STREAMING TABLE plain")


def test_a_row_that_an_overwrite_writes_again_stays(db):
    db.sql("ALTER TABLE events SET TBLPROPERTIES (delta.enableChangeDataFeed = true)")
    db.sql("""CREATE STREAMING TABLE t; AUTO CDC INTO t FROM STREAM(events) WITH (readChangeFeed = true) KEYS (id)
        APPLY AS DELETE WHEN _change_type = 'delete' SEQUENCE BY _commit_version COLUMNS (id, plan)""")
    send(db, (1, "free", "", "", 0), (2, "free", "", "", 0))
    db.sql("INSERT OVERWRITE events VALUES (1, 'pro', '', '', 0); REFRESH STREAMING TABLE t")
    assert (rows(db), rejects(db)) == ([(1, "pro")], [])


@pytest.mark.parametrize(
    ("clauses", "words"),
    [
        ("KEYS (id) SEQUENCE BY seq STORED AS BITEMPORAL", "BITEMPORAL"),
        ("KEYS (id)", "SEQUENCE BY"),
        ("KEYS (ids) SEQUENCE BY seq", "ids"),
        ("KEYS (id) SEQUENCE BY seq COLUMNS (plan)", "id"),
        (f"KEYS (id) APPLY AS TRUNCATE WHEN op = 't' SEQUENCE BY seq {HISTORY}", "only for SCD TYPE 1"),
        ("KEYS (id) SEQUENCE BY seq TRACK HISTORY ON plan", "needs STORED AS SCD TYPE 2"),
    ],
)
def test_a_wrong_flow_is_refused_by_its_cause(db, clauses, words):
    send(db, (1, "free", "", "", 1), tables=[])
    with pytest.raises(Error, match=words):
        db.sql(f"CREATE STREAMING TABLE t; AUTO CDC INTO t FROM STREAM(events) {clauses}")


def test_an_erased_row_leaves_no_file_after_a_full_refresh_and_a_vacuum(db, lakeload):
    define(db, HISTORY)
    send(db, (1, "erase me", "", "", 1), (2, "pro", "", "", 1))
    db.sql("DELETE FROM events WHERE id = 1; REFRESH STREAMING TABLE t FULL")
    db.sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS")
    assert not [path for path in lakeload.location("t").rglob("*.parquet") if b"erase me" in path.read_bytes()]
    send(db, (2, "team", "", "", 2))
    assert len(rows(db)) == 2
