"""The only ways in which a name or a value gets into SQL."""

import datetime
import decimal
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypeVar

from lakeload.errors import ParseException, PySparkTypeError, PySparkValueError
from lakeload.row import Row
from lakeload.variant import VariantVal

Path: TypeAlias = str | os.PathLike[str]

_PART = r"`(?:[^`]|``)*`|[^.`]+"
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\0": "\\u0000", "\n": "\\n", "\r": "\\r"})

Key = TypeVar("Key")


def name(text: str) -> str:
    if not isinstance(text, str):
        raise PySparkTypeError("NOT_STR", f"A name is a str, not {type(text).__name__}.")
    if "\0" in text:
        raise PySparkValueError("INVALID_IDENTIFIER", "A name cannot hold a NUL character.")
    return "`" + text.replace("`", "``") + "`"


def names(texts: Iterable[str]) -> str:
    return ", ".join(map(name, texts))


def split_name(text: str) -> list[str]:
    """The parts of `a.b`, in which backticks may guard a dot."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", text):
        raise ParseException("INVALID_IDENTIFIER", f"{text!r} is no name. Put a part with a dot in backticks.")
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in re.findall(_PART, text)]


def dotted_name(text: str) -> str:
    return ".".join(map(name, split_name(text)))


def delta_path(path: Path) -> str:
    text = os.fspath(path)
    # Without a slash it could be a table in a schema called delta.
    return "delta." + name(text if "/" in text else f"./{text}")


def string(text: str) -> str:
    return "'" + text.translate(_ESCAPES).replace("${", "$\\{") + "'"


def fragment(sql: str) -> str:
    """The user's own SQL, such that a comment at its end takes nothing with it."""
    return sql + "\n" if "--" in sql else sql


def option_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return option_text(value)
        case str():
            return string(value)
        case bytes() | bytearray():
            return f"X'{value.hex()}'"
        case numbers.Integral():
            return str(int(value))
        case decimal.Decimal() if value.is_finite():
            return f"{value}BD"
        case numbers.Real():
            text = repr(float(value))
            return f"{text}D" if text[-1].isdigit() else f"double('{text}')"
        case datetime.datetime():
            moment = value.astimezone(datetime.UTC) if value.tzinfo else value
            return f"TIMESTAMP {string(moment.isoformat(' '))}"
        case datetime.date():
            return f"DATE {string(value.isoformat())}"
        case datetime.timedelta():
            return f"make_dt_interval({value.days}, 0, 0, {value.seconds}.{value.microseconds:06})"
        case VariantVal():
            return f"parse_json({string(value.toJson())})"
        case Row() if value.__fields__:
            return f"named_struct({_entries(value.asDict())})"
        case Mapping():
            return f"map({_entries(value)})"
        case list() | tuple():
            return f"array({', '.join(map(literal, value))})"
    raise PySparkTypeError("UNSUPPORTED_LITERAL", f"SQL has no literal for this {type(value).__name__}.")


def _entries(mapping: Mapping[Key, object]) -> str:
    return ", ".join(f"{literal(key)}, {literal(item)}" for key, item in mapping.items())


_MICROS = {"microsecond": 1, "millisecond": 10**3, "second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6}
_MICROS |= {"day": 24 * _MICROS["hour"], "week": 7 * 24 * _MICROS["hour"]}


def interval_micros(text: str) -> int:
    part = rf"\s*(\d{{1,6}}(?:\.\d+)?)\s*({'|'.join(_MICROS)})s?"
    spelled = str(text).lower().strip().removeprefix("interval")
    if not re.fullmatch(f"(?:{part})+", spelled):
        raise PySparkValueError("INVALID_INTERVAL_FORMAT", f"An interval is like '10 seconds', not {text!r}.")
    return sum(round(float(count) * _MICROS[unit]) for count, unit in re.findall(part, spelled))
