"""As `pyspark.sql.functions`. `expr` and `call_function` reach any other function of the engine."""

import inspect as _inspect
import itertools as _itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

from lakeload import _sql
from lakeload.errors import PySparkTypeError, no_attribute, unsupported
from lakeload.spark import column as _column
from lakeload.spark._base import spread as _spread
from lakeload.spark.column import Column, ColumnOrName
from lakeload.spark.types import DataType

_lambda_numbers = _itertools.count()

Frame = TypeVar("Frame")


def __getattr__(name: str) -> NoReturn:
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


def _with_lambda(name: str) -> Callable[[ColumnOrName, Callable[..., Column]], Column]:
    def call(col: ColumnOrName, f: Callable[..., Column]) -> Column:
        names = [f"_x{next(_lambda_numbers)}" for _ in _inspect.signature(f).parameters]
        body = _column.value_sql(f(*map(Column, names)))
        return _call(name, [_argument(col), f"({', '.join(names)}) -> {body}"])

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


def from_json(col: ColumnOrName, schema: DataType | Column | str, options: Mapping[str, Any] | None = None) -> Column:
    spelled = _column.value_sql(schema._sql() if isinstance(schema, DataType) else schema)
    return _call("from_json", [_argument(col), spelled, *_json_options(options)])


def to_json(col: ColumnOrName, options: Mapping[str, Any] | None = None) -> Column:
    return _call("to_json", [_argument(col), *_json_options(options)])


def _json_options(options: Mapping[str, Any] | None) -> list[str]:
    return [_sql.literal({key: _sql.option_text(value) for key, value in options.items()})] if options else []


def broadcast(df: Frame) -> Frame:
    """The engine chooses how to join."""
    return df


def udf(*arguments: Any, **named: Any) -> NoReturn:
    raise unsupported("UDFs", "Use the functions of SQL, or work on toArrow() or toPandas() in foreachBatch.")


def monotonically_increasing_id() -> NoReturn:
    raise unsupported("monotonically_increasing_id", "Use uuid(), or row_number() over a window.")


pandas_udf = udf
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

abs = _of_columns("abs")
acos = _of_columns("acos")
any_value = _of_columns("any_value")
array = _of_columns("array")
array_compact = _of_columns("array_compact")
array_distinct = _of_columns("array_distinct")
array_except = _of_columns("array_except")
array_intersect = _of_columns("array_intersect")
array_max = _of_columns("array_max")
array_min = _of_columns("array_min")
array_size = _of_columns("array_size")
array_sort = _of_columns("array_sort")
array_union = _of_columns("array_union")
arrays_overlap = _of_columns("arrays_overlap")
arrays_zip = _of_columns("arrays_zip")
ascii = _of_columns("ascii")
asin = _of_columns("asin")
atan = _of_columns("atan")
avg = _of_columns("avg")
base64 = _of_columns("base64")
bit_length = _of_columns("bit_length")
bool_and = _of_columns("bool_and")
bool_or = _of_columns("bool_or")
cbrt = _of_columns("cbrt")
ceil = _of_columns("ceil")
char_length = _of_columns("char_length")
coalesce = _of_columns("coalesce")
collect_list = _of_columns("collect_list")
collect_set = _of_columns("collect_set")
concat = _of_columns("concat")
contains = _of_columns("contains")
corr = _of_columns("corr")
cos = _of_columns("cos")
count = _of_columns("count")
count_if = _of_columns("count_if")
crc32 = _of_columns("crc32")
cume_dist = _of_columns("cume_dist")
current_catalog = _of_columns("current_catalog")
current_date = _of_columns("current_date")
current_timestamp = _of_columns("current_timestamp")
current_timezone = _of_columns("current_timezone")
current_user = _of_columns("current_user")
date_diff = _of_columns("date_diff")
day = _of_columns("day")
dayofmonth = _of_columns("dayofmonth")
dayofweek = _of_columns("dayofweek")
dayofyear = _of_columns("dayofyear")
degrees = _of_columns("degrees")
dense_rank = _of_columns("dense_rank")
endswith = _of_columns("endswith")
exp = _of_columns("exp")
explode = _of_columns("explode")
explode_outer = _of_columns("explode_outer")
flatten = _of_columns("flatten")
floor = _of_columns("floor")
greatest = _of_columns("greatest")
hash = _of_columns("hash")
hex = _of_columns("hex")
hour = _of_columns("hour")
ifnull = _of_columns("ifnull")
initcap = _of_columns("initcap")
inline = _of_columns("inline")
inline_outer = _of_columns("inline_outer")
input_file_name = _of_columns("input_file_name")
isnan = _of_columns("isnan")
isnotnull = _of_columns("isnotnull")
isnull = _of_columns("isnull")
last_day = _of_columns("last_day")
least = _of_columns("least")
length = _of_columns("length")
levenshtein = _of_columns("levenshtein")
ln = _of_columns("ln")
log = _of_columns("log")
log10 = _of_columns("log10")
log2 = _of_columns("log2")
lower = _of_columns("lower")
make_date = _of_columns("make_date")
make_timestamp = _of_columns("make_timestamp")
map_concat = _of_columns("map_concat")
map_entries = _of_columns("map_entries")
map_from_arrays = _of_columns("map_from_arrays")
map_from_entries = _of_columns("map_from_entries")
map_keys = _of_columns("map_keys")
map_values = _of_columns("map_values")
max = _of_columns("max")
max_by = _of_columns("max_by")
md5 = _of_columns("md5")
median = _of_columns("median")
min = _of_columns("min")
min_by = _of_columns("min_by")
minute = _of_columns("minute")
mode = _of_columns("mode")
month = _of_columns("month")
named_struct = _of_columns("named_struct")
nanvl = _of_columns("nanvl")
now = _of_columns("now")
nullif = _of_columns("nullif")
nvl = _of_columns("nvl")
nvl2 = _of_columns("nvl2")
percent_rank = _of_columns("percent_rank")
pmod = _of_columns("pmod")
posexplode = _of_columns("posexplode")
posexplode_outer = _of_columns("posexplode_outer")
pow = _of_columns("pow")
quarter = _of_columns("quarter")
radians = _of_columns("radians")
rank = _of_columns("rank")
replace = _of_columns("replace")
reverse = _of_columns("reverse")
rint = _of_columns("rint")
row_number = _of_columns("row_number")
second = _of_columns("second")
sequence = _of_columns("sequence")
sha1 = _of_columns("sha1")
signum = _of_columns("signum")
sin = _of_columns("sin")
size = _of_columns("size")
soundex = _of_columns("soundex")
split_part = _of_columns("split_part")
sqrt = _of_columns("sqrt")
startswith = _of_columns("startswith")
stddev = _of_columns("stddev")
stddev_pop = _of_columns("stddev_pop")
stddev_samp = _of_columns("stddev_samp")
sum = _of_columns("sum")
tan = _of_columns("tan")
timestamp_micros = _of_columns("timestamp_micros")
timestamp_millis = _of_columns("timestamp_millis")
timestamp_seconds = _of_columns("timestamp_seconds")
try_add = _of_columns("try_add")
try_divide = _of_columns("try_divide")
try_element_at = _of_columns("try_element_at")
try_multiply = _of_columns("try_multiply")
try_subtract = _of_columns("try_subtract")
try_to_timestamp = _of_columns("try_to_timestamp")
typeof = _of_columns("typeof")
unbase64 = _of_columns("unbase64")
unhex = _of_columns("unhex")
unix_date = _of_columns("unix_date")
unix_micros = _of_columns("unix_micros")
unix_millis = _of_columns("unix_millis")
unix_seconds = _of_columns("unix_seconds")
upper = _of_columns("upper")
url_decode = _of_columns("url_decode")
url_encode = _of_columns("url_encode")
uuid = _of_columns("uuid")
var_pop = _of_columns("var_pop")
var_samp = _of_columns("var_samp")
variance = _of_columns("variance")
weekday = _of_columns("weekday")
weekofyear = _of_columns("weekofyear")
xxhash64 = _of_columns("xxhash64")
year = _of_columns("year")
