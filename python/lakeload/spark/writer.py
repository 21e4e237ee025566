"""`DataFrame.write`. Each write is one statement, and so one commit."""

import os
from collections.abc import Container
from typing import TYPE_CHECKING, Any, NoReturn, Self

from lakeload import _sql
from lakeload.errors import AnalysisException, Error, PySparkValueError, unsupported
from lakeload.spark import types as t
from lakeload.spark._base import WithOptions, refuse_rest, spread, take, take_flag
from lakeload.spark._select import Select

if TYPE_CHECKING:
    from lakeload.spark.dataframe import DataFrame

_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"
AUTO_MERGE = "spark.databricks.delta.schema.autoMerge.enabled"
MISSING_TABLE = (
    "TABLE_OR_VIEW_NOT_FOUND",
    "DELTA_MISSING_DELTA_TABLE",
    "SCHEMA_NOT_FOUND",
    "CATALOG_NOT_FOUND",
    "NO_SUCH_CATALOG_EXCEPTION",
)
_FILE_FORMATS = ("csv", "json", "parquet")
_SINKS = "It writes Delta tables, and df.write also saves folders of CSV, JSON or Parquet."
_HINTS = ("optimizeWrite", "autoCompact", "maxRecordsPerFile", "header", "inferSchema")


class Writer(WithOptions):
    """What batch and stream writers share."""

    def __init__(self, frame: "DataFrame") -> None:
        super().__init__()
        self._frame = frame
        self._partitions: list[str] = []

    def partitionBy(self, *cols: Any) -> Self:
        self._partitions = spread(cols)
        return self

    def _check_format(self, others: Container[str] = ()) -> None:
        if self._format != "delta" and self._format not in others:
            raise unsupported(f"the sink {self._format}", _SINKS)


class DataFrameWriter(Writer):
    _mode = "error"

    def mode(self, saveMode: str | None) -> Self:
        mode = (saveMode or self._mode).lower()
        if mode not in ("append", "overwrite", "ignore", "error", "errorifexists", "default"):
            raise PySparkValueError("INVALID_SAVE_MODE", f"The mode is append, overwrite, ignore or error, not {mode}.")
        self._mode = mode
        return self

    def saveAsTable(
        self, name: str, format: str | None = None, mode: str | None = None, partitionBy: Any = None, **options: object
    ) -> None:
        given = self._settle(format, mode, partitionBy, options)
        self._write(_sql.dotted_name(name), take(given, "path"), given)

    def save(
        self,
        path: _sql.Path | None = None,
        format: str | None = None,
        mode: str | None = None,
        partitionBy: Any = None,
        **options: object,
    ) -> None:
        given = self._settle(format, mode, partitionBy, options, _FILE_FORMATS)
        stated = take(given, "path")
        if not (path := path or stated):
            raise AnalysisException("PATH_NOT_FOUND", "save needs a path.")
        if self._format in _FILE_FORMATS:
            self._export(path, given)
        else:
            self._write(_sql.delta_path(path), None, given)

    def insertInto(self, tableName: str, overwrite: bool | None = None) -> None:
        """By position."""
        if overwrite is not None:
            self._mode = "overwrite" if overwrite else "append"
        self._insert(_sql.dotted_name(tableName), "", self._settle(None, None, None, {}))

    def csv(self, path: _sql.Path, mode: str | None = None, compression: str | None = None, **options: Any) -> None:
        self._save_files(path, "csv", mode, compression=compression, **options)

    def json(self, path: _sql.Path, mode: str | None = None, compression: str | None = None, **options: Any) -> None:
        self._save_files(path, "json", mode, compression=compression, **options)

    def parquet(
        self, path: _sql.Path, mode: str | None = None, partitionBy: Any = None, compression: str | None = None
    ) -> None:
        self._save_files(path, "parquet", mode, partitionBy=partitionBy, compression=compression)

    def orc(self, *arguments: Any, **options: Any) -> NoReturn:
        raise unsupported("writers of ORC, XML and text", _SINKS)

    xml = text = orc

    def _save_files(self, path: _sql.Path, format: str, mode: str | None, **options: Any) -> None:
        self.save(path, format, mode, **{key: value for key, value in options.items() if value is not None})

    def _export(self, path: _sql.Path, options: dict[str, str]) -> None:
        session = self._frame.sparkSession
        overwrite_mode = take(options, "partitionOverwriteMode")
        if self._mode != "overwrite":
            options["saveMode"] = self._mode if self._mode in ("append", "ignore") else "error"
        pairs = ", ".join(f"{_sql.string(key)} = {_sql.string(value)}" for key, value in options.items())
        words = ["INSERT", "OVERWRITE" if self._mode == "overwrite" else "INTO", "DIRECTORY"]
        words += [_sql.string(os.fspath(path)), "USING", self._format, f"OPTIONS ({pairs})"]
        if self._partitions:
            words.append(f"PARTITIONED BY ({_sql.names(self._partitions)})")
        with session.conf._changed(_OVERWRITE_MODE, overwrite_mode):
            session._connection.sql(f"{' '.join(words)} {self._frame._select.sql()}")

    def _settle(
        self,
        format: str | None,
        mode: str | None,
        partitions: Any,
        options: dict[str, object],
        others: Container[str] = (),
    ) -> dict[str, str]:
        self.format(format or self._format).mode(mode).options(**options)._check_format(others)
        if partitions is not None:
            self.partitionBy(partitions)
        return dict(self._options)

    def _write(self, table: str, location: str | None, options: dict[str, str]) -> None:
        session = self._frame.sparkSession
        replaces = take_flag(options, "overwriteSchema") and self._mode == "overwrite"
        properties = {key: options.pop(key) for key in list(options) if key.lower().startswith("delta.")}
        rest = dict(options)
        is_partial = take(rest, "replaceWhere") or (take(rest, "partitionOverwriteMode") or "").lower() == "dynamic"
        refuse_rest(rest, "writing a table", ["mergeSchema", *_HINTS])
        if replaces and (is_partial or session.conf.get(_OVERWRITE_MODE, "").lower() == "dynamic"):
            message = "overwriteSchema replaces all rows, so it cannot go with replaceWhere or a dynamic overwrite."
            raise AnalysisException("DELTA_ILLEGAL_USAGE", message)
        detail = self._detail(table)
        adds_rows = self._mode in ("append", "overwrite") and not replaces
        if adds_rows and detail is None and location is not None and self._detail(_sql.delta_path(location)):
            session._connection.sql(f"CREATE TABLE IF NOT EXISTS {table} LOCATION {_sql.string(location)}")
            detail = self._detail(table)
        if detail is None or not adds_rows:
            kept = dict(detail["properties"]) if detail and replaces else {}
            if self._create(table, location, kept | properties, replaces):
                return
            detail = self._detail(table)
        if detail:
            self._check_layout(detail, location)
        self._insert(table, " BY NAME", options)

    def _detail(self, table: str) -> Any:
        try:
            return self._frame.sparkSession._connection.sql(f"DESCRIBE DETAIL {table}")[0]
        except Error as error:
            if error.error_class not in MISSING_TABLE:
                raise
        return None

    def _create(self, table: str, location: str | None, properties: dict[str, str], replaces: bool) -> bool:
        """False if another writer has just created the table, so that the rows are still to be written."""
        words = ["CREATE OR REPLACE TABLE" if replaces else "CREATE TABLE"]
        words += ["IF NOT EXISTS", table] if self._mode == "ignore" else [table]
        if self._partitions:
            words.append(f"PARTITIONED BY ({_sql.names(self._partitions)})")
        if location is not None:
            words.append(f"LOCATION {_sql.string(location)}")
        if pairs := [f"{_sql.string(key)} = {_sql.string(value)}" for key, value in properties.items()]:
            words.append(f"TBLPROPERTIES ({', '.join(pairs)})")
        try:
            self._frame.sparkSession._connection.sql(f"{' '.join(words)} AS {self._frame._select.sql()}")
        except AnalysisException as error:
            if error.error_class != "TABLE_OR_VIEW_ALREADY_EXISTS":
                raise
            if self._mode not in ("append", "overwrite"):
                message = f"The table {table} already exists. Set the mode to append, overwrite or ignore."
                raise AnalysisException(error.error_class, message) from None
            return False
        return True

    def _check_layout(self, detail: Any, location: str | None) -> None:
        held = detail["partitionColumns"]
        if self._partitions and [name.lower() for name in self._partitions] != [name.lower() for name in held]:
            message = f"The table is partitioned by ({', '.join(held)}). Only overwriteSchema changes that."
            raise AnalysisException("DELTA_METADATA_MISMATCH", message)
        if location is not None and self._frame.sparkSession._resolve_path(location) != detail["location"]:
            raise AnalysisException("DELTA_TABLE_LOCATION_MISMATCH", f"The table lies in {detail['location']}.")

    def _check_types(self, table: str, evolves: bool) -> None:
        """INSERT would round a value to its column's type, which a DataFrame's write must not."""
        try:
            held = self._frame._derive(Select(table)).schema
        except Error as error:
            if error.error_class != "DELTA_READ_TABLE_WITHOUT_COLUMNS":
                raise
            return
        known = {field.name.lower(): field.dataType for field in held}
        for field in self._frame.schema:
            target = known.get(field.name.lower())
            if target is None and not evolves:
                message = f"The table has no column {field.name}. Set the option mergeSchema to add it."
                raise AnalysisException("DELTA_METADATA_MISMATCH", message)
            if target is not None and _may_lose(field.dataType, target):
                kinds = f"{field.dataType.simpleString()}, and the table's is {target.simpleString()}"
                raise AnalysisException("DELTA_FAILED_TO_MERGE_FIELDS", f"The column {field.name} is {kinds}. Cast it.")

    def _insert(self, table: str, matching: str, options: dict[str, str]) -> None:
        session = self._frame.sparkSession
        evolves = take_flag(options, "mergeSchema")
        condition, overwrite_mode = take(options, "replaceWhere"), take(options, "partitionOverwriteMode")
        refuse_rest(options, "writing a table", _HINTS)
        if matching:
            self._check_types(table, evolves or session.conf.get(AUTO_MERGE, "").lower() == "true")
        if self._mode != "overwrite":
            target = f"INTO {table}{matching}"
        elif condition is None:
            target = f"OVERWRITE {table}{matching}"
        else:
            target = f"INTO {table}{matching} REPLACE WHERE ({_sql.fragment(condition)})"
        with session.conf._changed(_OVERWRITE_MODE, overwrite_mode):
            session._connection.sql(f"INSERT {'WITH SCHEMA EVOLUTION ' * evolves}{target} {self._frame._select.sql()}")


def _may_lose(given: t.DataType, held: t.DataType) -> bool:
    """Whether storing could change a value without an error."""
    match given, held:
        case t.StructType(), t.StructType():
            known = {field.name.lower(): field.dataType for field in held}
            is_renamed = len(given) == len(held) and known.keys() != {name.lower() for name in given.names}
            return is_renamed or any(_may_lose(f.dataType, known.get(f.name.lower(), f.dataType)) for f in given)
        case t.ArrayType(), t.ArrayType():
            return _may_lose(given.elementType, held.elementType)
        case t.MapType(), t.MapType():
            return _may_lose(given.keyType, held.keyType) or _may_lose(given.valueType, held.valueType)
        case t.DecimalType(), t.DecimalType() | t.IntegralType():
            return given.scale > getattr(held, "scale", 0)
        case t.NullType(), _:
            return False
        case t.IntegralType(), t.IntegralType() | t.DecimalType() | t.DoubleType():
            return False
    return given != held and (given, held) != (t.FloatType(), t.DoubleType())
