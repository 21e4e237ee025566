"""From the native module's cells to Python's values."""

import datetime
import decimal
import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from lakeload import _native
from lakeload.row import Row
from lakeload.variant import VariantVal

Convert: TypeAlias = Callable[[Any], Any]

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
MICROSECOND = datetime.timedelta(microseconds=1)


def moment_at(micros: int) -> datetime.datetime:
    return EPOCH + micros * MICROSECOND


def unchanged(value: Any) -> Any:
    return value


def or_none(convert: Convert) -> Convert:
    return convert if convert is unchanged else lambda value: None if value is None else convert(value)


def row_reader(columns: list[_native.Column], timestamp: Convert) -> Convert:
    # A class for the names spares each row a dict of its own.
    kind = type("Row", (Row,), {"__fields__": [column.name for column in columns]})
    make = functools.partial(tuple.__new__, kind)
    readers = [or_none(_reader(column, timestamp)) for column in columns]
    if all(read is unchanged for read in readers):
        return make
    return lambda cells: make(map(operator.call, readers, cells))


def _reader(column: _native.Column, timestamp: Convert) -> Convert:
    kind = column.type
    if kind.startswith("STRUCT"):
        return row_reader(column.children, timestamp)
    inner = [or_none(_reader(child, timestamp)) for child in column.children]
    if kind.startswith("ARRAY"):
        return lambda cells: list(map(inner[0], cells))
    if kind.startswith("MAP"):
        return lambda cells: dict(zip(map(inner[0], cells[::2]), map(inner[1], cells[1::2]), strict=True))
    if kind.startswith("DECIMAL"):
        return decimal.Decimal
    if kind.startswith("INTERVAL") and not kind.endswith(("YEAR", "MONTH")):
        return lambda micros: micros * MICROSECOND
    simple: dict[str, Convert] = {
        "DATE": lambda days: EPOCH.date() + datetime.timedelta(days),
        "TIMESTAMP": timestamp,
        "VARIANT": VariantVal,
        "TIMESTAMP_NTZ": lambda micros: moment_at(micros).replace(tzinfo=None),
    }
    return simple.get(kind, unchanged)
