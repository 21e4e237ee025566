"""The DataFrame programs that PySpark and lakeload.spark must answer alike. Each line of programs.txt is one."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
ANSWERS = FOLDER / "program_answers.jsonl"
FRAMES = {
    "emp": (
        "id INT, name STRING, dept INT, pay DECIMAL(8,2), hired DATE, tags ARRAY<STRING>, score DOUBLE",
        [
            (1, "Ann", 10, Decimal("1200.50"), datetime.date(2020, 1, 15), ["a", "b"], 1.5),
            (2, "Bob", 10, Decimal("900.00"), datetime.date(2021, 6, 30), ["b"], None),
            (3, " cy ", 20, Decimal("900.00"), None, [], 4.0),
            (4, "Di", 20, None, datetime.date(2021, 7, 2), None, -2.25),
            (5, None, None, Decimal("50.25"), datetime.date(2024, 2, 29), ["c", None], 0.0),
        ],
    ),
    "dept": ("dept INT, title STRING", [(10, "Ops"), (20, "Dev"), (30, "Law"), (None, "None")]),
    "raw": (
        "id LONG, body STRING, at STRING, amount STRING, line STRING",
        [
            (1, '{"user":{"id":7,"mail":"a@x.org"},"items":[1,2]}', "2026-03-08 01:30:00", "$1,200.50", "a,1,x"),
            (2, '{"user":{"id":8},"items":[]}', "2026-11-01 23:59:59", "$12.00", "b,2,"),
            (3, None, None, None, None),
        ],
    ),
    "nest": (
        "id INT, who STRUCT<name: STRING, home: STRUCT<city: STRING, zip: INT>>, attrs MAP<STRING, INT>, "
        "lines ARRAY<STRUCT<sku: STRING, n: INT>>",
        [
            (1, ("Ann", ("Oslo", 150)), {"a": 1, "b": 2}, [("x", 2), ("y", 1)]),
            (2, ("Bob", None), {}, []),
            (3, None, None, None),
        ],
    ),
}


def read_programs():
    lines = (FOLDER / "programs.txt").read_text(encoding="utf-8").split("\n")
    return [line for line in lines if line and not line.startswith("#")]


def names_for(spark, functions, types, window):
    frames = {name: spark.createDataFrame(rows, schema) for name, (schema, rows) in FRAMES.items()}
    return {
        "spark": spark,
        "F": functions,
        "col": functions.col,
        "lit": functions.lit,
        "T": types,
        "W": window,
        **frames,
    }


def answer(program, names):
    """A frame's columns and rows, the text of any other value, or its error."""
    try:
        result = eval(program, dict(names))
        if type(result).__name__ != "DataFrame":
            return repr(result)
        texts = result.toDF(*(f"c{i}" for i in range(len(result.columns))))
        rows = [list(row) for row in texts.selectExpr(*(f"string({name})" for name in texts.columns)).collect()]
        is_ordered = ".orderBy(" in program and ".over(" not in program
        return {
            "columns": [f"{name} {kind}" for name, kind in result.dtypes],
            "rows": rows if is_ordered else sorted(rows, key=str),
        }
    except Exception as error:
        return {"error": str(error).partition("\n")[0][:200]}


def read_answers():
    return dict(map(json.loads, ANSWERS.read_text(encoding="utf-8").split("\n")[:-1]))
