"""Text formats in gzip, zstd, bzip2 and xz."""

import bz2
import gzip
import json
import lzma
import os
import random

import pyarrow as pa
import pytest
from containers import parquet_of, workbook_of
from readers import inserted, table_rows

PACKERS = {
    "gz": lambda data: gzip.compress(data, 1),
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bz2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
}
ENDINGS = pytest.mark.parametrize("ending", PACKERS)
TOTALS = "SELECT count(*) AS count, sum(id) AS total FROM read_files('{}')"


def csv_text(count):
    rng = random.Random(count)
    return ("id,text\n" + "".join(f"{i},x{rng.randbytes(40).hex()}\n" for i in range(count))).encode()


def totals(count):
    return {"count": count, "total": sum(range(count))}


@ENDINGS
def test_files_of_one_or_many_streams(lakeload, ending):
    pack, text = PACKERS[ending], csv_text(9000)
    lakeload.write(f"one/a.csv.{ending}", pack(text))
    lakeload.write(f"many/a.csv.{ending}", b"".join(pack(text[i : i + 777]) for i in range(0, len(text), 777)))
    lakeload.write(f"padded/a.CSV.{ending.upper()}", pack(b"") + pack(text) + bytes(512))
    lakeload.write(f"wide/a.csv.{ending}", pack(text.decode().encode("utf-16")))
    lakeload.write(f"json/a.json.{ending}", pack(json.dumps([{"id": i} for i in range(9000)]).encode()))
    lakeload.write(f"bare/a.{ending}", pack(text))
    folders = ["one", "many", "padded", "wide", "json", "bare"]
    assert lakeload.sql(";".join(map(TOTALS.format, folders))) == [totals(9000)] * len(folders)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_large_file_loads_once(lakeload, threads):
    lakeload.write("in/a.csv.gz", PACKERS["gz"](csv_text(200_000)))
    script = "CREATE TABLE t (id INT, text STRING); COPY INTO t FROM 'in' FILEFORMAT = CSV"
    assert inserted(lakeload, script, env=os.environ | {"LAKELOAD_THREADS": threads}) == 200_000
    assert lakeload.sql("SELECT count(*) AS count, sum(id) AS total FROM t") == [totals(200_000)]


@ENDINGS
def test_damage_is_never_a_short_load(lakeload, ending):
    packed = PACKERS[ending](csv_text(20_000))
    for size in [1, 5, 20, len(packed) // 2, len(packed) - 5, len(packed) - 1]:
        lakeload.write(f"in/cut{size}.csv.{ending}", packed[:size])
    lakeload.write(f"in/tail.csv.{ending}", packed + b"not compressed")
    lakeload.write(f"in/whole.csv.{ending}", packed)
    load = "CREATE TABLE IF NOT EXISTS t (id INT, text STRING); COPY INTO t FROM 'in' FILEFORMAT = CSV "
    error = lakeload.error(load + f"FILES = ('cut{len(packed) - 1}.csv.{ending}')")
    assert "[FAILED_READ_FILE]" in error
    assert "cut off" in error
    assert inserted(lakeload, load + "FORMAT_OPTIONS ('ignoreCorruptFiles' = 'true')") == 20_000


@ENDINGS
def test_the_content_tells_the_compression_whatever_the_name_says(lakeload, ending):
    names = ["part-0001", "a.json", "a.json.gz", "a.json.zst", "a.json.bz2", "a.json.xz"]
    for i, name in enumerate(names):
        lakeload.write(f"in/packed/{name}", PACKERS[ending](b'{"id": %d}' % i))
    lakeload.write(f"in/plain.json.{ending}", '{"id":6}')
    lakeload.write("in/twice.json.gz", gzip.compress(PACKERS[ending](b'{"id": 7}')))
    lakeload.load("t", "in", "--option", "compression=gzip")
    assert sorted(table_rows(lakeload)) == [(i,) for i in range(8)]
    assert lakeload.sql(TOTALS.format("in/packed/part-0001")) == [totals(1)]


def test_a_large_compressed_file_without_an_ending_is_not_split(lakeload):
    lakeload.write("in/a.csv", PACKERS["gz"](csv_text(250_000)))
    script = "CREATE TABLE t (id INT, text STRING); COPY INTO t FROM 'in' FILEFORMAT = CSV;" + TOTALS.format("in")
    loaded, read = lakeload.sql(script, env=os.environ | {"LAKELOAD_THREADS": "3"})
    assert (loaded["num_inserted_rows"], read) == (250_000, totals(250_000))


def test_binary_formats_may_be_compressed_too(lakeload):
    lakeload.write("parquet/a.parquet.gz", gzip.compress(parquet_of(id=[0, 1, 2])))
    lakeload.write("excel/a.xlsx.gz", gzip.compress(workbook_of(S=[["id"], [0], [1], [2]])))
    assert lakeload.sql(";".join(map(TOTALS.format, ["parquet", "excel"]))) == [totals(3)] * 2


def test_text_that_starts_like_a_signature_is_text(lakeload):
    lakeload.write("in/a.csv", "BZh91AY&SY,id\nx,0\n")
    lakeload.write("in/b.csv", "PK,id\nx,1\n".encode("utf-16"))
    assert lakeload.sql(TOTALS.format("in")) == [totals(2)]


def test_errors_name_the_line(lakeload):
    lakeload.write("in/a.csv.gz", gzip.compress(csv_text(30_000) + b"x,y\n"))
    assert "line 30002" in lakeload.error(
        "CREATE TABLE t (id INT, text STRING); COPY INTO t FROM 'in' FILEFORMAT = CSV"
    )
