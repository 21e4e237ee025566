"""lakeload.spark on streams."""

import contextlib
import json
import threading

import pytest
from waiting import eventually

from lakeload.errors import AnalysisException, Error, StreamingQueryException
from lakeload.spark import DeltaTable, dbutils
from lakeload.spark import functions as F


def land(name, *records):
    dbutils.fs.put(name, "".join(json.dumps(record) + "\n" for record in records))


def files(spark, **options):
    dbutils.fs.mkdirs("in")
    given = {"format": "json", "schemaLocation": "schema", "inferColumnTypes": True} | options
    return spark.readStream.format("cloudFiles").options(**{f"cloudFiles.{k}": v for k, v in given.items()}).load("in")


def writer(frame, checkpoint="checkpoint"):
    return frame.writeStream.option("checkpointLocation", checkpoint).option("mergeSchema", True)


def finished(query):
    assert query.awaitTermination(60)
    return query


def test_the_usual_auto_loader_script(spark):
    spark.sql("CREATE SCHEMA raw; CREATE SCHEMA bronze; CREATE VOLUME raw.orders; CREATE VOLUME raw._meta")
    for number, record in enumerate([{"id": 1, "unit_price": 2}, {"id": 2, "unit_price": 2.5, "note": "new"}]):
        land(f"/Volumes/main/raw/orders/{number}.json", record)
        finished(
            spark.readStream.format("cloudFiles")
            .option("cloudFiles.format", "json")
            .option("cloudFiles.schemaLocation", "/Volumes/main/raw/_meta/orders")
            .option("cloudFiles.inferColumnTypes", "true")
            .option("cloudFiles.schemaHints", "unit_price DECIMAL(10,2)")
            .load("/Volumes/main/raw/orders/")
            .writeStream.option("checkpointLocation", "/Volumes/main/raw/_meta/orders_ckpt")
            .option("mergeSchema", "true")
            .trigger(availableNow=True)
            .toTable("main.bronze.orders")
        )
    orders = spark.table("bronze.orders").selectExpr("id", "string(unit_price)", "note", "_rescued_data")
    assert orders.orderBy("id").collect() == [(1, "2.00", None, None), (2, "2.50", "new", None)]


def test_progress_counts_batches_and_the_backlog(spark):
    for number in range(5):
        land(f"in/{number}.json", {"a": number})
    query = writer(files(spark, maxFilesPerTrigger=2)).queryName("q").trigger(availableNow=True).start("lake")
    assert [
        (batch["batchId"], batch["numInputRows"], batch["sources"][0]["metrics"]["numFilesOutstanding"])
        for batch in finished(query).recentProgress
    ] == [(0, 2, "3"), (1, 2, "1"), (2, 1, "0")]
    assert json.loads(json.dumps(query.lastProgress))["id"] == query.id
    assert (query.lastProgress.name, query.isActive, spark.read.load("lake").count()) == ("q", False, 5)


def test_steps_apply_to_columns_that_come_later(spark):
    frame = files(spark)
    frame = (
        frame.withColumn("id", frame.id * 10)
        .withColumn("text", F.col("id").cast("string"))
        .filter("id > 0")
        .withColumnRenamed("old", "new")
        .drop("secret", "_rescued_data")
        .select("*", F.col("_metadata.file_name").alias("file"))
        .withColumn("same", F.input_file_name().endswith(F.col("file")))
    )
    query = writer(frame).partitionBy("file").trigger(processingTime="20 milliseconds").toTable("t")
    assert (query.awaitTermination(0.05), query.lastProgress, spark.streams.active) == (False, None, [query])
    land("in/a.json", {"id": 1}, {"id": 0})
    eventually(lambda: query.awaitTermination(0) or query.lastProgress)
    land("in/b.json", {"id": 2, "old": "x", "secret": "y"})
    eventually(lambda: query.awaitTermination(0) or len(query.recentProgress) == 2)
    query.stop()
    assert (query.awaitTermination(), query.exception(), spark.streams.active) == (None, None, [])
    assert [row.asDict() for row in spark.table("t").orderBy("id").collect()] == [
        {"id": 10, "text": "10", "file": "a.json", "same": True, "new": None},
        {"id": 20, "text": "20", "file": "b.json", "same": True, "new": "x"},
    ]


def test_bronze_feeds_silver_through_a_join_and_a_view(spark):
    land("in/a.json", {"id": 1}, {"id": 2})
    finished(writer(files(spark)).trigger(once=True).toTable("bronze"))
    names = spark.createDataFrame([(1, "one")], ["id", "name"])
    spark.readStream.option("skipChangeCommits", True).table("bronze").join(names, "id").createOrReplaceTempView("v")
    finished(writer(spark.sql("SELECT id, name FROM v"), "other").trigger(availableNow=True).toTable("silver"))
    assert spark.table("silver").collect() == [(1, "one")]


def test_foreach_batch_merges_and_a_failed_batch_comes_again(spark):
    spark.sql("CREATE TABLE t (id INT, v STRING); CREATE TABLE log (batch INT, file STRING)")
    land("in/a.json", {"id": 1, "v": "a"})
    land("in/b.json", {"id": 1, "v": "b"}, {"id": 2, "v": "b"})
    failures = [KeyError("once")]

    def upsert(batch, batch_id):
        if batch_id == 1 and failures:
            raise failures.pop()
        merge = DeltaTable.forName(spark, "t").merge(batch.alias("s"), "t.id = s.id")
        merge.whenMatchedUpdateAll().whenNotMatchedInsertAll().execute()
        batch.createOrReplaceTempView("updates")
        batch.sparkSession.sql("INSERT INTO log SELECT DISTINCT ?, file FROM updates", [batch_id])

    frame = files(spark, maxFilesPerTrigger=1).withColumn("file", F.col("_metadata.file_name"))
    job = frame.writeStream.foreachBatch(upsert).option("checkpointLocation", "c").trigger(availableNow=True)
    with pytest.raises(StreamingQueryException, match="FOREACH_BATCH_USER_FUNCTION_ERROR") as caught:
        job.start().awaitTermination(60)
    assert isinstance(caught.value.__cause__, KeyError)
    with pytest.raises(StreamingQueryException):
        spark.streams.awaitAnyTermination(60)
    finished(job.start())
    assert sorted(spark.table("t").collect()) == [(1, "b"), (2, "b")]
    assert sorted(spark.table("log").collect()) == [(0, "a.json"), (1, "b.json")]


def test_a_batch_that_is_stopped_comes_again_even_if_its_error_is_swallowed(spark):
    land("in/a.json", {"id": 1})
    entered = threading.Event()

    def slow(batch, _):
        entered.set()
        with contextlib.suppress(Exception):
            batch.sparkSession.sql("SELECT sum(hash(id)) FROM range(1000000000000)").collect()

    job = files(spark).writeStream.option("checkpointLocation", "c")
    query = job.foreachBatch(slow).start()
    assert entered.wait(60)
    query.stop()
    assert query.exception() is None
    seen = []
    finished(job.foreachBatch(lambda batch, n: seen.append((n, batch.count(), batch))).trigger(once=True).start())
    assert [entry[:2] for entry in seen] == [(0, 1)]
    with pytest.raises(Error, match="only while foreachBatch runs"):
        seen[0][2].count()


def test_a_stream_that_cannot_work_fails_at_its_start(spark):
    land("in/a.json", {"id": 1})
    for use, words in [
        (lambda: files(spark).writeStream.toTable("t"), "checkpointLocation"),
        (lambda: writer(files(spark, maxFilesPerTriger=1)).toTable("t"), "maxFilesPerTrigger"),
        (lambda: writer(files(spark)).format("kinesis").start("x"), "kinesis"),
        (lambda: writer(files(spark)).trigger(processingTime="soon"), "interval"),
        (lambda: files(spark).withWatermark("at", "soon"), "interval"),
    ]:
        with pytest.raises(Error, match=words):
            use()
    with pytest.raises(AnalysisException, match="writeStream"):
        files(spark).count()
    with pytest.raises(Error, match="aggregate"):
        writer(files(spark).groupBy("id").count()).trigger(once=True).toTable("t").awaitTermination(60)
    assert spark.streams.active == []


def test_the_sinks_that_only_show_rows(spark, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    for n in (1, 2):
        (tmp_path / f"in/{n}.json").write_text(f'{{"n": {n}}}')
    stream = spark.readStream.schema("n INT").option("maxFilesPerTrigger", 1).json("in")
    stream.writeStream.format("memory").queryName("seen").trigger(availableNow=True).start().awaitTermination()
    assert sorted(row.n for row in spark.table("seen").collect()) == [1, 2]
    writer = stream.writeStream.format("console").option("truncate", False).trigger(availableNow=True)
    writer.start().awaitTermination()
    assert "Batch: 1\n" + "-" * 43 + "\n+---+\n|n  |\n+---+\n|2  |" in capsys.readouterr().out
