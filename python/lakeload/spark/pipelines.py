"""What `import dlt` and `from pyspark import pipelines` give while a pipeline runs. Each call writes SQL."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from lakeload import _sql
from lakeload.errors import PySparkTypeError, PySparkValueError, no_attribute, unsupported
from lakeload.spark import types
from lakeload.spark._definitions import Definitions
from lakeload.spark._select import Select
from lakeload.spark.column import Column, expression_sql
from lakeload.spark.dataframe import DataFrame

_Query: TypeAlias = Callable[[], DataFrame]
_Decorator: TypeAlias = Callable[[_Query], _Query]
_Names: TypeAlias = Sequence[str | Column]

# They tune Databricks' compute and layout, and cannot change a result.
_HINTS = ("cluster_by_auto", "refresh_policy", "comment", "where", "table_properties")


def __getattr__(name: str) -> NoReturn:
    raise no_attribute("dlt", name)


def _refuse(rest: Mapping[str, Any]) -> None:
    for key, value in rest.items():
        if key == "spark_conf" and not any("timeZone" in name or "ansi" in name for name in value or ()):
            continue
        if value and key not in _HINTS:
            raise unsupported(f"the parameter {key}")


def _expression(value: str | Column) -> str:
    return Select("").resolve(expression_sql(value))


def _names(columns: _Names) -> str:
    listed = [columns] if isinstance(columns, str | Column) else columns
    return ", ".join(_expression(name) if isinstance(name, Column) else _sql.dotted_name(name) for name in listed)


def _frame_of(function: _Query) -> DataFrame:
    frame = function()
    if not isinstance(frame, DataFrame):
        raise PySparkTypeError("NOT_DATAFRAME", f"{function.__name__} must return a DataFrame, not {frame!r}.")
    return frame


def _constraints(conditions: Mapping[str, str | Column] | None, action: str) -> list[str]:
    return [
        f"CONSTRAINT {_sql.name(key)} EXPECT ({_expression(test)}){action}" for key, test in (conditions or {}).items()
    ]


def _expectations_of(function: _Query) -> list[str]:
    """They are kept on the function, so that their decorators may stand above or below the table's."""
    held: list[str] = vars(function).setdefault("_lakeload_expectations", [])
    return held


def _expecting_all(action: str) -> Callable[[Mapping[str, str | Column]], _Decorator]:
    def expect_all(expectations: Mapping[str, str | Column]) -> _Decorator:
        def decorate(function: _Query) -> _Query:
            _expectations_of(function).extend(_constraints(expectations, action))
            return function

        return decorate

    return expect_all


def _expecting(action: str) -> Callable[[str, str | Column], _Decorator]:
    return lambda name, inv: _expecting_all(action)({name: inv})


_DROP, _FAIL = " ON VIOLATION DROP ROW", " ON VIOLATION FAIL UPDATE"
expect, expect_or_drop, expect_or_fail = map(_expecting, ("", _DROP, _FAIL))
expect_all, expect_all_or_drop, expect_all_or_fail = map(_expecting_all, ("", _DROP, _FAIL))


def _head(  # noqa: PLR0913
    kind: str,
    name: str,
    constraints: list[str],
    *,
    schema: str | types.StructType | None = None,
    comment: str | None = None,
    table_properties: Mapping[str, object] | None = None,
    partition_cols: Sequence[str] | None = None,
    cluster_by: Sequence[str] | None = None,
    path: str | None = None,
    format: str | None = None,
    private: bool = False,
    temporary: bool = False,
    **rest: Any,
) -> str:
    """A table's statement, up to its query."""
    _refuse(rest | {"format": format and format.lower() != "delta"})
    columns = [_sql.fragment(schema)] if isinstance(schema, str) else [field._definition() for field in schema or ()]
    pairs = [
        f"{_sql.string(key)} = {_sql.string(_sql.option_text(text))}" for key, text in (table_properties or {}).items()
    ]
    words = [
        f"CREATE {'PRIVATE ' if private or temporary else ''}{kind} {_sql.dotted_name(name)}",
        (columns or constraints) and f"({', '.join(columns + constraints)})",
        partition_cols and f"PARTITIONED BY ({_names(partition_cols)})",
        cluster_by and f"CLUSTER BY ({_names(cluster_by)})",
        comment and f"COMMENT {_sql.string(comment)}",
        path and f"LOCATION {_sql.string(path)}",
        pairs and f"TBLPROPERTIES ({', '.join(pairs)})",
    ]
    return "\n".join(str(word) for word in words if word)


def _decorator(statement: Callable[..., str]) -> Callable[..., Any]:
    """Makes a decorator, which may be used with or without arguments, of what writes a statement up to its query."""

    def decorate(query_function: _Query | str | None = None, *, name: str | None = None, **settings: Any) -> Any:
        if not callable(query_function):
            return functools.partial(decorate, name=name or query_function, **settings)
        function, definitions = query_function, Definitions.current()
        dataset = name or function.__name__

        def define() -> str:
            frame = _frame_of(function)
            return f"{statement(dataset, frame, _expectations_of(function), **settings)}\n{definitions.sql_of(frame)}"

        definitions.add(settings.get("target", dataset), define)
        return function

    return decorate


@_decorator
def table(name: str, frame: DataFrame, constraints: list[str], **settings: Any) -> str:
    return _head("STREAMING TABLE" if frame.isStreaming else "MATERIALIZED VIEW", name, constraints, **settings) + " AS"


@_decorator
def materialized_view(name: str, frame: DataFrame, constraints: list[str], **settings: Any) -> str:
    return _head("MATERIALIZED VIEW", name, constraints, **settings) + " AS"


@_decorator
def temporary_view(name: str, frame: DataFrame, constraints: list[str], **rest: Any) -> str:
    _refuse(rest)
    return _head("TEMPORARY VIEW", name, constraints) + " AS"


@_decorator
def _insert(
    name: str, frame: DataFrame, constraints: list[str], *, target: str, once: bool = False, **rest: Any
) -> str:
    _refuse(rest)
    if constraints:
        raise PySparkValueError("INVALID_PIPELINE", "Give a flow's expectations to create_streaming_table.")
    return f"CREATE FLOW {_sql.name(name)} AS INSERT {'ONCE ' if once else ''}INTO {_sql.dotted_name(target)} BY NAME"


def append_flow(target: str, **settings: Any) -> Any:
    return _insert(target=target, **settings)


def create_streaming_table(
    name: str,
    comment: str | None = None,
    *,
    expect_all: Mapping[str, str] | None = None,
    expect_all_or_drop: Mapping[str, str] | None = None,
    expect_all_or_fail: Mapping[str, str] | None = None,
    **settings: Any,
) -> None:
    constraints = _constraints(expect_all, "") + _constraints(expect_all_or_drop, _DROP)
    constraints += _constraints(expect_all_or_fail, _FAIL)
    statement = _head("STREAMING TABLE", name, constraints, comment=comment, **settings)
    Definitions.current().add(name, lambda: statement)


def create_table(*arguments: Any, **settings: Any) -> Any:
    """In `dlt` this is a decorator, and in `pyspark.pipelines` it is not. It is the second until it is applied."""
    if arguments and callable(arguments[0]):
        return table(*arguments, **settings)
    if not arguments and "name" not in settings:
        return table(**settings)
    create_streaming_table(*arguments, **settings)
    withdraw = Definitions.current().withdrawal_of_last()

    def decorate(function: _Query) -> Any:
        withdraw()
        return table(*arguments, **settings)(function)

    return decorate


def _column_set(clause: str, named: _Names | None, excepted: _Names | None) -> str:
    if named and excepted:
        raise PySparkValueError("INVALID_AUTO_CDC", f"For {clause}, list the columns or the exceptions, not both.")
    if named:
        return f" {clause} ({_names(named)})"
    return f" {clause} * EXCEPT ({_names(excepted)})" if excepted else ""


def _storage(
    stored_as_scd_type: int | str | None = None,
    track_history_column_list: _Names | None = None,
    track_history_except_column_list: _Names | None = None,
    **rest: Any,
) -> str:
    _refuse(rest)
    kind = str(stored_as_scd_type or 1)
    if kind not in ("1", "2"):
        raise unsupported(f"the SCD type {kind}", "It has 1 and 2.")
    tracked = _column_set("TRACK HISTORY ON", track_history_column_list, track_history_except_column_list)
    return f" STORED AS SCD TYPE {kind}{tracked}"


def _flow_head(target: str, name: str | None, once: bool) -> str:
    flow = _sql.name(name or _sql.split_name(target)[-1])
    return f"CREATE FLOW {flow} AS AUTO CDC {'ONCE ' if once else ''}INTO {_sql.dotted_name(target)}\nFROM"


def create_auto_cdc_flow(  # noqa: PLR0913
    target: str,
    source: str,
    keys: _Names,
    sequence_by: str | Column,
    *,
    ignore_null_updates: bool = False,
    ignore_null_updates_column_list: _Names | None = None,
    ignore_null_updates_except_column_list: _Names | None = None,
    apply_as_deletes: str | Column | None = None,
    apply_as_truncates: str | Column | None = None,
    column_list: _Names | None = None,
    except_column_list: _Names | None = None,
    name: str | None = None,
    flow_name: str | None = None,
    once: bool = False,
    **storage: Any,
) -> None:
    head = _flow_head(target, name or flow_name, once)
    nulls = _column_set(
        "IGNORE NULL UPDATES ON", ignore_null_updates_column_list, ignore_null_updates_except_column_list
    )
    clauses = [
        f" {'' if once else 'STREAM '}{_sql.dotted_name(source)} KEYS ({_names(keys)})",
        nulls or (" IGNORE NULL UPDATES" if ignore_null_updates else ""),
        "" if apply_as_deletes is None else f" APPLY AS DELETE WHEN {_expression(apply_as_deletes)}",
        "" if apply_as_truncates is None else f" APPLY AS TRUNCATE WHEN {_expression(apply_as_truncates)}",
        f" SEQUENCE BY {_expression(sequence_by)}",
        _column_set("COLUMNS", column_list, except_column_list),
        _storage(**storage),
    ]
    Definitions.current().add(target, lambda: head + "".join(clauses))


def create_auto_cdc_from_snapshot_flow(  # noqa: PLR0913
    target: str,
    source: Any = None,
    keys: _Names = (),
    *,
    snapshot_and_version: Any = None,
    name: str | None = None,
    flow_name: str | None = None,
    once: bool = False,
    **storage: Any,
) -> None:
    """The source is a name, a DataFrame with its version, or a function from the last version to those or to None."""
    source = snapshot_and_version if source is None else source
    definitions = Definitions.current()
    head, clauses = _flow_head(target, name or flow_name, once), f"KEYS ({_names(keys)}){_storage(**storage)}"

    def statement(frame: DataFrame, version: object) -> str:
        versions = f"WITH VERSION (SELECT {_sql.literal(version)} AS version)"
        return f"{head} SNAPSHOT ({definitions.sql_of(frame)}) {versions} {clauses}"

    def next_statement(last: object) -> str | None:
        found = source(last) if callable(source) else source
        return None if found is None else statement(*found)

    if isinstance(source, str):
        definitions.add(target, lambda: f"{head} SNAPSHOT {_sql.dotted_name(source)} {clauses}")
    else:
        definitions.add_snapshots(target, name or flow_name or _sql.split_name(target)[-1], next_statement)


def read(name: str) -> DataFrame:
    return Definitions.current().spark.read.table(name)


def read_stream(name: str) -> DataFrame:
    return Definitions.current().spark.readStream.table(name)


view = create_view = temporary_view
create_target_table = create_streaming_live_table = create_streaming_table
apply_changes = create_auto_cdc_flow
apply_changes_from_snapshot = create_auto_cdc_from_snapshot_flow
readStream = read_stream
