"""Corrections through `lakeload load`, Delta tables below a source, and the paths in errors."""

import gzip
import os
import subprocess

import pytest
from conftest import PROGRAM
from containers import parquet_of, tar_of, workbook_of, zip_of
from readers import inserted, table_rows
from waiting import eventually


def rows(lakeload):
    return sorted((row[0], os.path.basename(row[1])) for row in table_rows(lakeload))


def test_later_loads_fill_the_path_column_and_can_replace(lakeload):
    lakeload.write("in/a.csv", "id\n1\n")
    lakeload.load("t", "in", "--path-column", "from file")
    lakeload.write("in/b.csv", "id\n2\n")
    lakeload.load("t", "in")
    lakeload.write("in/b.csv", "id\n3\n4\n")
    assert "--on-change replace" in lakeload.load("t", "in")
    assert "Replaced 1 earlier row" in lakeload.load("t", "in", "--on-change", "replace")
    assert rows(lakeload) == [(1, "a.csv"), (3, "b.csv"), (4, "b.csv")]
    assert list(lakeload.sql("SELECT * FROM t")[0]) == ["id", "from file"]


def test_replace_needs_the_path_from_the_first_load_on(lakeload):
    lakeload.write("in/a.csv", "id\n1\n")
    lakeload.load("t", "in")
    lakeload.write("in/a.csv", "id\n22\n")
    assert "--path-column" in lakeload.load("t", "in", "--on-change", "replace", status=1)
    assert table_rows(lakeload) == [(1,)]
    lakeload.load("t", "in", "--on-change", "merge", status=2)


def test_watch_takes_corrections_also_back_to_an_earlier_content(lakeload):
    def land(name, content, time):
        draft = lakeload.write("draft", content)
        os.utime(draft, (time, time))
        draft.rename(lakeload.folder / "in" / name)

    def await_rows(*wanted):
        query = "SELECT id, source_file FROM t"
        eventually(
            lambda: sorted(line[0] for line in lakeload.run("--format", "csv", query).stdout.split()[1:]) == [*wanted]
        )

    (lakeload.folder / "in").mkdir()
    command = [PROGRAM, "--warehouse", lakeload.warehouse, "load", "t", "in", "--watch", "--on-change", "replace"]
    with subprocess.Popen(command, cwd=lakeload.folder, stdout=subprocess.DEVNULL) as watcher:
        try:
            first = zip_of({"a.json": '{"id": 1}'})
            land("a.zip", first, 1000)
            land("b.json", '{"id": 2}', 1000)
            await_rows("1", "2")
            land("a.zip", zip_of({"c.json": '{"id": 3}'}), 2000)
            await_rows("2", "3")
            land("a.zip", first, 1000)
            await_rows("1", "2")
        finally:
            watcher.terminate()
    assert watcher.returncode == 0


def test_a_delta_table_below_the_source_is_not_read_as_files(lakeload):
    lakeload.sql("""CREATE TABLE delta.`in/x/old` PARTITIONED BY (p) AS SELECT 1 AS a, 1 AS p;
        UPDATE delta.`in/x/old` SET a = 2; CREATE TABLE t (a INT, p INT)""")
    lakeload.write("in/x/new.parquet", parquet_of(a=[3]))
    files = [str(path.relative_to(lakeload.folder / "in")) for path in lakeload.folder.glob("in/x/old/**/*")]
    part = next(name for name in files if name.endswith(".parquet"))
    members = {name: (lakeload.folder / "in" / name).read_bytes() for name in files if "." in name}
    lakeload.write("packed/a.tar", tar_of(dict(sorted(members.items(), reverse=True))))
    for statement in [
        "COPY INTO t FROM 'in' FILEFORMAT = PARQUET",
        f"COPY INTO t FROM 'in' FILEFORMAT = PARQUET FILES = ('{part}')",
        "COPY INTO t FROM 'in' FILEFORMAT = PARQUET FILES = ('x/old/p=1')",
        "COPY INTO t FROM 'packed' FILEFORMAT = PARQUET",
        "SELECT * FROM read_files('in/*/*/*/*.parquet')",
        "CREATE STREAMING TABLE s AS SELECT * FROM STREAM read_files('in', format => 'parquet')",
    ]:
        assert "x/old is a Delta table" in lakeload.error(statement), statement
    assert inserted(lakeload, "COPY INTO t FROM 'in' FILEFORMAT = PARQUET PATTERN = 'x/*.parquet'") == 1


def test_a_table_may_lie_in_the_folder_that_it_loads(lakeload):
    for n in (1, 2):
        lakeload.write(f"in/{n}.csv", f"id\n{n}\n")
        lakeload.load("in/table", "in")
    assert sorted(table_rows(lakeload, "delta.`in/table`")) == [(1,), (2,)]


BROKEN = {
    "a.csv": "id\n1\nx\n",
    "b.csv": b"id\n\xe9\n",
    "a.csv.gz": gzip.compress(b"id\n1\n")[:-3],
    "a.json": '{"id": 1}\n{"id": ',
    "a.xml": "<all><row><id>1</id></row><row><id>1</row></all>",
    "a.xlsx": workbook_of(S=[["id"], ["=1+1"]]),
    "a.parquet": parquet_of(id=[1])[:-9],
    "a.orc": b"ORC\0\0\0",
    "a.avro": b"Obj\1\7",
    "a.zip": zip_of({"a.csv": "id\n1\nx\n"}),
}


@pytest.mark.parametrize("name", BROKEN)
def test_errors_name_a_file_by_its_path_in_the_volume(lakeload, name):
    shown = f"/Volumes/main/default/v/{name}"
    lakeload.write(name, BROKEN[name])
    lakeload.sql(f"CREATE VOLUME v; PUT '{name}' INTO '{shown}'; CREATE TABLE t (id INT)")
    files = f"read_files('{shown}', schema => 'id INT', mode => 'FAILFAST', rowTag => 'row')"
    for error in [
        lakeload.load("t", shown, status=1),
        lakeload.error(f"SELECT * FROM {files}"),
        lakeload.error(f"CREATE STREAMING TABLE s AS SELECT * FROM STREAM {files}"),
    ]:
        assert shown in error.split("\nAt line")[0]
        assert str(lakeload.warehouse) not in error
