"""Expressions."""

import dataclasses
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from lakeload import _sql
from lakeload.errors import PySparkTypeError, PySparkValueError, unsupported
from lakeload.spark import types
from lakeload.spark._base import spread

if TYPE_CHECKING:
    from lakeload.spark.window import WindowSpec


def _operator(template: str) -> Callable[["Column", Any], "Column"]:
    return lambda self, other: Column(template.format(self._sql, value_sql(other)))


def _unary(template: str) -> Callable[["Column"], "Column"]:
    return lambda self: Column(template.format(self._sql))


def _ordering(order: str) -> Callable[["Column"], "Column"]:
    return lambda self: Column(self._sql, _order=f" {order}")


def _connective(word: str) -> Callable[["Column", Any], "Column"]:
    def connect(self: "Column", other: Any) -> "Column":
        # A long chain stays flat, and so below the limit on nesting.
        left = self._sql[1:-1] if self._chain == word else self._sql
        return Column(f"({left} {word} {value_sql(other)})", _chain=word)

    return connect


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Column:
    """The SQL of an expression, which needs no parentheses around it."""

    _sql: str
    # As an item of a select list, where that differs.
    _item: str = ""
    _order: str = ""
    # AND, OR, or CASE while that can take another WHEN.
    _chain: str = ""
    # It only names a column.
    _is_name: bool = False

    __add__ = _operator("({0} + {1})")
    __radd__ = _operator("({1} + {0})")
    __sub__ = _operator("({0} - {1})")
    __rsub__ = _operator("({1} - {0})")
    __mul__ = _operator("({0} * {1})")
    __rmul__ = _operator("({1} * {0})")
    __truediv__ = _operator("({0} / {1})")
    __rtruediv__ = _operator("({1} / {0})")
    __mod__ = _operator("({0} % {1})")
    __rmod__ = _operator("({1} % {0})")
    __pow__ = _operator("power({0}, {1})")
    __rpow__ = _operator("power({1}, {0})")
    __lt__ = _operator("({0} < {1})")
    __le__ = _operator("({0} <= {1})")
    __gt__ = _operator("({0} > {1})")
    __ge__ = _operator("({0} >= {1})")
    __and__ = __rand__ = _connective("AND")
    __or__ = __ror__ = _connective("OR")
    __neg__ = _unary("(- {})")
    __invert__ = _unary("(NOT {})")
    eqNullSafe = _operator("({0} <=> {1})")
    bitwiseAND = _operator("({0} & {1})")
    bitwiseOR = _operator("({0} | {1})")
    bitwiseXOR = _operator("({0} ^ {1})")
    like = _operator("({0} LIKE {1})")
    ilike = _operator("({0} ILIKE {1})")
    rlike = _operator("({0} RLIKE {1})")
    contains = _operator("contains({0}, {1})")
    startswith = _operator("startswith({0}, {1})")
    endswith = _operator("endswith({0}, {1})")
    isNull = _unary("({} IS NULL)")
    isNotNull = _unary("({} IS NOT NULL)")
    isNaN = _unary("isnan({})")
    asc = asc_nulls_first = _ordering("ASC")
    asc_nulls_last = _ordering("ASC NULLS LAST")
    desc = desc_nulls_last = _ordering("DESC")
    desc_nulls_first = _ordering("DESC NULLS FIRST")

    def __eq__(self, other: object) -> "Column":  # type: ignore[override]
        return Column(f"({self._sql} = {value_sql(other)})")

    def __ne__(self, other: object) -> "Column":  # type: ignore[override]
        return ~(self == other)

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> NoReturn:
        raise PySparkValueError("CANNOT_CONVERT_COLUMN_INTO_BOOL", "Write & for and, | for or, and ~ for not.")

    def __iter__(self) -> NoReturn:
        raise PySparkTypeError("NOT_ITERABLE", "A Column has no items until its query runs.")

    def __repr__(self) -> str:
        return f"Column<{ORIGIN.sub('', self._item or self._sql)!r}>"

    def __getitem__(self, key: Any) -> "Column":
        if isinstance(key, slice):
            return self.substr(key.start, key.stop)
        return self.getItem(key)

    def __getattr__(self, name: str) -> "Column":
        if name.startswith("__"):
            raise AttributeError(name)
        return self.getField(name)

    def __call__(self, *arguments: object) -> NoReturn:
        # An unknown method is first taken for a field.
        raise unsupported(f"the method {self._sql.removesuffix('`').rpartition('`')[2]}")

    def getItem(self, key: Any) -> "Column":
        return self.getField(key) if isinstance(key, str) else Column(f"{self._sql}[{value_sql(key)}]")

    def getField(self, name: str) -> "Column":
        return Column(f"({self._sql}).{_sql.name(name)}")

    def withField(self, fieldName: str, col: "Column") -> "Column":
        return Column(f"_with_field({self._sql}, {_sql.literal(_sql.split_name(fieldName))}, {col._sql})")

    def dropFields(self, *fieldNames: str) -> "Column":
        sql = self._sql
        for name in fieldNames:
            sql = f"_without_field({sql}, {_sql.literal(_sql.split_name(name))})"
        return Column(sql)

    def alias(self, *names: str) -> "Column":
        quoted = _sql.names(names)
        return Column(self._sql, f"{self._sql} AS {quoted if len(names) == 1 else f'({quoted})'}")

    def cast(self, dataType: types.DataType | str) -> "Column":
        return self._cast("CAST", dataType)

    def try_cast(self, dataType: types.DataType | str) -> "Column":
        return self._cast("TRY_CAST", dataType)

    def _cast(self, word: str, type_: types.DataType | str) -> "Column":
        sql = f"{word}({self._sql} AS {types._parse(type_)._sql()})"
        has_alias = self._item.startswith(f"{self._sql} AS ")
        return Column(sql, sql + self._item.removeprefix(self._sql) if has_alias else "")

    name = alias
    astype = cast

    def between(self, lowerBound: Any, upperBound: Any) -> "Column":
        return Column(f"({self._sql} BETWEEN {value_sql(lowerBound)} AND {value_sql(upperBound)})")

    def isin(self, *values: Any) -> "Column":
        listed = ", ".join(map(value_sql, spread(values)))
        return Column(f"({self._sql} IN ({listed}))" if listed else "false")

    def substr(self, startPos: "int | Column", length: "int | Column") -> "Column":
        return Column(f"substring({self._sql}, {value_sql(startPos)}, {value_sql(length)})")

    def when(self, condition: "Column", value: Any) -> "Column":
        return Column(f"{self._open_case()}WHEN {column_sql(condition)} THEN {value_sql(value)} END", _chain="CASE")

    def otherwise(self, value: Any) -> "Column":
        return Column(f"{self._open_case()}ELSE {value_sql(value)} END")

    def _open_case(self) -> str:
        if self._chain != "CASE":
            raise PySparkValueError("INVALID_WHEN_USAGE", "This must follow when(), and come before otherwise().")
        return self._sql.removesuffix("END")

    def over(self, window: "WindowSpec") -> "Column":
        return Column(f"({self._sql} OVER ({window._sql()}))")


# Stands before the name in `frame["name"]`, with the frame's number, until a join tells which side that is.
ORIGIN = re.compile(r"\0(\d+)\0")


ColumnOrName: TypeAlias = Column | str


def named(text: str, origin: int | None = None) -> Column:
    mark = "" if origin is None else f"\0{origin}\0"
    if text == "*":
        return Column(mark + "*")
    if text.endswith(".*"):
        return Column(f"{mark}{_sql.dotted_name(text[:-2])}.*")
    return Column(mark + _sql.dotted_name(text), _is_name=True)


def as_column(column: ColumnOrName) -> Column:
    if isinstance(column, Column):
        return column
    if isinstance(column, str):
        return named(column)
    raise PySparkTypeError("NOT_COLUMN_OR_STR", f"This needs a Column or a name, not {type(column).__name__}. Use lit.")


def column_sql(column: ColumnOrName) -> str:
    """A str is a name."""
    return as_column(column)._sql


def value_sql(value: Any) -> str:
    """A str is text."""
    if isinstance(value, Column):
        return value._sql
    sql = _sql.literal(value)
    return f"({sql})" if sql.startswith("-") else sql


def expression_sql(expression: Column | str) -> str:
    """A str is SQL."""
    return f"({_sql.fragment(expression)})" if isinstance(expression, str) else column_sql(expression)


def item_sql(column: ColumnOrName) -> str:
    return as_column(column)._item or column_sql(column)


def order_sql(columns: list[ColumnOrName]) -> str:
    return ", ".join(column._sql + column._order for column in map(as_column, columns))
