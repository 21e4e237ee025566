"""As Databricks' `dbutils`."""

import contextlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn, Self

from lakeload import _native, _sql
from lakeload.errors import Error, PySparkValueError, no_attribute
from lakeload.spark._base import PartOfPySpark
from lakeload.spark._files import FileInfo as FileInfo  # noqa: PLC0414
from lakeload.spark._files import FileSystem
from lakeload.spark._secrets import Secrets
from lakeload.spark.session import SparkSession


class Widgets(PartOfPySpark):
    """A widget's value is the one that the run was given, else that of LAKELOAD_WIDGET_NAME, else its default."""

    def __init__(self) -> None:
        self._defaults: dict[str, str] = {}
        self._given: dict[str, str] = {}

    def text(self, name: str, defaultValue: str = "", label: str | None = None) -> None:
        self._defaults[name] = defaultValue

    def dropdown(self, name: str, defaultValue: str, choices: list[str], label: str | None = None) -> None:
        self.text(name, defaultValue)

    combobox = multiselect = dropdown

    def get(self, name: str) -> str:
        variable = f"LAKELOAD_WIDGET_{name.upper()}"
        value = self._given.get(name, os.environ.get(variable, self._defaults.get(name)))
        if value is not None:
            return value
        # SQL's CREATE WIDGET may have defined it.
        with contextlib.suppress(Error):
            if session := SparkSession.getActiveSession():
                return str(session._connection.sql(f"SELECT getArgument({_sql.string(name)})")[0][0])
        raise PySparkValueError("WIDGET_NOT_DEFINED", f"There is no widget {name}. Define it, or set {variable}.")

    def getArgument(self, name: str, defaultValue: str | None = None) -> str:
        try:
            return self.get(name)
        except Error:
            if defaultValue is None:
                raise
            return defaultValue

    def getAll(self) -> dict[str, str]:
        return {name: self.get(name) for name in self._defaults | self._given}

    def remove(self, name: str) -> None:
        self._defaults.pop(name, None)

    def removeAll(self) -> None:
        self._defaults.clear()


class NotebookExit(BaseException):
    def __init__(self, value: str) -> None:
        super().__init__(value)
        self.value = value


class _Context(PartOfPySpark):
    """`dbutils.notebook.entry_point.getDbutils().notebook().getContext()`, and each step towards it."""

    def getDbutils(self) -> Self:
        return self

    notebook = getContext = getDbutils

    def notebookPath(self) -> SimpleNamespace:
        return SimpleNamespace(get=lambda: str(Path(notebook._path).with_suffix("")))

    def userName(self) -> SimpleNamespace:
        return SimpleNamespace(
            get=lambda: SparkSession.builder.getOrCreate().sql("SELECT current_user()").collect()[0][0]
        )


class Notebooks(PartOfPySpark):
    entry_point = _Context()

    def __init__(self) -> None:
        # Of the one that is running.
        self._path = sys.argv[0] or "notebook"

    def exit(self, value: object) -> NoReturn:
        raise NotebookExit(str(value))

    def run(self, path: str, timeout_seconds: int = 0, arguments: Mapping[str, object] | None = None) -> str | None:
        """With names and widgets of its own, in the same session. There is no time limit."""
        # Imported here, as it imports this module.
        from lakeload.spark._notebook import Notebook  # noqa: PLC0415

        found = _native.find_notebooks(str(Path(self._path).parent / path))
        if len(found) > 1:
            raise PySparkValueError("INVALID_NOTEBOOK", f"{path} is several notebooks.")
        outer = dict(vars(widgets))
        widgets._defaults, widgets._given = {}, {name: str(value) for name, value in (arguments or {}).items()}
        try:
            return Notebook(SparkSession.builder.getOrCreate(), found[0]).run()
        finally:
            vars(widgets).update(outer)


class TaskValues(PartOfPySpark):
    """A run is one task, so they last for the run, whatever task is named."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def set(self, key: str, value: Any) -> None:
        self._values[key] = json.dumps(value)

    def get(self, taskKey: str, key: str, default: Any = None, debugValue: Any = None) -> Any:
        if key in self._values:
            return json.loads(self._values[key])
        if debugValue is None and default is None:
            raise PySparkValueError("TASK_VALUE_NOT_FOUND", f"No task value {key} has been set. Give a debugValue.")
        return default if debugValue is None else debugValue


fs = FileSystem()
widgets = Widgets()
secrets = Secrets()
notebook = Notebooks()
entry_point = notebook.entry_point
jobs = SimpleNamespace(taskValues=TaskValues())
# There is nothing to start again, as a run installs nothing.
library = SimpleNamespace(restartPython=lambda: None)


def DBUtils(spark: SparkSession | None = None) -> ModuleType:
    return sys.modules[__name__]


def __getattr__(name: str) -> NoReturn:
    raise no_attribute("dbutils", name)
