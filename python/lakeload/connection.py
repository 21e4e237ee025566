"""SQL on a warehouse."""

import atexit
import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self, TypeAlias, overload

from lakeload import _native, _sql, _values
from lakeload.errors import Error, PySparkTypeError
from lakeload.row import Row

Arguments: TypeAlias = Mapping[str, object] | Sequence[object] | None

# Rows become Python's objects this many at a time.
_BLOCK_ROWS = 1024


class Result:
    """The rows of a statement, in memory. They can be read any number of times, also through Arrow."""

    def __init__(self, rows: _native.Rows | None) -> None:
        self._rows = rows
        self._length = 0 if rows is None else len(rows)
        # The block that was indexed last, after the index of its first row.
        self._block: tuple[int, list[Row]] = (0, [])

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._columns]

    @property
    def types(self) -> list[str]:
        """As SQL spells them."""
        return [column.type for column in self._columns]

    @cached_property
    def rows(self) -> list[Row]:
        return self._read(0, len(self))

    @cached_property
    def _reader(self) -> _values.Convert:
        return _values.row_reader(self._columns, _values.moment_at)

    def _read(self, first: int, count: int) -> list[Row]:
        return [] if self._rows is None else list(map(self._reader, self._rows.cells(first, count)))

    @property
    def _columns(self) -> list[_native.Column]:
        return [] if self._rows is None else self._rows.columns

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        for first in range(0, len(self), _BLOCK_ROWS):
            yield from self._read(first, _BLOCK_ROWS)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        positions = range(self._length)
        if isinstance(index, slice):
            return [self[position] for position in positions[index]]
        position = positions[index]
        first, block = self._block
        if not first <= position < first + len(block):
            # A walk in either direction reads blocks, and a jump reads one row.
            is_near = bool(block) and abs(position - first) <= len(block)
            first = position - position % _BLOCK_ROWS if is_near else position
            block = self._read(first, _BLOCK_ROWS if is_near else 1)
            self._block = first, block
        return block[position - first]

    def __repr__(self) -> str:
        return f"<Result of {len(self)} rows: {', '.join(self.columns)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if self._rows is None:
            raise Error("NO_RESULT", "The statement gave no columns.")
        return self._rows.to_arrow()


class Connection:
    """A session, with its current schema, settings and temporary views. Threads that share one take turns."""

    def __init__(self, session: _native.Session) -> None:
        self._session = session
        self._lock = threading.RLock()
        # Why the session cannot be used now.
        self._refusal: str | None = None
        self._was_cancelled = False
        # Set while a pipeline is being defined. It gets each query before that is described.
        self._before_describe: Callable[[str], None] | None = None
        _connections.add(self)

    def sql(self, text: str, args: Arguments = None) -> Result:
        """Runs a script, and gives its last result. `args` has values for each `:name`, or for each `?`."""
        return Result(self._execute(text, args))

    def run_pipeline(  # noqa: PLR0913
        self,
        path: _sql.Path,
        *,
        refresh: Sequence[str] = (),
        full_refresh: Sequence[str] = (),
        full_refresh_all: bool = False,
        dry_run: bool = False,
        continuous: bool = False,
        configuration: Mapping[str, object] | None = None,
        on_progress: Callable[[str], object] = print,
    ) -> None:
        """As `lakeload pipeline run`."""
        # Imported here, as it brings all of lakeload.spark.
        from lakeload._pipeline_run import run  # noqa: PLC0415

        options = _native.PipelineOptions()
        options.path, options.refresh, options.full_refresh = os.fspath(path), refresh, full_refresh
        options.full_refresh_all, options.dry_run, options.continuous = full_refresh_all, dry_run, continuous
        options.bind({key: _sql.option_text(value) for key, value in (configuration or {}).items()}, {})
        run(self.fork(), options, on_progress)

    def fork(self) -> "Connection":
        """A connection that starts as this one is now, and can run at the same time."""
        with self._turn() as session:
            return Connection(session.fork())

    def close(self) -> None:
        with self._lock:
            self._refusal = "The connection is closed."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[_native.Session]:
        with self._lock:
            try:
                _leave_if_exiting()
                if self._refusal:
                    raise Error("INVALID_HANDLE.SESSION_CLOSED", self._refusal)
                yield self._session
            except Error as error:
                self._was_cancelled |= error.error_class == "CANCELLED"
                _leave_if_exiting()
                raise

    def _execute(
        self, text: str, args: Arguments = None, variables: Mapping[str, str] | None = None
    ) -> _native.Rows | None:
        # The engine's own parameters are strings, and stay out of errors and the history.
        strings: dict[str, str] = {}
        if isinstance(args, Mapping):
            strings = {name: value for name, value in args.items() if isinstance(value, str)}
            args = {name: value for name, value in args.items() if name not in strings}
        with self._turn() as session:
            return session.execute(with_literals(text, args), dict(variables or {}), strings)

    def _describe(self, text: str) -> _native.Description | None:
        if self._before_describe:
            self._before_describe(text)
        with self._turn() as session:
            return session.describe(text)


def with_literals(text: str, args: Arguments) -> str:
    if isinstance(args, str | bytes):
        raise PySparkTypeError("INVALID_TYPE", "The values for parameters come as a dict or a list.")
    if isinstance(args, Mapping):
        return _native.with_literals(text, {name: _sql.literal(value) for name, value in args.items()}, [])
    return text if args is None else _native.with_literals(text, {}, [_sql.literal(value) for value in args])


def connect(warehouse: _sql.Path | None = None, *, spark: object = None) -> Connection:
    """Opens `warehouse`, else LAKELOAD_WAREHOUSE, else ./lakeload-warehouse, and creates it if need be.

    With a PySpark session as `spark`, loads run on its executors.
    """
    folder = warehouse or os.environ.get("LAKELOAD_WAREHOUSE") or "lakeload-warehouse"
    executors = None
    if spark is not None:
        # Imported here, as it is slow to import.
        from lakeload._executors import SparkExecutors  # noqa: PLC0415

        executors = SparkExecutors(spark)
    return Connection(_native.Session.open(os.fspath(folder), _notice, executors, ""))


def _notice(text: str) -> None:
    # Imported here, as it would add half to the time that importing the package takes.
    import logging  # noqa: PLC0415

    logging.getLogger("lakeload").warning("%s", text)


_connections = weakref.WeakSet[Connection]()
_exiting = threading.Event()


def _leave_if_exiting() -> None:
    if _exiting.is_set() and threading.current_thread() is not threading.main_thread():
        raise SystemExit


@atexit.register
def _end_statements() -> None:
    """A daemon thread must not be inside the engine while the interpreter goes."""
    _exiting.set()
    for connection in list(_connections):
        while not connection._lock.acquire(timeout=0.01):
            connection._session.cancel()
        connection._lock.release()
