"""As `pyspark.sql.functions`. `expr` and `call_function` reach any other function of the engine."""

import inspect as _inspect
import itertools as _itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from lakeload import _native, _sql
from lakeload.errors import PySparkTypeError, no_attribute
from lakeload.spark import column as _column
from lakeload.spark._base import spread as _spread
from lakeload.spark.column import Column, ColumnOrName
from lakeload.spark.types import ArrayType, DataType, StringType, StructType  # noqa: F401
from lakeload.spark.udf import pandas_udf as pandas_udf  # noqa: PLC0414
from lakeload.spark.udf import udf as udf  # noqa: PLC0414

_lambda_numbers = _itertools.count()

Frame = TypeVar("Frame")


def __getattr__(name: str) -> Callable[..., Column]:
    """Reached only for a name that Lakeload lacks. Its type stands for those that come from the engine's list."""
    raise no_attribute("functions", name)


def _call(name: str, arguments: Iterable[str]) -> Column:
    return Column(f"{name}({', '.join(arguments)})")


def _argument(value: Any) -> str:
    return _column.column_sql(value) if isinstance(value, str) else _column.value_sql(value)


def _of_columns(name: str) -> Callable[..., Column]:
    """A function in whose arguments each str names a column."""
    return lambda *cols: _call(name, map(_argument, _spread(cols)))


def _with_parameters(name: str, spelled: str) -> Callable[..., Column]:
    """A str is text for a parameter with `=` before it, and a column's name for any other."""
    parameters = spelled.split()

    def call(*arguments: Any, **named: Any) -> Column:
        values = [*arguments, *(named.pop(parameter.lstrip("="), None) for parameter in parameters[len(arguments) :])]
        if named or len(values) > len(parameters):
            raise PySparkTypeError("WRONG_NUM_ARGS", f"{name} takes {', '.join(spelled.replace('=', '').split())}.")
        while values and values[-1] is None:
            values.pop()
        pairs = zip(parameters, values, strict=False)
        return _call(name, (_column.value_sql(v) if p.startswith("=") else _argument(v) for p, v in pairs))

    return call


def _lambda(f: Callable[..., Column]) -> str:
    names = [f"_x{next(_lambda_numbers)}" for _ in _inspect.signature(f).parameters]
    return f"({', '.join(names)}) -> {_column.value_sql(f(*map(Column, names)))}"


def _with_lambda(name: str) -> Callable[..., Column]:
    def call(*arguments: Any, **named: Any) -> Column:
        given = [each for each in (*arguments, *named.values()) if each is not None]
        return _call(name, (_argument(each) if isinstance(each, Column | str) else _lambda(each) for each in given))

    return call


def _trimming(name: str) -> Callable[..., Column]:
    return lambda col, trim=None: _call(name, map(_argument, [col] if trim is None else [trim, col]))


def _shifting(name: str) -> Callable[..., Column]:
    return lambda col, offset=1, default=None: _call(name, [_argument(col), *map(_column.value_sql, (offset, default))])


def col(col: str) -> Column:
    return _column.named(col)


def lit(col: Any) -> Column:
    return col if isinstance(col, Column) else Column(_column.value_sql(col))


def expr(str: str) -> Column:
    return Column(_column.expression_sql(str), _sql.fragment(str))


def window(
    timeColumn: ColumnOrName, windowDuration: str, slideDuration: str | None = None, startTime: str | None = None
) -> Column:
    sizes = (windowDuration, slideDuration or windowDuration, startTime or "0 seconds")
    return _call("window", [_argument(timeColumn), *map(_column.value_sql, sizes)]).alias("window")


def call_function(funcName: str, *cols: ColumnOrName) -> Column:
    return _call(_sql.name(funcName), map(_argument, cols))


def when(condition: Column, value: Any) -> Column:
    return Column("CASE END", _chain="CASE").when(condition, value)


def asc(col: ColumnOrName) -> Column:
    return _column.as_column(col).asc()


def desc(col: ColumnOrName) -> Column:
    return _column.as_column(col).desc()


def struct(*cols: Any) -> Column:
    return _call("struct", map(_column.item_sql, _spread(cols)))


def concat_ws(sep: str, *cols: Any) -> Column:
    return _call("concat_ws", [_column.value_sql(sep), *map(_argument, _spread(cols))])


def format_string(format: str, *cols: ColumnOrName) -> Column:
    return _call("format_string", [_column.value_sql(format), *map(_argument, cols)])


def json_tuple(col: ColumnOrName, *fields: str) -> Column:
    return _call("json_tuple", [_argument(col), *map(_column.value_sql, fields)])


def count_distinct(*cols: ColumnOrName) -> Column:
    return Column(f"count(DISTINCT {', '.join(map(_argument, cols))})")


def sum_distinct(col: ColumnOrName) -> Column:
    return Column(f"sum(DISTINCT {_argument(col)})")


def _parsing(name: str) -> Callable[..., Column]:
    def call(col: ColumnOrName, schema: DataType | Column | str, options: Mapping[str, Any] | None = None) -> Column:
        spelled = _column.value_sql(schema._sql() if isinstance(schema, DataType) else schema)
        return _call(name, [_argument(col), spelled, *_options(options)])

    return call


def _with_options(name: str, argument: Callable[[Any], str] = _argument) -> Callable[..., Column]:
    return lambda col, options=None: _call(name, [argument(col), *_options(options)])


def _with_unit(name: str) -> Callable[..., Column]:
    def call(unit: str, *cols: ColumnOrName) -> Column:
        if not unit.isalpha():
            raise PySparkTypeError("INVALID_PARAMETER_VALUE", f"A unit is like 'DAY', not {unit!r}.")
        return _call(name, [unit, *map(_argument, cols)])

    return call


def arrays_zip(*cols: Any) -> Column:
    """An alias names its field."""
    columns = map(_column.as_column, _spread(cols))
    aliases = ((each._item.removeprefix(f"{each._sql} AS "), each) for each in columns)
    return _call(
        "arrays_zip", (each._sql if name == each._item else f"{name} => {each._sql}" for name, each in aliases)
    )


def _options(options: Mapping[str, Any] | None) -> list[str]:
    return [_sql.literal({key: _sql.option_text(value) for key, value in options.items()})] if options else []


def broadcast(df: Frame) -> Frame:
    """The engine chooses how to join."""
    return df


def _ordering(method: str) -> Callable[[ColumnOrName], Column]:
    return lambda col: getattr(_column.as_column(col), method)()


asc_nulls_first, asc_nulls_last = _ordering("asc_nulls_first"), _ordering("asc_nulls_last")
desc_nulls_first, desc_nulls_last = _ordering("desc_nulls_first"), _ordering("desc_nulls_last")
from_json, from_csv, from_xml = _parsing("from_json"), _parsing("from_csv"), _parsing("from_xml")
to_json, to_csv = _with_options("to_json"), _with_options("to_csv")
schema_of_csv = _with_options("schema_of_csv", _column.value_sql)
timestamp_add, timestamp_diff = _with_unit("timestampadd"), _with_unit("timestampdiff")
extract = _of_columns("date_part")
call_udf = call_function
input_file_name = _of_columns("input_file_name")
current_schema = current_database = _of_columns("current_schema")
negate = _of_columns("negative")
column = col
countDistinct = count_distinct
create_map = _of_columns("map")
mean = _of_columns("avg")
lag = _shifting("lag")
lead = _shifting("lead")
trim = _trimming("trim")
ltrim = _trimming("ltrim")
rtrim = _trimming("rtrim")

exists = _with_lambda("exists")
filter = _with_lambda("filter")
forall = _with_lambda("forall")
map_filter = _with_lambda("map_filter")
transform = _with_lambda("transform")
transform_keys = _with_lambda("transform_keys")
transform_values = _with_lambda("transform_values")

add_months = _with_parameters("add_months", "start months")
approx_count_distinct = _with_parameters("approx_count_distinct", "col =rsd")
array_append = _with_parameters("array_append", "col =value")
array_contains = _with_parameters("array_contains", "col =value")
array_join = _with_parameters("array_join", "col =delimiter =null_replacement")
array_position = _with_parameters("array_position", "col =value")
array_remove = _with_parameters("array_remove", "col =element")
array_repeat = _with_parameters("array_repeat", "col count")
bround = _with_parameters("bround", "col scale")
conv = _with_parameters("conv", "col =fromBase =toBase")
date_add = _with_parameters("date_add", "start days")
date_format = _with_parameters("date_format", "date =format")
date_sub = _with_parameters("date_sub", "start days")
date_trunc = _with_parameters("date_trunc", "=format timestamp")
datediff = _with_parameters("datediff", "end start")
decode = _with_parameters("decode", "col =charset")
element_at = _with_parameters("element_at", "col =extraction")
encode = _with_parameters("encode", "col =charset")
first = _with_parameters("first", "col =ignorenulls")
format_number = _with_parameters("format_number", "col =d")
from_unixtime = _with_parameters("from_unixtime", "timestamp =format")
from_utc_timestamp = _with_parameters("from_utc_timestamp", "timestamp =tz")
get = _with_parameters("get", "col index")
get_json_object = _with_parameters("get_json_object", "col =path")
instr = _with_parameters("instr", "str =substr")
last = _with_parameters("last", "col =ignorenulls")
locate = _with_parameters("locate", "=substr str =pos")
lpad = _with_parameters("lpad", "col len =pad")
months_between = _with_parameters("months_between", "date1 date2 =roundOff")
next_day = _with_parameters("next_day", "date =dayOfWeek")
ntile = _with_parameters("ntile", "=n")
percentile = _with_parameters("percentile", "col =percentage")
percentile_approx = _with_parameters("percentile_approx", "col =percentage =accuracy")
raise_error = _with_parameters("raise_error", "=errMsg")
rand = _with_parameters("rand", "=seed")
randn = _with_parameters("randn", "=seed")
regexp_extract = _with_parameters("regexp_extract", "str =pattern =idx")
regexp_extract_all = _with_parameters("regexp_extract_all", "str regexp =idx")
regexp_replace = _with_parameters("regexp_replace", "string =pattern =replacement")
repeat = _with_parameters("repeat", "col n")
round = _with_parameters("round", "col scale")
rpad = _with_parameters("rpad", "col len =pad")
schema_of_json = _with_parameters("schema_of_json", "=json")
sha2 = _with_parameters("sha2", "col =numBits")
slice = _with_parameters("slice", "x start length")
sort_array = _with_parameters("sort_array", "col =asc")
split = _with_parameters("split", "str =pattern =limit")
substring = _with_parameters("substring", "str pos len")
substring_index = _with_parameters("substring_index", "str =delim =count")
to_date = _with_parameters("to_date", "col =format")
to_timestamp = _with_parameters("to_timestamp", "col =format")
to_utc_timestamp = _with_parameters("to_utc_timestamp", "timestamp =tz")
translate = _with_parameters("translate", "srcCol =matching =replace")
trunc = _with_parameters("trunc", "date =format")
try_to_date = _with_parameters("try_to_date", "col =format")
unix_timestamp = _with_parameters("unix_timestamp", "timestamp =format")
variant_get = _with_parameters("variant_get", "v =path =targetType")
try_variant_get = _with_parameters("try_variant_get", "v =path =targetType")
nth_value = _with_parameters("nth_value", "col =offset =ignoreNulls")
array_insert = _with_parameters("array_insert", "arr pos =value")
array_prepend = _with_parameters("array_prepend", "col =value")
map_contains_key = _with_parameters("map_contains_key", "col =value")
assert_true = _with_parameters("assert_true", "col =errMsg")
listagg = string_agg = _with_parameters("listagg", "col =delimiter")
map_zip_with = _with_lambda("map_zip_with")
zip_with = _with_lambda("zip_with")
aggregate = reduce = _with_lambda("aggregate")

# Only SQL has these, and `import *` must not hide Python's own under their names.
_SQL_ONLY = """any bigint binary boolean chr date decimal double float if int len map mod random smallint space string
    timestamp tinyint""".split()  # noqa: SIM905
globals().update({name: _of_columns(name) for name in _native.function_names() if name not in (*globals(), *_SQL_ONLY)})
