"""`DataFrame.writeStream`, and the queries that it starts."""

import atexit
import collections
import logging
import shutil
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from lakeload import _native, _sql, _values
from lakeload.errors import AnalysisException, Error, PySparkValueError, StreamingQueryException, unsupported
from lakeload.spark._base import PartOfPySpark, take
from lakeload.spark.writer import Writer

if TYPE_CHECKING:
    from lakeload.spark.dataframe import DataFrame

log = logging.getLogger("lakeload")

BatchFunction: TypeAlias = Callable[["DataFrame", int], object]


class DataStreamWriter(Writer):
    _trigger = ("processingTime", 0)
    _function: BatchFunction | None = None

    def outputMode(self, outputMode: str) -> Self:
        return self.option("outputMode", outputMode)

    def queryName(self, queryName: str) -> Self:
        return self.option("queryName", queryName)

    def trigger(
        self,
        *,
        processingTime: str | None = None,
        once: bool | None = None,
        continuous: str | None = None,
        availableNow: bool | None = None,
    ) -> Self:
        given = [value for value in (processingTime, once, continuous, availableNow) if value is not None]
        if len(given) != 1 or not given[0]:
            message = "Give one of processingTime, continuous, once=True and availableNow=True."
            raise PySparkValueError("ONLY_ALLOW_SINGLE_TRIGGER", message)
        if once or availableNow:
            self._trigger = ("once" if once else "availableNow", 0)
        else:
            interval = _sql.interval_micros(str(given[0]))
            self._trigger = ("processingTime", 0 if continuous else interval)
        return self

    def foreachBatch(self, func: BatchFunction) -> Self:
        self._function = func
        return self

    def toTable(self, tableName: str, **settings: Any) -> "StreamingQuery":
        if self._function is not None:
            raise AnalysisException(
                "INVALID_OPTIONS", "After foreachBatch, call start(): the function does the writing."
            )
        table, options = _sql.dotted_name(tableName), self._settle(**settings)
        if (path := take(options, "path")) is not None:
            connection = self._frame.sparkSession._connection
            connection.sql(f"CREATE TABLE IF NOT EXISTS {table} LOCATION {_sql.string(path)}")
            if connection.sql(f"DESCRIBE DETAIL {table}")[0].location != self._frame.sparkSession._resolve_path(path):
                raise AnalysisException("DELTA_TABLE_LOCATION_MISMATCH", f"{tableName} does not lie in {path}.")
        return self._start(table, options)

    table = toTable

    def start(self, path: _sql.Path | None = None, **settings: Any) -> "StreamingQuery":
        if (shown := settings.get("format", self._format).lower()) in ("console", "memory", "noop"):
            self.foreachBatch(self._shown_batches(shown, settings))
        options = self._settle(**settings)
        stated = take(options, "path")
        if self._function is not None:
            return self._start("", options)
        if not (path := path or stated):
            raise AnalysisException("PATH_NOT_FOUND", "start needs a path, or foreachBatch before it. Or use toTable.")
        return self._start(_sql.delta_path(path), options)

    def _shown_batches(self, sink: str, settings: dict[str, Any]) -> BatchFunction:
        """For the sinks that store nothing."""
        count, truncate = int(take(self._options, "numRows") or 20), take(self._options, "truncate") != "false"
        stated = {key.lower(): value for key, value in (self._options | settings).items()}
        session, view = self._frame.sparkSession, stated.get("queryname")
        rows: list[Any] = []
        if "checkpointlocation" not in stated:
            scratch = tempfile.mkdtemp()
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
            self.option("checkpointLocation", scratch)
        if sink == "memory":
            if view is None:
                raise AnalysisException("INVALID_OPTIONS", "The format memory needs a queryName, which names its view.")
            session.createDataFrame(rows, self._frame.schema).createOrReplaceTempView(view)

        def show(batch: "DataFrame", number: int) -> None:
            if sink == "console":
                print("-" * 43, f"Batch: {number}", "-" * 43, sep="\n")
                batch.show(count, truncate)
            elif sink == "memory":
                rows[0 if stated.get("outputmode") == "complete" else len(rows) :] = batch.collect()
                session.createDataFrame(rows, batch.schema).createOrReplaceTempView(str(view))

        return show

    def _settle(
        self, format: str | None = None, outputMode: str | None = None, partitionBy: Any = None, **options: object
    ) -> dict[str, str]:
        self.format(format or self._format).options(**options)
        if outputMode is not None:
            self.outputMode(outputMode)
        if self._function is None:
            self._check_format()
        if partitionBy is not None:
            self.partitionBy(partitionBy)
        return dict(self._options)

    def _start(self, table: str, options: dict[str, str]) -> "StreamingQuery":
        name = take(options, "queryName")
        job = _native.StreamJob()
        job.query, job.table, job.partition_by, job.options = (
            self._frame._select.sql(),
            table,
            self._partitions,
            options,
        )
        job.set_trigger(*self._trigger)
        query = StreamingQuery(self._frame, name, self._function, ends=self._trigger[0] != "processingTime")
        query._start(job)
        return query


class StreamingQueryProgress(dict[str, Any]):
    """Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class StreamingQuery(PartOfPySpark):
    """A stream on a thread and a session of its own."""

    def __init__(self, frame: "DataFrame", name: str | None, function: BatchFunction | None, ends: bool) -> None:
        self.id = ""
        self.runId = str(uuid.uuid4())
        self.name = name
        # The frame keeps alive the rows in memory that the query reads.
        self._frame = frame
        self._manager = frame.sparkSession.streams
        self._session = frame.sparkSession._fork()
        self._function = function
        self._ends = ends
        self._progress: collections.deque[StreamingQueryProgress] = collections.deque(maxlen=100)
        self._cause: BaseException | None = None
        self._failure: StreamingQueryException | None = None
        self._is_stopping = False
        self._started = threading.Event()
        self._ended = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def isActive(self) -> bool:
        return not self._ended.is_set()

    @property
    def recentProgress(self) -> list[StreamingQueryProgress]:
        return list(self._progress.copy())

    @property
    def lastProgress(self) -> StreamingQueryProgress | None:
        return self._progress[-1] if self._progress else None

    @property
    def status(self) -> dict[str, Any]:
        last = self.lastProgress
        is_busy = self.isActive and last is not None and last.sources[0].metrics["numFilesOutstanding"] != "0"
        message = "Stopped" if not self.isActive else "Processing new data" if is_busy else "Waiting for data to arrive"
        return {"message": message, "isDataAvailable": is_busy, "isTriggerActive": is_busy}

    def exception(self) -> StreamingQueryException | None:
        return _seen(self._failure)

    def awaitTermination(self, timeout: float | None = None) -> bool | None:
        has_ended = self._ended.wait(timeout)
        if failure := _seen(self._failure):
            raise failure
        return None if timeout is None else has_ended

    def processAllAvailable(self) -> None:
        if not self._ends:
            raise unsupported("processAllAvailable for a stream without an end", "Use trigger(availableNow=True).")
        self.awaitTermination()

    def stop(self) -> None:
        """A batch that has not committed by now is loaded by the next run."""
        self._is_stopping = True
        self._session._connection._session.cancel()
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join()

    def _start(self, job: _native.StreamJob) -> None:
        self._manager._add(self)
        self._thread = threading.Thread(target=self._run, args=(job,), name=f"stream {self.runId}", daemon=True)
        _running.add(self)
        self._thread.start()
        try:
            self._started.wait()
        except BaseException:
            self.stop()
            raise
        if not self.id and self._cause is not None:
            raise self._cause
        if self._ends:
            threading.Thread(target=self._hold_exit, name=f"wait for {self.runId}", daemon=False).start()

    def _hold_exit(self) -> None:
        """Python waits for this thread before its atexit functions run, which may delete what the stream reads."""
        while not self._ended.wait(0.1):
            was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
            if was_interrupted and not threading.main_thread().is_alive():
                return

    def _finish(self) -> None:
        """Waits for a stream that ends by itself."""
        if self._ends and self._thread is not threading.current_thread():
            self._ended.wait()

    def _run(self, job: _native.StreamJob) -> None:
        connection = self._session._connection
        connection._refusal = _OUTSIDE_BATCH
        try:
            connection._session.run_stream(job, self._on_start, self._on_progress, self._function and self._on_batch)
        except Exception as error:
            cause = self._cause or error
            if not (self._is_stopping and isinstance(cause, Error) and cause.error_class == "CANCELLED"):
                self._fail(cause)
        finally:
            self._ended.set()
            self._manager._remove(self)
            self._started.set()
            _running.discard(self)

    def _fail(self, cause: BaseException) -> None:
        self._cause = cause
        if not self.id:
            return
        if isinstance(cause, Error):
            failure = StreamingQueryException(cause.error_class, cause.message)
        else:
            failure = StreamingQueryException("FOREACH_BATCH_USER_FUNCTION_ERROR", f"{type(cause).__name__}: {cause}")
        failure.__cause__ = cause
        _unseen.add(failure)
        self._failure = failure
        log.error("The stream %s has failed: %s", self.name or self.id, failure)

    def _on_start(self, stream_id: str) -> None:
        self.id = stream_id
        self._started.set()

    def _on_batch(self, batch_id: int, query: str) -> bool:
        connection = self._session._connection
        connection._refusal = None
        try:
            if self._function is not None:
                self._function(self._session._frame_of_query(query), batch_id)
        except BaseException as error:
            self._cause = error
        # The lock waits for a statement of any thread that the function has left running.
        with connection._lock:
            connection._refusal = _OUTSIDE_BATCH
        # A function that swallows the error of a cancelled write has not done its batch.
        if self._cause is None and connection._was_cancelled:
            self._cause = Error("CANCELLED", "The stream was stopped.")
        return self._cause is None

    def _on_progress(self, done: _native.StreamProgress) -> None:
        counts = {
            "numInputRows": done.input_rows,
            "processedRowsPerSecond": done.input_rows * 10**6 / max(done.duration_micros, 1),
        }
        metrics = {
            "numFilesOutstanding": str(done.files_outstanding),
            "numBytesOutstanding": str(done.bytes_outstanding),
            "numFiles": str(done.files),
            "numRejectedRows": str(done.rejected_rows),
        }
        millis = done.duration_micros // 1000
        progress = StreamingQueryProgress(
            id=done.stream_id,
            runId=self.runId,
            name=self.name,
            timestamp=_values.moment_at(done.started_micros).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            batchId=done.batch_id,
            batchDuration=millis,
            **counts,
            durationMs={"triggerExecution": millis},
            stateOperators=[],
            sources=[StreamingQueryProgress(description=done.source, **counts, metrics=metrics)],
            sink=StreamingQueryProgress(
                description="ForeachBatchSink" if self._function else "DeltaSink",
                numOutputRows=-1 if self._function else done.output_rows,
            ),
        )
        self._progress.append(progress)


class StreamingQueryManager(PartOfPySpark):
    """`spark.streams`."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._active: list[StreamingQuery] = []
        self._has_ended = False
        self._failure: StreamingQueryException | None = None

    @property
    def active(self) -> list[StreamingQuery]:
        return [query for query in list(self._active) if query.isActive]

    def get(self, id: str) -> StreamingQuery | None:
        return next((query for query in self.active if query.id == id), None)

    def awaitAnyTermination(self, timeout: float | None = None) -> bool | None:
        with self._changed:
            has_ended = self._changed.wait_for(lambda: self._has_ended, timeout)
            if failure := _seen(self._failure):
                raise failure
        return None if timeout is None else has_ended

    def resetTerminated(self) -> None:
        with self._changed:
            self._has_ended, self._failure = False, None

    def _add(self, query: StreamingQuery) -> None:
        with self._changed:
            if query.name is not None and query.name in [other.name for other in self.active]:
                raise PySparkValueError("STREAM_ALREADY_ACTIVE", f"A stream named {query.name} is running already.")
            self._active.append(query)

    def _remove(self, query: StreamingQuery) -> None:
        with self._changed:
            self._active.remove(query)
            self._has_ended |= bool(query.id)
            self._failure = query._failure or self._failure
            self._changed.notify_all()


_OUTSIDE_BATCH = "A batch's DataFrame and session can be used only while foreachBatch runs."
_running: set[StreamingQuery] = set()
# Failures that the program has neither asked for nor had raised.
_unseen: set[StreamingQueryException] = set()


def _seen(failure: StreamingQueryException | None) -> StreamingQueryException | None:
    if failure is not None:
        _unseen.discard(failure)
    return failure


@atexit.register
def _stop_streams() -> None:
    # Only Ctrl-C gets here before a one-shot stream has ended.
    is_cut_short = any(query._ends and query.isActive for query in list(_running))
    for query in list(_running):
        log.warning("The program has ended, which stops the stream %s. awaitTermination waits.", query.name or query.id)
        query.stop()
    for failure in list(_unseen):
        log.error("The program fails, as it has not handled a stream's failure: %s", failure)
    if _unseen or is_cut_short:
        _native.fail_at_exit()
