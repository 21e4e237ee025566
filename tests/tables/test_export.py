"""INSERT OVERWRITE DIRECTORY, `df.write` of plain files, and `--format parquet`."""

import csv
import gzip
import io
import json

import pyarrow.parquet as pq
import pytest

ROWS = r"""SELECT * FROM VALUES
  (1, ' a,"b"\\\n', 1.50, TIMESTAMP'2026-10-24 08:30:00.000001', named_struct('x', array(1, NULL)), 'a/b'),
  (2, '', NULL, NULL, NULL, NULL), (3, NULL, -2.25, TIMESTAMP'1999-01-01', named_struct('x', array()), 'a/b')
  AS t(id, note, amount, at, inner, part)"""
SCHEMA = "id INT, note STRING, amount DECIMAL(3,2), at TIMESTAMP, inner STRUCT<x: ARRAY<INT>>, part STRING"


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("layout", ["", "PARTITIONED BY (part)"])
@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_what_is_exported_reads_back(lakeload, kind, layout):
    for _ in range(2):
        export = f"INSERT OVERWRITE DIRECTORY 'out' USING {kind} OPTIONS (header true) {layout} {ROWS}"
        assert lakeload.sql(export) == [{"num_affected_rows": 3}]
    assert len(files(lakeload.folder / "out")) == (3 if layout else 2)
    schema, inner = SCHEMA, "inner"
    if kind == "csv":
        schema, inner = SCHEMA.replace("STRUCT<x: ARRAY<INT>>", "STRING"), "from_json(inner, 'x ARRAY<INT>') AS inner"
    source = f"read_files('out', format => '{kind}', schema => '{schema}')"
    assert lakeload.rows(f"SELECT id, note, amount, at, {inner}, part FROM {source}") == lakeload.rows(ROWS)


def test_other_programs_read_the_files(lakeload):
    lakeload.sql(
        f"""INSERT OVERWRITE LOCAL DIRECTORY USING CSV OPTIONS (path 'c', sep ';', nullValue 'NA', compression 'gzip')
        SELECT note, inner FROM ({ROWS}) ORDER BY id;
        WITH none AS ({ROWS} LIMIT 0) INSERT OVERWRITE DIRECTORY 'p' USING PARQUET SELECT * FROM none"""
    )
    (packed,) = (lakeload.folder / "c").glob("part-*.csv.gz")
    records = list(csv.reader(io.StringIO(gzip.decompress(packed.read_bytes()).decode()), delimiter=";"))
    assert records == [[' a,"b"\\\n', '{"x":[1,null]}'], ["", "NA"], ["NA", '{"x":[]}']]
    empty = pq.read_table(lakeload.folder / "p")
    assert (empty.num_rows, empty.num_columns) == (0, 6)


def test_partitions_keep_the_order_of_the_query(lakeload):
    query = "SELECT id, id % 3 AS k FROM range(30000) ORDER BY id DESC"
    lakeload.sql(f"INSERT INTO DIRECTORY 'out' USING CSV PARTITIONED BY (k) {query}")
    (part,) = (lakeload.folder / "out/k=1").iterdir()
    assert part.read_text().split() == [str(n) for n in range(29998, 0, -3)]


@pytest.mark.parametrize(
    ("path", "query", "error"),
    [
        ("out", "SELECT 1 / (id - 9000) FROM range(10000)", "DIVIDE_BY_ZERO"),
        ("out", "SELECT * FROM json.`./out`", "UNSUPPORTED_OVERWRITE.PATH"),
        ("out", "SELECT * FROM read_files('ou*/*.json')", "UNSUPPORTED_OVERWRITE.PATH"),
        ("out", "SELECT * FROM exported LIMIT 0", "UNSUPPORTED_OVERWRITE.PATH"),
        ("out", "SELECT total()", "UNSUPPORTED_OVERWRITE.PATH"),
        ("out", "SELECT * FROM json.`./linked`", "UNSUPPORTED_OVERWRITE.PATH"),
        ("out", "SELECT 1 AS a, 2 AS A", "COLUMN_ALREADY_EXISTS"),
        ("lake", "SELECT 1", "UNSUPPORTED_OVERWRITE.TABLE"),
        ("lake/t", "SELECT 1", "DELTA_INVALID_FORMAT"),
        ("lake/t/k=1", "SELECT 1", "DELTA_INVALID_FORMAT"),
        ("warehouse/tables", "SELECT 1", "INVALID_PATH"),
        (".", "SELECT 1", "UNSUPPORTED_OVERWRITE"),
        ("mine", "SELECT 1", "UNSUPPORTED_OVERWRITE.PATH"),
        ("mine/notes.md", "SELECT 1", "PATH_ALREADY_EXISTS"),
    ],
)
def test_a_failed_overwrite_deletes_nothing(lakeload, path, query, error):
    lakeload.write("mine/notes.md", "keep")
    lakeload.sql(
        """INSERT OVERWRITE DIRECTORY 'out' USING JSON SELECT 1 AS id;
        CREATE TABLE delta.`lake/t` PARTITIONED BY (k) AS SELECT 1 AS id, 1 AS k;
        CREATE VIEW exported AS SELECT * FROM json.`./out`;
        CREATE FUNCTION total() RETURN SELECT sum(id) FROM json.`./out`"""
    )
    (lakeload.folder / "linked").symlink_to("out")
    before = [files(lakeload.folder / name) for name in ("out", "lake", "mine")]
    assert f"[{error}" in lakeload.error(f"INSERT OVERWRITE DIRECTORY '{path}' USING JSON {query}")
    assert [files(lakeload.folder / name) for name in ("out", "lake", "mine")] == before


@pytest.mark.parametrize("store", ["moto", "azurite"])
def test_an_overwrite_in_a_bucket(lakeload, request, monkeypatch, store):
    server = request.getfixturevalue(store)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    bucket = server.new_bucket()
    export = f"INSERT OVERWRITE DIRECTORY '{bucket}/out' USING PARQUET PARTITIONED BY (k) "
    lakeload.sql(f"{export} SELECT 1 AS id, 1 AS k; {export} SELECT 2 AS id, 2 AS k")
    assert "UNSUPPORTED_OVERWRITE" in lakeload.error(f"{export} SELECT * FROM parquet.`{bucket}/out`")
    assert lakeload.rows(f"SELECT * FROM parquet.`{bucket}/out`") == [(2, 2)]
    assert len(server.objects(bucket)) == 2


def test_a_data_frame_has_sparks_modes(spark, tmp_path):
    def ids():
        return sorted(json.loads(line)["id"] for part in tmp_path.glob("j/part-*") for line in part.open())

    with pytest.raises(Exception, match="DIVIDE_BY_ZERO"):
        spark.range(10000).selectExpr("1 / (id - 9000)").write.json("j")
    spark.range(2).write.json("j")
    with pytest.raises(Exception, match="PATH_ALREADY_EXISTS"):
        spark.range(9).write.json("j")
    spark.range(9).write.mode("ignore").json("j")
    spark.range(1).write.format("json").mode("append").save(tmp_path / "j")
    assert ids() == [0, 0, 1]
    spark.range(5, 6).write.json("j", mode="overwrite")
    assert ids() == [5]

    frame = spark.range(4).selectExpr("id", "id % 2 AS k")
    frame.coalesce(1).write.option("header", True).csv("c", sep="|")
    assert next(tmp_path.glob("c/*.csv")).read_text() == "id|k\n0|0\n1|1\n2|0\n3|1\n"
    frame.write.partitionBy("k").parquet("p", compression="zstd")
    assert pq.read_table(tmp_path / "p/k=1").to_pydict() == {"id": [1, 3]}
    with pytest.raises(Exception, match="DYNAMIC"):
        frame.write.option("partitionOverwriteMode", "dynamic").parquet("p", "overwrite", "k")
    with pytest.raises(Exception, match="INVALID_OPTIONS"):
        frame.write.csv("d", seperator=";")


def test_the_command_line_prints_the_last_result_as_parquet(lakeload):
    done = lakeload.run("--format", "parquet", f"SELECT 1; {ROWS}", encoding=None)
    assert pq.read_table(io.BytesIO(done.stdout)).column("inner").to_pylist() == [{"x": [1, None]}, None, {"x": []}]
    failed = lakeload.run("--format", "parquet", "SELECT 1; SELECT 1 / 0")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert lakeload.run("--format", "csv", "SELECT array('a', NULL) AS a").stdout == 'a\n"[""a"",null]"\n'


def test_exports_and_functions_need_their_privileges(lakeload):
    lakeload.sql(
        """CREATE USER ann; CREATE VOLUME v; CREATE TABLE t AS SELECT 7 AS id;
        CREATE FUNCTION top() RETURN SELECT max(id) FROM t; CREATE VIEW history AS SELECT * FROM (DESCRIBE HISTORY t);
        GRANT USE CATALOG, USE SCHEMA, READ VOLUME ON CATALOG main TO ann"""
    )

    def as_ann(script, status=0):
        return lakeload.printed("--as", "ann", "sql", "--format", "csv", script, status=status)

    export = "INSERT OVERWRITE DIRECTORY '{}' USING CSV SELECT top()".format
    assert "WRITE VOLUME" in as_ann(export("/Volumes/main/default/v/out"), 1)
    lakeload.sql("GRANT WRITE VOLUME ON VOLUME v TO ann")
    assert "EXECUTE on the function main.default.top" in as_ann(export("/Volumes/main/default/v/out"), 1)
    assert as_ann("SHOW USER FUNCTIONS") == "function\n"
    lakeload.sql("GRANT EXECUTE ON FUNCTION top TO ann; GRANT SELECT ON VIEW history TO ann")
    as_ann(export("/Volumes/main/default/v/out"))
    assert lakeload.rows("SELECT * FROM text.`/Volumes/main/default/v/out`") == [("7",)]
    assert as_ann("SELECT count(*) AS n FROM history") == "n\n1\n"
    for statement in (
        export("elsewhere"),
        "SELECT * FROM (DESCRIBE HISTORY t)",
        "CREATE TEMP FUNCTION mine() RETURN SELECT max(id) FROM t",
        "CREATE FUNCTION mine() RETURN 1",
        "CREATE OR REPLACE FUNCTION top() RETURN 1",
        "DROP FUNCTION top",
        "DECLARE n INT; EXECUTE IMMEDIATE 'SELECT id FROM t' INTO n",
    ):
        assert "[PERMISSION_DENIED]" in as_ann(statement, 1), statement
    lakeload.sql("REVOKE EXECUTE ON FUNCTION top FROM ann")
    assert "[PERMISSION_DENIED]" in as_ann("SELECT top()", 1)
