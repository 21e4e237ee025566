"""Spark's data types, as in `pyspark.sql.types`."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from lakeload import _native, _sql
from lakeload.errors import ParseException, unsupported
from lakeload.row import Row as Row  # noqa: PLC0414
from lakeload.variant import VariantVal as VariantVal  # noqa: PLC0414


class DataType:
    # In SQL, where that differs from the type's name.
    _spelling: ClassVar[str] = ""

    @classmethod
    def typeName(cls) -> str:
        return cls.__name__.removesuffix("Type").lower()

    @staticmethod
    def fromDDL(ddl: str) -> "StructType":
        return _struct_of(_native.parse_columns(ddl))

    def simpleString(self) -> str:
        return self._spelling or self.typeName()

    def jsonValue(self) -> Any:
        return self.typeName()

    def json(self) -> str:
        return json.dumps(self.jsonValue(), separators=(",", ":"), sort_keys=True)

    def _sql(self) -> str:
        return self.simpleString()

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class NumericType(DataType): ...


class IntegralType(NumericType): ...


class FractionalType(NumericType): ...


class BooleanType(DataType): ...


class StringType(DataType): ...


class BinaryType(DataType): ...


class VariantType(DataType): ...


class DateType(DataType): ...


class TimestampType(DataType): ...


class FloatType(FractionalType): ...


class DoubleType(FractionalType): ...


class ByteType(IntegralType):
    _spelling = "tinyint"


class ShortType(IntegralType):
    _spelling = "smallint"


class IntegerType(IntegralType):
    _spelling = "int"


class LongType(IntegralType):
    _spelling = "bigint"


class NullType(DataType):
    @classmethod
    def typeName(cls) -> str:
        return "void"


class TimestampNTZType(DataType):
    @classmethod
    def typeName(cls) -> str:
        return "timestamp_ntz"


class DayTimeIntervalType(DataType):
    @classmethod
    def typeName(cls) -> str:
        return "interval day to second"


class YearMonthIntervalType(DataType):
    @classmethod
    def typeName(cls) -> str:
        return "interval year to month"


@dataclass(frozen=True)
class DecimalType(FractionalType):
    precision: int = 10
    scale: int = 0

    def simpleString(self) -> str:
        return f"decimal({self.precision:d},{self.scale:d})"

    def jsonValue(self) -> Any:
        return self.simpleString()


@dataclass(frozen=True)
class ArrayType(DataType):
    elementType: DataType
    containsNull: bool = True

    def simpleString(self) -> str:
        return f"array<{self.elementType.simpleString()}>"

    def jsonValue(self) -> Any:
        return {"type": "array", "elementType": self.elementType.jsonValue(), "containsNull": self.containsNull}

    def _sql(self) -> str:
        return f"array<{self.elementType._sql()}>"


@dataclass(frozen=True)
class MapType(DataType):
    keyType: DataType
    valueType: DataType
    valueContainsNull: bool = True

    def simpleString(self) -> str:
        return f"map<{self.keyType.simpleString()},{self.valueType.simpleString()}>"

    def jsonValue(self) -> Any:
        types = {"keyType": self.keyType.jsonValue(), "valueType": self.valueType.jsonValue()}
        return {"type": "map", **types, "valueContainsNull": self.valueContainsNull}

    def _sql(self) -> str:
        return f"map<{self.keyType._sql()}, {self.valueType._sql()}>"


@dataclass
class StructField:
    name: str
    dataType: DataType
    nullable: bool = True
    metadata: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    def simpleString(self) -> str:
        return f"{self.name}:{self.dataType.simpleString()}"

    def _definition(self) -> str:
        """As CREATE TABLE takes it."""
        comment = (self.metadata or {}).get("comment")
        rules = ("" if self.nullable else " NOT NULL") + (f" COMMENT {_sql.string(comment)}" if comment else "")
        return f"{_sql.name(self.name)} {self.dataType._sql()}{rules}"

    def jsonValue(self) -> dict[str, Any]:
        type_ = self.dataType.jsonValue()
        return {"name": self.name, "type": type_, "nullable": self.nullable, "metadata": self.metadata or {}}


@dataclass
class StructType(DataType):
    fields: list[StructField] = field(default_factory=list)

    @staticmethod
    def fromJson(value: dict[str, Any]) -> "StructType":
        fields = value["fields"]
        return StructType([StructField(f["name"], _from_json(f["type"]), f.get("nullable", True)) for f in fields])

    def add(
        self,
        field: str | StructField,
        data_type: "DataType | str | None" = None,
        nullable: bool = True,
        metadata: dict[str, Any] | None = None,
    ) -> "StructType":
        if isinstance(field, str):
            if data_type is None:
                raise ValueError(f"The field {field!r} needs a type.")
            field = StructField(field, _parse(data_type), nullable, metadata)
        self.fields.append(field)
        return self

    @property
    def names(self) -> list[str]:
        return [field.name for field in self]

    def fieldNames(self) -> list[str]:
        return self.names

    def __iter__(self) -> Iterator[StructField]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, key: str | int) -> StructField:
        return {field.name: field for field in self}[key] if isinstance(key, str) else self.fields[key]

    def simpleString(self) -> str:
        return f"struct<{','.join(field.simpleString() for field in self)}>"

    def jsonValue(self) -> Any:
        return {"type": "struct", "fields": [field.jsonValue() for field in self]}

    def toDDL(self) -> str:
        return ", ".join(f"{_sql.name(f.name)} {f.dataType._sql()}{'' if f.nullable else ' NOT NULL'}" for f in self)

    def treeString(self) -> str:
        return "".join(f"{line}\n" for line in ["root", *_tree(self, " |")])

    def _sql(self) -> str:
        """All fields may be NULL, as Spark has it when it reads files."""
        return f"struct<{', '.join(f'{_sql.name(field.name)}: {field.dataType._sql()}' for field in self)}>"


_PLAIN = {
    kind().simpleString(): kind()
    for kind in (NullType, BooleanType, StringType, BinaryType, DateType, TimestampType, TimestampNTZType)
    + (FloatType, DoubleType, ByteType, ShortType, IntegerType, LongType, VariantType)
}


def _tree(parent: DataType, indent: str) -> Iterator[str]:
    children: list[tuple[str, DataType, str, bool]] = []
    if isinstance(parent, StructType):
        children = [(field.name, field.dataType, "nullable", field.nullable) for field in parent]
    elif isinstance(parent, ArrayType):
        children = [("element", parent.elementType, "containsNull", parent.containsNull)]
    elif isinstance(parent, MapType):
        children = [("key", parent.keyType, "", False)]
        children.append(("value", parent.valueType, "valueContainsNull", parent.valueContainsNull))
    for name, type_, label, nullable in children:
        shown = type_.simpleString() if isinstance(type_, DecimalType) else type_.typeName()
        yield f"{indent}-- {name}: {shown}" + (f" ({label} = {_sql.option_text(nullable)})" if label else "")
        yield from _tree(type_, indent + "    |")


def _struct_of(columns: list[_native.Column]) -> StructType:
    return StructType([StructField(column.name, _type_of(column), column.nullable) for column in columns])


def _type_of(column: _native.Column) -> DataType:
    kind, children = column.type.lower(), column.children
    if kind.startswith("struct"):
        return _struct_of(children)
    if kind.startswith("array"):
        return ArrayType(_type_of(children[0]), children[0].nullable)
    if kind.startswith("map"):
        return MapType(_type_of(children[0]), _type_of(children[1]), children[1].nullable)
    if kind.startswith("decimal"):
        return DecimalType(*map(int, kind.removeprefix("decimal").strip("()").split(",")))
    if kind.startswith("interval"):
        return YearMonthIntervalType() if kind.endswith(("year", "month")) else DayTimeIntervalType()
    return _PLAIN[kind]


def _parse(type_: DataType | str) -> DataType:
    if isinstance(type_, DataType):
        return type_
    return _type_of(_native.parse_columns(f"array_of array<{_sql.fragment(type_)}>")[0].children[0])


def _parse_type_or_columns(type_: DataType | str) -> DataType:
    with contextlib.suppress(ParseException):
        return _parse(type_)
    return StructType.fromDDL(str(type_))


def _from_json(value: Any) -> DataType:
    match value:
        case {"type": "struct"}:
            return StructType.fromJson(value)
        case {"type": "array"}:
            return ArrayType(_from_json(value["elementType"]), value["containsNull"])
        case {"type": "map"}:
            return MapType(_from_json(value["keyType"]), _from_json(value["valueType"]), value["valueContainsNull"])
        case str():
            return _parse(value)
    raise unsupported(f"the type {value}")
