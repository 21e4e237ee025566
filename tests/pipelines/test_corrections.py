"""A corrected file takes the place of its earlier rows, in each table downstream."""

import json
from random import Random

import pytest
from change_model import history_rows, latest_rows, random_events

BRONZE = """CREATE OR REFRESH STREAMING TABLE bronze TBLPROPERTIES (delta.enableDeletionVectors = {vectors}) AS
    SELECT *, _metadata.file_path AS source_file FROM STREAM read_files('in', format => 'json', onChange => 'replace',
        schema => 'id INT, plan STRING, note STRING, op STRING, seq INT');"""
CHANGES = "KEYS (id) APPLY AS DELETE WHEN op = 'delete' SEQUENCE BY seq COLUMNS (id, plan, note)"
DOWNSTREAM = f"""
CREATE TEMPORARY VIEW renamed AS SELECT id, seq, source_file AS origin FROM STREAM(bronze) WHERE op <> 'delete';
CREATE STREAMING TABLE silver AS SELECT * FROM STREAM(renamed);
CREATE STREAMING TABLE third AS SELECT id + 0 AS id, seq, origin FROM STREAM(silver);
CREATE STREAMING TABLE newest; AUTO CDC INTO newest FROM STREAM(bronze) {CHANGES};
CREATE STREAMING TABLE history; AUTO CDC INTO history FROM STREAM(bronze) {CHANGES} STORED AS SCD TYPE 2;
CREATE MATERIALIZED VIEW gold AS SELECT count(*) AS events FROM third;
"""


def write(lakeload, name, events):
    lakeload.write(f"in/{name}.json", "".join(json.dumps(event._asdict()) + "\n" for event in events) or "\n")


@pytest.mark.parametrize("seed", range(4))
def test_all_tables_end_as_if_the_files_had_been_right_from_the_start(lakeload, seed):
    random = Random(seed)
    lakeload.write("p.sql", BRONZE.format(vectors=seed % 2 == 0) + DOWNSTREAM)
    events, files = random_events(random, 40, keys=5), {}
    for turn in range(5):
        for name in random.sample(range(4), 2):
            files[name] = [event._replace(note=str(turn)) for event in events[name::4] if random.random() < 0.7]
            files[name] += events[name:][:1] * (not files[name])
            write(lakeload, name, files[name])
        lakeload.pipeline("p.sql", *(["--refresh", "bronze"] if turn == 2 else []))
    final = [event for held in files.values() for event in held]
    upserts = sorted(((event.id, event.seq) for event in final if event.op != "delete"), key=str)
    assert lakeload.rows("SELECT id, seq FROM silver") == lakeload.rows("SELECT id, seq FROM third") == upserts
    assert lakeload.rows("SELECT * FROM gold") == [(len(upserts),)]
    assert lakeload.rows("SELECT * FROM newest") == sorted(latest_rows(final), key=str)
    assert lakeload.rows("SELECT * FROM history") == sorted(history_rows(final), key=str)
    assert lakeload.rows("SELECT * FROM load_rejects('history')") == []


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("AS SELECT id FROM STREAM(bronze)", "does not keep the column source_file"),
        ("AS SELECT id, upper(source_file) AS source_file FROM STREAM(bronze)", "does not keep the column source_file"),
        ("AS SELECT DISTINCT id, source_file FROM STREAM(bronze)", "keeps state"),
        (
            "AS SELECT * FROM STREAM(bronze); CREATE FLOW twice AS INSERT INTO t BY NAME SELECT * FROM STREAM(bronze)",
            "other flows",
        ),
    ],
)
def test_a_table_that_cannot_follow_says_why_and_keeps_its_rows(lakeload, definition, cause):
    events = random_events(Random(0), 4)
    write(lakeload, "a", events[:1])
    lakeload.sql(BRONZE.format(vectors=False) + f"CREATE STREAMING TABLE t {definition}")
    before = lakeload.rows("SELECT * FROM t")
    write(lakeload, "a", events[1:])
    assert cause in lakeload.error("REFRESH TABLE bronze; REFRESH TABLE t")
    assert lakeload.rows("SELECT * FROM t") == before


def test_a_stream_that_replaces_needs_the_path_column(lakeload):
    lakeload.write("in/a.json", '{"id": 1}\n')
    query = "SELECT * FROM STREAM read_files('in', format => 'json', onChange => 'replace')"
    assert "_metadata.file_path" in lakeload.error(f"CREATE STREAMING TABLE t AS {query}")
