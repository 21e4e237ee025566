"""Python functions in queries, and the rest of what notebooks use of PySpark."""

from datetime import datetime
from decimal import Decimal

import pandas as pd
import pytest

from lakeload import Error
from lakeload.spark import DeltaTable, Row, dbutils, types
from lakeload.spark import functions as F


def test_a_udf_gets_and_gives_pythons_values_in_the_sessions_zone(spark):
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    frame = spark.sql(
        "SELECT TIMESTAMP '2026-01-01 08:00' AS at, array(1.5, NULL) AS numbers, named_struct('a', 1) AS s"
    )

    @F.udf("struct<hour: int, next: timestamp, first: decimal(3, 1), a: long>")
    def described(at, numbers, s):
        return at.hour, at.replace(hour=9), numbers[0], s.a

    result = frame.select(described("at", "numbers", F.col("s")))
    assert result.columns == ["described(at, numbers, s)"]
    assert result.first()[0] == Row(hour=8, next=datetime(2026, 1, 1, 9), first=Decimal("1.5"), a=1)  # noqa: DTZ001


def test_a_udf_works_in_filters_groups_sql_and_streams(spark):
    parity = F.udf(lambda n: None if n == 0 else n % 2)
    counts = spark.range(100_000).filter(parity("id").isNotNull()).groupBy(parity("id").alias("p")).count()
    assert sorted(counts.collect()) == [("0", 49_999), ("1", 50_000)]
    spark.udf.register("Twice", lambda n: 2 * n, types.LongType())
    spark.udf.register("seven", lambda: 7, "int")
    spark.sql("CREATE TABLE s AS SELECT twice(id) + seven() AS n FROM range(2)")
    stream = spark.readStream.table("s").withColumn("p", parity("n")).writeStream.option("checkpointLocation", "c")
    stream.trigger(availableNow=True).toTable("t").awaitTermination()
    assert sorted(spark.table("t").collect()) == [(7, "1"), (9, "1")]


def test_a_pandas_udf_gets_series(spark):
    @F.pandas_udf("double")
    def scaled(values: pd.Series, by: pd.Series) -> pd.Series:
        return values * by

    @F.pandas_udf("word string, at timestamp_ntz")
    def split(pair: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"word": pair["text"].str.upper(), "at": pair["at"]})

    later = F.pandas_udf(lambda at: at + pd.to_timedelta(at.dt.hour, "h"), "timestamp")
    frame = spark.range(5000).select(scaled(F.nullif("id", F.lit(1)), F.lit(0.5)).alias("n"))
    assert frame.agg(F.count("n"), F.sum("n")).first() == (4999, (sum(range(5000)) - 1) / 2)
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    one = spark.sql(
        "SELECT named_struct('text', 'a', 'at', TIMESTAMP_NTZ '2026-01-01') AS p, TIMESTAMP '2026-01-01 02:00' AS at"
    )
    assert one.select(split("p").word, F.hour(later("at"))).first() == ("A", 4)


def test_a_pandas_udf_over_a_whole_table_gets_large_batches_and_no_row_that_it_is_spared(spark):
    sizes = []

    @F.pandas_udf("long")
    def ratio(top: pd.Series, bottom: pd.Series) -> pd.Series:
        sizes.append(len(top))
        assert bottom.all()
        return top // bottom

    count = 100_000
    spark.sql(f"CREATE TABLE t AS SELECT id, id % 7 AS a, 'n' || id % 3 AS name, id + 1 AS b FROM range({count})")
    table = spark.table("t")
    assert table.agg(F.sum(ratio("id", F.lit(2)))).first()[0] == sum(n // 2 for n in range(count))
    assert (sum(sizes), max(sizes) > 10_000) == (count, True)
    rows = table.drop("a").withColumn("x", ratio("b", "b")).select("name", "x", ratio("id", "b"), "id").collect()
    assert sorted(rows, key=lambda row: row.id) == [(f"n{n % 3}", 1, 0, n) for n in range(count)]
    sizes.clear()
    assert table.withColumn("x", ratio("id", "a")).select("id").count() == count
    assert sizes == []
    assert len(table.select(ratio("id", "b")).limit(5).collect()) == 5
    assert max(sizes) <= 2048
    expected = sum(n // (n % 7) for n in range(count) if n % 7)
    for spared in (
        table.where("a > 0").select(ratio("id", "a").alias("x")),
        table.withColumn("x", ratio("id", "a")).where("a > 0"),
        table.select(F.when(F.col("a") > 0, ratio("id", "a")).alias("x")),
    ):
        assert spared.agg(F.sum("x")).first()[0] == expected
    with pytest.raises(Error, match="AssertionError"):
        table.agg(F.sum(ratio("id", "a"))).first()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (F.udf(lambda n: 1 / 0), "ZeroDivisionError"),
        (F.udf(lambda n: "text", "int"), "cannot take"),
        (F.udf(lambda n: 2**40, "int"), "INT"),
        (F.pandas_udf(lambda n: n[1:], "long"), "one value of its type for each row"),
        (F.pandas_udf(lambda n: n + 0.5, "long"), "truncated"),
    ],
)
def test_a_udf_that_fails_or_gives_the_wrong_thing_fails_the_query(spark, function, words):
    with pytest.raises(Error, match=words):
        spark.range(3).select(function("id")).collect()


def test_each_function_of_sql_is_there_and_hides_nothing_that_pyspark_does_not(spark):
    names = {}
    exec("from lakeload.spark.functions import *", names)
    assert {"lcase", "regexp_count", "sinh"} <= names.keys()
    assert not {"int", "len", "any", "map", "float", "date", "random"} & names.keys()
    total = F.aggregate(F.array(F.lit(1), "id"), F.lit(0).cast("long"), lambda sum_, n: sum_ + n)
    assert spark.range(2, 3).select(total, F.regexp_count(F.lit("aa"), F.lit("a"))).first() == (3, 2)


def test_replace_offset_ids_and_global_views(spark):
    frame = spark.createDataFrame([("a", 1), ("b", 2), (None, 1)], "s string, n int")
    assert frame.replace({"a": "b", "b": None}).replace([1], [9.0]).collect() == [("b", 9), (None, 2), (None, 9)]
    assert frame.orderBy(F.desc_nulls_first("s")).offset(1).select("s").collect() == [("b",), ("a",)]
    assert sorted(row[0] for row in frame.select(F.monotonically_increasing_id()).collect()) == [0, 1, 2]
    frame.createOrReplaceGlobalTempView("v")
    spark.range(1).createOrReplaceTempView("v")
    assert (spark.table("global_temp.v").count(), spark.table("v").count()) == (3, 1)


def test_a_table_is_built_and_optimized(spark):
    builder = DeltaTable.createIfNotExists(spark).tableName("t").addColumn("id", "int", nullable=False, comment="it's")
    table = builder.addColumn("day", types.StringType()).partitionedBy("day").property("owner's", "me").execute()
    spark.sql("INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'a')")
    assert table.optimize().where("day = 'a'").executeCompaction().first().metrics.numFilesRemoved == 2
    assert table.detail().first().properties == {"owner's": "me"}


def test_a_missing_folder_is_an_error_that_notebooks_recognise(spark):
    with pytest.raises(FileNotFoundError, match=r"java\.io\.FileNotFoundException"):
        dbutils.fs.ls("nowhere")
