"""From Python's values to rows in the engine, for createDataFrame."""

import datetime
import decimal
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from lakeload import _native, _sql
from lakeload._values import EPOCH, MICROSECOND, Convert, or_none
from lakeload.errors import PySparkTypeError, PySparkValueError
from lakeload.spark import types as t

# A bool is an int, and a datetime a date, so the order counts.
_TYPES: dict[type, t.DataType] = {
    type(None): t.NullType(),
    bool: t.BooleanType(),
    int: t.LongType(),
    float: t.DoubleType(),
    str: t.StringType(),
    bytes: t.BinaryType(),
    bytearray: t.BinaryType(),
    t.VariantVal: t.VariantType(),
    decimal.Decimal: t.DecimalType(38, 18),
    datetime.datetime: t.TimestampType(),
    datetime.date: t.DateType(),
    datetime.timedelta: t.DayTimeIntervalType(),
}


def hold(data: Iterable[Any], schema: t.StructType | None, zone: Callable[[], datetime.tzinfo]) -> _native.Rows:
    rows = list(data)
    if schema is None:
        schema = _infer_schema(rows)
    return _native.Rows.from_cells(
        schema.toDDL() or schema._sql(), list(map(_writer(schema, functools.cache(zone)), rows))
    )


def _infer_schema(rows: list[Any]) -> t.StructType:
    if not rows:
        raise PySparkValueError("CANNOT_INFER_EMPTY_SCHEMA", "Without rows, createDataFrame needs a schema with types.")
    if not all(isinstance(row, tuple | list | Mapping) for row in rows):
        raise PySparkTypeError("CANNOT_INFER_SCHEMA_FOR_TYPE", "Each row is a tuple, a list, a dict or a Row.")
    return _infer_struct(rows)


def _names_of(row: Any) -> Sequence[str]:
    if isinstance(row, Mapping):
        return sorted(row)
    return getattr(row, "__fields__", None) or getattr(row, "_fields", None) or [f"_{i + 1}" for i in range(len(row))]


def _infer_struct(rows: list[Any]) -> t.StructType:
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for index, name in enumerate(_names_of(row)):
            columns.setdefault(name, []).append(row[name if isinstance(row, Mapping) else index])
    return t.StructType([t.StructField(name, _infer(name, values)) for name, values in columns.items()])


def _infer(name: str, values: Iterable[Any]) -> t.DataType:
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if not kinds:
        return t.StringType()
    if all(issubclass(kind, tuple) for kind in kinds):
        return _infer_struct(present)
    if all(issubclass(kind, list) for kind in kinds):
        return t.ArrayType(_infer(name, itertools.chain(*present)))
    if all(issubclass(kind, Mapping) for kind in kinds):
        items = itertools.chain.from_iterable(mapping.values() for mapping in present)
        return t.MapType(_infer(name, itertools.chain(*present)), _infer(name, items))
    found = {next((type_ for known, type_ in _TYPES.items() if issubclass(kind, known)), None) for kind in kinds}
    if len(found) == 1 and (only := found.pop()):
        return only
    listed = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise PySparkTypeError("CANNOT_MERGE_TYPE", f"No one type fits {name}, which holds {listed}. Give a schema.")


def _accepting(kinds: type | tuple[type, ...], type_: t.DataType, convert: Convert) -> Convert:
    def write(value: Any) -> Any:
        if not isinstance(value, kinds):
            message = f"{type_.simpleString()} cannot take a value of the type {type(value).__name__}."
            raise PySparkTypeError("CANNOT_ACCEPT_OBJECT_IN_TYPE", message)
        return convert(value)

    return or_none(write)


def _struct_writer(type_: t.StructType, zone: Callable[[], datetime.tzinfo]) -> Convert:
    names = type_.names
    writers = [_writer(field.dataType, zone) for field in type_]
    known = set(names)

    def write(row: Any) -> list[Any]:
        fields = getattr(row, "__fields__", None)
        if fields and fields != names and known.issuperset(fields):
            row = row.asDict()
        values = [row.get(name) for name in names] if isinstance(row, Mapping) else row
        if len(values) != len(names):
            message = f"There are {len(values)} values for {type_.simpleString()}."
            raise PySparkValueError("FIELD_STRUCT_LENGTH_MISMATCH", message)
        return list(map(operator.call, writers, values))

    return _accepting((tuple, list, Mapping), type_, write)


def _writer(type_: t.DataType, zone: Callable[[], datetime.tzinfo]) -> Convert:
    def micros(moment: datetime.datetime) -> int:
        own_zone = datetime.UTC if isinstance(type_, t.TimestampNTZType) else moment.tzinfo or zone()
        return (moment.replace(tzinfo=own_zone) - EPOCH) // MICROSECOND

    match type_:
        case t.StructType():
            return _struct_writer(type_, zone)
        case t.ArrayType():
            element = _writer(type_.elementType, zone)
            return _accepting((list, tuple), type_, lambda values: list(map(element, values)))
        case t.MapType():
            key, item = _writer(type_.keyType, zone), _writer(type_.valueType, zone)
            return _accepting(Mapping, type_, lambda pairs: [x for k, v in pairs.items() for x in (key(k), item(v))])
        case t.StringType():
            return or_none(_sql.option_text)
        case t.NumericType():
            return _accepting((int, float, decimal.Decimal), type_, _number)
        case t.BinaryType():
            return _accepting((bytes, bytearray), type_, bytes)
        case t.VariantType():
            return _accepting(t.VariantVal, type_, str)
        case t.DateType():
            return _accepting(datetime.date, type_, lambda day: day.toordinal() - EPOCH.toordinal())
        case t.TimestampType() | t.TimestampNTZType():
            return _accepting(datetime.datetime, type_, micros)
        case t.DayTimeIntervalType():
            return _accepting(datetime.timedelta, type_, lambda span: _number(span // MICROSECOND))
    return _accepting(int, type_, _number)


def _number(value: float | decimal.Decimal) -> float | str:
    """A cell has 64 bits, and takes any other number as its digits."""
    if isinstance(value, decimal.Decimal):
        return str(value)
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**63 else value
