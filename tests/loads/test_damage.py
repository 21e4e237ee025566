"""A damaged commit or manifest is an error, and a damaged checkpoint is passed over. Neither changes the rows."""

import json
import os
import tarfile
from pathlib import Path

import pytest
from deltalake import DeltaTable
from readers import inserted
from released_warehouse import LOAD_ORDERS

LOAD = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"


def load_files(lakeload, count, properties=""):
    lakeload.sql(f"CREATE TABLE t (a INT) LOCATION 't' {properties}")
    for n in range(count):
        lakeload.write(f"in/{n}.csv", f"a\n{n}\n")
        lakeload.sql(LOAD)
    return lakeload.folder / "t"


def values(lakeload):
    return [row["a"] for row in lakeload.sql("SELECT a FROM t ORDER BY a")]


@pytest.fixture
def released(lakeload):
    """The folder of a table that release 0.1.0 loaded."""
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0.tar.xz") as archive:
        archive.extractall(lakeload.folder, filter="tar")
    return lakeload.location("shop.raw.orders")


def test_a_flipped_bit_in_a_manifest_loads_nothing_again(lakeload):
    [manifest] = load_files(lakeload, 1).glob("_ledger/m-*.json")
    manifest.write_text(manifest.read_text().replace('"maxKey":"/', '"maxKey":"-'))
    assert "LEDGER_CORRUPT" in lakeload.error(LOAD)
    assert values(lakeload) == [0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"maxKey":"v', '"maxKey":"f'),
        ('"minKey":"v', '"minKey":"w'),
        ('"maxModified":1', '"maxModified":0'),
        ('"minModified":1', '"minModified":3'),
        ('"previous"', '"previouq"'),
        ('"formatVersion":1', '"formatVersion":0'),
    ],
)
def test_a_flipped_bit_in_a_released_manifest(lakeload, released, old, new):
    manifest = max(released.glob("_ledger/m-*.json"), key=lambda path: int(path.stem[2:]))
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new, 1))
    assert "LEDGER_CORRUPT" in lakeload.error(LOAD_ORDERS)


def test_a_commit_that_lost_its_last_line(lakeload):
    commit = load_files(lakeload, 1) / f"_delta_log/{1:020}.json"
    whole = commit.read_text()
    assert next(iter(DeltaTable(lakeload.folder / "t").history(1)))["operation"] == "COPY INTO"
    commit.write_text("".join(whole.splitlines(keepends=True)[:-1]))
    for statement in (LOAD, "SELECT * FROM t"):
        assert "DELTA_LOG_CORRUPT" in lakeload.error(statement)

    # The advice for an edit on purpose works.
    first, *rest = whole.replace('"dataChange":true', '"dataChange": true').splitlines(keepends=True)
    commit.write_text("".join([first, *rest]))
    assert "take lakeloadChecksum out" in lakeload.error("SELECT * FROM t")
    info = json.loads(first)
    del info["commitInfo"]["lakeloadChecksum"]
    commit.write_text("".join([json.dumps(info, separators=(",", ":")) + "\n", *rest]))
    assert values(lakeload) == [0]


def test_released_commits_that_are_cut_at_any_line(lakeload, released):
    tried = 0
    for commit in sorted(released.parent.glob("*/_delta_log/0*.json")):
        table = commit.parents[1]
        if any(table.glob(f"_delta_log/{commit.stem}.checkpoint*")):
            continue
        whole = commit.read_text()
        lines = whole.splitlines(keepends=True)
        for cut in [*("".join(lines[:count]) for count in range(1, len(lines))), lines[0][:-1]]:
            commit.write_text(cut)
            query = f"SELECT count(*) FROM delta.`{table}` VERSION AS OF {int(commit.stem)}"
            assert "DELTA_LOG_CORRUPT" in lakeload.error(query), cut
            tried += 1
        commit.write_text(whole)
    assert tried > 20


def flip_in_app_id(content):
    assert b"lakeload.ledger" in content
    return content.replace(b"lakeload.ledger", b"lakeload.ledges")


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[: len(content) // 2], flip_in_app_id])
def test_a_damaged_checkpoint_is_passed_over(lakeload, damage):
    log = load_files(lakeload, 4, "TBLPROPERTIES (delta.checkpointInterval = 2)") / "_delta_log"
    checkpoint = log / f"{4:020}.checkpoint.parquet"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    for version in (0, 1):
        (log / f"{version:020}.json").unlink()
    assert values(lakeload) == [0, 1, 2, 3]
    assert lakeload.notices.count(f"{checkpoint} is damaged") == 1
    assert inserted(lakeload, LOAD) == 0
    assert f"{checkpoint} is damaged" in lakeload.notices

    (log / f"{3:020}.json").rename(log / "aside")
    error = lakeload.error(LOAD)
    assert "DELTA_CHECKPOINT_CORRUPT" in error
    assert "Restore the file" in error

    (log / "aside").rename(log / f"{3:020}.json")
    checkpoint.unlink()
    assert values(lakeload) == [0, 1, 2, 3]
    assert not lakeload.notices


def test_clean_up_keeps_the_commits_that_a_damaged_checkpoint_stands_for(lakeload):
    log = load_files(lakeload, 3, "TBLPROPERTIES (delta.checkpointInterval = 2)") / "_delta_log"
    checkpoint = log / f"{2:020}.checkpoint.parquet"
    checkpoint.write_bytes(b"")
    for path in log.iterdir():
        os.utime(path, (0, 0))
    lakeload.sql("INSERT INTO t VALUES (3)")
    assert lakeload.sql("SELECT count(*) AS n FROM t VERSION AS OF 3") == [{"n": 3}]
