"""`lakeload run` on notebooks and scripts, and `lakeload check`."""

import json
import os
import subprocess

import pytest
from conftest import PROGRAM, WITH_PYTHON
from waiting import eventually


def exported(lakeload, name, *cells):
    """As Databricks does it: a cell that starts with `%` is a comment."""
    mark = "--" if name.endswith(".sql") else "#"
    hidden = [
        "\n".join(f"{mark} MAGIC {line}" for line in cell.split("\n")) if cell[0] == "%" else cell for cell in cells
    ]
    lakeload.write(
        name, f"{mark} Databricks notebook source\n" + f"\n\n{mark} COMMAND ----------\n\n".join(hidden) + "\n"
    )


def test_a_sql_notebook_runs_without_python(lakeload):
    exported(lakeload, "lib/set up.sql", "CREATE TABLE ${name} (day STRING)")
    exported(
        lakeload,
        "n.sql",
        "%md\n# It's text;",
        '%run "./lib/set up" $name="t"',
        "INSERT INTO t VALUES (:day)",
        "SELECT * FROM t",
    )
    shown = lakeload.printed("run", "n.sql", "--param", "day=it's", "--format", "jsonl", LAKELOAD_PYTHON="/nowhere")
    assert json.loads(shown.splitlines()[-1]) == {"day": "it's"}
    exported(lakeload, "n.sql", "SELECT 1", "SELECT\n  nothing")
    assert "At line 7" in lakeload.printed("run", "n.sql", status=1)


def test_a_python_notebook_with_each_kind_of_cell(lakeload):
    lakeload.write("dbfs/mnt/raw/a.csv", "id,name\n1,ann\n")
    lakeload.write("helpers.py", "from pyspark.sql import functions\nloud = functions.upper\n")
    exported(lakeload, "config.py", "dbutils.widgets.text('table', 'other')\nsource = 'dbfs:/mnt/raw'")
    exported(
        lakeload,
        "n.py",
        "%pip install nothing",
        "%run ./config",
        """from pyspark.sql.functions import *
from delta.tables import DeltaTable
from helpers import loud
(spark.readStream.format("cloudFiles").option("cloudFiles.format", "csv").load(source)
    .select("id", loud("name").alias("name"))
    .writeStream.option("checkpointLocation", "/mnt/checkpoint").option("path", "/mnt/people")
    .trigger(availableNow=True).toTable(dbutils.widgets.get("table")).awaitTermination())""",
        "%sql\nSELECT name, :table AS own FROM ${table}",
        "print('first', _sqldf.first(), int('7'), DeltaTable.forPath(spark, '/mnt/people').history().count() > 0)",
        "%fs cp -r /mnt/raw dbfs:/copy",
        "%fs ls /dbfs/copy",
        "%sh echo from-$((1 + 1))",
        "dbutils.notebook.exit('done')",
        "raise ValueError",
    )
    shown = lakeload.printed("run", "n.py", "--param", "table=people", "--mount", f"dbfs:/={lakeload.folder}/dbfs")
    for words in (
        "first Row(name='ANN', own='people') 7 True",
        "copy/a.csv",
        "from-2",
        "exited: done",
        "%pip at line 2",
    ):
        assert words in shown
    assert lakeload.location("people") == lakeload.folder / "dbfs/mnt/people"


def test_a_jupyter_notebook_runs_another_and_gets_its_value(lakeload):
    lakeload.write(
        "child.py", "dbutils.jobs.taskValues.set('n', [1])\ndbutils.notebook.exit(dbutils.widgets.get('x') * 2)"
    )
    cells = [
        "%%sql\nCREATE TABLE t AS SELECT 1 AS n",
        "print(dbutils.notebook.run('child', 60, {'x': 'ab'}), spark.table('t').count())",
    ]
    cells.append("print(dbutils.jobs.taskValues.get('task', 'n'), dbutils.widgets.getAll())")
    lakeload.write("n.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": [cell]} for cell in cells]}))
    assert lakeload.printed("run", "n.ipynb") == "abab 1\n[1] {}\n"


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("%scala\nval a = 1", "%scala"),
        ("%run ./n", "inside itself"),
        ("%run ./none", "finds no notebook"),
        ("x = 1\n1 / 0", "n.py, line 7: ZeroDivisionError"),
        ("%sql SELECT * FROM none", "TABLE_OR_VIEW_NOT_FOUND"),
        ("%fs mount a b", "%fs mount"),
        ("%sh -e\nfalse", "CalledProcessError"),
        ("spark.read.csv('dbfs:/raw')", "--mount"),
        ("import pyspark.ml", "pyspark.ml"),
    ],
)
def test_what_cannot_run_fails_by_name(lakeload, cell, words):
    exported(lakeload, "n.py", "pass", cell)
    assert words in lakeload.printed("run", "n.py", status=1)


def test_a_failed_script_is_retried_in_a_new_process(lakeload):
    lakeload.write("n.py", "import os\nis_first = not os.path.exists('mark')\nopen('mark', 'w')\nassert not is_first")
    assert "Retry 1 of 1" in lakeload.printed("run", "n.py", "--retries", "1")


def test_a_secret_is_redacted_in_prints_results_and_errors(lakeload):
    lakeload.write(
        "n.py",
        """key = dbutils.secrets.get("my-scope", "key")
print(key, [key], dbutils.secrets.list("my-scope"), len(key))
display(spark.createDataFrame([(key,)]))
raise ValueError(key)""",
    )
    shown = lakeload.printed("run", "n.py", status=1, LAKELOAD_SECRET_MY_SCOPE__KEY="hunter2\\s")
    assert ("hunter2" in shown, shown.count("[REDACTED]"), "key='key')] 9" in shown) == (False, 4, True)


def test_a_stream_without_an_end_keeps_the_run_going_until_it_is_stopped(lakeload):
    lakeload.write("in/a.json", '{"id": 1}\n')
    lakeload.write(
        "n.py", "spark.readStream.json('in', 'id INT').writeStream.option('checkpointLocation', 'c').toTable('t')"
    )
    command = [PROGRAM, "--warehouse", lakeload.warehouse, "run", "n.py"]
    with subprocess.Popen(command, cwd=lakeload.folder, env=os.environ | WITH_PYTHON) as process:
        try:
            eventually(lambda: "1" in lakeload.run("SELECT * FROM t").stdout)
            lakeload.write("in/b.json", '{"id": 2}\n')
            eventually(lambda: len(lakeload.rows("SELECT * FROM t")) == 2)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_longest_mount_counts_and_local_paths_stay(lakeload):
    for folder in ("all/mnt/raw", "all/mnt/rawer", "own", "local"):
        lakeload.write(f"{folder}/a.json", json.dumps({"at": folder}))
    mounts = ["--mount", "/mnt/raw=own", "--mount", "dbfs:/=all/"]
    for path, folder in [
        ("dbfs:/mnt/raw/", "own"),
        ("/mnt/rawer", "all/mnt/rawer"),
        (lakeload.folder / "local", "local"),
    ]:
        assert lakeload.sql(f"SELECT at FROM read_files('{path}')", *mounts) == [{"at": folder}]


def test_check_lists_what_is_lacking_by_file_and_line_and_runs_nothing(lakeload):
    exported(
        lakeload,
        "p/a.sql",
        "CREATE TABLE ${t} AS SELECT :p AS a LIMIT ${n}; CREATE TABLE ${a}_b.c (${more}) TBLPROPERTIES (${each})",
        "SELECT 1,\n  ai_query('m', 'x');\nCALL p()",
    )
    exported(
        lakeload,
        "p/deep/b.py",
        "import pyspark.sql.functions as F\nfrom pyspark.ml import Pipeline\nimport pandas\nopen('ran', 'w')",
        "F.upper(F.session_window('a'))\ndf.pandas_api\ndbutils.fs.updateMount(dbutils.fs.ls('a'), spark.conf)",
        "spark.read.format('jdbc')\nspark.sql(f'SELECT {a} FROM t {b}')\nspark.sql('SELEC 1')",
        "%r\nx <- 1",
    )
    shown = lakeload.printed("check", "p", status=1).replace(f"{lakeload.folder}/p/", "").splitlines()
    expected = ["a.sql:7: Lakeload lacks the function ai_query", "a.sql:8: ", "deep/b.py:3: Lakeload lacks pyspark.ml"]
    expected += [
        "deep/b.py:9: Lakeload lacks F.session_window",
        "deep/b.py:10: Lakeload lacks pandas_api",
        "deep/b.py:11: Lakeload lacks dbutils.fs.updateMount",
    ]
    expected += ["deep/b.py:15: Lakeload lacks the format jdbc", "deep/b.py:17: ", "deep/b.py:21: Lakeload lacks %r"]
    assert [line[: len(start)] for line, start in zip(shown, expected, strict=True)] == expected
    assert not (lakeload.folder / "ran").exists()
    assert not lakeload.warehouse.exists()
    assert "nothing" in lakeload.printed("check", lakeload.write("fine.py", "display(spark.range(1))"))


def test_a_scripts_own_mount_and_shell_lines(lakeload):
    lakeload.write("raw/a.json", '{"n": 7}')
    lines = [
        "%pip install nothing",
        "!echo hello > said",
        "dbutils.fs.mount('wasbs://c@a', '/mnt/raw', extra_configs={})",
    ]
    lines += ["print([m.mountPoint for m in dbutils.fs.mounts()], spark.read.json('/mnt/raw').first().n)"]
    lakeload.write("job.py", "\n".join(["import os", *lines]))
    assert "--mount /mnt/raw=" in lakeload.printed("run", "job.py", status=1)
    assert "['/mnt/raw'] 7" in lakeload.printed("run", "job.py", "--mount", "/mnt/raw=raw")
    assert (lakeload.folder / "said").read_text() == "hello\n"


def test_the_code_after_a_magic_line_runs(lakeload):
    cells = ["%pip install a \\\n  b\n%matplotlib inline\nn = 41", "%%writefile helper.py\nONE = 1"]
    exported(lakeload, "n.py", *cells, "from helper import ONE\nprint(n + ONE)")
    assert "42" in lakeload.printed("run", "n.py").split()
    lakeload.write("pasted.sql", "%sql\nALTER SCHEMA default DISABLE PREDICTIVE OPTIMIZATION; SELECT 6 * 7")
    assert "42" in lakeload.printed("run", "pasted.sql").split()


def test_a_run_starts_in_the_given_schema(lakeload):
    lakeload.sql("CREATE CATALOG workspace")
    lakeload.write("n.py", "spark.range(2).write.saveAsTable('t')")
    lakeload.printed("run", "n.py", "--schema", "workspace.default")
    assert lakeload.rows("SELECT * FROM workspace.default.t") == [(0,), (1,)]
    assert "SCHEMA_NOT_FOUND" in lakeload.printed("run", "n.py", "--schema", "workspace.nothing", status=1)
