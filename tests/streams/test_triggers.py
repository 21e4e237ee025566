"""TRIGGER ON UPDATE over each kind of source, on a server. It is one test, as a trigger fires once a minute at most."""

import json
import sqlite3
import time
from collections import Counter

import pytest
from conftest import PROGRAM
from postgres import postgres
from served import Server, rows
from waiting import eventually

STREAM, VIEW = "STREAMING TABLE", "MATERIALIZED VIEW"
# Each is defined twice, with `busy` and `quiet` for {}. All sources start with n = 1, and the busy ones then get a 2.
DEFINITIONS = {
    "kafka_stream": (STREAM, "STREAM read_kafka(connection => 'k', subscribe => '{}', startingOffsets => 'earliest')"),
    "kafka_view": (VIEW, "read_kafka(connection => 'k', subscribe => '{}')"),
    "updated_row": (STREAM, "STREAM read_database('pg', table => '{}', cursorColumn => 'at', primaryKeys => 'id')"),
    "held_back_row": (STREAM, "STREAM read_database('held', table => '{}', cursorColumn => 'at')"),
    "sqlite_stream": (STREAM, "STREAM read_database('lite', table => '{}', cursorColumn => 'n')"),
    "sqlite_view": (VIEW, "read_database('lite', table => '{}')"),
    "stream_in_view": (STREAM, "STREAM {}_stream"),
    "files_view": (VIEW, "read_files('{}')"),
    "files_in_view": (VIEW, "{}_files"),
    "joined_stream": (STREAM, "STREAM read_files('{}') JOIN busy_table t ON t.m = 1"),
}


@pytest.fixture
def pg(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


def refreshes(lakeload):
    """How many the server has finished of each table."""
    events = [json.loads(line) for line in (lakeload.warehouse / "audit.jsonl").read_text().splitlines()]
    succeeded = {event["subject"] for event in events if event["outcome"] == "SUCCEEDED"}
    started = [event for event in events if event["action"] == "scheduled refresh" and "sql" in event]
    return Counter(event["sql"].rpartition(".")[2] for event in started if event["subject"] in succeeded)


def test_a_trigger_fires_when_its_source_has_news_and_only_then(lakeload, broker, pg):
    shop, held = pg.new_database(), pg.new_database()
    orders, late, open_transaction = pg.connect(shop), pg.connect(held), pg.connect(held, autocommit=False)
    lite = sqlite3.connect(lakeload.folder / "lite.db", isolation_level=None)
    lakeload.sql(f"""
        CREATE CONNECTION k TYPE kafka OPTIONS (bootstrapServers '{broker.address}');
        CREATE CONNECTION pg TYPE postgresql OPTIONS ({pg.options(shop)});
        CREATE CONNECTION held TYPE postgresql OPTIONS ({pg.options(held)});
        CREATE CONNECTION lite TYPE sqlite OPTIONS ('path' 'lite.db');
        CREATE TABLE busy_table AS SELECT 1 AS m""")
    for side in ("busy", "quiet"):
        broker.send(broker.create_topic(side), ["1"])
        for session in (orders, late):
            session.execute(f"CREATE TABLE {side} AS SELECT 1 AS id, 1 AS n, now() AS at")
        lite.execute(f"CREATE TABLE {side} (n INTEGER)").execute(f"INSERT INTO {side} VALUES (1)")
        lakeload.write(f"{side}/a.json", '{"n": 1}')
        lakeload.sql(f"""CREATE VIEW {side}_stream AS SELECT * FROM STREAM read_files('{side}');
                         CREATE VIEW {side}_files AS SELECT * FROM read_files('{side}')""")
        for name, (kind, source) in DEFINITIONS.items():
            columns = "CAST(CAST(value AS STRING) AS INT) AS n" if "kafka" in name else "*"
            lakeload.sql(
                f"CREATE {kind} {side}_{name} TRIGGER ON UPDATE AS SELECT {columns} FROM {source.format(side)}"
            )
    # This row is there before the server starts, but no stream takes it while an older transaction is open.
    open_transaction.execute("SELECT 1")
    late.execute("INSERT INTO busy VALUES (2, 2, now())")

    with Server(PROGRAM, lakeload.warehouse) as server:
        sdk = server.sdk()
        eventually(lambda: len(refreshes(lakeload)) == 2 * len(DEFINITIONS))
        all_due = time.monotonic() + 60
        assert rows(sdk, "SELECT max(n) AS n FROM busy_held_back_row") == [{"n": "1"}]
        open_transaction.commit()
        broker.send("busy", ["2"])
        orders.execute("UPDATE busy SET n = 2, at = now()")
        lite.execute("INSERT INTO busy VALUES (2)")
        lakeload.write("busy/b.json", '{"n": 2}')
        lakeload.sql("INSERT INTO busy_table VALUES (2)")

        time.sleep(max(0, all_due - time.monotonic()))
        eventually(lambda: all(refreshes(lakeload)[f"busy_{name}"] == 2 for name in DEFINITIONS))
        for name in DEFINITIONS:
            assert rows(sdk, f"SELECT max(n) AS n FROM busy_{name}") == [{"n": "2"}], name
        # The server goes through the tables by name, so by this one's refresh it has looked at the quiet ones too.
        lakeload.sql("CREATE MATERIALIZED VIEW the_last TRIGGER ON UPDATE AS SELECT * FROM busy_table")
        eventually(lambda: refreshes(lakeload)["the_last"] == 1)
        assert [name for name in DEFINITIONS if refreshes(lakeload)[f"quiet_{name}"] != 1] == []
        assert "failed" not in server.messages.read_text()
    for session in (orders, late, open_transaction, lite):
        session.close()
