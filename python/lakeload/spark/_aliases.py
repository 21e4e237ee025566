"""For the time of a run, the imports of PySpark and of Databricks give Lakeload's modules."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import lakeload.spark
from lakeload import errors
from lakeload.spark import (
    SparkSession,
    column,
    context,
    dataframe,
    dbutils,
    delta,
    functions,
    group,
    pipelines,
    session,
    streaming,
    types,
    udf,
    window,
    writer,
)

ROOTS = ("pyspark", "dlt", "delta")


def notebook_globals(spark: SparkSession) -> dict[str, Any]:
    return {
        "spark": spark,
        "sqlContext": spark,
        "sc": spark.sparkContext,
        "table": spark.table,
        "sql": spark.sql,
        "udf": udf.udf,
        "dbutils": dbutils,
        "getArgument": dbutils.widgets.getArgument,
        "display": lakeload.spark.display,
        "displayHTML": lambda html: None,
    }


def _module(name: str, **members: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(members, __path__=[])
    return module


def modules() -> dict[str, ModuleType]:
    parts = {"functions": functions, "types": types, "window": window, "column": column, "dataframe": dataframe}
    parts |= {"streaming": streaming, "utils": errors, "session": session, "udf": udf}
    classes = {name: getattr(lakeload.spark, name) for name in ("Column", "DataFrame", "Row", "SparkSession", "Window")}
    classes |= {"Catalog": session.Catalog, "GroupedData": group.GroupedData}
    parts |= {"catalog": session, "group": group, "readwriter": writer}
    sql = _module("pyspark.sql", **classes, **parts)
    storage = _module("pyspark.storagelevel", StorageLevel=context.StorageLevel)
    children = {"sql": sql, "pipelines": pipelines, "errors": errors, "dbutils": dbutils, "context": context}
    children |= {"storagelevel": storage, "errors.exceptions": errors, "errors.exceptions.captured": errors}
    return {
        "pyspark": _module(
            "pyspark",
            Row=lakeload.spark.Row,
            SparkContext=context.SparkContext,
            StorageLevel=context.StorageLevel,
            **children,
        ),
        **{f"pyspark.{name}": module for name, module in children.items()},
        **{f"pyspark.sql.{name}": module for name, module in parts.items()},
        "dlt": pipelines,
        "delta": _module(
            "delta",
            DeltaTable=delta.DeltaTable,
            tables=delta,
            configure_spark_with_delta_pip=lambda builder, *more: builder,
        ),
        "delta.tables": delta,
    }


@contextlib.contextmanager
def as_notebook(spark: SparkSession, folders: Iterable[Path]) -> Iterator[None]:
    """Makes it the active session, and lets the folders' files be imported. Any real packages come back afterwards."""
    ours = modules() | {"databricks.sdk.runtime": _module("databricks.sdk.runtime", **notebook_globals(spark))}
    hidden = {
        name: sys.modules.pop(name) for name in list(sys.modules) if name in ours or name.partition(".")[0] in ROOTS
    }
    active, search_path = SparkSession._active, list(sys.path)
    SparkSession._active = spark
    sys.path += map(str, folders)
    sys.modules.update(ours)
    try:
        yield
    finally:
        for name in ours:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)
        SparkSession._active, sys.path[:] = active, search_path
