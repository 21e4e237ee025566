"""Widgets, keys, variables and SQL functions as notebooks and Python use them."""

NOTEBOOK = """-- Databricks notebook source
CREATE WIDGET TEXT day DEFAULT "monday";
CREATE WIDGET TEXT place DEFAULT "home";
CREATE WIDGET TEXT mood DEFAULT "calm"

-- COMMAND ----------

SET plan.text = ${day} at ${place};
SELECT '${plan.text}' || ', ' || :mood AS plan
"""


def test_widgets_last_from_cell_to_cell(lakeload):
    lakeload.write("sql.sql", NOTEBOOK)
    python_cell = "-- MAGIC %python\n-- MAGIC print('read', dbutils.widgets.get('place'), spark.conf.get('plan.text'))"
    lakeload.write("mixed.sql", f"{NOTEBOOK}\n-- COMMAND ----------\n\n{python_cell}\n")
    for name in ("sql.sql", "mixed.sql"):
        printed = lakeload.printed("run", name, "--param", "day=friday", LAKELOAD_WIDGET_MOOD="glad")
        assert "friday at home, glad" in printed
    assert "read home friday at home" in printed


def test_data_frames_and_streams_see_what_the_session_has_defined(spark):
    spark.sql("SET source.table = numbers")
    spark.sql("DECLARE step = 10")
    spark.sql("DECLARE target = 'scaled'")
    spark.sql("CREATE TEMPORARY FUNCTION scale(x BIGINT) RETURN x * step")
    spark.sql("CREATE TABLE ${source.table} AS SELECT * FROM range(3)")
    assert spark.sql("SELECT * FROM ${source.table}").selectExpr("sum(scale(id))").first()[0] == 30
    stream = spark.readStream.table("numbers").selectExpr("scale(id) AS id").writeStream
    stream.option("checkpointLocation", "checkpoint").trigger(availableNow=True).toTable("scaled").awaitTermination()
    assert [row.id for row in spark.sql("SELECT * FROM IDENTIFIER(target)").orderBy("id").collect()] == [0, 10, 20]
    assert spark.sql("EXECUTE IMMEDIATE 'SELECT ? + 1' USING step").first()[0] == 11
