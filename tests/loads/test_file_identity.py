"""Which file is which, when files are moved, renamed, copied, linked and overwritten."""

import os
import shutil
import subprocess

import pytest

TIME = 1_700_000_000_500_000_000
COPY = "COPY INTO t FROM (SELECT *, _metadata.file_path AS origin FROM '{}') FILEFORMAT = CSV"
REPLACE = COPY.format("in") + " COPY_OPTIONS ('onChange' = 'replace')"
STREAM = (
    "CREATE OR REFRESH STREAMING TABLE t AS SELECT a FROM STREAM read_files('in', format => 'csv', header => true{})"
)


def land(lakeload, name, *values, time=TIME):
    path = lakeload.write("draft", "a\n" + "".join(f"{value}\n" for value in values))
    os.utime(path, ns=(time, time))
    (lakeload.folder / name).parent.mkdir(parents=True, exist_ok=True)
    return path.rename(lakeload.folder / name)


def shell(lakeload, script):
    subprocess.run(script, shell=True, check=True, cwd=lakeload.folder)


def values(lakeload, table="t"):
    return [row["a"] for row in lakeload.sql(f"SELECT a FROM {table} ORDER BY a")]


@pytest.fixture(params=["load", "copy", "stream"])
def load(request, lakeload):
    """Loads the folder `in`, and returns the notices."""
    if request.param == "load":
        return lambda: lakeload.load("t", "in")
    statement = STREAM.format("")
    if request.param == "copy":
        statement = "CREATE TABLE IF NOT EXISTS t (a INT, origin STRING); " + COPY.format("in")
    return lambda: (lakeload.sql(statement), lakeload.notices)[1]


@pytest.mark.parametrize(
    "move",
    [
        "mv in/a.csv in/b.csv",
        "mv in/a.csv in/b.csv; touch in/b.csv",
        "ln in/a.csv in/b.csv",
        "mkdir in/x; tar -C in -c a.csv | tar -C in/x -x; rm in/a.csv",
        "mkdir in/x; cp -p in/a.csv in/x; rm in/a.csv",
    ],
)
def test_a_file_is_known_under_another_name(lakeload, load, move):
    land(lakeload, "in/a.csv", 1)
    load()
    shell(lakeload, move)
    assert "Skipped" in load()
    load()
    assert values(lakeload) == [1]


def test_a_copy_is_a_new_file_and_a_notice_names_its_twin(lakeload, load):
    land(lakeload, "in/a.csv", 1)
    load()
    shell(lakeload, "cp in/a.csv in/b.csv")
    notices = load()
    assert "the same content" in notices and "in/b.csv (as " in notices and "in/a.csv)" in notices
    assert values(lakeload) == [1, 1]


def test_two_new_names_of_one_file_load_once(lakeload, load):
    land(lakeload, "in/a.csv", 1)
    shell(lakeload, "ln in/a.csv in/b.csv")
    load()
    shell(lakeload, "rm in/a.csv")
    load()
    assert values(lakeload) == [1]


def test_one_that_is_gone_accounts_for_one_that_is_new(lakeload, load):
    land(lakeload, "in/1/a.csv", 1)
    load()
    for folder in (2, 3):
        land(lakeload, f"in/{folder}/a.csv", 1)
    shutil.rmtree(lakeload.folder / "in/1")
    load()
    land(lakeload, "in/4/a.csv", 1)
    load()
    assert values(lakeload) == [1, 1, 1]


def test_the_path_that_a_file_has_left_is_free(lakeload, load):
    for day in range(1, 6):
        shell(lakeload, "mv in/log.1.csv in/log.2.csv; mv in/log.csv in/log.1.csv; true")
        land(lakeload, "in/log.csv", day, time=TIME + day)
        assert "changed" not in load()
    assert values(lakeload) == [1, 2, 3, 4, 5]
    assert len(lakeload.sql("SELECT * FROM load_history('t')")) == 5


def test_a_file_whose_name_a_loaded_one_took_is_known_when_it_turns_up(lakeload, load):
    land(lakeload, "in/a.csv", 1)
    land(lakeload, "in/b.csv", 2)
    load()
    shell(lakeload, "mv in/a.csv aside.csv; mv in/b.csv in/a.csv")
    load()
    shell(lakeload, "mv aside.csv in/c.csv")
    load()
    assert values(lakeload) == [1, 2]


@pytest.mark.parametrize("copier", ["cp -r", "cp -a"])
def test_a_volume_that_is_restored_from_a_copy_loads_only_what_is_new(lakeload, copier):
    create = "CREATE EXTERNAL VOLUME v LOCATION '{}'"
    copy = COPY.format("/Volumes/main/default/v")
    for name in (1, 2):
        land(lakeload, f"old/{name}.csv", name)
    lakeload.sql(f"{create.format(lakeload.folder / 'old')}; CREATE TABLE t (a INT, origin STRING); {copy}")
    shell(lakeload, f"{copier} old new")
    land(lakeload, "new/2.csv", 22)
    land(lakeload, "new/3.csv", 3)
    lakeload.sql(f"DROP VOLUME v; {create.format(lakeload.folder / 'new')}")
    for _ in range(2):
        lakeload.sql(copy + " COPY_OPTIONS ('onChange' = 'replace')")
        assert values(lakeload) == [1, 3, 22]


def test_other_content_with_the_same_size_and_time_is_a_change(lakeload, load):
    land(lakeload, "in/a.csv", 1)
    load()
    land(lakeload, "in/a.csv", 2)
    assert "changed since" in load()
    assert values(lakeload) == [1]


def test_replace_takes_such_a_change(lakeload):
    lakeload.sql("CREATE TABLE t (a INT, origin STRING)")
    for value in (1, 2, 1):
        land(lakeload, "in/a.csv", value)
        lakeload.sql(REPLACE)
        assert values(lakeload) == [value]


def test_new_permissions_are_no_overwrite(lakeload):
    land(lakeload, "in/a.csv", 1)
    for mode in (0o600, 0o644):
        (lakeload.folder / "in/a.csv").chmod(mode)
        lakeload.sql(STREAM.format(", allowOverwrites => true"))
    assert values(lakeload) == [1]


def test_clean_source_deletes_no_file_unread(lakeload):
    cleaning = STREAM.format(", cleanSource => 'DELETE', `cleanSource.retentionDuration` => '0 seconds'")
    path = land(lakeload, "in/a.csv", 1)
    lakeload.sql(cleaning)
    assert not path.exists()
    land(lakeload, "in/a.csv", 2)
    lakeload.sql(cleaning)
    assert path.read_text() == "a\n2\n"


def test_a_file_that_gave_no_row_is_read_again_with_other_options(lakeload):
    lakeload.write("in/a.csv", "a\n24.10.2026\n")
    copy = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('mode' = 'DROPMALFORMED', 'dateFormat' = '{}')"
    lakeload.sql("CREATE TABLE t (a DATE)")
    for _ in range(2):
        lakeload.sql(copy.format("MM/dd/yyyy"))
    assert len(lakeload.sql("DESCRIBE HISTORY t")) == 2
    for pattern in ("dd.MM.yyyy", "d.M.yyyy", "MM/dd/yyyy"):
        lakeload.sql(copy.format(pattern))
    assert values(lakeload) == ["2026-10-24"]
    assert lakeload.sql("SELECT * FROM load_rejects('t')") == []


def test_a_file_that_had_only_a_header_loads_when_it_has_rows(lakeload):
    lakeload.sql("CREATE TABLE t (a INT, origin STRING)")
    for rows in ((), (1,)):
        land(lakeload, "in/a.csv", *rows)
        lakeload.sql(COPY.format("in"))
    assert values(lakeload) == [1]


def test_corrections_find_a_path_column_that_was_renamed(lakeload):
    land(lakeload, "in/a.csv", 1)
    lakeload.sql(f"CREATE TABLE t (a INT, origin STRING); {REPLACE}")
    lakeload.sql("CREATE OR REPLACE TABLE t AS SELECT a, origin AS file, '' AS other FROM t")
    land(lakeload, "in/a.csv", 22)
    assert "no longer has origin" in lakeload.error(REPLACE.replace("origin", "other"))
    lakeload.sql(REPLACE.replace("origin", "file"))
    assert values(lakeload) == [22]


def test_a_stream_that_skips_changes_gets_the_new_files_of_a_commit_with_a_correction(lakeload):
    silver = "CREATE OR REFRESH STREAMING TABLE silver AS SELECT a FROM STREAM(t) WITH (SKIPCHANGECOMMITS)"
    land(lakeload, "in/1.csv", 1)
    land(lakeload, "in/2.csv", 2)
    lakeload.sql(f"CREATE TABLE t (a INT, origin STRING); {REPLACE}; {silver}")
    for name, value in ((0, 0), (1, 11), (3, 3)):
        land(lakeload, f"in/{name}.csv", value)
    lakeload.sql(f"{REPLACE}; {silver}")
    assert values(lakeload) == [0, 2, 3, 11]
    assert values(lakeload, "silver") == [0, 1, 2, 3]
