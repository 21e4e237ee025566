"""Stands where `import dlt` and `pyspark.pipelines` would, to say what to write instead."""

from typing import NoReturn

from lakeload.errors import unsupported


def __getattr__(name: str) -> NoReturn:
    if name.startswith("__"):
        raise AttributeError(name)
    raise unsupported(
        f"dlt.{name}", "Write CREATE OR REFRESH STREAMING TABLE in spark.sql, with EXPECT for expectations."
    )
