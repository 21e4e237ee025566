"""A value of the type VARIANT."""

import decimal
import json
from dataclasses import dataclass
from typing import Any


def _fraction(text: str) -> float | decimal.Decimal:
    return float(text) if "e" in text.lower() else decimal.Decimal(text)


@dataclass(frozen=True)
class VariantVal:
    """As PySpark's, but held as JSON, so that dates, times and bytes inside it are text."""

    _json: str

    @classmethod
    def parseJson(cls, json_str: str) -> "VariantVal":
        return cls(json_str)

    def toJson(self) -> str:
        return self._json

    def toPython(self) -> Any:
        return json.loads(self._json, parse_float=_fraction)

    def __str__(self) -> str:
        return self._json
