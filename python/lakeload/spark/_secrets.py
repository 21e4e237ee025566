"""`dbutils.secrets`, and keeping the values that it has given out of what a run prints."""

import io
import sys
from typing import NamedTuple, TextIO, cast

from lakeload import _sql
from lakeload.connection import Connection
from lakeload.spark._base import PartOfPySpark
from lakeload.spark.session import SparkSession


class SecretMetadata(NamedTuple):
    key: str


class SecretScope(NamedTuple):
    name: str


class Secrets(PartOfPySpark):
    def get(self, scope: str, key: str) -> str:
        with SparkSession.builder.getOrCreate()._connection._turn() as session:
            return session.secret(scope, key)

    def getBytes(self, scope: str, key: str) -> bytes:
        return self.get(scope, key).encode()

    def listScopes(self) -> list[SecretScope]:
        return [SecretScope(row.name) for row in SparkSession.builder.getOrCreate().sql("SHOW SECRET SCOPES").collect()]

    def list(self, scope: str) -> list[SecretMetadata]:
        keys = SparkSession.builder.getOrCreate().sql(f"SHOW SECRETS IN {_sql.name(scope)}")
        return [SecretMetadata(row.key) for row in keys.collect()]


class _Redacting(io.TextIOBase):
    def __init__(self, stream: TextIO, connection: Connection) -> None:
        self._stream = stream
        self._redacted = connection._session.redacted

    def write(self, text: str) -> int:
        self._stream.write(self._redacted(text.encode(errors="replace").decode()))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def fileno(self) -> int:
        return self._stream.fileno()


def redact_output(connection: Connection) -> None:
    sys.stdout, sys.stderr = (cast("TextIO", _Redacting(stream, connection)) for stream in (sys.stdout, sys.stderr))
