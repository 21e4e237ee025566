"""The members of zip and tar archives load as files."""

import gzip
import os
import random
import subprocess
import sys
import zipfile

import pytest
from containers import parquet_of, tar_of, workbook_of, zip_of
from readers import inserted, table_rows

PACKERS = {
    "zip": zip_of,
    "tar": tar_of,
    "tar.gz": lambda members: tar_of(members, "gz"),
    "tar.bz2": lambda members: tar_of(members, "bz2"),
    "tar.xz": lambda members: tar_of(members, "xz"),
}
CREATE = "CREATE TABLE IF NOT EXISTS t (id INT, source STRING);"


def copy(options="", copy_options="'onChange' = 'skip'", source="in", kind="CSV"):
    return (
        f"{CREATE} COPY INTO t FROM (SELECT id, _metadata.file_path AS source FROM '{source}') FILEFORMAT = {kind} "
        f"{f'FORMAT_OPTIONS ({options})' if options else ''} COPY_OPTIONS ({copy_options})"
    )


def rows(lakeload):
    return sorted((number, path.removeprefix(f"{lakeload.folder}/in/")) for number, path in table_rows(lakeload))


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("name", ["a.{}", "a", "a.csv"])
def test_members_load_once_and_metadata_names_them(lakeload, ending, name):
    name = name.format(ending)
    hidden = {"__MACOSX/._b.csv": b"\0\5\x16\7", ".DS_Store": b"\0", "_SUCCESS": "x", "empty.csv": ""}
    members = {"./b.csv": "id\n1\n", "März/ü.csv": "id\n2\n3\n", "c.csv.gz": gzip.compress(b"id\n4\n")}
    lakeload.write(f"in/{name}", PACKERS[ending](members | hidden))
    assert [inserted(lakeload, copy()) for _ in range(2)] == [4, 0]
    ü = f"{name}/März/ü.csv"
    assert rows(lakeload) == [(1, f"{name}/b.csv"), (2, ü), (3, ü), (4, f"{name}/c.csv.gz")]
    assert lakeload.sql("SELECT rows_loaded, parts FROM load_history('t')") == [
        {"rows_loaded": 4, "parts": ["b.csv", "März/ü.csv", "c.csv.gz"]}
    ]
    read = "SELECT _metadata.file_name, _metadata.file_size FROM read_files('in') WHERE id = 2"
    assert lakeload.sql(read) == [{"file_name": "ü.csv", "file_size": 7}]


@pytest.mark.parametrize("pack", [zip_of, PACKERS["tar.gz"]], ids=["zip", "tar"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report", lambda n: f'{{"id": {n}}}'),
        ("a.xml", lambda n: f"<all><row><id>{n}</id></row></all>"),
        ("a.parquet", lambda n: parquet_of(id=[n])),
        ("a.xlsx", lambda n: workbook_of(S=[["id"], [n]])),
    ],
    ids=["json", "xml", "parquet", "excel"],
)
@pytest.mark.parametrize("archive", ["export", "export.csv"])
def test_the_members_tell_the_format(lakeload, pack, name, content, archive):
    lakeload.write(f"in/{archive}", pack({f"{n}/{name}": content(n) for n in (1, 2)}))
    lakeload.load("t", "in")
    assert table_rows(lakeload) == [(1,), (2,)]


def test_a_filter_chooses_members_and_the_history_knows_them(lakeload):
    lakeload.write("in/a.zip", zip_of({"README.txt": "Read me, please.", "a.csv": "id\n1\n", "x/b.csv": "id\n2\n"}))
    assert "archivePathFilter" in lakeload.load("u", "in", status=1)
    assert "archivePathFilter" in lakeload.error(copy())
    filters = ["a.csv", "a.csv", "nothing", "x/*", "*.csv"]
    assert [inserted(lakeload, copy(f"'archivePathFilter' = '{glob}'")) for glob in filters] == [1, 0, 0, 1, 0]
    assert rows(lakeload) == [(1, "a.zip/a.csv"), (2, "a.zip/x/b.csv")]
    lakeload.load("u", "in", "--option", "archivePathFilter=*.csv")
    assert table_rows(lakeload, "u") == [(1,), (2,)]


def test_a_corrected_archive_replaces_the_rows_and_rejects_of_all_members(lakeload):
    statement = copy("'mode' = 'DROPMALFORMED'", "'onChange' = 'replace'")
    lakeload.write("in/a.zip", zip_of({"a.csv": "id\n1\nx\n", "gone.csv": "id\n2\n"}))
    lakeload.write("in/b.zip", zip_of({"a.csv": "id\n3\n\ny\n"}))
    lakeload.sql(statement)
    rejects = "SELECT substring_index(path, '/in/', -1) AS path, line FROM load_rejects('t') ORDER BY 1"
    assert lakeload.sql(rejects) == [{"path": "a.zip/a.csv", "line": 3}, {"path": "b.zip/a.csv", "line": 4}]
    lakeload.write("in/a.zip", zip_of({"a.csv": "id\n4\n", "new.csv": "id\n5\n"}))
    assert inserted(lakeload, copy()) == 0
    assert "changed" in lakeload.notices
    lakeload.sql(statement)
    assert rows(lakeload) == [(3, "b.zip/a.csv"), (4, "a.zip/a.csv"), (5, "a.zip/new.csv")]
    assert lakeload.sql(rejects) == [{"path": "b.zip/a.csv", "line": 4}]


def test_folders_inside_an_archive_give_columns(lakeload):
    members = {f"t/day={day}/part.parquet": parquet_of(id=[day]) for day in range(12)}
    lakeload.write("in/shop=a/t.zip", zip_of(members | {"t/day=late/part.parquet": parquet_of(id=[12])}))
    lakeload.load("t", "in")
    assert table_rows(lakeload) == [(day, str(day), "a") for day in range(12)] + [(12, "late", "a")]
    assert lakeload.sql("SELECT day FROM read_files('in', schema => 'id INT, day STRING') WHERE id = 3") == [
        {"day": "3"}
    ]


def test_a_later_member_brings_its_columns_and_types(lakeload):
    lakeload.write("in/a.zip", zip_of({f"{n}.csv": f"id\n{n}\n" for n in range(20)} | {"z.csv": "id,s\n0.5,x\n"}))
    lakeload.load("t", "in")
    assert table_rows(lakeload) == [(n, None) for n in range(20)] + [(0.5, "x")]


def test_a_stream_takes_archives(lakeload):
    refresh = "CREATE OR REFRESH STREAMING TABLE t AS SELECT id, _metadata.file_path FROM STREAM read_files('in')"
    lakeload.write("in/a.zip", zip_of({"a.json": '{"id": 1}', "b.json": '{"id": 2}'}))
    lakeload.sql(refresh)
    lakeload.write("in/b.tgz", tar_of({"a.json": '{"id": 3}'}, "gz"))
    lakeload.sql(f"{refresh}; {refresh}")
    assert rows(lakeload) == [(1, "a.zip/a.json"), (2, "a.zip/b.json"), (3, "b.tgz/a.json")]


def test_an_archive_without_members_holds_up_no_load(lakeload):
    lakeload.write("in/a.zip", zip_of({}))
    lakeload.write("in/b.zip", zip_of({"a.json": '{"id": 1}'}))
    assert "Found no member" in lakeload.load("t", "in")
    assert table_rows(lakeload) == [(1,)]


def test_archives_in_a_bucket(lakeload, moto):
    bucket, env = moto.new_bucket(), os.environ | moto.env
    moto.put(f"{bucket}/in/a", zip_of({"a.csv": "id\n1\n", "b.csv": "id\n2\n"}))
    moto.put(f"{bucket}/in/b.csv", tar_of({"a.csv": "id\n3\n"}, "gz"))
    assert [inserted(lakeload, copy(source=f"{bucket}/in"), env=env) for _ in range(2)] == [3, 0]
    moto.put(f"{bucket}/other/a.csv", zip_of({"a.json": '{"id": 1}'}))
    assert "its name says JSON" in lakeload.error(f"SELECT * FROM read_files('{bucket}/other')", env=env)


def test_binaryfile_keeps_an_archive_whole(lakeload):
    content = zip_of({"a.csv": "id\n1\n"})
    lakeload.write("in/a.zip", content)
    assert lakeload.sql("SELECT hex(content) AS x FROM read_files('in', format => 'binaryFile')") == [
        {"x": content.hex().upper()}
    ]


def encrypted(content):
    """Sets the flag in both headers of the one member."""
    data = bytearray(content)
    data[6] |= 1
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


ONE = {"a.csv": "id\n1\n"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zip_of(ONE)[:-30], "as a zip archive: it is damaged or cut off"),
        (zip_of(ONE, zipfile.ZIP_STORED).replace(b"id\n1", b"id\n7"), "CRC"),
        (tar_of(ONE | {"b.csv": "id\n2\n"})[:1024], "as a tar archive: it is cut off"),
        (tar_of(ONE, "gz")[:-4], "cut off"),
        (encrypted(zip_of(ONE)), "bad/a.csv: it is encrypted"),
        (zip_of(ONE | {"b.zip": zip_of(ONE)}), "bad/b.zip: it is an archive inside an archive"),
        (tar_of(ONE) + tar_of(ONE), "two members named 'a.csv'"),
        (workbook_of(S=[["id"], [1]]), "A workbook has the format EXCEL"),
    ],
    ids=["cut zip", "checksum", "cut tar", "cut tar.gz", "encrypted", "nested", "twice", "workbook"],
)
def test_a_refusal_names_the_cause_and_loads_no_member(lakeload, content, cause):
    lakeload.write("in/bad", content)
    lakeload.write("in/good.csv", "id\n9\n")
    assert cause in lakeload.error(copy())
    lakeload.sql(copy("'ignoreCorruptFiles' = 'true'"))
    assert rows(lakeload) == [(9, "good.csv")]
    assert lakeload.sql("SELECT id FROM read_files('in', format => 'csv', ignoreCorruptFiles => true)") == [{"id": 9}]


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_random_damage_gives_all_rows_of_an_archive_or_none(lakeload, ending):
    rng = random.Random(3)
    whole = PACKERS[ending]({f"{n}.csv": "id\n" + "".join(f"{i}\n" for i in range(n, 300, 3)) for n in range(3)})
    for n in range(150):
        # Damage to the signature leaves no archive.
        at = rng.randrange(4, len(whole))
        lakeload.write(f"in/{n}.{ending}", whole[:at] + (bytes([whole[at] ^ 16]) + whole[at + 1 :] if n % 2 else b""))
    lakeload.write(f"in/whole.{ending}", whole)
    lakeload.sql(copy("'ignoreCorruptFiles' = 'true', 'mode' = 'DROPMALFORMED'"))
    loaded = {}
    for number, path in rows(lakeload):
        loaded.setdefault(path.split("/")[0], []).append(number)
    assert f"whole.{ending}" in loaded
    assert [name for name, numbers in loaded.items() if numbers != list(range(300))] == []


def test_a_large_member_takes_little_memory_and_keeps_its_line_numbers(lakeload):
    archive = zipfile.ZipFile(lakeload.write("in/a.zip", b""), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("a.csv", "w") as member:
        member.write(b"id,text\n")
        for _ in range(300):
            member.write((b"1," + b"x" * 997 + b"\n") * 1000)
        member.write(b"bad,x\n")
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    command = [sys.executable, "-c", measure, *lakeload.command(copy("'mode' = 'DROPMALFORMED'"))]
    kilobytes = int(subprocess.check_output(command, cwd=lakeload.folder).split()[-1])
    assert kilobytes < 200_000
    assert lakeload.sql("SELECT line FROM load_rejects('t')") == [{"line": 300_002}]
    assert "TMPDIR" in lakeload.error(copy(copy_options="'force' = 'true'"), env=os.environ | {"TMPDIR": "/nowhere"})


def test_a_large_archive_is_read_once_by_several_threads(lakeload):
    members = {f"{n}.csv": "id\n" + f"{n}\n" * 1_000_000 for n in range(6)}
    lakeload.write("in/a.csv", tar_of(members))
    assert inserted(lakeload, copy(), env=os.environ | {"LAKELOAD_THREADS": "3"}) == 6_000_000
    os.utime(lakeload.folder / "in/a.csv", (1, 1))
    assert inserted(lakeload, copy()) == 0
    assert "changed" not in lakeload.notices
