"""Workbooks with several sheets: which are read, and what the history knows of them."""

import random
import subprocess

from containers import workbook_of
from readers import inserted, table_rows

COVER = [["Sales report"], ["Period:", "2026"], ["Author:", "Ann"]]


def sheet(*ids):
    return [["id", "name"], *([n, f"n{n}"] for n in ids)]


def copy(address=None, copy_options="'onChange' = 'skip'", name="name"):
    options = "'mode' = 'DROPMALFORMED'" + (f", 'dataAddress' = '{address}'" if address else "")
    return (
        "CREATE TABLE IF NOT EXISTS t (id INT, name STRING, source STRING);"
        f"COPY INTO t FROM (SELECT id, {name} AS name, _metadata.file_path AS source FROM 'in') FILEFORMAT = EXCEL "
        f"FORMAT_OPTIONS ({options}) COPY_OPTIONS ({copy_options})"
    )


def ids(lakeload, table="t"):
    return sorted(row[0] for row in table_rows(lakeload, table))


def test_the_sheet_that_spells_the_known_names_is_read(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(Sums=[["id", "sum"], [9, 9]], hidden=sheet(8), Data=sheet(1)))
    lakeload.sql(copy())
    assert "Read only the sheet 'Data'" in lakeload.notices
    assert ids(lakeload) == [1]


def test_without_known_names_the_first_table_is_read(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(Empty=[], Cover=COVER, Data=sheet(1), More=sheet(2)))
    assert "Read only the sheet 'Data'" in lakeload.load("t", "in")
    assert table_rows(lakeload) == [(1, "n1")]
    assert lakeload.sql("SELECT id FROM read_files('in')") == [{"id": 1}]
    assert "Read only the sheet 'Data'" in lakeload.notices


def test_a_cover_of_pairs_gives_way_but_a_titled_table_of_two_columns_does_not(lakeload):
    cover = [["Report"], ["Author", "Ann"], ["Office", "Oslo"], ["Year", 2026]]
    lakeload.write("cover/a.xlsx", workbook_of(Cover=cover, Data=sheet(1)))
    lakeload.write("table/a.xlsx", workbook_of(Sums=[["Report"], ["shop", "sum"], ["a", 1], ["b", 2]], Data=sheet(1)))
    assert "'Data'" in lakeload.load("t", "cover")
    assert "'Sums'" in lakeload.load("u", "table")


def test_a_star_reads_each_visible_sheet_with_a_table(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(Cover=COVER, A=sheet(1), hidden=sheet(8), B=[["name", "id"], ["n2", 2]]))
    assert "hold no table ('Cover')" in lakeload.load("t", "in", "--sheet", "*")
    assert table_rows(lakeload) == [(1, "n1"), (2, "n2")]
    read = "SELECT _c0 FROM read_files('in', dataAddress => '*!B2:B2', header => false) ORDER BY 1"
    assert [row["_c0"] for row in lakeload.sql(read)] == ["2", "2026", "n1"]


def test_each_sheet_loads_once_however_it_is_asked_for(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(A=sheet(1, "x"), B=sheet(2, "y"), C=sheet(3)))
    addresses = [None, "B", "b!A1:B9", "A", "*", "*", "C"]
    assert [inserted(lakeload, copy(address)) for address in addresses] == [1, 1, 0, 0, 1, 0, 0]
    assert "were loaded before" in lakeload.notices
    history = lakeload.sql("SELECT parts, rows_loaded FROM load_history('t') ORDER BY version")
    assert history == [{"parts": [name], "rows_loaded": 1} for name in "ABC"]
    reasons = [row["reason"] for row in lakeload.sql("SELECT reason FROM load_rejects('t') ORDER BY 1")]
    assert [reason.split(",")[0] for reason in reasons] == ["In the sheet 'A'", "In the sheet 'B'"]
    versions = len(lakeload.sql("DESCRIBE HISTORY t"))
    lakeload.sql(";".join(map(copy, addresses)))
    assert len(lakeload.sql("DESCRIBE HISTORY t")) == versions


def test_an_error_names_the_sheet(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(A=sheet(1), B=sheet("x")))
    lakeload.sql("CREATE TABLE t (id INT, name STRING)")
    assert "a.xlsx (sheet 'B'), row 2" in lakeload.load("t", "in", "--sheet", "*", status=1)


def test_a_sheet_that_was_added_later_loads_and_the_workbook_stays_changed(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(Jan=sheet(1)))
    lakeload.sql(copy("Jan"))
    lakeload.write("in/a.xlsx", workbook_of(Jan=sheet(10), Feb=sheet(2)))
    assert [inserted(lakeload, copy(address)) for address in ("Feb", "Feb", "Jan")] == [1, 0, 0]
    assert "changed" in lakeload.notices
    lakeload.sql(copy("Jan", "'onChange' = 'replace'"))
    assert ids(lakeload) == [2, 10]
    lakeload.write("in/a.xlsx", workbook_of(Jan=sheet(11, 12), Feb=sheet(3)))
    lakeload.sql(copy("Jan", "'onChange' = 'replace'"))
    assert ids(lakeload) == [3, 11, 12]


def test_a_correction_keeps_no_old_row_and_doubles_none_where_sheets_have_their_own_statements(lakeload):
    first, second = (copy(name, "'onChange' = 'replace'", f"'{name}'") for name in "AB")
    lakeload.write("in/a.xlsx", workbook_of(A=sheet(1), B=sheet(2)))
    lakeload.sql(f"{first}; {second}")
    lakeload.write("in/a.xlsx", workbook_of(A=sheet(3), B=sheet(4, 5)))
    lakeload.sql(first)
    assert "Also removed the rows of other sheets" in lakeload.notices
    lakeload.sql(f"{second}; {first}; {second}")
    assert sorted(row[:2] for row in table_rows(lakeload)) == [(3, "A"), (4, "B"), (5, "B")]


def test_racing_loads_of_overlapping_sheets_double_none(lakeload):
    for n in range(5):
        lakeload.write(f"in/{n}.xlsx", workbook_of(A=sheet(n), B=sheet(5 + n), C=sheet(10 + n)))
    lakeload.sql("CREATE TABLE t (id INT, name STRING, source STRING)")
    commands = [lakeload.command(copy(address)) for address in [None, "A", "B", "*", "*", "C"]]
    racers = [subprocess.Popen(command, cwd=lakeload.folder, stdout=subprocess.DEVNULL) for command in commands]
    assert [racer.wait(60) for racer in racers] == [0] * 6
    assert ids(lakeload) == list(range(15))


def test_restore_takes_a_sheet_back(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(A=sheet(1), B=sheet(2)))
    lakeload.sql(f"{copy('A')}; {copy('B')}; RESTORE t TO VERSION AS OF 1")
    assert [inserted(lakeload, copy(address)) for address in "AB"] == [0, 1]


def test_a_stream_that_turns_to_another_sheet_loads_it_once(lakeload):
    lakeload.write("in/a.xlsx", workbook_of(A=sheet(1), B=sheet(2)))
    for address in "AABB*":
        files = f"read_files('in', dataAddress => '{address}')"
        lakeload.sql(f"CREATE OR REFRESH STREAMING TABLE t AS SELECT id FROM STREAM {files}")
    assert ids(lakeload) == [1, 2]


def test_random_loads_moves_and_corrections_leave_each_chosen_sheet_once(lakeload):
    rng = random.Random(4)
    path, edition, chosen = lakeload.folder / "in/0/a.xlsx", 0, set()
    for step in range(40):
        action = rng.choice(["correct", "move", "touch", "load", "load"]) if step else "correct"
        if action == "correct":
            edition += 10
            lakeload.write(path, workbook_of(**{f"S{n}": sheet(edition + n) for n in range(8)}))
        elif action == "move":
            (folder := lakeload.folder / f"in/{step}").mkdir()
            path = path.rename(folder / "a.xlsx")
        elif action == "touch":
            path.touch()
        chosen.add(number := rng.randrange(8))
        lakeload.sql(copy(f"S{number}", "'onChange' = 'replace'"))
        assert ids(lakeload) == sorted(edition + n for n in chosen), (step, action)
    assert lakeload.sql("SELECT sum(rows_loaded) AS n FROM load_history('t')") == [{"n": len(chosen)}]
