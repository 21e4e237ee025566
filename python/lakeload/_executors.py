"""Runs the tasks of loads as Spark jobs. Spark places, retries and duplicates them, and gives one reply for each."""

import concurrent.futures
import contextlib
import functools
import os
import threading
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from lakeload import _native
from lakeload.errors import Error

# What the driver's environment says of storage. A group goes as a whole, so that no key meets another's token.
_STORAGE_VARIABLES = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    ("AWS_REGION", "AWS_DEFAULT_REGION"),
    ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"),
    (
        "AZURE_STORAGE_CONNECTION_STRING",
        "AZURE_STORAGE_ACCOUNT_NAME",
        "AZURE_STORAGE_ACCOUNT",
        "AZURE_STORAGE_ACCOUNT_KEY",
        "AZURE_STORAGE_KEY",
        "AZURE_STORAGE_SAS_TOKEN",
    ),
    ("STORAGE_EMULATOR_HOST", "CLOUD_STORAGE_EMULATOR_ENDPOINT"),
)

# None stands for a variable that is not set.
Variables: TypeAlias = Mapping[str, str | None]


class SparkExecutors:
    """What the engine calls. It takes a failure as a text."""

    def __init__(self, spark: Any) -> None:
        context = None
        with contextlib.suppress(AttributeError, NotImplementedError, Error):
            context = spark.sparkContext
        if not hasattr(context, "runJob"):
            message = "`spark` must be a PySpark session with a SparkContext, which Spark Connect lacks."
            raise Error("INVALID_SPARK_SESSION", message)
        self._context: Any = context

    def slots(self) -> int | str:
        try:
            cores_per_task = int(self._context.getConf().get("spark.task.cpus", "1"))
            return max(1, int(self._context.defaultParallelism) // cores_per_task)
        except Exception as error:
            return _explained(error)

    def run(self, load: bytes, tasks: list[bytes], is_cancelled: Callable[[], bool]) -> list[bytes] | str:
        tag = f"lakeload-{uuid.uuid4().hex}"
        replies = concurrent.futures.Future[list[bytes]]()

        def collect() -> None:
            try:
                replies.set_result(self._collect(tag, load, tasks))
            except Exception as error:
                replies.set_exception(error)

        try:
            threading.Thread(target=collect, name=tag, daemon=True).start()
            while not concurrent.futures.wait([replies], timeout=0.05).done:
                # Again and again, as the job may not have started yet.
                if is_cancelled():
                    self._context.cancelJobsWithTag(tag)
            return replies.result()
        except Exception as error:
            return _explained(error)

    def _collect(self, tag: str, load: bytes, tasks: list[bytes]) -> list[bytes]:
        # Spark shows and logs a job's properties, but not its function. So only that holds credentials.
        function = functools.partial(_run_task, load, _task_variables())
        self._context.addJobTag(tag)
        self._context.setJobDescription(f"Lakeload: {len(tasks)} tasks")
        # The driver's JVM holds all tasks at once, and their paths are much alike.
        packed = [zlib.compress(task, 1) for task in tasks]
        return list(self._context.parallelize(packed, len(packed)).map(function).collect())


def _explained(error: Exception) -> str:
    """Without the JVM's stack."""
    text = str(error).partition("Driver stacktrace:")[0]
    if "No module named 'lakeload'" in text:
        return "An executor's Python lacks the package lakeload. Install it there, or ship it in spark.archives."
    lines = (line for line in text.splitlines() if line.strip() and not line.startswith("\t"))
    return "The Spark job failed: " + "\n".join(lines)


def _task_variables() -> Variables:
    groups = (group for group in _STORAGE_VARIABLES if any(map(os.environ.get, group)))
    return {name: os.environ.get(name) for group in groups for name in group} | {"LAKELOAD_THREADS": "1"}


def _set_variables(variables: Variables) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def _environment(variables: Variables) -> Iterator[None]:
    """Spark gives a Python process one task at a time, and then uses it for other jobs."""
    before = {name: os.environ.get(name) for name in variables}
    _set_variables(variables)
    try:
        yield
    finally:
        _set_variables(before)


def _run_task(load: bytes, variables: Variables, task: bytes) -> bytes:
    with _environment(variables):
        return _native.run_task(load, zlib.decompress(task))
