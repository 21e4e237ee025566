"""`spark.read` and `spark.readStream`."""

import abc
import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lakeload import _sql
from lakeload.errors import AnalysisException
from lakeload.spark._base import WithOptions, refuse_rest, take, take_flag
from lakeload.spark._select import Select
from lakeload.spark.dataframe import DataFrame
from lakeload.spark.rdd import RDD
from lakeload.spark.types import StructType

if TYPE_CHECKING:
    from lakeload.spark.session import SparkSession


def _of_format(source: str) -> Callable[..., DataFrame]:
    def read(self: "_Reader", path: Any, schema: StructType | str | None = None, **options: object) -> DataFrame:
        if not isinstance(path, RDD):
            return self.load(path, source, schema, **options)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "lines").write_text("".join(f"{line}\n" for line in path), encoding="utf-8")
            return self.load(folder, source, schema, **options).localCheckpoint()

    return read


def _named_arguments(options: dict[str, str]) -> list[str]:
    return [f"{_sql.name(key)} => {_sql.string(value)}" for key, value in options.items()]


def _table_changes(name: str, options: dict[str, str]) -> str:
    """Takes the options that give the range."""
    arguments = [_sql.string(name)]
    for side in ("starting", "ending"):
        version, time = take(options, f"{side}Version"), take(options, f"{side}Timestamp")
        if (version and time) or not (version or time or len(arguments) > 1):
            raise AnalysisException("INVALID_OPTIONS", f"readChangeFeed needs {side}Version or {side}Timestamp.")
        if version or time:
            arguments.append(f"bigint({_sql.string(version)})" if version else _sql.string(time or ""))
    return f"table_changes({', '.join(arguments)})"


class _Reader(WithOptions, abc.ABC):
    _streams = False

    def __init__(self, session: "SparkSession") -> None:
        super().__init__()
        self._session = session

    def schema(self, schema: StructType | str) -> Self:
        return self.option("schema", schema._sql() if isinstance(schema, StructType) else schema)

    def load(
        self,
        path: _sql.Path | list[_sql.Path] | None = None,
        format: str | None = None,
        schema: StructType | str | None = None,
        **options: object,
    ) -> DataFrame:
        self.format(format or self._format).options(**options)
        if schema is not None:
            self.schema(schema)
        given = dict(self._options)
        if self._format in ("kafka", "kinesis"):
            return self._records(given)
        stated = take(given, "path")
        if not (path := path or stated):
            raise AnalysisException("PATH_NOT_FOUND", "load needs a path.")
        read = self._delta if self._format == "delta" else self._files
        frames = [read(os.fspath(one), dict(given)) for one in (path if isinstance(path, list) else [path])]
        return functools.reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)

    def table(self, tableName: str) -> DataFrame:
        return self._table(_sql.dotted_name(tableName), dict(self._options))

    def _delta(self, path: str, options: dict[str, str]) -> DataFrame:
        return self._table(_sql.delta_path(path), options)

    def _records(self, options: dict[str, str]) -> DataFrame:
        has_changes = "changeformat" in map(str.lower, options)
        if not has_changes and take(options, "schema") is not None:
            raise AnalysisException(
                "INVALID_OPTIONS", f"{self._format.title()}'s columns are fixed. Use from_json on the value."
            )
        call = f"{'STREAM ' if self._streams else ''}read_{self._format}({', '.join(_named_arguments(options))})"
        frame = DataFrame(self._session, Select(call), is_streaming=self._streams)
        # read_kafka always has the column, and Spark's reader only on request.
        if self._format != "kafka" or has_changes or take_flag(options, "includeHeaders"):
            return frame
        return frame.selectExpr("* EXCEPT (headers)")

    @abc.abstractmethod
    def _table(self, name: str, options: dict[str, str]) -> DataFrame: ...

    @abc.abstractmethod
    def _files(self, path: str, options: dict[str, str]) -> DataFrame: ...

    csv = _of_format("csv")
    json = _of_format("json")
    orc = _of_format("orc")
    text = _of_format("text")
    xml = _of_format("xml")

    def parquet(self, *paths: _sql.Path, **options: Any) -> DataFrame:
        return self.load(list(paths), "parquet", **options)


class DataFrameReader(_Reader):
    def _table(self, name: str, options: dict[str, str]) -> DataFrame:
        if take_flag(options, "readChangeFeed") | take_flag(options, "readChangeData"):
            name = _table_changes(name, options)
        for key, clause in (("versionAsOf", "VERSION"), ("timestampAsOf", "TIMESTAMP")):
            if (point := take(options, key)) is not None:
                name += f" {clause} AS OF {_sql.string(point)}"
        refuse_rest(options, "reading a table", ["mergeSchema", "header", "inferSchema"])
        frame = DataFrame(self._session, Select(name))
        # Scripts catch the error of a missing table here. A pipeline checks its names later.
        if not self._session._defines_pipeline:
            _ = frame.columns
        return frame

    def _files(self, path: str, options: dict[str, str]) -> DataFrame:
        if not set(path) & set("*?[{\\"):
            self._session._connection.sql("LIST :path LIMIT 0", {"path": path})
        stated = {key.lower() for key in options}
        # Where read_files assumes more than spark.read does.
        defaults = {"schemaEvolutionMode": "none"}
        if self._format == "csv" and "schema" not in stated:
            defaults["header"] = "false"
            if "infercolumntypes" not in stated:
                defaults["inferSchema"] = "false"
        settings = {key: value for key, value in defaults.items() if key.lower() not in stated} | options
        arguments = ", ".join(
            [_sql.string(path), f"format => {_sql.string(self._format)}", *_named_arguments(settings)]
        )
        return DataFrame(self._session, Select(f"read_files({arguments})"))


class DataStreamReader(_Reader):
    _streams = True

    def _table(self, name: str, options: dict[str, str]) -> DataFrame:
        pairs = ", ".join(f"{_sql.string(key)} = {_sql.string(value)}" for key, value in options.items())
        clause = pairs and f" WITH ({pairs})"
        return DataFrame(self._session, Select(f"STREAM {name}{clause}"), is_streaming=True)

    def _files(self, path: str, options: dict[str, str]) -> DataFrame:
        source = take(options, "cloudFiles.format") if self._format == "cloudfiles" else self._format
        if source is None:
            raise AnalysisException("CF_MISSING_OPTION", "Name the files' format in the option cloudFiles.format.")
        arguments = ", ".join(map(_sql.literal, [path, source, options] if options else [path, source]))
        return DataFrame(self._session, Select(f"STREAM cloud_files({arguments})"), is_streaming=True)
