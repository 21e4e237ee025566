"""The public Delta tables read as expected, also from our checkpoint, and the invalid ones are refused."""

import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from readers import corpus_files

REFUSED = {
    "data-reader-absolute-paths-escaped-chars": "has no metadata",
    "deltalog-commit-info": "DELTA_INVALID_SCHEMA",
    # The commits that are read in place of their checkpoints have no schema.
    "deltalog-state-reconstruction-from-checkpoint-missing-metadata": "DELTA_INVALID_SCHEMA",
    "deltalog-state-reconstruction-from-checkpoint-missing-protocol": "DELTA_INVALID_SCHEMA",
    "deltalog-state-reconstruction-without-protocol": "has no protocol",
    "hive": "no Delta table",
}
# These are logs without data files.
FILE_COUNTS = {
    "canonicalized-paths-normal-a": 0,
    "canonicalized-paths-normal-b": 0,
    "canonicalized-paths-special-b": 0,
    "checkpoint": 1,
}


def read_parts(folder):
    return [pq.read_table(path, coerce_int96_timestamp_unit="us") for path in sorted(folder.glob("part-*.parquet"))]


def ordered(parts, schema):
    table = pa.concat_tables([part.select(schema.names).cast(schema) for part in parts] or [schema.empty_table()])
    if table.num_rows > 10_000:
        return table.sort_by([(name, "ascending") for name in schema.names])
    return sorted(map(repr, table.to_pylist()))


@pytest.mark.parametrize("archive", corpus_files("delta/*.tar.zst"))
def test_table(lakeload, archive):
    name = archive.name.removesuffix(".tar.zst")
    subprocess.run(["tar", "--zstd", "--warning=none", "-xf", archive, "-C", lakeload.folder], check=True, timeout=60)
    table = f"delta.`{name}/delta`"
    if name in REFUSED:
        assert REFUSED[name] in lakeload.error(f"SELECT * FROM {table}")
        return
    if name in FILE_COUNTS:
        assert lakeload.sql(f"DESCRIBE DETAIL {table}")[0]["numFiles"] == FILE_COUNTS[name]
        return
    lakeload.sql(
        f"""CREATE TABLE delta.`before` AS SELECT * FROM {table};
        ALTER TABLE {table} SET TBLPROPERTIES (delta.checkpointInterval = 1);
        CREATE TABLE delta.`after` AS SELECT * FROM {table}"""
    )
    assert not lakeload.notices
    expected = read_parts(lakeload.folder / name / "expected")
    for copy in ("before", "after"):
        parts = read_parts(lakeload.folder / copy)
        schema = (parts or expected)[0].schema
        assert schema.names == expected[0].schema.names
        assert ordered(parts, schema) == ordered(expected, schema)
