"""Runs a notebook's cells, each by its language."""

import ast
import contextlib
import logging
import re
import shlex
import subprocess
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lakeload.spark
from lakeload import _native
from lakeload.errors import Error, unsupported
from lakeload.spark import dbutils
from lakeload.spark._aliases import as_notebook, notebook_globals
from lakeload.spark._definitions import located
from lakeload.spark.session import SparkSession

log = logging.getLogger("lakeload")

# They prepare Databricks' own Python. A run takes the environment as it is.
SKIPPED = (
    "pip",
    "conda",
    "restart_python",
    "environment",
    "load_ext",
    "reload_ext",
    "autoreload",
    "matplotlib",
    "config",
)
FILE_COMMANDS = ("ls", "head", "put", "cp", "mv", "rm", "mkdirs")


def without_line_magics(code: str) -> str:
    """IPython's `!command` runs in a shell. `!pip`, and lines such as `%pip`, have no effect."""

    def as_python(line: re.Match[str]) -> str:
        indent, mark, command = line.groups()
        if command.split()[0].removesuffix("3") in SKIPPED:
            return f"{indent}pass" + "\n" * command.count("\n")
        return f"{indent}__import__('subprocess').run({command!r}, shell=True)" if mark == "!" else line[0]

    # Such a line may also be part of a string or an expression.
    with contextlib.suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        ast.parse(code)
        return code
    return re.sub(r"(?m)^([ \t]*)([!%])(\w(?:.*\\\n)*.*)", as_python, code)


def python_after_magic(cell: _native.NotebookCell, text: str) -> str:
    """Of a cell that starts with a line such as `%pip`. Only `%environment` takes all of its cell."""
    start = len(text) - len(cell.text)
    return "" if cell.language == "environment" else without_line_magics(f"{text[:start]}%{cell.language}{cell.text}")


class Notebook:
    def __init__(self, spark: SparkSession, path: str) -> None:
        self._spark = spark
        self._path = str(Path(path).resolve())
        self._globals = {"__name__": "__main__", "__file__": self._path} | notebook_globals(spark)

    def run(self) -> str | None:
        """Gives the value of `dbutils.notebook.exit`."""
        cells = _native.read_notebook(self._path, True)
        for cell in cells:
            if cell.language not in ("python", "sql", "fs", "sh", "widget", "writefile", *SKIPPED):
                raise unsupported(f"%{cell.language}, which {cell.path} has at line {cell.line}", "Nothing has run.")
        outer, dbutils.notebook._path = dbutils.notebook._path, self._path
        try:
            for cell in cells:
                with located(cell.path, cell.line):
                    self._run_cell(cell)
        except dbutils.NotebookExit as ended:
            return ended.value
        finally:
            dbutils.notebook._path = outer
        return None

    def _run_cell(self, cell: _native.NotebookCell) -> None:
        # So that an error names the file's own line.
        text = "\n" * (cell.line - 1) + cell.text
        match cell.language:
            case "python":
                exec(compile(without_line_magics(text), cell.path, "exec"), self._globals)
            case "writefile":
                header, _, content = cell.text.partition("\n")
                *flags, name = shlex.split(header)
                with Path(name).open("a" if flags else "w", encoding="utf-8") as file:
                    file.write(content.strip("\n") + "\n")
            case "sql":
                self._run_sql(text)
            case "fs":
                _run_file_command(shlex.split(text))
            case "sh":
                sys.stdout.flush()
                # As on Databricks, a failure counts only after `%sh -e`.
                is_strict = cell.text.lstrip().startswith("-e")
                script = cell.text.lstrip().removeprefix("-e")
                subprocess.run(["bash", "-ec" if is_strict else "-c", script], check=is_strict)
            case "widget":
                dbutils.widgets._given.update([cell.text.split("=", 1)])  # type: ignore[list-item]
            case _:
                log.warning("In %s, %%%s at line %d has no effect.", cell.path, cell.language, cell.line)
                exec(compile(python_after_magic(cell, text), cell.path, "exec"), self._globals)

    def _run_sql(self, script: str) -> None:
        widgets = dbutils.widgets.getAll()
        rows = self._spark._connection._execute(script, widgets, self._spark.conf._own | widgets)
        if rows is not None:
            self._globals["_sqldf"] = self._spark._frame_of(rows)
            lakeload.spark.display(self._globals["_sqldf"])


def _run_file_command(words: list[str]) -> None:
    if not words or words[0] not in FILE_COMMANDS:
        raise unsupported(f"%fs {' '.join(words[:1])}", f"It has {', '.join(FILE_COMMANDS)}.")
    arguments: list[Any] = [word for word in words[1:] if word not in ("-r", "-f")]
    result = getattr(dbutils.fs, words[0])(*arguments, *[True] * (len(arguments) < len(words) - 1))
    if not isinstance(result, bool):
        lakeload.spark.display(result)


def run_as_job(spark: SparkSession, path: str, variables: Mapping[str, str], widgets: Mapping[str, str]) -> None:
    """As on Databricks, it lasts for as long as any of its streams does."""
    spark.conf._own |= variables
    dbutils.widgets._given |= {**variables, **widgets}
    with as_notebook(spark, [Path(path).resolve().parent]), spark:
        if (value := Notebook(spark, path).run()) is not None:
            print(f"Notebook exited: {value}")
        if any(not query._ends for query in spark.streams.active):
            log.warning("The notebook has ended, and its streams go on until Ctrl-C or SIGTERM.")
        try:
            while spark.streams.active:
                spark.streams.resetTerminated()
                spark.streams.awaitAnyTermination(1)
        except KeyboardInterrupt:
            if any(query._ends for query in spark.streams.active):
                raise Error("CANCELLED", "The run was cancelled before its streams had caught up.") from None
