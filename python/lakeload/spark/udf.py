"""Python functions in queries. The engine calls them with batches of rows."""

import functools
import importlib
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lakeload import _native, _sql, _values
from lakeload.errors import unsupported
from lakeload.spark import _local_rows, types
from lakeload.spark._base import PartOfPySpark
from lakeload.spark.column import Column, ColumnOrName, column_sql

if TYPE_CHECKING:
    from lakeload.spark.session import SparkSession

_numbers = itertools.count()
# Only SQL's text refers to them, so nothing else keeps them alive.
_held: dict[str, _native.UserFunction] = {}


class UserDefinedFunction:
    def __init__(self, func: Callable[..., Any], returnType: types.DataType | str, *, takes_series: bool) -> None:
        functools.update_wrapper(self, func)
        self.func = func
        self.returnType = types._parse_type_or_columns(returnType)
        self.deterministic = True
        self._takes_series = takes_series
        self._name = ""

    def asNondeterministic(self) -> "UserDefinedFunction":
        self.deterministic, self._name = False, ""
        return self

    def __call__(self, *cols: ColumnOrName) -> Column:
        if not self._name:
            # Imported here, as the session imports this module.
            from lakeload.spark.session import SparkSession  # noqa: PLC0415

            self._name = self._hold(f"_udf{next(_numbers)}", SparkSession.builder.getOrCreate())
        arguments = ", ".join(map(column_sql, cols))
        shown = f"{getattr(self.func, '__name__', 'udf')}({', '.join(map(_shown, cols))})"
        return Column(f"{self._name}({arguments})").alias(shown)

    def _hold(self, name: str, session: "SparkSession") -> str:
        # The session is busy while the function runs, so its zone is taken now.
        compute = functools.partial(self._of_series if self._takes_series else self._of_values, session._zone())

        def body(arguments: _native.Rows) -> _native.Rows | str:
            try:
                return compute(arguments)
            except Exception as error:
                return (
                    f"The function {getattr(self.func, '__name__', name)} has failed. {type(error).__name__}: {error}"
                )

        _held[name] = _native.UserFunction.create(name, self.returnType._sql(), not self.deterministic, body)
        return name

    def _of_values(self, zone: Any, arguments: _native.Rows) -> _native.Rows:
        read = _values.row_reader(
            arguments.columns, lambda at: _values.moment_at(at).astimezone(zone).replace(tzinfo=None)
        )
        results = [(self.func(*read(cells)),) for cells in arguments.cells(0, len(arguments))]
        return _local_rows.hold(results, types.StructType().add("value", self.returnType), lambda: zone)

    @functools.cached_property
    def _layout(self) -> Any:
        """Arrow's schema for the results."""
        none = _native.Rows.from_cells(f"value {self.returnType._sql()}", [])
        return importlib.import_module("pyarrow").table(_ArrowStream(none)).schema

    def _of_series(self, zone: Any, arguments: _native.Rows) -> _native.Rows:
        arrow = importlib.import_module("pyarrow")
        series = []
        for column in arrow.table(_ArrowStream(arguments)).columns:
            values = arrow.table(column.flatten(), column.type.names) if arrow.types.is_struct(column.type) else column
            has_zone = arrow.types.is_timestamp(column.type) and column.type.tz
            series.append(
                values.to_pandas().dt.tz_convert(zone).dt.tz_localize(None) if has_zone else values.to_pandas()
            )
        result = self.func(*series)
        if isinstance(self.returnType, types.StructType):
            fields = arrow.Table.from_pandas(result, arrow.schema(self._layout.types[0]), preserve_index=False)
            values = fields.to_struct_array()
        else:
            if isinstance(self.returnType, types.TimestampType) and result.dt.tz is None:
                result = result.dt.tz_localize(zone)
            values = arrow.array(result, self._layout.types[0], from_pandas=True)
        return _native.Rows.from_arrow(arrow.table([values], schema=self._layout).__arrow_c_stream__())


class _ArrowStream:
    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.to_arrow()


def _shown(column: ColumnOrName) -> str:
    return column if isinstance(column, str) else repr(column)[len("Column<'") : -len("'>")].replace("`", "")


def _maker(takes_series: bool, f: Any, returnType: Any) -> Any:
    """`udf(f, type)`, `@udf`, `@udf(type)` and `@udf(returnType=type)`."""
    if isinstance(f, str | types.DataType) or f is None:
        return lambda function: _maker(takes_series, function, returnType if f is None else f)
    hints = [str(hint) for hint in getattr(f, "__annotations__", {}).values()]
    if takes_series and any("Iterator" in hint for hint in hints):
        raise unsupported("pandas UDFs over iterators", "Take and give a Series.")
    return UserDefinedFunction(f, returnType, takes_series=takes_series)


def udf(f: Any = None, returnType: types.DataType | str = "string", *, useArrow: bool | None = None) -> Any:
    return _maker(False, f, returnType)


def pandas_udf(f: Any = None, returnType: types.DataType | str | None = None) -> Any:
    return _maker(True, f, returnType)


class UDFRegistration(PartOfPySpark):
    """`spark.udf`. A name holds in all of the process's sessions."""

    def __init__(self, session: "SparkSession") -> None:
        self._session = session

    def register(self, name: str, f: Any, returnType: types.DataType | str | None = None) -> UserDefinedFunction:
        function: UserDefinedFunction = f if isinstance(f, UserDefinedFunction) else udf(f, returnType or "string")
        function._hold(_sql.split_name(name)[-1].lower(), self._session)
        return function
