"""SparkSession, with its configuration and catalog."""

import contextlib
import datetime
import re
import threading
import zoneinfo
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar, overload

from lakeload import _native, _sql
from lakeload.connection import Arguments, Connection, connect, with_literals
from lakeload.errors import AnalysisException, Error
from lakeload.row import Row
from lakeload.spark import _local_rows, types
from lakeload.spark._base import PartOfPySpark
from lakeload.spark._select import Select
from lakeload.spark.column import Column, value_sql
from lakeload.spark.context import SparkContext
from lakeload.spark.dataframe import DataFrame
from lakeload.spark.reader import DataFrameReader, DataStreamReader
from lakeload.spark.streaming import StreamingQueryManager
from lakeload.spark.udf import UDFRegistration
from lakeload.spark.writer import MISSING_TABLE

_WAREHOUSE = "spark.sql.warehouse.dir"
_REDACTED = "*********(redacted)"

Default = TypeVar("Default")


class RuntimeConfig(PartOfPySpark):
    """`spark.conf`: the engine's settings, and the user's own keys."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # The variables of a run or a pipeline.
        self._own: dict[str, str] = {}
        # What `set` was given, as the engine does not show a value that may be a secret.
        self._given: dict[str, str] = {}

    def set(self, key: str, value: object) -> None:
        self._connection.sql("SET :key = :value", {"key": key, "value": _sql.option_text(value)})
        self._given[key] = _sql.option_text(value)
        self._own.pop(key, None)

    @overload
    def get(self, key: str, /) -> str: ...
    @overload
    def get(self, key: str, default: Default, /) -> str | Default: ...
    def get(self, key: str, *default: Any) -> Any:
        known = self.getAll
        if key not in known and not default:
            raise AnalysisException("SQL_CONF_NOT_FOUND", f"{key} has not been set.")
        return known.get(key, *default)

    @property
    def getAll(self) -> dict[str, str]:
        shown = {row.key: row.value for row in self._connection.sql("SET")}
        return self._own | shown | {key: text for key, text in self._given.items() if shown.get(key) == _REDACTED}

    def unset(self, key: str) -> None:
        self._connection.sql("RESET :key", {"key": key})
        self._own.pop(key, None)

    @contextlib.contextmanager
    def _changed(self, key: str, value: str | None) -> Iterator[None]:
        """For one statement, which no other thread's can come before."""
        with self._connection._lock, contextlib.ExitStack() as undo:
            if value is not None:
                undo.callback(self.set, key, self.get(key))
                self.set(key, value)
            yield


class Catalog(PartOfPySpark):
    """`spark.catalog`."""

    def __init__(self, session: "SparkSession") -> None:
        self._session = session
        self._sql = session._connection.sql

    def _finds(self, statement: str) -> bool:
        try:
            self._sql(statement)
        except Error as error:
            if error.error_class not in MISSING_TABLE:
                raise
            return False
        return True

    def tableExists(self, tableName: str, dbName: str | None = None) -> bool:
        return self._finds(f"DESCRIBE TABLE {_sql.dotted_name(f'{dbName}.{tableName}' if dbName else tableName)}")

    def databaseExists(self, dbName: str) -> bool:
        return self._finds(f"DESCRIBE SCHEMA {_sql.dotted_name(dbName)}")

    def listTables(self, dbName: str | None = None) -> list[Row]:
        rows = self._sql(f"SHOW TABLES IN {_sql.dotted_name(dbName)}" if dbName else "SHOW TABLES")
        return [Row(name=row.tableName, database=row.database, isTemporary=row.isTemporary) for row in rows]

    def currentCatalog(self) -> str:
        return str(self._sql("SELECT current_catalog()")[0][0])

    def currentDatabase(self) -> str:
        return str(self._sql("SELECT current_schema()")[0][0])

    def setCurrentCatalog(self, catalogName: str) -> None:
        self._sql(f"USE CATALOG {_sql.dotted_name(catalogName)}")

    def setCurrentDatabase(self, dbName: str) -> None:
        self._sql(f"USE SCHEMA {_sql.dotted_name(dbName)}")

    def refreshTable(self, *arguments: Any) -> None:
        """Nothing is cached, so this has no effect."""

    clearCache = cacheTable = uncacheTable = refreshByPath = refreshTable

    def listDatabases(self) -> list[Row]:
        return [Row(name=row.databaseName) for row in self._sql("SHOW SCHEMAS")]

    def dropGlobalTempView(self, viewName: str) -> bool:
        return self.dropTempView(f"global_temp__{viewName}")

    def dropTempView(self, viewName: str) -> bool:
        name = _sql.split_name(viewName)[-1].lower()
        if not any(table.isTemporary and table.name == name for table in self.listTables()):
            return False
        self._sql(f"DROP VIEW {_sql.name(name)}")
        self._session._views.pop(name, None)
        return True


class Builder(PartOfPySpark):
    def __init__(self) -> None:
        self._settings: dict[str, object] = {}

    def config(self, key: str | None = None, value: object = None, *, map: Mapping[str, object] | None = None) -> Self:
        self._settings |= map or {}
        if key is not None:
            self._settings[key] = value
        return self

    def appName(self, name: str) -> Self:
        return self.config("spark.app.name", name)

    def master(self, master: str) -> Self:
        return self.config("spark.master", master)

    def enableHiveSupport(self) -> Self:
        return self

    def getOrCreate(self) -> "SparkSession":
        with SparkSession._creating:
            session = SparkSession._active
            warehouse = str(self._settings.get(_WAREHOUSE, ""))
            if session is None or (warehouse and warehouse != session.conf._given.get(_WAREHOUSE)):
                session = SparkSession(connect(warehouse))
            for key, value in self._settings.items():
                session.conf.set(key, value)
            SparkSession._active = session
            return session


class _NewBuilder:
    def __get__(self, instance: object, owner: type) -> Builder:
        return Builder()


class SparkSession(PartOfPySpark):
    builder = _NewBuilder()
    _active: ClassVar["SparkSession | None"] = None
    _creating = threading.Lock()
    # Of the Spark whose behaviour Lakeload follows.
    version = "4.0.0"

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # What temporary views read, so that rows in memory live as long as they do.
        self._views: dict[str, Select] = {}
        self._is_streams = False
        self.conf = RuntimeConfig(connection)
        self.streams = StreamingQueryManager()

    @classmethod
    def getActiveSession(cls) -> "SparkSession | None":
        return cls._active

    @property
    def _defines_pipeline(self) -> bool:
        return self._connection._before_describe is not None

    @property
    def sparkContext(self) -> SparkContext:
        return SparkContext(self.conf._given.get("spark.app.name", "Lakeload"))

    @property
    def udf(self) -> UDFRegistration:
        return UDFRegistration(self)

    @property
    def catalog(self) -> Catalog:
        return Catalog(self)

    @property
    def read(self) -> DataFrameReader:
        return DataFrameReader(self)

    @property
    def readStream(self) -> DataStreamReader:
        return DataStreamReader(self)

    def table(self, tableName: str) -> DataFrame:
        return self.read.table(tableName)

    def range(self, start: int, end: int | None = None, step: int = 1, numPartitions: int | None = None) -> DataFrame:
        first, last = (0, start) if end is None else (start, end)
        return DataFrame(self, Select(f"range({first:d}, {last:d}, {step:d})"))

    def sql(self, sqlQuery: str, args: Arguments = None, **kwargs: Any) -> DataFrame:
        """A query runs when its rows are needed, and any other statement at once."""
        text = re.sub(r"\$\{([\w.]+)\}", lambda found: self.conf._own.get(found[1], found[0]), sqlQuery)
        frames = [value for value in kwargs.values() if isinstance(value, DataFrame)]
        if kwargs:
            text = text.format(**{name: _spelled(value) for name, value in kwargs.items()})
        session = next((frame.sparkSession for frame in frames if frame.sparkSession._is_streams), self)
        query = session._connection._describe(with_literals(text, args))
        if query is None:
            return session._run(text, args)
        select = Select.of(query.text, *(frame._select for frame in frames))
        frame = DataFrame(session, select, query.is_stream)
        frame._columns = query.columns
        return frame

    def createDataFrame(
        self, data: Any, schema: types.DataType | str | list[str] | tuple[str, ...] | None = None
    ) -> DataFrame:
        """From rows of Python's values, or from anything with `__arrow_c_stream__`."""
        if isinstance(schema, list | tuple):
            frame = self.createDataFrame(data)
            return frame.toDF(*schema, *frame.columns[len(schema) :])
        struct = types._parse_type_or_columns(schema) if isinstance(schema, str) else schema
        if struct is not None and not isinstance(struct, types.StructType):
            data, struct = [(value,) for value in data], types.StructType().add("value", struct)
        if not hasattr(data, "__arrow_c_stream__"):
            return self._frame_of(_local_rows.hold(data, struct, self._zone))
        if type(data).__module__.startswith("pandas"):
            data = data.reset_index(drop=True)
        frame = self._frame_of(_native.Rows.from_arrow(data.__arrow_c_stream__()))
        # Only a schema declares TIMESTAMP_NTZ.
        zoneless = [name for name, type_ in frame.dtypes if type_ == "timestamp_ntz"]
        if struct is None:
            return frame.withColumns({name: Column(_sql.name(name)).cast("timestamp") for name in zoneless})
        if {name.lower() for name in struct.names} != {name.lower() for name in frame.columns}:
            frame = frame.toDF(*struct.names)
        frame = frame.select([Column(_sql.name(name)).alias(name) for name in struct.names])
        # A cast could round a value, where the way through Python's values refuses it.
        return frame if frame.schema._sql() == struct._sql() else self.createDataFrame(frame.collect(), struct)

    def stop(self) -> None:
        """Waits for one-shot streams, and stops the others."""
        try:
            for query in self.streams.active:
                query._finish()
        finally:
            self._stop_now()

    def _stop_now(self) -> None:
        for query in self.streams.active:
            query.stop()
        self._connection.close()
        if SparkSession._active is self:
            SparkSession._active = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None:
            self.stop()
        else:
            self._stop_now()

    def _fork(self) -> "SparkSession":
        fork = SparkSession(self._connection.fork())
        fork._views, fork.conf._own, fork.streams = dict(self._views), dict(self.conf._own), self.streams
        fork.conf._given = dict(self.conf._given)
        fork._is_streams = True
        return fork

    def _shared_with(self, frame: DataFrame) -> "SparkSession":
        """A batch's frame may read temporary views that only its stream's session has."""
        return frame.sparkSession if frame.sparkSession._is_streams else self

    def _run(self, statement: str, args: Arguments = None) -> DataFrame:
        rows = self._connection._execute(statement, args)
        return _NoResult(self, Select("range(0)")) if rows is None else self._frame_of(rows)

    def _frame_of(self, rows: _native.Rows) -> DataFrame:
        frame = DataFrame(self, Select(rows.relation, held=rows))
        frame._columns = rows.columns
        return frame

    def _frame_of_query(self, query: str) -> DataFrame:
        return DataFrame(self, Select.of(query))

    def _create_view(self, verb: str, name: str, select: Select) -> None:
        self._connection.sql(f"{verb} TEMPORARY VIEW {_sql.dotted_name(name)} AS {select.sql()}")
        self._views[_sql.split_name(name)[-1].lower()] = select

    def _resolve_path(self, path: str) -> str:
        with self._connection._turn() as session:
            return session.resolve_path(path)

    def _zone(self) -> datetime.tzinfo:
        name = self.conf.get("spark.sql.session.timeZone")
        with contextlib.suppress(zoneinfo.ZoneInfoNotFoundError, ValueError):
            return zoneinfo.ZoneInfo(name)
        # A fixed offset, in one of the many spellings that the engine knows.
        seconds = self._connection.sql("SELECT unix_seconds(TIMESTAMP '1970-01-01 00:00:00')")[0][0]
        return datetime.timezone(datetime.timedelta(seconds=-seconds))


class _NoResult(DataFrame):
    """Of a statement such as CREATE."""

    @property
    def _columns(self) -> list[_native.Column]:
        return []

    def show(self, n: int = 20, truncate: bool | int = True, vertical: bool = False) -> None:
        print("++\n||\n++\n++\n")


def _spelled(value: Any) -> str:
    return f"({value._select.sql()})" if isinstance(value, DataFrame) else Select("").resolve(value_sql(value))
