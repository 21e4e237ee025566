"""`lakeload pipeline run`, on SQL and on Python."""

import json
import os
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest
from conftest import PROGRAM, ROOT, WITH_PYTHON
from waiting import eventually

from lakeload import Error, connect

BRONZE = "CREATE OR REFRESH STREAMING TABLE bronze AS SELECT * FROM STREAM read_files('in', format => 'json');\n"
SILVER = "CREATE OR REFRESH STREAMING TABLE silver AS SELECT id, n FROM STREAM(LIVE.bronze);\n"
GOLD = "CREATE OR REFRESH MATERIALIZED VIEW gold AS SELECT sum(n) AS total FROM silver;\n"


def add(lakeload, *numbers):
    name = f"in/{len(list(lakeload.folder.glob('in/*')))}.json"
    lakeload.write(name, "".join(json.dumps({"id": abs(n), "n": n}) + "\n" for n in numbers))


def tables(lakeload):
    return [row["tableName"] for row in lakeload.sql("SHOW TABLES")]


@pytest.fixture(autouse=True)
def first_file(lakeload):
    add(lakeload, 1, 2)


def test_the_example_builds_a_history_and_takes_a_correction(lakeload):
    shutil.copytree(ROOT / "examples/pipeline", lakeload.folder / "p")
    shown = lakeload.pipeline("p/prices.sql", "--var", "vendor=p/vendor")
    assert "prices: 5 rows written, 1 rejected, 1 failed has_price" in shown
    assert lakeload.rows("SELECT * FROM stock_value") == [(3, Decimal("541.50"))]
    day = lakeload.folder / "p/vendor/day-1.csv"
    day.write_text(day.read_text().replace("95.00", "9.50"))
    lakeload.pipeline("p/prices.sql", "--var", "vendor=p/vendor")
    history = lakeload.rows("SELECT price, __START_AT, __END_AT FROM prices WHERE sku = 'A-100'")
    assert history == [(Decimal("9.50"), "2026-10-24", None)]


def test_tables_run_in_the_order_of_their_inputs_and_only_for_what_is_new(lakeload):
    lakeload.write("p/a.sql", GOLD + SILVER)
    lakeload.write("p/more/b.sql", BRONZE)
    assert [line.partition(":")[0] for line in lakeload.pipeline("p").splitlines()] == ["bronze", "silver", "gold", "p"]
    history = lakeload.sql("DESCRIBE HISTORY bronze; DESCRIBE HISTORY gold")
    assert "0 updated, 3 up to date" in lakeload.pipeline("p")
    assert lakeload.sql("DESCRIBE HISTORY bronze; DESCRIBE HISTORY gold") == history
    add(lakeload, 4)
    assert "gold: 1 row written from only the new ones" in lakeload.pipeline("p")
    assert (lakeload.rows("SELECT * FROM gold"), tables(lakeload)) == ([(7,)], ["bronze", "gold", "silver"])


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("CREATE MATERIALIZED VIEW a AS SELECT * FROM b; CREATE LIVE TABLE b AS SELECT * FROM a", "a reads b reads a"),
        ("CREATE MATERIALIZED VIEW a AS SELECT * FROM silvre", "Did you mean `silver`"),
        ("CREATE MATERIALIZED VIEW a AS SELECT totl FROM gold", "totl"),
        ("CREATE MATERIALIZED VIEW a (CONSTRAINT c EXPECT (idd > 0)) AS SELECT * FROM silver", "idd"),
        ("CREATE TEMPORARY VIEW unused AS SELECT * FROM nowhere", "nowhere"),
        ("CREATE MATERIALIZED VIEW gold AS SELECT 1 AS one", "has defined this name already"),
        ("CREATE STREAMING TABLE a", "no flow fills it"),
        ("CREATE STREAMING TABLE a AS SELECT * FROM silver", "reads no stream"),
        ("CREATE MATERIALIZED VIEW a AS SELECT * FROM STREAM(silver)", "Leave STREAM out"),
        ("CREATE FLOW f AS INSERT INTO slver BY NAME SELECT * FROM STREAM(bronze)", "Did you mean `silver`"),
        ("CREATE STREAMING TABLE a; APPLY CHANGES INTO a FROM STREAM(silver) KEYS (di) SEQUENCE BY n", "no column di"),
        ("APPLY CHANGES INTO silver FROM STREAM(bronze) KEYS (id) SEQUENCE BY n", "both AUTO CDC"),
        ("DELETE FROM silver", "only defines"),
        ("CREATE MATERIALIZED VIEW a AS SELECT ${unset}", "line 4"),
    ],
)
def test_a_fault_in_any_definition_is_found_before_anything_is_written(lakeload, more, words):
    lakeload.write("p.sql", BRONZE + SILVER + GOLD + more)
    assert words in lakeload.pipeline("p.sql", status=1)
    assert lakeload.sql("SHOW TABLES LIKE '__*|*'") == []


def test_a_dry_run_shows_the_graph_and_writes_nothing(lakeload):
    lakeload.write("p.sql", BRONZE + SILVER + GOLD)
    assert "silver: streaming table of 2 columns, from bronze" in lakeload.pipeline("p.sql", "--dry-run")
    assert lakeload.sql("SHOW TABLES LIKE '__*|*'") == []


def test_a_failure_is_retried_and_holds_up_only_what_depends_on_it(lakeload):
    strict = SILVER.replace("silver", "silver (CONSTRAINT positive EXPECT (n > 0) ON VIOLATION FAIL UPDATE)")
    lakeload.write("p.sql", BRONZE + strict + GOLD + "CREATE MATERIALIZED VIEW other AS SELECT n FROM bronze")
    lakeload.pipeline("p.sql")
    add(lakeload, -5)
    shown = lakeload.pipeline("p.sql", "--var", "pipelines.maxFlowRetryAttempts=1", status=1)
    assert all(words in shown for words in ("retry 1 of 1", "gold: skipped", "2 updated, 0 up to date, 1 failed"))
    assert (lakeload.rows("SELECT * FROM gold"), len(lakeload.rows("SELECT * FROM other"))) == ([(3,)], 3)
    errors = "SELECT event_type, origin.flow_name, error.error_class FROM event_log('p') WHERE level = 'ERROR'"
    failed = ("flow_progress", "silver", "EXPECTATION_VIOLATION")
    assert lakeload.rows(errors) == [failed, failed, ("update_progress", None, "EXPECTATION_VIOLATION")]


def test_tables_wait_for_a_folders_first_file(lakeload):
    (lakeload.folder / "in/0.json").unlink()
    lakeload.write("p.sql", BRONZE + SILVER + GOLD)
    assert "gold: waiting for the first rows of silver" in lakeload.pipeline("p.sql")
    add(lakeload, 5)
    lakeload.pipeline("p.sql")
    assert lakeload.rows("SELECT * FROM gold") == [(5,)]


def test_a_new_query_may_name_a_column_that_only_the_new_files_have(lakeload):
    lakeload.write("p.sql", BRONZE)
    lakeload.pipeline("p.sql")
    lakeload.write("in/new.json", '{"id": 3, "n": 3, "color": "red"}\n')
    lakeload.write("p.sql", BRONZE + "CREATE MATERIALIZED VIEW colors AS SELECT max(color) AS color FROM bronze")
    lakeload.pipeline("p.sql")
    assert lakeload.rows("SELECT * FROM colors") == [("red",)]


def test_selective_and_full_refreshes(lakeload):
    lakeload.write(
        "p.sql", BRONZE.replace(" AS ", " TBLPROPERTIES (pipelines.reset.allowed = false) AS ") + SILVER + GOLD
    )
    lakeload.pipeline("p.sql")
    (lakeload.folder / "in/0.json").unlink()
    lakeload.write("in/later.json", '{"id": 4, "n": 4}\n')
    lakeload.write("p.sql", (lakeload.folder / "p.sql").read_text().replace("id, n FROM", "id, n * 10 AS n FROM"))
    lakeload.pipeline("p.sql", "--refresh", "bronze,silver")
    assert lakeload.rows("SELECT n FROM silver; SELECT * FROM gold") == [(1,), (2,), (3,), (40,)]
    lakeload.pipeline("p.sql", "--full-refresh-all")
    assert lakeload.rows("SELECT * FROM gold") == [(70,)]
    assert "reset.allowed" in lakeload.pipeline("p.sql", "--full-refresh", "bronze", status=1)
    assert "Did you mean `gold`" in lakeload.pipeline("p.sql", "--refresh", "glod", status=1)


def test_views_and_private_tables_are_the_pipelines_own(lakeload):
    add(lakeload, -3)
    lakeload.sql("CREATE TABLE bronze AS SELECT 'not ours' AS n")
    lakeload.write(
        "p.sql",
        BRONZE.replace("STREAMING", "PRIVATE STREAMING")
        + """CREATE TEMPORARY STREAMING LIVE VIEW clean (CONSTRAINT positive EXPECT (n > 0) ON VIOLATION DROP ROW)
            AS SELECT id, n FROM STREAM(bronze);
        CREATE STREAMING TABLE silver AS SELECT clean.* FROM STREAM(LIVE.clean);
        CREATE LIVE VIEW doubled (twice) AS SELECT 2 * bronze.n FROM LIVE.bronze;
        CREATE MATERIALIZED VIEW gold AS SELECT sum(twice) AS total FROM LIVE.doubled;
        CREATE VIEW published AS SELECT total + 1 AS more FROM gold""",
    )
    lakeload.pipeline("p.sql")
    assert tables(lakeload) == ["bronze", "gold", "published", "silver"]
    assert lakeload.rows("SELECT n FROM silver; SELECT * FROM bronze") == [("not ours",), (1,), (2,)]
    assert lakeload.rows("REFRESH MATERIALIZED VIEW gold FULL; SELECT * FROM published") == [(1,)]
    [(details,)] = lakeload.rows("SELECT details FROM event_log(TABLE(gold)) WHERE origin.flow_name = 'clean'")
    counts = {"name": "positive", "dataset": "clean", "passed_records": 2, "failed_records": 1}
    assert json.loads(details)["flow_progress"]["data_quality"] == {"dropped_records": 1, "expectations": [counts]}


def test_a_table_whose_change_feed_is_read_records_it(lakeload):
    lakeload.write(
        "p.sql",
        BRONZE
        + """CREATE STREAMING TABLE latest; AUTO CDC INTO latest FROM STREAM(bronze) KEYS (id) SEQUENCE BY -n;
        CREATE STREAMING TABLE audit AS SELECT n, _change_type AS kind
        FROM STREAM(latest) WITH (readChangeFeed = true)""",
    )
    lakeload.pipeline("p.sql")
    add(lakeload, -1)
    lakeload.pipeline("p.sql")
    assert lakeload.rows("SELECT * FROM audit WHERE kind <> 'insert'") == [
        (-1, "update_postimage"),
        (1, "update_preimage"),
    ]


def test_a_specification_with_exported_notebooks(lakeload):
    lakeload.write(
        "p/spark-pipeline.yml",
        "name: Sales Feed\nstorage: file:///unused\ndatabase: sales\nconfiguration:\n  my.folder: in\n"
        "libraries:\n  - glob:\n      include: steps/**\n",
    )
    lakeload.write("p/unlisted.sql", "not SQL")
    cells = [
        "-- Databricks notebook source\n-- MAGIC %md\n-- MAGIC # It's a title; with ${marks}",
        "-- DBTITLE 1,Bronze\n" + BRONZE.replace("'in'", "'${my.folder}'").rstrip(";\n"),
        "SET least = '2'",
        "-- MAGIC %python\n-- MAGIC print(1)",
        "CREATE LIVE TABLE large AS SELECT n FROM LIVE.bronze WHERE n >= ${least}",
    ]
    lakeload.write("p/steps/a.sql", "\n\n-- COMMAND ----------\n\n".join(cells).replace("\n", "\r\n"))
    code = ["import dlt\n", "@dlt.table\n", "def counted(): return dlt.read('large').groupBy().count()"]
    notebook = {
        "metadata": {},
        "cells": [{"cell_type": "markdown", "source": "x"}, {"cell_type": "code", "source": code}],
    }
    lakeload.write("p/steps/deep/b.ipynb", json.dumps(notebook))
    assert lakeload.pipeline("p").count("does not run the %python cell") == 1
    assert lakeload.rows("SELECT * FROM sales.large; SELECT * FROM sales.counted") == [(1,), (2,)]
    assert lakeload.rows("SELECT DISTINCT origin.pipeline_name FROM event_log('Sales Feed')") == [("Sales Feed",)]
    lakeload.write("p/spark-pipeline.yml", "name: x\nlibrarys: []\n")
    assert "Did you mean `libraries`" in lakeload.pipeline("p/spark-pipeline.yml", status=1)


PYTHON = """
import dlt
from pyspark import pipelines as dp
from pyspark.sql import functions as F
from pyspark.sql.types import *

@dp.materialized_view(comment="It's ${gold}")
def gold():
    latest = dlt.read("latest")
    return latest.select([F.sum(name).alias(name) for name in latest.columns if name != "id"])

@dlt.expect_or_drop("not 2", "id <> 2")
@dlt.table(name="bronze", temporary=True)
@dlt.expect_all({"small": "n < 5"})
def anything():
    files = spark.readStream.format("cloudFiles").option("cloudFiles.format", "json")
    return files.option("cloudFiles.inferColumnTypes", True).load(spark.conf.get("folder"))

@dlt.view
def changes():
    frame = dlt.read_stream("bronze")
    return frame.withColumn("gone", frame.n < 0)

dlt.create_streaming_table("latest", schema=StructType([StructField("id", LongType()), StructField("n", LongType())]))
dlt.apply_changes(target="latest", source="changes", keys=["id"], sequence_by=F.struct("gone", "n"),
                  apply_as_deletes=F.expr("gone"), except_column_list=["gone", "_rescued_data"])

dp.create_streaming_table("all_ids")
for sign in (1, -1):
    @dp.append_flow(target="all_ids", name=f"sign_{sign}")
    def flow(sign=sign):
        return spark.sql(f"SELECT {sign} * id AS id FROM STREAM(LIVE.bronze)")

@dp.append_flow(target="all_ids", once=True)
def seed():
    return spark.createDataFrame([(0,)], "id long")
"""


def test_python_decorators_with_their_own_imports(lakeload):
    lakeload.write("p.py", PYTHON)
    assert "bronze: 1 row written, 1 rejected" in lakeload.pipeline("p.py", "--var", "folder=in")
    add(lakeload, -1, 7)
    lakeload.pipeline("p.py", "--var", "folder=in")
    assert lakeload.rows("SELECT * FROM gold") == [(7,)]
    assert [key for (key,) in lakeload.rows("SELECT * FROM all_ids")] == [-1, -1, -7, 0, 1, 1, 7]
    assert tables(lakeload) == ["all_ids", "gold", "latest"]


def test_the_real_packages_are_untouched_outside_a_run(lakeload, monkeypatch):
    import pyspark  # noqa: PLC0415

    monkeypatch.chdir(lakeload.folder)
    lines = []
    connect(lakeload.warehouse).run_pipeline(
        lakeload.write("p.py", PYTHON), configuration={"folder": "in"}, on_progress=lines.append
    )
    assert "4 updated" in lines[-1]
    assert sys.modules["pyspark"] is pyspark
    assert "lakeload" not in getattr(sys.modules.get("dlt"), "__name__", "")
    with pytest.raises(Error, match="SQL_CONF_NOT_FOUND.*p.py, line 17"):
        connect(lakeload.warehouse).run_pipeline("p.py")


def test_a_python_function_finds_the_snapshots(lakeload):
    lakeload.write(
        "p.py",
        """import dlt, os
def after(last):
    version = 0 if last is None else last + 1
    path = f"in/{version}.json"
    return (spark.read.json(path), version) if os.path.exists(path) else None
dlt.create_streaming_table("t")
dlt.create_auto_cdc_from_snapshot_flow("t", after, ["id"], stored_as_scd_type=2)
""",
    )
    add(lakeload, -1)
    lakeload.pipeline("p.py")
    assert "t: up to date" in lakeload.pipeline("p.py")
    add(lakeload, -1, 3)
    lakeload.pipeline("p.py")
    assert lakeload.rows("SELECT * FROM t") == [(1, -1, 1, None), (1, 1, 0, 1), (2, 2, 0, 1), (3, 3, 2, None)]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("@dlt.table\ndef a():\n    return 1 / 0", "p.py, line 4: ZeroDivisionError"),
        ("@dlt.table\ndef a():\n    pass", "must return a DataFrame"),
        ("@dlt.table\ndef a():\n    return dlt.read('a')", "cycle"),
        ("@dlt.table(row_filter='f')\ndef a():\n    return spark.range(1)", "row_filter"),
        ("dlt.create_sink('s', 'kafka')", "dlt.create_sink"),
        ("def (", "SyntaxError"),
    ],
)
def test_a_fault_in_python_is_named(lakeload, code, words):
    lakeload.write("p.py", f"import dlt\n{code}\n")
    shown = lakeload.pipeline("p.py", status=1)
    assert words in shown
    assert "Traceback" not in shown


@pytest.mark.parametrize("python", ["", "import dlt"])
def test_a_continuous_pipeline_follows_its_sources_until_it_is_stopped(lakeload, python):
    lakeload.write("p/a.sql", BRONZE + SILVER + GOLD.replace("AS total", "AS total, current_timestamp() AS at"))
    if python:
        lakeload.write("p/b.py", python)
    command = [PROGRAM, "--warehouse", lakeload.warehouse, "pipeline", "run", "p", "--continuous"]
    command += ["--var", "pipelines.trigger.interval=50 milliseconds"]
    with subprocess.Popen(
        command, env=os.environ | WITH_PYTHON, cwd=lakeload.folder, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            eventually(lambda: "3" in lakeload.run("--format", "csv", "SELECT total FROM gold").stdout)
            add(lakeload, 4)
            eventually(lambda: lakeload.rows("SELECT total FROM gold") == [(7,)])
        finally:
            process.terminate()
        assert process.stdout.read().count("gold: ") <= 3
    assert process.returncode == 0
