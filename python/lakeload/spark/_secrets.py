"""`dbutils.secrets`, and keeping the values that it has given out of what a run prints."""

import io
import os
import re
import sys
from typing import NamedTuple, TextIO, cast

from lakeload.errors import PySparkValueError
from lakeload.spark._base import PartOfPySpark

_PREFIX = "LAKELOAD_SECRET_"
_given: set[str] = set()


class SecretMetadata(NamedTuple):
    key: str


def _variable(scope: str, key: str) -> str:
    return _PREFIX + re.sub(r"\W", "_", f"{scope}__{key}").upper()


class Secrets(PartOfPySpark):
    """A secret's value is the environment's LAKELOAD_SECRET_SCOPE__KEY."""

    def get(self, scope: str, key: str) -> str:
        value = os.environ.get(_variable(scope, key))
        if value is None:
            raise PySparkValueError(
                "SECRET_NOT_FOUND", f"There is no secret {key} in {scope}. Set {_variable(scope, key)}."
            )
        # As it is, line by line, and as Python and SQL spell it.
        _given.update(filter(None, [value, *value.splitlines(), repr(value)[1:-1], value.replace("'", "\\'")]))
        return value

    def getBytes(self, scope: str, key: str) -> bytes:
        return os.fsencode(self.get(scope, key))

    def list(self, scope: str) -> list[SecretMetadata]:
        start = _variable(scope, "")
        return [
            SecretMetadata(name.removeprefix(start).lower()) for name in sorted(os.environ) if name.startswith(start)
        ]


def redacted(text: str) -> str:
    for value in sorted(_given, key=len, reverse=True):
        text = text.replace(value, "[REDACTED]")
    return text


class _Redacting(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redacted(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def fileno(self) -> int:
        return self._stream.fileno()


def redact_output() -> None:
    sys.stdout, sys.stderr = cast("TextIO", _Redacting(sys.stdout)), cast("TextIO", _Redacting(sys.stderr))
