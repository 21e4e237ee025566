"""lakeload.spark on batches."""

import datetime as dt
import functools
import gc
import operator
import re
from decimal import Decimal

import deltalake
import polars
import pyarrow
import pytest
from conftest import ROOT

from lakeload.errors import AnalysisException, Error
from lakeload.spark import DeltaTable, Row, Window, dbutils, pipelines
from lakeload.spark import functions as F
from lakeload.spark import types as T


@pytest.fixture
def people(spark):
    return spark.createDataFrame([(1, "Ann", 30), (2, "Bo", None), (3, "Cy", 30)], "id INT, name STRING, age INT")


def rows(frame):
    return sorted(frame.collect(), key=repr)


def test_columns_change_without_knowing_the_others(people):
    frame = (
        people.withColumn("ID", F.col("id") * 10)
        .withColumns({"adult": people.age >= 18, "age": F.lit(0)})
        .filter("id > 10 -- not Ann")
        .withColumnRenamed("name", "who")
        .withColumnRenamed("absent", "x")
        .drop("age", "absent")
    )
    assert frame.dtypes == [("ID", "int"), ("who", "string"), ("adult", "boolean")]
    assert rows(frame) == [(20, "Bo", None), (30, "Cy", True)]


def test_a_volatile_column_is_drawn_once(spark):
    frame = spark.range(50).withColumn("a", F.expr("uuid()")).withColumn("b", F.col("a"))
    assert all(row.a == row.b for row in frame.collect())


def test_long_chains(spark):
    frame = spark.range(2)
    for n in range(150):
        frame = frame.withColumn("id", F.col("id") + F.col("id") - F.col("id") + 1).withColumn(f"c{n}", F.lit(n))
    assert rows(frame.select("id", "c149")) == [(150, 149), (151, 149)]
    assert (
        spark.range(900).filter(functools.reduce(operator.or_, [F.col("id") == n for n in range(500)])).count() == 500
    )
    assert functools.reduce(lambda a, b: a.union(b), [spark.range(1)] * 200).count() == 200
    wide = functools.reduce(lambda left, n: left.withColumn(f"c{n}", F.col("id") + n), range(900), spark.range(1))
    assert wide.first() == (0, *range(900))
    for _ in range(1000):
        frame = frame.withColumn("id", F.lit(1))
    with pytest.raises(Error, match="STATEMENT_TOO_COMPLEX"):
        frame.count()


def test_names_and_values_stay_text(spark):
    name, text = "a`; DROP TABLE t --'.b", "'); DROP TABLE t; -- ${x} \\"
    frame = spark.createDataFrame([(text,)], [name]).withColumn("c d", F.lit(text)).withColumnRenamed("c d", text[:5])
    assert frame.filter(frame[0] == text).first().asDict() == {name: text, text[:5]: text}
    assert frame.drop(name).columns == [text[:5]]


def test_expressions(people):
    name = F.col("name")
    expected = [
        (F.when(people.age.isNull(), "none").when(people.age > 40, "old").otherwise("young"), "young"),
        (F.concat_ws("-", "name", F.lit("x")), "Ann-x"),
        (F.regexp_replace("name", r"n+", "$0'"), "Ann'"),
        (F.split(name, "n")[0], "A"),
        (F.struct(name.alias("n"), "id").n, "Ann"),
        (F.struct("name", people.id), Row(name="Ann", id=1)),
        (F.create_map(F.lit("k"), "id")["k"], 1),
        (F.to_date(F.lit("24/10/2026"), format="dd/MM/yyyy"), dt.date(2026, 10, 24)),
        (F.from_json(F.lit('{"a b": [1]}'), T.StructType().add("a b", "array<int>")), Row([1])),
        (F.transform(F.array("id", "age"), lambda x: x - -1), [2, 31]),
        (people.age.cast(T.DecimalType(4, 1)), Decimal("30.0")),
        (name.isin("Ann", "Bo") & ~name.startswith("B") & people.id.between(0, 1), True),
        (F.trim(F.lit(" a ")), "a"),
        (F.expr("id + 1 AS next"), 2),
        (F.lag("id", 1, -1).over(Window.orderBy(F.desc("id"))), -1),
        (F.sum("id").over(Window.partitionBy("age").orderBy("id").rowsBetween(Window.unboundedPreceding, 0)), 1),
    ]
    assert people.filter(people.id == 1).select([column for column, _ in expected]).first() == tuple(
        value for _, value in expected
    )


def test_each_function_is_one_of_the_engines():
    known = set(re.findall(r"`(\w+)`", (ROOT / "docs/functions.md").read_text()))
    used = re.findall(r'= _(?!ordering)\w+\(\s*"(\w+)"', (ROOT / "python/lakeload/spark/functions.py").read_text())
    assert len(used) > 50
    assert {"bit_count", "current_schema", "try_divide"} <= set(dir(F))
    assert set(used) - known == {"input_file_name"}


def test_groups_orders_and_sets(people):
    groups = people.groupBy("age").agg(F.count("*").alias("n"), F.max("name"), F.countDistinct("id"))
    assert groups.columns[:3] == ["age", "n", "max(name)"]
    assert groups.orderBy(F.desc("n")).collect() == [(30, 2, "Cy", 2), (None, 1, "Bo", 1)]
    assert people.agg({"id": "sum"}).first()["sum(id)"] == 6
    assert people.orderBy("id", ascending=False).select("name").limit(2).collect() == [("Cy",), ("Bo",)]
    assert rows(people.orderBy(F.desc("id")).dropDuplicates(["age"]).select("id")) == [(2,), (3,)]
    assert people.select("name").orderBy(F.desc("id")).first() == ("Cy",)
    assert people.groupBy("age").count().orderBy(F.sum("id")).limit(2).limit(1).collect() == [(None, 1)]
    assert people.select("age").distinct().count() == 2
    other = people.limit(1).select(F.lit("x").alias("note"), F.lit(9).alias("ID"))
    assert rows(people.unionByName(other, allowMissingColumns=True))[-1] == (9, None, None, "x")
    assert people.na.drop().count() == 2
    assert people.fillna(0).filter("id = 2").first() == (2, "Bo", 0)


def test_joins_tell_their_sides_apart(spark, people):
    pets = spark.createDataFrame([(1, "Rex"), (4, "Tom")], ["id", "name"])
    joined = people.join(pets, people.id == pets.id, "left").filter(pets.name.isNotNull())
    assert joined.drop(pets.id).withColumn("x", F.lit(0)).select(people.name, pets["name"], "id").collect() == [
        ("Ann", "Rex", 1)
    ]
    aliased = people.alias("a").filter("age = 30").join(pets.alias("b"), "id").join(pets.alias("c"), "id")
    assert aliased.select("a.name", "b.name", "c.*").collect() == [("Ann", "Rex", 1, "Rex")]
    both = people.join(pets.drop("name"), "id")
    assert both.join(pets, both.id == pets.id).select(pets.name).collect() == [("Rex",)]
    assert rows(people.join(pets, ["id"], "left_anti").select("id")) == [(2,), (3,)]
    with pytest.raises(AnalysisException, match="AMBIGUOUS_REFERENCE"):
        people.join(people, people.id == people.id).count()


def test_rows_from_python(spark):
    row = Row(b=b"\xff", d=dt.date(2026, 1, 2), t=dt.datetime(2026, 7, 1, 3), s=Row(a=[1.5], m={"k": Decimal(2)}))
    spark.conf.set("spark.sql.session.timeZone", "+02:00")
    frame = spark.createDataFrame([row, Row(b=None, d=None, t=None, s=None)])
    assert frame.collect() == [row, (None,) * 4]
    assert frame.selectExpr("string(t)").first() == ("2026-07-01 03:00:00",)
    assert T.StructType.fromJson(frame.schema.jsonValue()) == frame.schema
    assert spark.createDataFrame([{"b": 1}, {"a": "x"}]).collect() == [(1, None), (None, "x")]
    assert spark.createDataFrame(range(5000), "int").agg(F.sum("value")).first() == (12497500,)
    assert spark.createDataFrame([], "a INT").isEmpty()
    for data, schema in [
        ([(300,)], "a TINYINT"),
        ([(1.5,)], "a INT"),
        ([("1",)], "a INT"),
        ([(2**70,)], None),
        ([(None,)], "a INT NOT NULL"),
        ([(1, 2)], "a INT"),
        ([(1,), ("x",)], None),
        ([(object(),)], None),
    ]:
        with pytest.raises(Error):
            spark.createDataFrame(data, schema)


def test_rows_from_arrow(spark):
    data = {"s": ["a", None], "l": [["x"], []], "n": [None, None], "t": [dt.datetime(2026, 1, 2), None]}
    frame = polars.DataFrame(data).with_columns(
        c=polars.col("s").cast(polars.Categorical), u=polars.lit(7, polars.UInt8)
    )
    assert spark.createDataFrame(frame).filter("u = 7").collect() == frame.rows()
    pandas = spark.createDataFrame(frame).select("s", "t").toPandas()
    assert spark.createDataFrame(pandas).collect() == frame.select("s", "t").rows()
    assert spark.createDataFrame(pyarrow.table({"a": [1.0, None]}), "b INT").collect() == [(1,), (None,)]
    with pytest.raises(Error, match="1.5"):
        spark.createDataFrame(pyarrow.table({"a": [1.5]}), "b INT")
    sliced = pyarrow.table({"a": range(100000), "b": [{"c": str(n)} for n in range(100000)]}).slice(3)
    assert spark.createDataFrame(sliced).filter("a >= 0").toArrow().equals(sliced)
    with pytest.raises(Error, match="INVALID_ARROW_DATA.*lose data"):
        spark.createDataFrame(pyarrow.table({"t": pyarrow.array([1], pyarrow.timestamp("ns"))}))


def test_sql_views_and_the_catalog(spark):
    spark.createDataFrame([(1,), (2,)], ["a"]).createOrReplaceTempView("v")
    gc.collect()
    spark.conf.set("my.view", "v")
    assert spark.sql("SELECT a FROM ${my.view} WHERE a > :a; -- end", {"a": 1}).collect() == [(2,)]
    assert spark.sql("SELECT count(*) FROM {rows} WHERE a < {n}", rows=spark.table("v"), n=2).first() == (1,)
    assert spark.sql("CREATE TABLE t AS TABLE v").collect() == []
    assert spark.sql("SHOW TABLES").filter("NOT isTemporary").select("tableName").collect() == [("t",)]
    assert [spark.catalog.tableExists(name) for name in ("main.default.t", "v", "u", "a.b.c")] == [
        True,
        True,
        False,
        False,
    ]
    assert (spark.catalog.currentDatabase(), spark.catalog.dropTempView("v"), spark.catalog.dropTempView("t")) == (
        "default",
        True,
        False,
    )
    for missing in (lambda: spark.table("v"), lambda: spark.sql("TABLE v"), lambda: spark.read.csv("none")):
        with pytest.raises(AnalysisException, match="NOT_FOUND"):
            missing()


def test_show_and_print_schema(spark, capsys):
    frame = spark.sql("SELECT id, array(repeat('x', 30)) AS a, X'0AFF' AS b, int(NULL) AS n FROM range(2)")
    frame.show(1)
    frame.select("id", "a").printSchema()
    assert capsys.readouterr().out.splitlines()[:11] == [
        "+---+--------------------+-------+----+",
        "| id|                   a|      b|   n|",
        "+---+--------------------+-------+----+",
        "|  0|[xxxxxxxxxxxxxxxx...|[0A FF]|NULL|",
        "+---+--------------------+-------+----+",
        "only showing top 1 row",
        "root",
        " |-- id: long (nullable = true)",
        " |-- a: array (nullable = true)",
        " |    |-- element: string (containsNull = true)",
        "",
    ]


def test_reading_files_keeps_their_metadata_in_reach(spark):
    dbutils.fs.put("in/a.csv", "id,zip\n1,007\n")
    assert spark.read.csv("in").collect() == [Row(_c0="id", _c1="zip"), Row(_c0="1", _c1="007")]
    frame = spark.read.option("HEADER", True).csv("in", inferSchema=True)
    frame = frame.withColumn("x", F.lit(1)).filter("id = 1").select("*").drop("x").select("zip", "id").alias("f")
    assert frame.select("*", "_metadata.file_name", F.input_file_name().endswith("/in/a.csv")).collect() == [
        ("007", 1, "a.csv", True)
    ]
    schema = T.StructType([T.StructField("id", T.LongType(), False)])
    assert spark.read.format("csv").schema(schema).option("header", "true").load("in").collect() == [(1,)]


def test_each_write_is_one_commit(spark, people):
    def written(writer):
        writer.saveAsTable("t")
        table = deltalake.DeltaTable(spark.sql("DESCRIBE DETAIL t").first().location)
        assert table.to_pyarrow_table().num_rows == spark.table("t").count()
        return table.version(), spark.table("t").count(), " ".join(spark.table("t").columns)

    noted = people.select("age", "id", F.lit("x").alias("note"))
    assert written(people.write.mode("append").partitionBy("age")) == (0, 3, "id name age")
    assert written(people.write.mode("ignore")) == (0, 3, "id name age")
    assert written(noted.write.mode("append").option("mergeSchema", True)) == (1, 6, "id name age note")
    replacing = noted.filter("id = 1").withColumn("more", F.lit(1)).write.mode("overwrite")
    assert written(replacing.options(replaceWhere="id = 1", mergeSchema=True)) == (2, 5, "id name age note more")
    dynamic = people.filter("id = 2").write.mode("overwrite").option("partitionOverwriteMode", "dynamic")
    assert written(dynamic)[:2] == (3, 4)
    assert written(spark.table("t").limit(1).write.mode("overwrite"))[:2] == (4, 1)
    assert written(noted.write.mode("overwrite").option("overwriteSchema", "true")) == (5, 3, "age id note")
    people.select("age", "id", "name").write.insertInto("t")
    for writer, name in [
        (noted.write, "ALREADY_EXISTS"),
        (people.write.mode("append"), "mergeSchema"),
        (noted.withColumn("id", F.lit(1.5)).write.mode("append"), "DELTA_FAILED_TO_MERGE_FIELDS"),
        (noted.write.mode("append").partitionBy("id"), "DELTA_METADATA_MISMATCH"),
        (noted.write.mode("append").option("txnAppId", "a"), "txnAppId"),
    ]:
        with pytest.raises(AnalysisException, match=name):
            writer.saveAsTable("t")
    assert (spark.table("t").count(), spark.read.option("versionAsOf", 0).table("t").count()) == (6, 3)


def test_tables_by_path_and_merge(spark, people):
    assert not DeltaTable.isDeltaTable(spark, "lake")
    people.write.format("delta").save("lake")
    people.limit(0).write.mode("append").option("path", "lake").saveAsTable("t")
    news = spark.createDataFrame([(1, "new"), (4, "newer")], "id INT, note STRING")
    table = DeltaTable.forPath(spark, "lake").alias("t")
    merge = table.merge(news, F.col("t.id") == news.id).withSchemaEvolution()
    merge.whenMatchedUpdateAll().whenNotMatchedInsertAll().whenNotMatchedBySourceDelete("t.age IS NULL").execute()
    table.update("id = 3", {"name": F.lit("Di"), "age": "age + 1"})
    assert rows(spark.table("t")) == [(1, "Ann", 30, "new"), (3, "Di", 31, None), (4, None, None, "newer")]
    assert spark.read.load("lake").count() == table.history().count() == 3


def test_dbutils(spark, tmp_path, monkeypatch):
    spark.sql("CREATE VOLUME v")
    fs, volume = dbutils.fs, "/Volumes/main/default/v"
    assert fs.put(f"{volume}/a/x.txt", "é") and fs.cp(f"dbfs:{volume}/a", "out", True) and fs.mv("out/x.txt", volume)
    assert [(file.name, file.isDir()) for file in fs.ls(volume)] == [("a/", True), ("x.txt", False)]
    assert fs.head(f"{volume}/x.txt") == "é"
    with pytest.raises(FileExistsError):
        fs.put(f"{volume}/x.txt", "")
    (tmp_path / "link").symlink_to(tmp_path / "out")
    assert [fs.rm("link", True), fs.rm("link"), fs.rm(volume, True), fs.ls(volume)] == [True, False, True, []]
    assert (tmp_path / "out").is_dir()
    dbutils.widgets.text("day", "monday")
    assert dbutils.widgets.get("day") == "monday"
    monkeypatch.setenv("LAKELOAD_WIDGET_DAY", "friday")
    assert dbutils.widgets.get("day") == "friday"


def test_what_is_lacking_is_named(spark, people):
    for use, name in [
        (lambda: F.udtf, "functions.udtf"),
        (lambda: F.session_window, "functions.session_window"),
        (lambda: pipelines.create_sink, "create_sink"),
        (lambda: people.rdd.reduceByKey, "RDD.reduceByKey"),
        (people.id.outer, "method outer"),
        (lambda: spark.sparkContext.textFile, "SparkContext.textFile"),
        (lambda: people.write.format("avro").save("x"), "avro"),
        (lambda: spark.conf.set("spark.sql.caseSensitive", True), "caseSensitive"),
        (lambda: dbutils.credentials, "dbutils.credentials"),
    ]:
        with pytest.raises(Error, match=name):
            use()


def test_python_and_sql_share_their_keys(spark, caplog):
    spark.sql("SET report.day = 1")
    spark.conf.set("report.day", 2)
    assert spark.sql("SELECT ${report.day}").first()[0] == 2
    spark.sql("SET report.day = 3; SET spark.sql.autoBroadcastJoinThreshold = -1")
    assert (spark.conf.get("report.day"), spark.sql("SELECT ${report.day}").first()[0]) == ("3", 3)
    spark.conf.set("db.password", "it's")
    assert spark.conf.get("db.password") == "it's"
    spark.conf.set("fs.azure.account.key.a.dfs.core.windows.net", "hunter2")
    assert "no effect" in caplog.text
    assert "hunter2" not in caplog.text + str(spark.conf.getAll)
