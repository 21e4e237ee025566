"""The part of PySpark that ingestion scripts use. It writes SQL, and the engine runs that."""

from typing import Any

from lakeload.row import Row
from lakeload.spark import dbutils, functions, types
from lakeload.spark.column import Column
from lakeload.spark.dataframe import DataFrame
from lakeload.spark.delta import DeltaTable
from lakeload.spark.session import SparkSession
from lakeload.spark.window import Window

__all__ = [
    "Column",
    "DataFrame",
    "DeltaTable",
    "Row",
    "SparkSession",
    "Window",
    "dbutils",
    "display",
    "functions",
    "types",
]

# A notebook's session, which opens the warehouse only when it is imported.
spark: SparkSession


def __getattr__(name: str) -> SparkSession:
    if name == "spark":
        return SparkSession.builder.getOrCreate()
    raise AttributeError(f"Lakeload does not have lakeload.spark.{name}.")


def display(value: Any, *arguments: Any, **named: Any) -> None:
    if isinstance(value, list) and value and (isinstance(value[0], Row) or hasattr(value[0], "_fields")):
        value = SparkSession.builder.getOrCreate().createDataFrame(value)
    if isinstance(value, DataFrame):
        value.display()
    else:
        print(value)
