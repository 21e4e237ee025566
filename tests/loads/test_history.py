"""What the ledger can do beyond skipping: explain, replace, mark, and `lakeload load`."""

import os
import subprocess

import pytest
from conftest import PROGRAM, ROOT
from readers import inserted, table_rows, table_types

LOAD = (
    "COPY INTO t FROM (SELECT *, _metadata.file_path AS src FROM '{}') FILEFORMAT = CSV "
    "FORMAT_OPTIONS ('mode' = 'DROPMALFORMED') COPY_OPTIONS ({})"
)
REPLACE = LOAD.format("in", "'onChange' = 'replace'")


@pytest.fixture
def loaded(lakeload):
    lakeload.write("in/a.csv", "n\n1\nx\n2\n")
    lakeload.write("in/b.csv", "n\n10\n")
    lakeload.sql(f"CREATE TABLE t (n INT, src STRING); {REPLACE}")
    return lakeload


def numbers(lakeload):
    return sorted(row[0] for row in table_rows(lakeload))


def test_replace_swaps_one_files_rows_in_one_commit_however_its_path_is_spelled(loaded):
    (loaded.folder / "link").symlink_to("in")
    loaded.sql("CREATE EXTERNAL VOLUME v LOCATION 'in'")
    for content, path in (("n\n3\n", "/Volumes/main/default/v"), ("n\n4\n55\n", "./link")):
        loaded.write("in/a.csv", content)
        loaded.sql(LOAD.format(path, "'onChange' = 'replace'"))
    assert numbers(loaded) == [4, 10, 55]
    assert len(loaded.sql("DESCRIBE HISTORY t")) == 4
    assert loaded.sql("SELECT rows_loaded, version FROM load_history('t') ORDER BY path") == [
        {"rows_loaded": 2, "version": 3},
        {"rows_loaded": 1, "version": 1},
    ]
    assert loaded.sql("SELECT * FROM load_rejects('t')") == []
    assert inserted(loaded, REPLACE) == 0


def test_a_touched_file_is_not_replaced_and_an_emptied_one_is(loaded):
    os.utime(loaded.folder / "in/a.csv", (1, 1))
    loaded.write("in/b.csv", "n\n")
    assert inserted(loaded, REPLACE) == 0
    assert numbers(loaded) == [1, 2]
    assert len(loaded.sql("SELECT * FROM load_rejects('t')")) == 1


def test_racing_replacements_leave_the_new_rows_once(loaded):
    loaded.write("in/a.csv", "n\n7\n")
    racers = [subprocess.Popen(loaded.command(REPLACE), cwd=loaded.folder, stdout=subprocess.PIPE) for _ in range(4)]
    assert [racer.communicate() and racer.returncode for racer in racers] == [0] * 4
    assert numbers(loaded) == [7, 10]


def test_replace_keeps_the_rows_of_a_moved_file_whose_name_another_took(loaded):
    (loaded.folder / "in/old").mkdir()
    (loaded.folder / "in/a.csv").rename(loaded.folder / "in/old/a.csv")
    loaded.write("in/a.csv", "n\n3\n")
    loaded.sql(REPLACE)
    assert numbers(loaded) == [1, 2, 3, 10]
    loaded.write("in/a.csv", "n\n4\n")
    assert "cannot be told apart" in loaded.error(REPLACE)
    assert numbers(loaded) == [1, 2, 3, 10]


def test_replace_follows_a_file_that_was_moved_and_then_corrected(loaded):
    (loaded.folder / "in/old").mkdir()
    (loaded.folder / "in/a.csv").rename(loaded.folder / "in/old/a.csv")
    loaded.sql(REPLACE)
    loaded.write("in/old/a.csv", "n\n3\n")
    loaded.sql(REPLACE)
    assert numbers(loaded) == [3, 10]
    assert [row["rows_loaded"] for row in loaded.sql("SELECT * FROM load_history('t')")] == [1, 1]


def test_replace_needs_a_path_column_in_this_load_and_in_the_earlier_one(lakeload):
    lakeload.write("in/a.csv", "n\n1\n")
    lakeload.sql("CREATE TABLE t (n INT, src STRING); COPY INTO t FROM 'in' FILEFORMAT = CSV")
    lakeload.write("in/a.csv", "n\n22\n")
    assert "fills none" in lakeload.error(
        "COPY INTO t FROM 'in' FILEFORMAT = CSV COPY_OPTIONS ('onChange' = 'replace')"
    )
    assert "the earlier load" in lakeload.error(REPLACE)
    assert numbers(lakeload) == [1]


def test_explain_gives_each_files_fate_and_writes_nothing(loaded):
    loaded.write("in/a.csv", "n\n3\n")
    for name, content in (("c.csv", "n\n4\n"), ("d.csv", ""), ("_e.csv", "n\n"), ("f.txt", "n\n")):
        loaded.write(f"in/{name}", content)
    before = sorted(loaded.location("t").rglob("*"))
    rows = loaded.sql("EXPLAIN COPY INTO t FROM 'in' FILEFORMAT = CSV PATTERN = '*.csv'")
    assert {os.path.basename(row["path"]): (row["action"], row["reason"]) for row in rows} == {
        "_e.csv": ("skip", "hidden: its name starts with . or _"),
        "a.csv": ("skip", "changed since it was loaded in version 1"),
        "b.csv": ("skip", "already loaded in version 1"),
        "c.csv": ("load", "new"),
        "d.csv": ("skip", "empty"),
        "f.txt": ("skip", "does not match PATTERN"),
    }
    assert sorted(loaded.location("t").rglob("*")) == before


def test_marks_load_no_row_and_survive_restore(loaded):
    loaded.write("in/c.csv", "n\n4\n")
    assert inserted(loaded, LOAD.format("in", "'markLoaded' = 'true'")) == 0
    loaded.sql(f"RESTORE t TO VERSION AS OF 0; {REPLACE}")
    assert numbers(loaded) == [1, 2, 10]


def test_many_loads_keep_all_their_rejects_in_few_files(lakeload):
    for number in range(40):
        lakeload.write(f"in/{number}/a.csv", f"n\nbad{number}\n")
    loads = "; ".join(LOAD.format(f"in/{number}", "'force' = 'false'") for number in range(40))
    lakeload.sql(f"CREATE TABLE t (n INT, src STRING); {loads}")
    assert {row["record"] for row in lakeload.sql("SELECT * FROM load_rejects('t')")} == {f"bad{n}" for n in range(40)}


def load(lakeload, *args):
    command = [PROGRAM, "--warehouse", lakeload.warehouse, "load", *args]
    return subprocess.run(command, cwd=lakeload.folder, capture_output=True, text=True, check=False)


def test_load_creates_the_table_detects_the_format_and_takes_what_is_new(lakeload):
    lakeload.write("in/a.tsv", "id\tday\n1\t2026-10-24\n")
    lakeload.write("more/export", '[{"id": 2, "user": {"age": 3}}]')
    for path in ("in", "in", "more"):
        assert load(lakeload, "t", path).returncode == 0
    assert table_types(lakeload) == {"id": "integer", "day": "date", "user": "struct"}
    assert numbers(lakeload) == [1, 2]


def test_load_does_not_take_a_row_for_the_header(lakeload):
    lakeload.write("in/a.csv", "1,a\n2,b\n")
    assert "header" in load(lakeload, "t", "in").stderr
    assert load(lakeload, "t", "in", "--option", "header=false").returncode == 0
    assert numbers(lakeload) == [1, 2]


def test_load_names_mixed_formats_and_creates_nothing(lakeload):
    lakeload.write("in/a.csv", "a\n1\n")
    lakeload.write("in/b.json", "{}")
    assert "different formats" in load(lakeload, "t", "in").stderr
    assert lakeload.sql("SHOW TABLES") == []


def test_the_reference_page_shows_the_table_of_options(lakeload):
    def cell(text):
        return text.replace("*", r"\*").replace("|", r"\|")

    lines = [
        f"| `{row['option']}` | {row['formats']} | {cell(row['default_value'])} | {cell(row['meaning'])} |"
        for row in lakeload.sql("SELECT * FROM format_options()")
    ]
    page = (ROOT / "docs/options.md").read_text(encoding="utf-8")
    assert [line for line in page.split("\n") if line.startswith("| `")] == lines
