"""Auto Loader: batches, schemas and their evolution, history, notifications, cleanSource, kills and races."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import PROGRAM, ROOT
from deltalake import DeltaTable
from readers import delta_rs_rows, inserted
from waiting import eventually

from lakeload import Error, connect
from lakeload.spark import SparkSession
from lakeload.spark import functions as F


class Feed:
    """A source folder and a stream from it into the table `t`."""

    def __init__(self, lakeload):
        self.cli = lakeload
        self.folder = lakeload.folder
        self.source = self.folder / "in"
        self.source.mkdir()
        self.spark = SparkSession(connect(lakeload.warehouse))
        self.time = 1_700_000_000

    def land(self, name, content):
        """Each file is newer than the one before."""
        draft = self.cli.write("draft", content)
        self.time += 1
        os.utime(draft, (self.time, self.time))
        (self.source / name).parent.mkdir(parents=True, exist_ok=True)
        return draft.rename(self.source / name)

    def frame(self, file_format="json", path="", **options):
        reader = self.spark.readStream.format("cloudFiles").option("cloudFiles.format", file_format)
        reader = reader.option("cloudFiles.schemaLocation", str(self.folder / "schema"))
        return reader.options(**{name.replace("_", "."): value for name, value in options.items()}).load(
            f"{self.source}/{path}"
        )

    def start(self, frame, checkpoint="checkpoint", merge=True, **trigger):
        writer = frame.writeStream.option("checkpointLocation", str(self.folder / checkpoint))
        writer = writer.option("mergeSchema", merge)
        return (writer.trigger(**trigger) if trigger else writer).toTable("t")

    def drain(self, frame, **settings):
        query = self.start(frame, availableNow=True, **settings)
        query.awaitTermination()
        return query.recentProgress

    def run(self, *args, **options):
        return self.drain(self.frame(*args, **options))

    def error(self, *args, **options):
        with pytest.raises(Error) as caught:
            self.run(*args, **options)
        return str(caught.value)

    def rows(self):
        """By id, without NULLs, and with what was rescued as a dict."""
        rows = self.cli.sql("SELECT * FROM t ORDER BY CAST(id AS BIGINT)")
        for row in rows:
            if row.get("_rescued_data"):
                row["_rescued_data"] = json.loads(row["_rescued_data"])
                assert row["_rescued_data"].pop("_file_path").startswith(str(self.source))
        return [{name: value for name, value in row.items() if value is not None} for row in rows]

    def ids(self):
        return [int(row["id"]) for row in self.rows()]

    def types(self):
        return dict(self.spark.table("t").dtypes)

    def rejects(self):
        return sorted(row["record"] for row in self.cli.sql("SELECT record FROM load_rejects('t')"))


@pytest.fixture
def feed(lakeload):
    return Feed(lakeload)


def test_a_backlog_takes_batches_and_a_later_file_waits(feed):
    for i in range(2500):
        (feed.source / f"{i}.json").write_text(f'{{"id": {i}}}')
    query = feed.start(feed.frame(), availableNow=True)
    feed.land("late.json", '{"id": 2500}')
    query.awaitTermination()
    assert [(batch["batchId"], batch["numInputRows"]) for batch in query.recentProgress] == [
        (0, 1000),
        (1, 1000),
        (2, 500),
    ]
    assert [int(batch["sources"][0]["metrics"]["numFilesOutstanding"]) for batch in query.recentProgress] == [
        1500,
        500,
        0,
    ]
    assert feed.ids() == list(range(2500))
    assert [batch["batchId"] for batch in feed.run()] == [3]
    assert feed.ids() == list(range(2501))
    assert feed.run() == []


def test_limits(feed):
    for i in range(5):
        feed.land(f"{9 - i}.json", f'{{"id": {i}}}\n')
    query = feed.start(feed.frame(maxBytesPerTrigger="15b"), availableNow=True)
    query.awaitTermination()
    assert [batch["numInputRows"] for batch in query.recentProgress] == [2, 2, 1]
    assert [row["id"] for row in feed.cli.sql("SELECT id FROM t VERSION AS OF 1 ORDER BY id")] == ["0", "1"]
    for i in range(5, 8):
        feed.land(f"a{i}.json", f'{{"id": {i}}}\n')
    query = feed.start(feed.frame(maxFilesPerTrigger=1), once=True)
    query.awaitTermination()
    assert [batch["numInputRows"] for batch in query.recentProgress] == [3]


def test_strings_by_default_and_hints(feed):
    feed.land("day=07/a.json", '{"id": 1, "price": 5, "user": {"age": 3}}')
    feed.run(schemaHints="price DECIMAL(10,2), later DATE")
    assert feed.types() == {
        "id": "string",
        "price": "decimal(10,2)",
        "user": "string",
        "day": "string",
        "later": "date",
        "_rescued_data": "string",
    }
    assert feed.rows() == [{"id": "1", "price": 5, "user": '{"age":3}', "day": "07"}]
    assert (feed.folder / "schema/_schemas/0").read_text().startswith("v1\n")


@pytest.mark.parametrize("batch_size", [1, 1000])
def test_inference_sees_every_record_of_the_sample(feed, batch_size):
    for i in range(12):
        feed.land(f"{i}.csv", "id,n,late\n" + f"{i},1,\n" * 3)
    feed.land("last.csv", "id,n,late\n" + "12,1,\n" * 40_000 + "12,1.5,2026-01-02\n")
    feed.run("csv", inferColumnTypes=True, maxFilesPerTrigger=batch_size)
    assert feed.types() == {"id": "int", "n": "double", "late": "date", "_rescued_data": "string"}
    assert feed.cli.sql("SELECT count(_rescued_data) AS n FROM t") == [{"n": 0}]
    assert os.listdir(feed.folder / "schema/_schemas") == ["0"]


DRIFT = {
    "json": [
        '{"id": 1, "n": 1}',
        '{"id": 2, "n": 2, "extra": "x"}',
        '{"id": 3, "n": "many"}',
        '{"id": 4, "N": 4}',
        '{"id": 5, "n": 5}\n{"id": 6, "n',
    ],
    "csv": ["id,n\n1,1\n", "id,n,extra\n2,2,x\n", "id,n\n3,many\n", "id,N\n4,4\n", "id,n\n5,5\n6"],
}
CUT_OFF = {"json": '{"id": 6, "n', "csv": "6"}


@pytest.mark.parametrize("file_format", DRIFT)
@pytest.mark.parametrize(
    "mode", ["addNewColumns", "addNewColumnsWithTypeWidening", "rescue", "failOnNewColumns", "none"]
)
def test_evolution_modes(feed, mode, file_format):
    options = {"inferColumnTypes": True, "schemaEvolutionMode": mode}
    for i, content in enumerate(DRIFT[file_format]):
        path = feed.land(f"{i}.{file_format}", content)
        if mode == "failOnNewColumns" and i == 1:
            for _ in range(2):
                assert "UNKNOWN_FIELD_EXCEPTION" in (error := feed.error(file_format, **options)) and "extra" in error
            path.unlink()
        feed.run(file_format, **options)
    new_column = {
        "rescue": [{"id": 2, "n": 2, "_rescued_data": {"extra": "x"}}],
        "failOnNewColumns": [],
        "none": [{"id": 2, "n": 2}],
    }.get(mode, [{"id": 2, "n": 2, "extra": "x"}])
    misfits = [
        {"id": 3, "_rescued_data": {"n": "many"}},
        {"id": 4, "_rescued_data": {"N": 4 if file_format == "json" else "4"}},
    ]
    if mode == "none":
        misfits = [{"id": 4, "n": 4}]
    assert feed.rows() == [{"id": 1, "n": 1}, *new_column, *misfits, {"id": 5, "n": 5}]
    wrong_type = [DRIFT[file_format][2].splitlines()[-1]] if mode == "none" else []
    assert feed.rejects() == [*wrong_type, CUT_OFF[file_format]]


@pytest.mark.parametrize("mode", ["PERMISSIVE", "DROPMALFORMED", "FAILFAST"])
def test_parser_modes_with_rescue(feed, mode):
    options = {"inferColumnTypes": True, "schemaEvolutionMode": "rescue", "mode": mode}
    for i, content in enumerate(DRIFT["json"][:4]):
        feed.land(f"{i}.json", content)
        feed.run(**options)
    assert [row.get("_rescued_data") for row in feed.rows()] == [None, {"extra": "x"}, {"n": "many"}, {"N": 4}]
    feed.land("cut.json", DRIFT["json"][4])
    if mode == "FAILFAST":
        assert "cut.json, line 2" in feed.error(**options)
        assert len(feed.rows()) == 4
    else:
        feed.run(**options)
        assert [row.get("id") for row in feed.rows()] == [None] * (mode == "PERMISSIVE") + [1, 2, 3, 4, 5]
        assert feed.rejects() == [CUT_OFF["json"]]


def test_nested_fields_and_fields_that_were_null(feed):
    frame = feed.frame(inferColumnTypes=True).withColumn("shout", F.upper("word"))
    feed.land("a.json", '{"id": 1, "user": {"age": 3, "home": null}, "word": null, "tags": [], "box": null}')
    feed.drain(frame)
    feed.land("b.json", '{"id": 2, "user": {"home": {"zip": 7}, "pet": "cat"}, "word": "hi", "box": {"n": 1}}')
    feed.drain(frame)
    user = {"age": None, "home": {"zip": 7}, "pet": "cat"}
    assert feed.rows()[1] == {"id": 2, "user": user, "word": "hi", "box": {"n": 1}, "shout": "HI"}


def test_a_field_beside_a_hinted_struct_is_rescued(feed):
    feed.land("a.json", '{"id": 1, "user": {"age": 3}}')
    feed.run(schemaHints="user STRUCT<age: INT>")
    feed.land("b.json", '{"id": 2, "user": {"age": 4, "pet": "cat"}}')
    feed.run(schemaHints="user STRUCT<age: INT>")
    assert feed.rows()[1] == {"id": "2", "user": {"age": 4}, "_rescued_data": {"user": {"pet": "cat"}}}


def test_stop_on_schema_change_and_a_sink_without_merge_schema(feed):
    feed.land("a.json", '{"id": 1}')
    feed.drain(feed.frame(), merge=False)
    feed.land("b.json", '{"id": 2, "extra": "x"}')
    assert "a restart goes on" in feed.error(stopOnSchemaChange=True)
    assert sorted(os.listdir(feed.folder / "schema/_schemas")) == ["0", "1"]
    with pytest.raises(Error, match=r"DELTA_METADATA_MISMATCH.*extra.*mergeSchema"):
        feed.drain(feed.frame(), merge=False)
    feed.run(stopOnSchemaChange=True)
    assert feed.rows() == [{"id": "1"}, {"id": "2", "extra": "x"}]


def land_parquet(feed, name, **columns):
    pq.write_table(pa.table(columns), feed.folder / "draft.parquet")
    feed.land(name, (feed.folder / "draft.parquet").read_bytes())


def test_type_widening(feed):
    options = {"schemaEvolutionMode": "addNewColumnsWithTypeWidening"}
    day = pa.array([20000], pa.date32())
    land_parquet(
        feed,
        "a.parquet",
        id=pa.array([1], pa.int32()),
        d=pa.array([7], pa.int16()),
        f=pa.array([0.1], pa.float32()),
        day=day,
        xs=pa.array([[1]], pa.list_(pa.int8())),
    )
    feed.run("parquet", **options)
    land_parquet(
        feed, "b.parquet", id=[2**40], d=pa.array(["1.25"]).cast(pa.decimal128(5, 2)), f=[0.05], day=day, xs=[[2**40]]
    )
    feed.run("parquet", **options)
    assert feed.types() == {
        "id": "bigint",
        "d": "decimal(12,2)",
        "f": "double",
        "day": "date",
        "xs": "array<bigint>",
        "_rescued_data": "string",
    }
    assert [(row["id"], str(row["d"]), row["xs"]) for row in feed.rows()] == [
        (1, "7.00", [1]),
        (2**40, "1.25", [2**40]),
    ]
    assert feed.cli.sql("SELECT id FROM t WHERE f > 0.1D") == [{"id": 1}]
    table = DeltaTable(feed.cli.location("t"))
    assert "typeWidening" in table.protocol().reader_features
    changes = {
        field["name"]: field["metadata"].get("delta.typeChanges")
        for field in json.loads(table.schema().to_json())["fields"]
    }
    assert changes["xs"] == [{"fromType": "byte", "toType": "long", "fieldPath": "element"}]


def test_widening_an_existing_table_needs_its_property(feed):
    feed.cli.sql("CREATE TABLE t (id INT)")
    options = {"schemaEvolutionMode": "addNewColumnsWithTypeWidening", "inferColumnTypes": True}
    feed.land("a.csv", "id\n1\n")
    feed.run("csv", **options)
    feed.land("b.csv", "id\n5000000000\n")
    assert "delta.enableTypeWidening" in feed.error("csv", **options)
    feed.cli.sql("ALTER TABLE t SET TBLPROPERTIES ('delta.enableTypeWidening' = 'true')")
    feed.run("csv", **options)
    assert feed.ids() == [1, 5000000000]


def test_text_goes_into_a_typed_table_and_a_given_schema_does_not_evolve(feed):
    feed.cli.sql("CREATE TABLE t (id INT, day DATE)")
    feed.land("a.csv", "day,id,other\n2026-01-02,1,x\nsoon,2,y\n")
    feed.run("csv", schema="id STRING, day STRING", header=True)
    assert feed.rows() == [{"id": 1, "day": "2026-01-02"}]
    assert feed.rejects() == ["soon,2,y"]
    assert "CF_ADD_NEW_NOT_SUPPORTED" in feed.error(schema="id INT", schemaEvolutionMode="addNewColumns")


def test_filters_joins_and_what_needs_state(feed):
    feed.cli.sql("CREATE TABLE names AS SELECT * FROM VALUES (1, 'one'), (3, 'three') AS v(id, name)")
    feed.land("a.json", '{"id": 0}\n{"id": 1}\n{"id": 2}\n')
    frame = feed.frame(inferColumnTypes=True).filter("id <> 0").withColumn("part", F.expr("6 div id"))
    assert feed.drain(frame)[0]["numInputRows"] == 3
    feed.land("b.json", '{"id": 3, "xs": [1]}\n{"id": 4}\n')
    feed.drain(frame.join(feed.spark.table("names"), "id"))
    assert feed.rows() == [{"id": 1, "part": 6}, {"id": 2, "part": 3}, {"id": 3, "xs": [1], "part": 2, "name": "three"}]
    feed.land("c.json", '{"id": 0}\n{"id": 5}\n{"id": 6}\n')
    with pytest.raises(Error, match=r"c.json, line 3"):
        feed.drain(frame.withColumn("part", F.expr("6 div (id - 6)")))
    with pytest.raises(Error, match="aggregate"):
        feed.drain(frame.selectExpr("max(id) AS id"))


def test_another_source_s_files_are_refused_until_the_user_decides(feed):
    feed.land("a.json", '{"id": 1}')
    feed.run()
    feed.land("b.json", '{"id": 2}')
    copy = f"COPY INTO t FROM '{feed.source}' FILEFORMAT = JSON"
    assert "markLoaded" in feed.cli.error(copy)
    with pytest.raises(Error, match="existingHistory"):
        feed.drain(feed.frame(), checkpoint="second")
    feed.drain(feed.frame(existingHistory="adopt"), checkpoint="second")
    assert feed.drain(feed.frame(), checkpoint="second") == []
    assert feed.ids() == [1, 2]
    for checkpoint in ("third", "fourth", "third"):
        feed.drain(feed.frame(existingHistory="reload"), checkpoint=checkpoint)
    assert feed.ids() == [1, 1, 1, 2, 2, 2]
    feed.cli.sql(copy + " COPY_OPTIONS ('markLoaded' = 'true')")
    feed.land("c.json", '{"id": 3}')
    assert inserted(feed.cli, copy) == 1


def test_a_checkpoint_of_spark_is_refused(feed):
    feed.cli.write("checkpoint/metadata", '{"id": "0a"}')
    assert "markLoaded" in feed.error()


def test_existing_files_can_be_left_to_a_backfill_and_restore_reloads(feed):
    feed.land("old.json", '{"id": 1}')
    feed.run(includeExistingFiles=False)
    feed.land("new.json", '{"id": 2}')
    feed.run(includeExistingFiles=False)
    feed.cli.sql("RESTORE t TO VERSION AS OF 0")
    feed.run(includeExistingFiles=False)
    assert feed.ids() == [2]
    assert inserted(feed.cli, f"COPY INTO t FROM '{feed.source}' FILEFORMAT = JSON FILES = ('old.json')") == 1
    feed.run(includeExistingFiles=False)
    assert feed.ids() == [1, 2]


def test_overwrites_and_file_age(feed):
    feed.land("a.json", '{"id": 1}')
    feed.run()
    feed.land("a.json", '{"id": 2}')
    assert feed.run() == []
    for _ in range(2):
        feed.run(allowOverwrites=True)
    os.utime(feed.land("old.json", '{"id": 3}'), (1, 1))
    assert feed.run(maxFileAge="14 days") == []
    assert feed.ids() == [1, 2]
    feed.run()
    assert feed.ids() == [1, 2, 3]


def test_globs_and_partition_columns(feed):
    for i, name in enumerate(["a=1/x.json", "a=2/deep/y.json", "z.txt", "w.json"]):
        feed.land(name, f'{{"id": {i}}}')
    feed.run(path="*/*.json", useStrictGlobber=True, partitionColumns="a,b")
    assert feed.rows() == [{"id": "0", "a": "1"}]
    feed.run(path="*.json")
    assert feed.rows() == [{"id": "0", "a": "1"}, {"id": "1", "a": "2"}, {"id": "3"}]


@pytest.mark.parametrize("mode", ["DELETE", "MOVE"])
def test_clean_source_touches_only_committed_files(feed, mode):
    options = {
        "cleanSource": mode,
        "cleanSource_moveDestination": str(feed.folder / "done"),
        "mode": "FAILFAST",
        "maxFilesPerTrigger": 1,
    }
    feed.cli.write("done/sub/a.json", "archived before")
    feed.land("sub/a.json", '{"id": 1}')
    feed.run(**options)
    assert (feed.source / "sub/a.json").exists()
    feed.land("b.json", '{"id": 2}')
    feed.land("bad.json", '{"id": ')
    feed.error(**options, cleanSource_retentionDuration="0 seconds")
    assert [path.name for path in feed.source.rglob("*.json")] == ["bad.json"]
    archived = sorted(path.read_text() for path in (feed.folder / "done").rglob("*.json*"))
    assert archived == ["archived before"] + ['{"id": 1}', '{"id": 2}'] * (mode == "MOVE")


def test_cloud_files_state(feed):
    feed.land("a.json", '{"id": 1}')
    feed.run()
    for stream in (f"'{feed.folder}/checkpoint'", "TABLE(t)"):
        rows = feed.cli.sql(f"SELECT path, size, ingestion_state FROM cloud_files_state({stream})")
        assert rows == [{"path": f"{feed.source}/a.json", "size": 9, "ingestion_state": "INGESTED"}]


def test_wrong_options(feed):
    assert "maxFilesPerTrigger" in feed.error(cloudFiles_maxFilesPerTriger=1)
    assert "moveDestination" in feed.error(cleanSource="MOVE")
    assert "does not exist" in feed.error(path="missing")


@pytest.mark.parametrize("notified", [False, True])
def test_a_running_stream_takes_what_arrives(feed, notified):
    def count():
        return sum(batch["numInputRows"] for batch in query.recentProgress)

    feed.source.rmdir()
    query = feed.start(feed.frame(useNotifications=notified))
    feed.land("a.json", '{"id": 1}')
    eventually(lambda: count() == 1)
    with (feed.source / "slow.json").open("w") as slow:
        slow.write('{"id": 2}\n')
        slow.flush()
        feed.land("_hidden/x.json", '{"id": 99}')
        feed.land("new/deep/b.json", '{"id": 4, "extra": 1}')
        eventually(lambda: count() == 2)
        slow.write('{"id": 3}\n')
    eventually(lambda: count() == 4)
    (feed.source / "new").rename(feed.source / "renamed")
    feed.land("renamed/deep/c.json", '{"id": 5}')
    eventually(lambda: count() == 5)
    query.stop()
    assert feed.ids() == [1, 2, 3, 4, 5]


def watch(feed):
    command = [PROGRAM, "--warehouse", feed.cli.warehouse, "load", "t", feed.source, "--watch"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def loaded_files(feed):
    done = feed.cli.run("--format", "csv", "SELECT count(*) FROM load_history('t')")
    return int(done.stdout.split()[-1]) if done.returncode == 0 else 0


def test_watch_shares_the_history_of_load_and_survives_an_overflow(feed):
    feed.land("a.csv", "id\n0\n")
    subprocess.run(
        [PROGRAM, "--warehouse", feed.cli.warehouse, "load", "t", feed.source], check=True, capture_output=True
    )
    watcher = watch(feed)
    feed.land("b.csv", "id\n1\noops\n")
    eventually(lambda: loaded_files(feed) == 2)
    watcher.send_signal(signal.SIGSTOP)
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for i in range(min(int(limit.read()), 100_000)):
            (feed.source / f".noise{i % 2}").write_text("")
    feed.land("c.csv", "id\n2\n")
    watcher.send_signal(signal.SIGCONT)
    eventually(lambda: loaded_files(feed) == 3)
    watcher.terminate()
    assert watcher.wait(timeout=30) == 0
    assert (feed.ids(), feed.rejects()) == ([0, 1, 2], ["oops"])


STREAM = """
import sys
from lakeload import connect
from lakeload.spark import SparkSession
options = {"cloudFiles.format": "json", "cloudFiles.maxFilesPerTrigger": 2, "cloudFiles.schemaLocation": "schema"}
frame = SparkSession(connect("warehouse")).readStream.format("cloudFiles").options(**options).load("in")
writer = frame.writeStream.options(checkpointLocation="checkpoint", mergeSchema=True).trigger(availableNow=True)
print(flush=True)
writer.toTable("t").awaitTermination()
"""


def start_stream(feed):
    process = subprocess.Popen(
        [sys.executable, "-c", STREAM],
        cwd=feed.folder,
        env=os.environ | {"PYTHONPATH": str(ROOT / "python")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    process.stdout.readline()
    return process


def land_evolving(feed, first, files):
    for i in range(first, first + files):
        feed.land(f"{i}.json", "".join(f'{{"id": {i * 50 + row}, "c{i // 10}": {i}}}\n' for row in range(50)))
    return first + files


def assert_each_row_once(feed, files):
    rows = delta_rs_rows(feed.cli.location("t"))
    found = sorted((int(row.pop("id")), [(name, value) for name, value in row.items() if value]) for row in rows)
    assert found == [(i, [(f"c{i // 500}", str(i // 50))]) for i in range(files * 50)]


def test_killed_100_times_while_files_and_columns_arrive(feed):
    chance = random.Random(1)
    files = kills = 0
    window = 0.05
    while kills < 100:
        files = land_evolving(feed, files, 3)
        stream = start_stream(feed)
        time.sleep(chance.uniform(0, window))
        stream.kill()
        _, errors = stream.communicate()
        assert stream.returncode in (0, -signal.SIGKILL), errors
        kills += stream.returncode != 0
        # Keeps the kills spread over the whole run, however fast the machine is.
        window *= 1.05 if stream.returncode != 0 else 0.8
    start_stream(feed).communicate()
    assert_each_row_once(feed, files)


def test_two_processes_on_one_checkpoint(feed):
    files = 0
    for _ in range(3):
        files = land_evolving(feed, files, 30)
        for stream in [start_stream(feed) for _ in range(2)]:
            _, errors = stream.communicate(timeout=120)
            assert stream.returncode == 0, errors
    assert_each_row_once(feed, files)
