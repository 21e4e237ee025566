"""ALTER COLUMN ... TYPE, as other engines read it and beside other writers. See also sql/column_types.test."""

import json
import signal
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, Field, Schema, write_deltalake
from readers import delta_rs_rows, duckdb_rows, inserted, polars_rows
from test_changes import files_in, finish, live_files, pause, start, wait_for_data_file

COPY = "COPY INTO t FROM 'in' FILEFORMAT = CSV"


def test_other_engines_read_the_new_types(lakeload):
    lakeload.sql(
        "CREATE TABLE t (zip INT, amount INT, day DATE) PARTITIONED BY (day);"
        "INSERT INTO t VALUES (97007, 5, '2026-10-24'), (NULL, -6, NULL);"
        "ALTER TABLE t ALTER zip TYPE STRING; ALTER TABLE t ALTER amount TYPE DECIMAL(6, 2);"
        "ALTER TABLE t ALTER day TYPE TIMESTAMP"
    )
    table = lakeload.location("t")
    rows = [
        {"zip": None, "amount": Decimal(-6), "day": None},
        {"zip": "97007", "amount": Decimal(5), "day": datetime(2026, 10, 24, tzinfo=UTC)},
    ]
    for read in (delta_rs_rows, polars_rows):
        assert sorted(read(table), key=lambda row: row["amount"]) == rows
    assert {row["zip"] for row in duckdb_rows(table)} == {None, "97007"}
    assert delta_rs_rows(table, [("zip", "=", "97007")]) == rows[1:]
    assert DeltaTable(table).protocol().min_reader_version == 1


def test_no_row_counts_as_changed(lakeload):
    lakeload.sql(
        "CREATE TABLE t (n INT) TBLPROPERTIES (delta.enableChangeDataFeed = true, delta.appendOnly = true);"
        "INSERT INTO t VALUES (1); ALTER TABLE t ALTER n TYPE BIGINT; INSERT INTO t VALUES (5000000000)"
    )
    feed = pa.table(DeltaTable(lakeload.location("t")).load_cdf(starting_version=2).read_all()).to_pylist()
    assert [(row["n"], row["_change_type"]) for row in feed] == [(5_000_000_000, "insert")]


def test_a_failure_leaves_no_file(lakeload):
    lakeload.sql("CREATE TABLE t AS SELECT if(id = 299999, '007', CAST(id AS STRING)) AS n FROM range(300000)")
    before = files_in(lakeload.location("t"))
    assert "'007'" in lakeload.error("ALTER TABLE t ALTER n TYPE INT")
    assert files_in(lakeload.location("t")) == before


def test_a_table_with_type_widening_is_rewritten_only_for_other_changes(lakeload):
    lakeload.sql("CREATE TABLE t (n INT) TBLPROPERTIES (delta.enableTypeWidening = true); INSERT INTO t VALUES (1)")
    table = lakeload.location("t")
    before = live_files(table)
    lakeload.sql("ALTER TABLE t ALTER n TYPE BIGINT; INSERT INTO t VALUES (5000000000)")
    assert before < live_files(table)
    assert "delta.typeChanges" in DeltaTable(table).schema().fields[0].metadata
    assert lakeload.sql("ALTER TABLE t ALTER n TYPE STRING; SELECT * FROM t") == [{"n": "1"}, {"n": "5000000000"}]
    assert DeltaTable(table).schema().fields[0].metadata == {}


def test_the_mark_of_an_inferred_type_is_hidden_and_goes_without_a_rewrite(lakeload):
    table = lakeload.folder / "t"
    write_deltalake(table, pa.table({"zip": [1]}))
    log = table / "_delta_log/00000000000000000000.json"
    log.write_text(log.read_text().replace(r"\"metadata\":{}", r"\"metadata\":{\"lakeload.inferred\":{}}"))
    assert "lakeload.inferred" in DeltaTable(table).schema().fields[0].metadata
    shown = lakeload.sql("CREATE TABLE t LOCATION 't'; DESCRIBE EXTENDED t; SHOW CREATE TABLE t")
    assert "lakeload.inferred" not in json.dumps(shown)
    before = live_files(table)
    lakeload.sql("ALTER TABLE t ALTER zip TYPE BIGINT")
    assert DeltaTable(table).schema().fields[0].metadata == {}
    assert live_files(table) == before


@pytest.mark.parametrize("column", ["n", "twice"])
def test_generated_columns_and_their_sources_keep_their_types(lakeload, column):
    generated = Field("twice", "long", metadata={"delta.generationExpression": "n * 2"})
    DeltaTable.create(lakeload.folder / "t", Schema([Field("n", "long"), generated, Field("other", "long")]))
    lakeload.sql("CREATE TABLE t LOCATION 't'; INSERT INTO t (n, other) VALUES (2, 3)")
    assert "generates the values of twice" in lakeload.error(f"ALTER TABLE t ALTER {column} TYPE STRING")
    assert lakeload.sql("ALTER TABLE t ALTER other TYPE STRING; SELECT * FROM t") == [
        {"n": 2, "twice": 4, "other": "3"}
    ]


@pytest.mark.parametrize(("meanwhile", "gain"), [(COPY, 1), ("DELETE FROM t WHERE n = 5", -1), ("OPTIMIZE t", 0)])
def test_what_commits_during_the_rewrite_is_kept(lakeload, meanwhile, gain):
    count = 1_000_000
    lakeload.write("in/a.csv", "n\n-1\n")
    lakeload.sql(f"CREATE TABLE t AS SELECT id AS n FROM range({count - 1}); INSERT INTO t VALUES (-2)")
    table = lakeload.location("t")
    before = files_in(table)
    altering = start(lakeload, "ALTER TABLE t ALTER n TYPE DOUBLE")
    wait_for_data_file(altering, table, before)
    pause(lakeload, altering)
    try:
        lakeload.sql(meanwhile)
    finally:
        altering.send_signal(signal.SIGCONT)
    finish(altering)
    assert lakeload.sql("SELECT count(*) AS rows, count(DISTINCT n) AS different, typeof(min(n)) AS kind FROM t") == [
        {"rows": count + gain, "different": count + gain, "kind": "double"}
    ]
    assert inserted(lakeload, COPY) == (meanwhile != COPY)


def test_a_load_that_was_planned_for_the_old_type_plans_again(lakeload):
    lakeload.write("in/a.csv", "n\n" + "007\n" * 3_000_000)
    lakeload.sql("CREATE TABLE t (n INT)")
    loading = start(lakeload, COPY)
    wait_for_data_file(loading, lakeload.location("t"))
    pause(lakeload, loading)
    try:
        was_first = lakeload.sql("ALTER TABLE t ALTER n TYPE STRING; SELECT count(*) AS n FROM t") == [{"n": 0}]
    finally:
        loading.send_signal(signal.SIGCONT)
    finish(loading)
    assert lakeload.sql("SELECT n, count(*) AS rows FROM t GROUP BY n") == [
        {"n": "007" if was_first else "7", "rows": 3_000_000}
    ]
