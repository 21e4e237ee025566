"""DataFrames."""

import importlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self

from lakeload import _native, _sql, _values
from lakeload.errors import AnalysisException, PySparkAttributeError, PySparkTypeError, PySparkValueError, unsupported
from lakeload.row import Row
from lakeload.spark import functions, stat, types
from lakeload.spark._base import PartOfPySpark, spread
from lakeload.spark._select import Select
from lakeload.spark._show import render
from lakeload.spark.column import Column, as_column, column_sql, expression_sql, item_sql, named, order_sql
from lakeload.spark.group import GroupedData, frame_of_parts
from lakeload.spark.rdd import RDD
from lakeload.spark.streaming import DataStreamWriter
from lakeload.spark.writer import DataFrameWriter

if TYPE_CHECKING:
    from lakeload.spark.session import SparkSession

_JOINS = {"outer": "FULL", "leftsemi": "SEMI", "leftanti": "ANTI"}
_JOINS |= {kind: kind.upper() for kind in ("inner", "cross", "left", "right", "full", "semi", "anti")}
_JOINS |= {f"{kind}outer": kind.upper() for kind in ("left", "right", "full")}

P = ParamSpec("P")


class DataFrame:
    """A query. It is checked and run when something needs its columns or rows."""

    def __init__(self, session: "SparkSession", select: Select, is_streaming: bool = False) -> None:
        self.sparkSession = session
        self.isStreaming = is_streaming
        self._select = select
        # Of the columns of this frame and its relatives, so that `frame.name` seldom has to infer them from files.
        self._known_names = {"_metadata"}

    def _derive(self, select: Select, other: "DataFrame | None" = None) -> "DataFrame":
        other = other or self
        frame = DataFrame(self.sparkSession._shared_with(other), select, self.isStreaming or other.isStreaming)
        frame._known_names = self._known_names
        return frame

    def _batch_sql(self) -> str:
        if self.isStreaming:
            raise AnalysisException("UNSUPPORTED_FEATURE.STREAMING_QUERY", "A stream runs only through writeStream.")
        return self._select.sql()

    # Columns

    @cached_property
    def _columns(self) -> list[_native.Column]:
        description = self.sparkSession._connection._describe(self._select.sql())
        if description is None:
            raise AnalysisException("PARSE_SYNTAX_ERROR", "An expression cannot hold a `;`.")
        self._known_names.update(column.name for column in description.columns)
        return description.columns

    @property
    def schema(self) -> types.StructType:
        return types._struct_of(self._columns)

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._columns]

    @property
    def dtypes(self) -> list[tuple[str, str]]:
        return [(field.name, field.dataType.simpleString()) for field in self.schema]

    def printSchema(self) -> None:
        print(self.schema.treeString())

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, Column):
            return self.filter(item)
        if isinstance(item, list | tuple):
            return self.select(item)
        return named(_sql.name(self.columns[item]) if isinstance(item, int) else item, self._select.number)

    def __getattr__(self, name: str) -> Column:
        is_private = name.startswith(("__", "_ipython", "_repr_")) or name in ("_select", "_columns", "isStreaming")
        # The columns of a stream, or of a pipeline's table, may not be known yet.
        if is_private or not (
            self.isStreaming or self.sparkSession._defines_pipeline or name in self._known_names or name in self.columns
        ):
            message = f"{name} is neither a column nor a part of DataFrame that Lakeload has."
            raise PySparkAttributeError("ATTRIBUTE_NOT_SUPPORTED", message)
        return named(_sql.name(name), self._select.number)

    def __repr__(self) -> str:
        if self.isStreaming:
            return "DataFrame[streaming]"
        return f"DataFrame[{', '.join(f'{name}: {type_}' for name, type_ in self.dtypes)}]"

    # Row by row

    def select(self, *cols: Any) -> "DataFrame":
        columns = list(map(as_column, spread(cols)))
        items = ", ".join(map(item_sql, columns))
        if items == "*":
            return self
        only_picks = all(column._is_name for column in columns) and "`.`" not in items
        return self._derive(self._select.picked(items) if only_picks else self._select.select(items))

    def selectExpr(self, *expr: Any) -> "DataFrame":
        return self.select([functions.expr(text) for text in spread(expr)])

    def colRegex(self, colName: str) -> Column:
        pattern = re.compile(colName.strip("`"), re.IGNORECASE)
        return Column(_sql.names(filter(pattern.fullmatch, self.columns)))

    def to(self, schema: types.StructType) -> "DataFrame":
        known = {name.lower() for name in self.columns}
        values = [Column(_sql.name(name) if name.lower() in known else "NULL") for name in schema.names]
        return self.select([value.cast(f.dataType).alias(f.name) for value, f in zip(values, schema, strict=True)])

    def withColumn(self, colName: str, col: Column) -> "DataFrame":
        return self.withColumns({colName: col})

    def withColumns(self, colsMap: Mapping[str, Column]) -> "DataFrame":
        if not all(isinstance(column, Column) for column in colsMap.values()):
            raise PySparkTypeError("NOT_COLUMN", "A column's value is a Column. Use lit, col or expr.")
        return self._step("SET", [f"{column._sql} AS {_sql.name(name)}" for name, column in colsMap.items()])

    def withColumnRenamed(self, existing: str, new: str) -> "DataFrame":
        return self.withColumnsRenamed({existing: new})

    def withColumnsRenamed(self, colsMap: Mapping[str, str]) -> "DataFrame":
        return self._step("RENAME", [f"{_sql.name(old)} AS {_sql.name(new)}" for old, new in colsMap.items()])

    def drop(self, *cols: Column | str) -> "DataFrame":
        names = [col._sql if isinstance(col, Column) else _sql.name(col) for col in cols if _names_a_column(col)]
        return self._step("DROP", names)

    def _step(self, word: str, arguments: list[str]) -> "DataFrame":
        return self._derive(self._select.step(f"{word} ({', '.join(arguments)})")) if arguments else self

    def filter(self, condition: Column | str) -> "DataFrame":
        return self._derive(self._select.where(expression_sql(condition)))

    def alias(self, alias: str) -> "DataFrame":
        return self._derive(self._select.named(alias))

    def toDF(self, *cols: str) -> "DataFrame":
        return self._derive(Select(f"({self._select.sql()}) AS _renamed({_sql.names(cols)})", parents=(self._select,)))

    def transform(
        self, func: Callable[Concatenate["DataFrame", P], "DataFrame"], *args: P.args, **kwargs: P.kwargs
    ) -> "DataFrame":
        return func(self, *args, **kwargs)

    @property
    def na(self) -> "DataFrameNaFunctions":
        return DataFrameNaFunctions(self)

    def fillna(self, value: Any, subset: Any = None) -> "DataFrame":
        fields = self._fields(list(value) if isinstance(value, Mapping) else subset)
        if isinstance(value, Mapping):
            fills = list(zip(fields, value.values(), strict=True))
        else:
            kind = {bool: types.BooleanType, str: types.StringType}.get(type(value), types.NumericType)
            fills = [(field, value) for field in fields if isinstance(field.dataType, kind)]
        return self.withColumns(
            {
                field.name: functions.when(_is_missing(field), functions.lit(fill).cast(field.dataType)).otherwise(
                    Column(_sql.name(field.name))
                )
                for field, fill in fills
            }
        )

    def replace(self, to_replace: Any, value: Any = None, subset: Any = None) -> "DataFrame":
        olds = list(to_replace) if isinstance(to_replace, Mapping | list | tuple) else [to_replace]
        news = list(to_replace.values()) if isinstance(to_replace, Mapping) else value
        pairs = list(zip(olds, news if isinstance(news, list | tuple) else [news] * len(olds), strict=True))
        kind = {bool: types.BooleanType, str: types.StringType}.get(type(olds[0]), types.NumericType)
        replaced = {}
        for field in self._fields(subset):
            if isinstance(field.dataType, kind):
                column, choice = Column(_sql.name(field.name)), Column("CASE END", _chain="CASE")
                for old, new in pairs:
                    choice = choice.when(column == old, functions.lit(new).cast(field.dataType))
                replaced[field.name] = choice.otherwise(column)
        return self.withColumns(replaced)

    def dropna(self, how: str = "any", thresh: int | None = None, subset: Any = None) -> "DataFrame":
        if how not in ("any", "all"):
            raise PySparkValueError("VALUE_NOT_ANY_OR_ALL", f"how is 'any' or 'all', not {how!r}.")
        present = [functions.when(~_is_missing(field), 1) for field in self._fields(subset)]
        needed = (len(present) if how == "any" else 1) if thresh is None else thresh
        return self.filter(functions.size(functions.array_compact(functions.array(present))) >= needed)

    def _fields(self, subset: Any) -> list[types.StructField]:
        return (self if subset is None else self.select(subset)).schema.fields

    # Across rows

    def groupBy(self, *cols: Any) -> GroupedData:
        return GroupedData(self, [as_column(col) for col in spread(cols)])

    def rollup(self, *cols: Any) -> GroupedData:
        return GroupedData(self, [as_column(col) for col in spread(cols)], "ROLLUP")

    def cube(self, *cols: Any) -> GroupedData:
        return GroupedData(self, [as_column(col) for col in spread(cols)], "CUBE")

    def agg(self, *exprs: Column | Mapping[str, str]) -> "DataFrame":
        return self.groupBy().agg(*exprs)

    def unpivot(self, ids: Any, values: Any, variableColumnName: str, valueColumnName: str) -> "DataFrame":
        kept = spread((ids,))
        columns = spread((values,)) if values is not None else [*map(_sql.name, self.drop(*kept).columns)]
        pairs = [
            functions.struct(functions.lit(name).alias("name"), as_column(column).alias("value"))
            for name, column in zip(self.select(columns).columns, columns, strict=True)
        ]
        return self.select(*kept, functions.inline(functions.array(pairs)).alias(variableColumnName, valueColumnName))

    def describe(self, *cols: Any) -> "DataFrame":
        return self.select(*cols or "*").summary("count", "mean", "stddev", "min", "max")

    def summary(self, *statistics: Any) -> "DataFrame":
        return stat.summary(self, spread(statistics) or ["count", "mean", "stddev", "min", "25%", "50%", "75%", "max"])

    @property
    def stat(self) -> stat.DataFrameStatFunctions:
        return stat.DataFrameStatFunctions(self)

    def approxQuantile(self, col: Any, probabilities: list[float], relativeError: float) -> Any:
        return self.stat.approxQuantile(col, probabilities, relativeError)

    def corr(self, col1: str, col2: str) -> float:
        return self.stat.corr(col1, col2)

    def sample(self, withReplacement: Any = None, fraction: Any = None, seed: int | None = None) -> "DataFrame":
        if isinstance(withReplacement, float):
            withReplacement, fraction, seed = False, withReplacement, seed if fraction is None else fraction
        if withReplacement:
            raise unsupported("samples with replacement")
        return self.filter(functions.rand(seed) < fraction)

    def randomSplit(self, weights: list[float], seed: int | None = None) -> list["DataFrame"]:
        """Runs the query now, so that each row is drawn once."""
        drawn, draw = self.withColumn("_draw", functions.rand(seed) * sum(weights)).localCheckpoint(), Column("_draw")
        bounds = itertools.pairwise(itertools.accumulate(weights, initial=0))
        return [drawn.filter((draw >= low) & (draw < high)).drop("_draw") for low, high in bounds]

    def mapInPandas(self, func: Callable[[Iterator[Any]], Any], schema: types.StructType | str) -> "DataFrame":
        """Runs now, with all rows in memory."""
        return frame_of_parts(self, list(func(iter([self.toPandas()]))), schema)

    def distinct(self) -> "DataFrame":
        return self._derive(self._select.select("DISTINCT *"))

    def dropDuplicates(self, subset: list[str] | None = None) -> "DataFrame":
        if subset is None:
            return self.distinct()
        keys = _sql.names(spread((subset,)))
        if not self._select.order:
            return self._derive(self._select.suffixed(f"DROP DUPLICATES ({keys})"))
        numbering = f"row_number() OVER (PARTITION BY {keys} ORDER BY {self._select.order})"
        return self._derive(self._select.select("*", f"QUALIFY {numbering} = 1"))

    def dropDuplicatesWithinWatermark(self, subset: list[str] | None = None) -> "DataFrame":
        keys = "" if subset is None else f"({_sql.names(spread((subset,)))})"
        return self._derive(self._select.suffixed(f"DROP DUPLICATES {keys} WITHIN WATERMARK"))

    def withWatermark(self, eventTime: str, delayThreshold: str) -> "DataFrame":
        delay = f"INTERVAL {_sql.interval_micros(delayThreshold)} MICROSECONDS"
        return self._derive(self._select.suffixed(f"WATERMARK {_sql.names([eventTime])} DELAY OF {delay}"))

    def orderBy(self, *cols: Any, ascending: bool | list[bool] = True) -> "DataFrame":
        keys = [as_column(col) for col in spread(cols)]
        directions = ascending if isinstance(ascending, list) else [ascending] * len(keys)
        order = order_sql([key if up else key.desc() for key, up in zip(keys, directions, strict=True)])
        return self._derive(self._select.sorted(order))

    def limit(self, num: int) -> "DataFrame":
        return self._derive(self._select.limited(num))

    def offset(self, num: int) -> "DataFrame":
        return self._derive(self._select.limited(num, "OFFSET"))

    def join(self, other: "DataFrame", on: Any = None, how: str | None = None) -> "DataFrame":
        kind = _JOINS.get((how or "inner").lower().replace("_", ""))
        if kind is None:
            raise AnalysisException("UNSUPPORTED_JOIN_TYPE", f"A join is one of {', '.join(_JOINS)}, not {how!r}.")
        keys = [] if on is None else spread((on,))
        if keys and isinstance(keys[0], str):
            clause = f"USING ({_sql.names(keys)})"
        else:
            clause = f"ON {' AND '.join(map(column_sql, keys)) or 'true'}"
        return self._derive(self._select.join("INNER" if kind == "CROSS" else kind, other._select, clause), other)

    def crossJoin(self, other: "DataFrame") -> "DataFrame":
        return self.join(other)

    def union(self, other: "DataFrame") -> "DataFrame":
        return self._combine("UNION ALL", other)

    def unionByName(self, other: "DataFrame", allowMissingColumns: bool = False) -> "DataFrame":
        left, right = ({name.lower(): name for name in frame.columns} for frame in (self, other))
        if len(left) < len(self.columns) or len(right) < len(other.columns):
            raise AnalysisException("COLUMN_ALREADY_EXISTS", "unionByName needs columns with different names.")
        if (lone := left.keys() ^ right.keys()) and not allowMissingColumns:
            message = f"Only one side has {_sql.names(sorted(lone))}. Set allowMissingColumns to fill in NULL."
            raise AnalysisException("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", message)
        nulls = [functions.lit(None).alias(name) for key, name in right.items() if key not in left]
        items = [Column(_sql.name(right[key]) if key in right else "NULL") for key in left | right]
        return self.select("*", *nulls).union(other.select(items))

    def intersect(self, other: "DataFrame") -> "DataFrame":
        return self._combine("INTERSECT", other)

    def intersectAll(self, other: "DataFrame") -> "DataFrame":
        return self._combine("INTERSECT ALL", other)

    def subtract(self, other: "DataFrame") -> "DataFrame":
        return self._combine("EXCEPT", other)

    def exceptAll(self, other: "DataFrame") -> "DataFrame":
        return self._combine("EXCEPT ALL", other)

    def _combine(self, operation: str, other: "DataFrame") -> "DataFrame":
        return self._derive(self._select.combine(operation, other._select), other)

    def localCheckpoint(self, eager: bool = True) -> "DataFrame":
        """Runs the query now, and keeps its rows in memory."""
        return self.sparkSession._frame_of(self._run())

    def cache(self, *arguments: Any, **named: Any) -> Self:
        """A hint, which has no effect."""
        return self

    where = filter
    groupby = groupBy
    sort = orderBy
    unionAll = union
    melt = unpivot
    drop_duplicates = dropDuplicates
    persist = unpersist = repartition = repartitionByRange = sortWithinPartitions = coalesce = hint = cache
    checkpoint = localCheckpoint

    # Actions

    def _run(self) -> _native.Rows:
        rows = self.sparkSession._connection._execute(self._batch_sql())
        if rows is None:
            raise AnalysisException("PARSE_SYNTAX_ERROR", "An expression cannot hold a `;`.")
        return rows

    def collect(self) -> list[Row]:
        rows = self._run()
        has_moments = any("TIMESTAMP" in column.type for column in rows.columns)
        zone = self.sparkSession._zone() if has_moments else None
        read = _values.row_reader(rows.columns, lambda at: _values.moment_at(at).astimezone(zone).replace(tzinfo=None))
        return list(map(read, rows.cells(0, len(rows))))

    def toLocalIterator(self) -> Iterator[Row]:
        return iter(self.collect())

    @property
    def rdd(self) -> RDD:
        return RDD(self.collect)

    def toJSON(self) -> RDD:
        return self.select(functions.to_json(functions.struct("*"))).rdd.map(lambda row: row[0])

    def foreach(self, f: Callable[[Row], None]) -> None:
        for row in self.collect():
            f(row)

    def foreachPartition(self, f: Callable[[Iterator[Row]], None]) -> None:
        f(self.toLocalIterator())

    def inputFiles(self) -> list[str]:
        return [row[0] for row in self.select("_metadata.file_path").distinct().collect()]

    def explain(self, *arguments: Any, **named: Any) -> None:
        """Prints the frame's SQL."""
        print(self._select.sql())

    def take(self, num: int) -> list[Row]:
        return self.limit(num).collect()

    def first(self) -> Row | None:
        return next(iter(self.take(1)), None)

    def head(self, n: int | None = None) -> Any:
        return self.first() if n is None else self.take(n)

    def tail(self, num: int) -> list[Row]:
        return self.collect()[-num:] if num > 0 else []

    def display(self, *arguments: Any, **named: Any) -> None:
        if self.isStreaming:
            print(f"{self!r} has no rows to show. Write it to a table.")
        else:
            self.show(1000, truncate=False)

    def count(self) -> int:
        return int(self.groupBy().count().collect()[0][0])

    def isEmpty(self) -> bool:
        return len(self.limit(1)._run()) == 0

    def show(self, n: int = 20, truncate: bool | int = True, vertical: bool = False) -> None:
        shown = self.limit(n + 1).localCheckpoint()
        # By position, as two columns may have one name.
        texts = [
            f"'[' || regexp_replace(hex(c{i}), '(..)(?!$)', '$1 ') || ']'" if type_ == "binary" else f"string(c{i})"
            for i, (_, type_) in enumerate(shown.dtypes)
        ]
        rows = shown.toDF(*(f"c{i}" for i in range(len(texts)))).selectExpr(texts).collect()
        print(render(shown.columns, rows[:n], 20 if truncate is True else int(truncate), vertical))
        print(f"only showing top {n} row{'' if n == 1 else 's'}" if len(rows) > n else "")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._run().to_arrow()

    def toArrow(self) -> Any:
        return importlib.import_module("pyarrow").table(self)

    def toPandas(self) -> Any:
        frame = self.toArrow().to_pandas()
        for name in frame.select_dtypes("datetimetz"):
            frame[name] = frame[name].dt.tz_convert(self.sparkSession._zone()).dt.tz_localize(None)
        return frame

    def createOrReplaceTempView(self, name: str) -> None:
        self.sparkSession._create_view("CREATE OR REPLACE", name, self._select)

    def createTempView(self, name: str) -> None:
        self.sparkSession._create_view("CREATE", name, self._select)

    def createOrReplaceGlobalTempView(self, name: str) -> None:
        self.createOrReplaceTempView(f"global_temp__{name}")

    def createGlobalTempView(self, name: str) -> None:
        self.createTempView(f"global_temp__{name}")

    registerTempTable = createOrReplaceTempView

    @property
    def write(self) -> DataFrameWriter:
        self._batch_sql()
        return DataFrameWriter(self)

    @property
    def writeStream(self) -> DataStreamWriter:
        if not self.isStreaming:
            raise AnalysisException("WRITE_STREAM_NOT_ALLOWED", "writeStream needs a frame from readStream. Use write.")
        return DataStreamWriter(self)


def _names_a_column(col: Column | str) -> bool:
    return not isinstance(col, Column) or col._is_name


def _is_missing(field: types.StructField) -> Column:
    column = Column(_sql.name(field.name))
    is_floating = isinstance(field.dataType, types.FloatType | types.DoubleType)
    return column.isNull() | column.isNaN() if is_floating else column.isNull()


class DataFrameNaFunctions(PartOfPySpark):
    def __init__(self, frame: DataFrame) -> None:
        self.fill = frame.fillna
        self.drop = frame.dropna
        self.replace = frame.replace
