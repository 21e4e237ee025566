"""For the time of a run, the imports of PySpark and of Databricks give Lakeload's modules."""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import lakeload.spark
from lakeload import errors
from lakeload.spark import (
    SparkSession,
    column,
    dataframe,
    dbutils,
    delta,
    functions,
    pipelines,
    streaming,
    types,
    window,
)

_ROOTS = ("pyspark", "dlt", "delta")


def notebook_globals(spark: SparkSession) -> dict[str, Any]:
    return {
        "spark": spark,
        "dbutils": dbutils,
        "display": lakeload.spark.display,
        "displayHTML": lambda html: None,
        "table": spark.table,
        "sql": spark.sql,
    }


def _module(name: str, **members: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(members, __path__=[])
    return module


def _modules(spark: SparkSession) -> dict[str, ModuleType]:
    parts = {"functions": functions, "types": types, "window": window, "column": column, "dataframe": dataframe}
    parts |= {"streaming": streaming, "utils": errors, "session": lakeload.spark.session}
    classes = {name: getattr(lakeload.spark, name) for name in ("Column", "DataFrame", "Row", "SparkSession", "Window")}
    sql = _module("pyspark.sql", **classes, **parts)
    children = {"sql": sql, "pipelines": pipelines, "errors": errors, "dbutils": dbutils}
    return {
        "pyspark": _module("pyspark", Row=lakeload.spark.Row, **children),
        **{f"pyspark.{name}": module for name, module in children.items()},
        **{f"pyspark.sql.{name}": module for name, module in parts.items()},
        "dlt": pipelines,
        "delta": _module("delta", DeltaTable=delta.DeltaTable, tables=delta),
        "delta.tables": delta,
        "databricks.sdk.runtime": _module("databricks.sdk.runtime", **notebook_globals(spark)),
    }


@contextlib.contextmanager
def aliased_imports(spark: SparkSession) -> Iterator[None]:
    """Any real packages of those names come back afterwards."""
    ours = _modules(spark)
    hidden = {
        name: sys.modules.pop(name) for name in list(sys.modules) if name in ours or name.partition(".")[0] in _ROOTS
    }
    sys.modules.update(ours)
    try:
        yield
    finally:
        for name in ours:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)
