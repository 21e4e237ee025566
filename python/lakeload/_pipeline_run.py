"""Runs a pipeline's Python files, and then has the engine update its tables."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from lakeload import _native
from lakeload.connection import Connection
from lakeload.spark import SparkSession
from lakeload.spark._aliases import as_notebook, notebook_globals
from lakeload.spark._definitions import Definitions, located


def run(connection: Connection, options: _native.PipelineOptions, on_progress: Callable[[str], object]) -> None:
    """The pipeline has the connection to itself."""
    pipeline = _native.Pipeline.open(connection._session, options, on_progress)
    with contextlib.closing(pipeline), contextlib.ExitStack() as stack:
        if pipeline.python_sources:
            stack.enter_context(_python_defined(SparkSession(connection), pipeline, Path(options.path)))
        try:
            # Without the connection's lock, as a function that finds snapshots uses it from another thread.
            pipeline.run(connection._session)
        except KeyboardInterrupt:
            if not pipeline.is_continuous:
                raise


@contextlib.contextmanager
def _python_defined(spark: SparkSession, pipeline: _native.Pipeline, path: Path) -> Iterator[None]:
    spark.conf._own |= pipeline.configuration
    definitions = Definitions(spark, pipeline)
    folders = [path if path.is_dir() else path.parent, *(Path(file).parent for file, _ in pipeline.python_sources)]
    with as_notebook(spark, dict.fromkeys(folders)), definitions.as_current():
        for file, code in pipeline.python_sources:
            definitions.file = file
            with located(file):
                exec(compile(code, file, "exec"), {"__name__": "__main__", "__file__": file} | notebook_globals(spark))
        definitions.define_all()
        yield
