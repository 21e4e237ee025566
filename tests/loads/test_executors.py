"""Loads on the executors of a real Spark cluster, against the same loads in this process."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time

import pytest
import servers
import spark_cluster
from conftest import ROOT
from proxy import proxy
from waiting import eventually

import lakeload
from lakeload import _executors
from lakeload.spark import SparkSession, functions

pytestmark = [
    pytest.mark.skipif(not spark_cluster.HAS_SPARK, reason="Spark needs Java, and Maven to install Delta's jars"),
    pytest.mark.xdist_group("spark"),
]
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
NEVER = "1000000"
CSV = "FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
ROWS = 200_000


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "events").mkdir()
    settings = {
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(folder / "events"),
        "spark.speculation": "true",
        "spark.speculation.quantile": "0.5",
        "spark.speculation.multiplier": NEVER,
        "spark.speculation.efficiency.enabled": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", QUICK_JVM)
        with spark_cluster.standalone(folder, settings) as started:
            yield started


@pytest.fixture
def db(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lakeload.connect("warehouse", spark=cluster.spark)


@pytest.fixture
def jobs(monkeypatch):
    """The number of tasks in each Spark job."""
    counts = []
    collect = _executors.SparkExecutors._collect

    def counting(self, tag, load, tasks):
        counts.append(len(tasks))
        return collect(self, tag, load, tasks)

    monkeypatch.setattr(_executors.SparkExecutors, "_collect", counting)
    return counts


def large_csv():
    """Enough for two tasks, with line breaks in its fields, so that the second has to guess its start."""
    return "id,note\n" + "".join(f'{i},"note {i % 7}\nwhich goes on, and on, in a second line"\n' for i in range(ROWS))


@pytest.fixture
def bucket(minio, db, monkeypatch):
    """With a source under `in`, and the empty table t."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    url = minio.new_bucket()
    minio.put(f"{url}/in/large.csv", large_csv().encode())
    lakeload.connect("warehouse").sql(f"CREATE TABLE t (id INT, note STRING) LOCATION '{url}/t'")
    return url


def write(name, text):
    os.makedirs(os.path.dirname(name), exist_ok=True)
    with open(name, "w") as file:
        file.write(text)


def data_files(minio, bucket):
    return [key for key in minio.objects(bucket) if re.fullmatch(r"t/[^_].*\.parquet", key)]


def assert_as_local(db, bucket):
    local = lakeload.connect("warehouse")
    local.sql(f"CREATE TABLE expected (id INT, note STRING); COPY INTO expected FROM '{bucket}/in' {CSV}")
    assert db.sql("SELECT count(*) FROM t")[0][0] == ROWS
    assert not db.sql("SELECT * FROM expected EXCEPT ALL SELECT * FROM t")
    assert [row.operation for row in db.sql("DESCRIBE HISTORY t")] == ["COPY INTO", "CREATE TABLE"]


@contextlib.contextmanager
def stalled_uploads(minio, monkeypatch, stalls, then):
    """Those data files are stored whose number `stalls`, but their writers hear nothing until `then` returns true."""
    uploads, lock, released = [], threading.Lock(), threading.Event()

    def handle(exchange):
        answer = exchange.forward()
        if exchange.command == "PUT" and re.search(r"/t/[^_].*\.parquet", exchange.path):
            with lock:
                uploads.append(exchange.path)
                number = len(uploads)
                if then(number):
                    released.set()
            if number in stalls:
                released.wait(60)
        exchange.reply(*answer)

    with proxy(minio.endpoint, handle) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        try:
            yield uploads
        finally:
            released.set()


def test_a_bucket_gets_the_table_of_a_local_load(db, minio, bucket, jobs):
    assert db.sql(f"COPY INTO t FROM '{bucket}/in' {CSV}")[0].num_inserted_rows == ROWS
    assert jobs[0] == len(data_files(minio, bucket)) == 2
    assert_as_local(db, bucket)
    jobs.clear()
    assert db.sql(f"COPY INTO t FROM '{bucket}/in' {CSV}")[0].num_inserted_rows == 0
    assert lakeload.connect("warehouse").sql(f"COPY INTO t FROM '{bucket}/in' {CSV}")[0].num_inserted_rows == 0
    assert jobs == []


SCRIPTS = {
    "a volume, parameters, a zone, a default, a constraint and partitions": """
        SET TIME ZONE 'Asia/Tokyo';
        CREATE EXTERNAL VOLUME v LOCATION 'in';
        CREATE TABLE t (id INT, at TIMESTAMP, tag STRING, file STRING, price DECIMAL(30, 2) DEFAULT -1.5,
                        odd INT) PARTITIONED BY (odd);
        ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0);
        COPY INTO t FROM (
          SELECT id::int, id % 2 AS odd,
                 to_timestamp(at, 'dd.MM.yyyy HH:mm') + INTERVAL 1 DAY AS at, _metadata.file_path AS file,
                 concat_ws(' ', :tag, current_schema(), current_user(), transform(array(1.5, 2e0), x -> x * id)[1]) tag
          FROM '/Volumes/main/default/v/good') FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true');
        SELECT * FROM t""",
    "a column that the sample lacks": """
        CREATE TABLE t;
        COPY INTO t FROM 'in/drift' FILEFORMAT = JSON COPY_OPTIONS ('mergeSchema' = 'true');
        SELECT * FROM t WHERE late IS NOT NULL OR id < 3""",
    "rejects": """
        CREATE TABLE t (id INT, at STRING);
        COPY INTO t FROM 'in/bad' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true', 'badRecordsPath' = :kept);
        SELECT path, line, record FROM load_rejects('t') UNION ALL SELECT at, id, '' FROM t""",
    "a streaming table with an expectation": """
        CREATE OR REFRESH STREAMING TABLE t (CONSTRAINT small EXPECT (id < 3) ON VIOLATION DROP ROW)
        AS SELECT id, upper(at) AS at FROM STREAM read_files('in/good', format => 'csv', header => true) WHERE id <> 1;
        SELECT * FROM t""",
}


@pytest.fixture
def sources(db):
    write("in/good/a.csv", "id,at\n1,24.10.2026 08:30\n2,25.10.2026 09:00\n")
    write("in/good/b.csv", "id,at\n3,26.10.2026 10:15\n")
    write("in/good/empty.csv", "")
    write("in/bad/a.csv", "id,at\n1,a\nx,b\n3,c\n")


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_the_same_rows_as_a_local_load(db, sources, jobs, script, tmp_path):
    write("in/drift/a.json", "".join(f'{{"id": {i}}}\n' for i in range(100_000)) + '{"id": -1, "late": {"a": [1]}}\n')
    outcomes = []
    for name, connection in {"remote": db, "local": lakeload.connect("local")}.items():
        rows = sorted(map(tuple, connection.sql(script, {"tag": "it's", "kept": f"kept-{name}"})), key=str)
        metrics = dict(connection.sql("DESCRIBE HISTORY t")[0].operationMetrics)
        kept = [json.loads(file.read_text()) for file in tmp_path.glob(f"kept-{name}/*/bad_records/*")]
        outcomes.append((rows, metrics, kept))
    assert jobs
    assert outcomes[0][0]
    assert outcomes[0] == outcomes[1]


def test_a_stream_of_data_frames_through_a_view(db, sources, jobs):
    spark = SparkSession(db)
    options = {"cloudFiles.format": "csv", "header": "true", "cloudFiles.maxFilesPerTrigger": "1"}
    spark.readStream.format("cloudFiles").options(**options).load("in/good").createOrReplaceTempView("arrivals")
    frame = spark.sql("SELECT * FROM arrivals")
    writer = frame.withColumn("twice", functions.col("id").cast("int") * 2).writeStream
    for _ in range(2):
        writer.option("checkpointLocation", "checkpoint").trigger(availableNow=True).toTable("t").awaitTermination()
    assert sorted(row.twice for row in db.sql("SELECT twice FROM t")) == [2, 4, 6]
    assert len(jobs) >= 2


def test_a_bad_record_gives_the_error_of_a_local_load(db, tmp_path):
    write("in/large.csv", large_csv() + "x,y\n")
    db.sql("CREATE TABLE t (id INT, note STRING) LOCATION 't'")
    errors = []
    for connection in (db, lakeload.connect("warehouse")):
        with pytest.raises(lakeload.Error, match=f"{2 * ROWS + 2}") as caught:
            connection.sql(f"COPY INTO t FROM 'in' {CSV}")
        errors.append(str(caught.value))
    assert errors[0] == errors[1]
    assert not list(tmp_path.glob("t/*.parquet"))


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("BIGINT", "row_number() OVER (ORDER BY id)", "row by row"),
        ("DOUBLE", "rand(7)", "seed"),
        ("STRING", "id || is_account_group_member('staff')", "catalog"),
    ],
)
def test_loads_that_stay_on_the_driver(db, sources, jobs, caplog, column, value, reason):
    db.sql(f"CREATE TABLE t (n {column}); COPY INTO t FROM (SELECT {value} AS n FROM 'in/good') {CSV}")
    assert db.sql("SELECT count(DISTINCT n) FROM t")[0][0] == 3
    assert jobs == []
    assert re.search(f"runs on the driver, as .*{reason}", caplog.text)


def test_a_stream_through_a_view_of_the_catalog_stays_on_the_driver(db, sources, jobs):
    db.sql("CREATE VIEW arrivals AS SELECT * FROM STREAM read_files('in/good', format => 'csv', header => true)")
    db.sql("CREATE OR REFRESH STREAMING TABLE t AS SELECT id FROM STREAM arrivals")
    assert (len(db.sql("SELECT * FROM t")), jobs) == (3, [])


@pytest.mark.parametrize(
    ("writer_version", "metadata", "job_count"),
    [
        (4, {"delta.generationExpression": "id * 10"}, 1),
        (6, {"delta.identity.start": 10, "delta.identity.step": 10, "delta.identity.allowExplicitInsert": False}, 0),
    ],
    ids=["generated", "identity"],
)
def test_computed_columns(db, sources, jobs, writer_version, metadata, job_count):
    columns = {"id": {}, "n": metadata}
    fields = [{"name": name, "type": "long", "nullable": True, "metadata": more} for name, more in columns.items()]
    table = {"id": "t", "format": {"provider": "parquet", "options": {}}, "partitionColumns": [], "configuration": {}}
    actions = [
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": writer_version}},
        {"metaData": table | {"schemaString": json.dumps({"type": "struct", "fields": fields})}},
    ]
    write(f"t/_delta_log/{0:020}.json", "\n".join(map(json.dumps, actions)))
    db.sql(f"COPY INTO delta.`./t` FROM (SELECT id FROM 'in/good') {CSV}")
    assert sorted(row.n for row in db.sql("SELECT n FROM delta.`./t`")) == [10, 20, 30]
    assert len(jobs) == job_count


@pytest.mark.parametrize(
    ("hidden", "words"),
    [("in/bad", "executor does not see .*a.csv"), ("t", "does not see the table"), ("kept", "driver does not see")],
)
def test_a_folder_that_is_not_shared(db, sources, monkeypatch, tmp_path, hidden, words):
    collect = _executors.SparkExecutors._collect

    def with_another_folder(*arguments):
        os.rename(hidden, "drivers")
        try:
            return collect(*arguments)
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
            os.rename("drivers", hidden)

    monkeypatch.setattr(_executors.SparkExecutors, "_collect", with_another_folder)
    os.mkdir("kept")
    db.sql("CREATE TABLE t (id INT, at STRING) LOCATION 't'")
    with pytest.raises(lakeload.Error, match=f"STORAGE_NOT_SHARED.*{words}"):
        db.sql(
            "COPY INTO t FROM 'in/bad' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true', 'badRecordsPath' = 'kept')"
        )
    assert len(db.sql("DESCRIBE HISTORY t")) == 1
    assert not list(tmp_path.glob("t/*.parquet"))


def test_a_file_that_goes_before_its_task_is_left_out(db, sources, monkeypatch):
    collect = _executors.SparkExecutors._collect
    monkeypatch.setattr(
        _executors.SparkExecutors, "_collect", lambda *arguments: os.remove("in/good/a.csv") or collect(*arguments)
    )
    assert db.sql(f"CREATE TABLE t (id INT, at STRING); COPY INTO t FROM 'in/good' {CSV}")[0].num_inserted_rows == 1


def test_another_version(db, sources, monkeypatch):
    collect = _executors.SparkExecutors._collect
    ours = lakeload.__version__.encode()
    other = re.sub(rb"\d", b"9", ours)
    monkeypatch.setattr(
        _executors.SparkExecutors,
        "_collect",
        lambda self, tag, load, tasks: collect(self, tag, load.replace(ours, other, 1), tasks),
    )
    with pytest.raises(lakeload.Error, match=f"EXECUTOR_VERSION_MISMATCH.*{other.decode()}"):
        db.sql(f"CREATE TABLE t (id INT, at STRING); COPY INTO t FROM 'in/good' {CSV}")


def test_the_package_is_missing_until_an_archive_brings_it(cluster, db, sources, monkeypatch):
    monkeypatch.setitem(cluster.spark.sparkContext.environment, "PYTHONPATH", "")
    with pytest.raises(lakeload.Error, match="SPARK_JOB_FAILED.*lacks the package"):
        db.sql(f"CREATE TABLE t (id INT, at STRING); COPY INTO t FROM 'in/good' {CSV}")
    archive = cluster.folder / "lakeload.tar"
    subprocess.run(["tar", "--dereference", "-cf", archive, "-C", ROOT / "python", "lakeload"], check=True)
    cluster.spark.sparkContext.addArchive(f"{archive}#packages")
    monkeypatch.setitem(cluster.spark.sparkContext.environment, "PYTHONPATH", "packages")
    assert db.sql(f"COPY INTO t FROM 'in/good' {CSV}")[0].num_inserted_rows == 3


def test_only_a_session_of_pyspark_will_do(spark):
    with pytest.raises(lakeload.Error, match="INVALID_SPARK_SESSION"):
        lakeload.connect("warehouse", spark=spark)


def test_keys_reach_the_executors_and_no_log(cluster, db, minio, bucket, jobs, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    keys = f"WITH (CREDENTIAL (AWS_ACCESS_KEY = '{servers.AWS_KEY}', AWS_SECRET_KEY = '{servers.AWS_SECRET}'))"
    copy = f"COPY INTO delta.`{bucket}/t` {keys} FROM '{bucket}/in' {keys} {CSV}"
    assert db.sql(copy)[0].num_inserted_rows == ROWS
    assert jobs[0] == 2
    cluster.spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    logs = [file.read_bytes() for file in cluster.folder.rglob("*") if file.is_file()]
    assert any(b"Lakeload: 2 tasks" in log for log in logs)
    assert not any(servers.AWS_SECRET.encode() in log for log in (*logs, *minio.objects(bucket).values()))


def test_the_examples_of_the_page(db, jobs):
    shutil.copytree(ROOT / "examples", "examples")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/spark.md").read_text(), re.MULTILINE | re.DOTALL)
    exec("\n".join(blocks), {})
    assert len(jobs) == 2


def test_a_speculative_attempt_doubles_no_row(cluster, db, minio, bucket, monkeypatch):
    settings = cluster.spark.sparkContext._conf
    settings.set("spark.speculation.multiplier", "1.5")
    try:
        with stalled_uploads(minio, monkeypatch, {2}, lambda number: number == 3):
            db.sql(f"COPY INTO t FROM '{bucket}/in' {CSV}")
            assert len(data_files(minio, bucket)) == 3
            assert_as_local(db, bucket)
    finally:
        settings.set("spark.speculation.multiplier", NEVER)


def test_an_interrupt_cancels_the_job(cluster, db, minio, bucket, monkeypatch):
    tracker = cluster.spark.sparkContext.statusTracker()
    # PySpark's own handler would cancel all jobs.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with stalled_uploads(
            minio, monkeypatch, {1, 2}, lambda number: number == 2 and os.kill(os.getpid(), signal.SIGINT)
        ):
            with pytest.raises(KeyboardInterrupt):
                db.sql(f"COPY INTO t FROM '{bucket}/in' {CSV}")
            eventually(lambda: not tracker.getActiveJobsIds())
            assert tracker.getJobInfo(max(tracker.getJobIdsForGroup())).status == "FAILED"
            assert len(db.sql("DESCRIBE HISTORY t")) == 1
    finally:
        signal.signal(signal.SIGINT, handler)


# The last, as it leaves the cluster with one worker.
def test_a_killed_worker_loses_and_doubles_no_row(cluster, db, minio, bucket, monkeypatch):
    def kill_when_both_have_written(number):
        if number == 2:
            cluster.kill(cluster.workers[0])
        return number == 2

    with stalled_uploads(minio, monkeypatch, {1, 2}, kill_when_both_have_written):
        db.sql(f"COPY INTO t FROM '{bucket}/in' {CSV}")
        assert len(data_files(minio, bucket)) == 3
        assert_as_local(db, bucket)
        # A bucket's times are in whole seconds.
        time.sleep(1)
        db.sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS")
        assert len(data_files(minio, bucket)) == 2
        assert db.sql("SELECT count(DISTINCT id) FROM t")[0][0] == ROWS
