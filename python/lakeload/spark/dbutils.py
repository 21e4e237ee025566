"""As Databricks' `dbutils`: `fs` and `widgets`. Paths mean what they mean in SQL."""

import os
import shutil
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, NoReturn

from lakeload import _sql
from lakeload.errors import Error, PySparkValueError, no_attribute
from lakeload.spark._base import PartOfPySpark
from lakeload.spark.session import SparkSession


class FileInfo(NamedTuple):
    path: str
    name: str
    size: int
    modificationTime: int

    def isDir(self) -> bool:
        return self.name.endswith("/")

    def isFile(self) -> bool:
        return not self.isDir()


def _resolve(path: _sql.Path) -> Path:
    resolved = SparkSession.builder.getOrCreate()._resolve_path(os.fspath(path))
    if not resolved.startswith("/"):
        raise Error("UNSUPPORTED_FEATURE", f"Only dbutils.fs.ls reaches {resolved}. Use PUT, GET or REMOVE in SQL.")
    return Path(resolved)


def _entry(path: _sql.Path) -> Path:
    """A link stands for itself, so that removing it spares what it points to."""
    folder, name = os.path.split(os.fspath(path).rstrip("/"))
    if name in ("", ".", ".."):
        raise PySparkValueError("INVALID_PATH", f"{os.fspath(path)!r} does not end in the name of a file or folder.")
    return _resolve(folder or ".") / name


def _publish(target: Path, write: Callable[[Path], object]) -> None:
    """A load never sees a part of the file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4()}.tmp")
    try:
        write(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_file(source: _sql.Path, target: _sql.Path) -> None:
    _publish(Path(target), lambda draft: shutil.copyfile(source, draft))


def _destination(origin: Path, dest: _sql.Path, recurse: bool) -> Path:
    target = _resolve(dest)
    if not origin.is_dir():
        return target / origin.name if target.is_dir() or os.fspath(dest).endswith("/") else _entry(dest)
    if not recurse:
        raise IsADirectoryError(f"{origin} is a folder. Set recurse to True.")
    if target.is_relative_to(origin):
        raise PySparkValueError("INVALID_PATH", f"{origin} cannot go into itself.")
    return target


class FileSystem(PartOfPySpark):
    def ls(self, path: _sql.Path) -> list[FileInfo]:
        rows = SparkSession.builder.getOrCreate()._connection.sql("LIST :path", {"path": os.fspath(path)})
        return [FileInfo(*row) for row in rows]

    def head(self, file: _sql.Path, maxBytes: int = 65536) -> str:
        with _resolve(file).open("rb") as opened:
            return opened.read(maxBytes).decode(errors="replace")

    def mkdirs(self, dir: _sql.Path) -> bool:
        _resolve(dir).mkdir(parents=True, exist_ok=True)
        return True

    def put(self, file: _sql.Path, contents: str, overwrite: bool = False) -> bool:
        target = _entry(file)
        if target.exists() and not overwrite:
            raise FileExistsError(f"{os.fspath(file)} already exists. Set overwrite to True.")
        _publish(target, lambda draft: draft.write_bytes(contents.encode()))
        return True

    def cp(self, source: _sql.Path, dest: _sql.Path, recurse: bool = False) -> bool:
        origin = _resolve(source)
        target = _destination(origin, dest, recurse)
        if origin.is_dir():
            shutil.copytree(origin, target, symlinks=True, copy_function=_copy_file, dirs_exist_ok=True)
        else:
            _copy_file(origin, target)
        return True

    def mv(self, source: _sql.Path, dest: _sql.Path, recurse: bool = False) -> bool:
        origin = _entry(source)
        origin.lstat()
        target = _destination(origin, dest, recurse)
        target.parent.mkdir(parents=True, exist_ok=True)
        if origin.is_dir() and target.exists():
            return self.cp(source, dest, recurse) and self.rm(source, recurse)
        shutil.move(origin, target, copy_function=_copy_file)
        return True

    def rm(self, dir: _sql.Path, recurse: bool = False) -> bool:
        """False if there was nothing. A volume itself is only emptied."""
        try:
            entries = [_entry(dir)]
        except Error as error:
            if error.error_class != "INVALID_VOLUME_PATH" or not recurse:
                raise
            entries = list(_resolve(dir).iterdir())
        found = [entry for entry in entries if os.path.lexists(entry)]
        for entry in found:
            if entry.is_symlink() or not entry.is_dir():
                entry.unlink()
            elif recurse:
                shutil.rmtree(entry)
            else:
                entry.rmdir()
        return bool(found)


class Widgets(PartOfPySpark):
    """A widget's value is the environment's LAKELOAD_WIDGET_NAME, else its default."""

    def __init__(self) -> None:
        self._defaults: dict[str, str] = {}

    def text(self, name: str, defaultValue: str, label: str | None = None) -> None:
        self._defaults[name] = defaultValue

    def dropdown(self, name: str, defaultValue: str, choices: list[str], label: str | None = None) -> None:
        self.text(name, defaultValue)

    combobox = multiselect = dropdown

    def get(self, name: str) -> str:
        variable = f"LAKELOAD_WIDGET_{name.upper()}"
        value = os.environ.get(variable, self._defaults.get(name))
        if value is None:
            raise PySparkValueError("WIDGET_NOT_DEFINED", f"There is no widget {name}. Define it, or set {variable}.")
        return value

    def getAll(self) -> dict[str, str]:
        return {name: self.get(name) for name in self._defaults}

    def remove(self, name: str) -> None:
        self._defaults.pop(name, None)

    def removeAll(self) -> None:
        self._defaults.clear()


fs = FileSystem()
widgets = Widgets()


def DBUtils(spark: SparkSession | None = None) -> ModuleType:
    return sys.modules[__name__]


def __getattr__(name: str) -> NoReturn:
    raise no_attribute("dbutils", name)
