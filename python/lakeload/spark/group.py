"""What follows `groupBy`, `rollup` and `cube`."""

import importlib
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from lakeload import _sql
from lakeload.errors import AnalysisException
from lakeload.spark import functions, types
from lakeload.spark._base import PartOfPySpark
from lakeload.spark.column import Column, ColumnOrName, as_column, item_sql

if TYPE_CHECKING:
    from lakeload.spark.dataframe import DataFrame

_MOST_PIVOT_VALUES = 10_000


def _of_numbers(function: str) -> Callable[..., "DataFrame"]:
    def aggregate(self: "GroupedData", *cols: str) -> "DataFrame":
        names = cols or [_sql.name(f.name) for f in self._frame.schema if isinstance(f.dataType, types.NumericType)]
        return self.agg(dict.fromkeys(names, function))

    return aggregate


class GroupedData(PartOfPySpark):
    def __init__(self, frame: "DataFrame", keys: list[Column], grouping: str = "") -> None:
        self._frame = frame
        self._keys = keys
        # ROLLUP or CUBE.
        self._grouping = grouping

    def agg(self, *exprs: Column | Mapping[str, str]) -> "DataFrame":
        columns: list[Column] = []
        for expr in exprs:
            columns += [expr] if isinstance(expr, Column) else [functions.call_function(f, c) for c, f in expr.items()]
        return self._aggregated(columns)

    def _aggregated(self, aggregates: list[Column]) -> "DataFrame":
        positions = ", ".join(str(i + 1) for i in range(len(self._keys)))
        clause = positions and f"GROUP BY {f'{self._grouping}({positions})' if self._grouping else positions}"
        items = ", ".join(map(item_sql, self._keys + aggregates))
        return self._frame._derive(self._frame._select.select(items, clause))

    def count(self) -> "DataFrame":
        return self.agg(functions.count("*").alias("count"))

    def pivot(self, pivot_col: ColumnOrName, values: list[Any] | None = None) -> "GroupedData":
        column = as_column(pivot_col)
        if values is None:
            distinct = self._frame.select(column.alias("value")).distinct().orderBy("value")
            values = [row[0] for row in distinct.take(_MOST_PIVOT_VALUES + 1)]
        if len(values) > _MOST_PIVOT_VALUES:
            raise AnalysisException("TOO_MANY_COLUMNS", f"A pivot has at most {_MOST_PIVOT_VALUES} values.")
        return _Pivoted(self._frame, self._keys, column, values)

    def applyInPandas(self, func: Callable[..., Any], schema: types.StructType | str) -> "DataFrame":
        """Runs now, with all rows in memory."""
        keys = [key.alias(f"_key{i}") for i, key in enumerate(self._keys)]
        names = [f"_key{i}" for i in range(len(keys))]
        rows = self._frame.select("*", *keys).toPandas()
        takes_key = len(inspect.signature(func).parameters) > 1
        parts = []
        for key, group in rows.groupby(names, dropna=False, sort=False) if names else [((), rows)]:
            part = group.drop(columns=names).reset_index(drop=True)
            parts.append(func(key, part) if takes_key else func(part))
        return frame_of_parts(self._frame, parts, schema)

    sum = _of_numbers("sum")
    min = _of_numbers("min")
    max = _of_numbers("max")
    avg = mean = _of_numbers("avg")


class _Pivoted(GroupedData):
    def __init__(self, frame: "DataFrame", keys: list[Column], column: Column, values: list[Any]) -> None:
        super().__init__(frame, keys)
        self._column = column
        self._values = values

    def _aggregated(self, aggregates: list[Column]) -> "DataFrame":
        """First for each key and value, and then with a column for each value."""
        tall = GroupedData(self._frame, [*self._keys, self._column])._aggregated(aggregates)
        count, names = len(self._keys), tall.columns
        columns = [Column(f"_c{i}") for i in range(len(names))]
        cells = [
            functions.first(functions.when(columns[count].eqNullSafe(value), column), True).alias(
                ("null" if value is None else _sql.option_text(value)) + (f"_{name}" if len(aggregates) > 1 else "")
            )
            for value in self._values
            for name, column in zip(names[count + 1 :], columns[count + 1 :], strict=True)
        ]
        keys = [column.alias(name) for column, name in zip(columns[:count], names, strict=False)]
        return GroupedData(tall.toDF(*(column._sql for column in columns)), keys)._aggregated(cells)


def frame_of_parts(frame: "DataFrame", parts: list[Any], schema: types.StructType | str) -> "DataFrame":
    """Of the pandas frames that a user's function has given."""
    parts = [part for part in parts if len(part) > 0]
    rows = importlib.import_module("pandas").concat(parts) if parts else []
    return frame.sparkSession.createDataFrame(rows, schema)
