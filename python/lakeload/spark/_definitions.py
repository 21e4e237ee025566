"""What a pipeline's Python files define, on its way to the engine as SQL."""

import contextlib
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from lakeload import _native, _sql
from lakeload.errors import Error
from lakeload.spark.dataframe import DataFrame
from lakeload.spark.session import SparkSession


@dataclass(eq=False)
class _Pending:
    dataset: str
    file: str
    # It may call the user's function.
    statement: Callable[[], str]


class Definitions:
    """A query function is called once all files have run, as it may ask for the columns of a later file's table."""

    _current: ClassVar["Definitions | None"] = None

    def __init__(self, spark: SparkSession, pipeline: _native.Pipeline) -> None:
        self.spark = spark
        # The one that is running.
        self.file = ""
        self._pipeline = pipeline
        self._pending: list[_Pending] = []
        # They keep alive the rows in memory that their SQL reads.
        self._frames: list[DataFrame] = []

    @classmethod
    def current(cls) -> "Definitions":
        if cls._current is None:
            raise Error(
                "GRAPH_ELEMENT_DEFINED_OUTSIDE_OF_DECLARATIVE_PIPELINE", "Run this with `lakeload pipeline run`."
            )
        return cls._current

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        Definitions._current = self
        self.spark._connection._before_describe = self._define_named_in
        try:
            yield
        finally:
            Definitions._current = self.spark._connection._before_describe = None

    def sql_of(self, frame: DataFrame) -> str:
        self._frames.append(frame)
        return frame._select.sql()

    def add(self, dataset: str, statement: Callable[[], str]) -> None:
        self._pending.append(_Pending(_sql.split_name(dataset)[-1], self.file, statement))

    def withdrawal_of_last(self) -> Callable[[], None]:
        last = self._pending[-1]
        return lambda: self._pending.remove(last)

    def add_snapshots(self, target: str, flow: str, next_statement: Callable[[object], str | None]) -> None:
        file = self.file

        def feed(last_sql: str | None) -> str | tuple[str, str] | None:
            try:
                with located(file):
                    return next_statement(last_sql and self.spark.sql(f"SELECT {last_sql}").collect()[0][0])
            except Error as error:
                return error.error_class, error.message

        self._pipeline.define_snapshots(file, _sql.dotted_name(target), flow, feed)

    def define_all(self) -> None:
        errors: list[Error] = []
        while self._pending:
            pending = self._pending.pop(0)
            try:
                with located(pending.file):
                    statement = pending.statement()
                self._define(pending, statement)
            except Error as error:
                errors.append(error)
        # A table may be missing only because its own definition has failed.
        if errors:
            raise min(errors, key=lambda error: error.error_class == "TABLE_OR_VIEW_NOT_FOUND")

    def _define(self, pending: _Pending, statement: str) -> None:
        with self.spark._connection._turn() as session:
            self._pipeline.define(session, f"the SQL for {pending.dataset} of {pending.file}", statement)

    def _define_named_in(self, query: str) -> None:
        """A word may only look like a table's name, so a failure is left for that table's own turn."""
        for pending in list(self._pending):
            if pending not in self._pending or not re.search(rf"(?i)(?<!\w){re.escape(pending.dataset)}(?!\w)", query):
                continue
            self._pending.remove(pending)
            try:
                statement = pending.statement()
                self._define_named_in(statement)
                self._define(pending, statement)
            except Exception:
                self._pending.append(pending)


@contextlib.contextmanager
def located(file: str, line: int | None = None) -> Iterator[None]:
    """Turns whatever the user's code raises into an Error that names the line."""
    try:
        yield
    except Exception as error:
        lines = [line, *(frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file)]
        place = f"In {file}, line {lines[-1]}" if lines[-1] else f"In {file}"
        if isinstance(error, Error):
            raise type(error)(error.error_class, f"{place}: {error.message}") from error
        raise Error("PYTHON_EXCEPTION", f"{place}: {type(error).__name__}: {error}") from error
