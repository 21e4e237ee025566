"""`dbutils.fs`. Paths mean what they mean in SQL."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lakeload import _sql
from lakeload.connection import Result
from lakeload.errors import AnalysisException, Error, PySparkValueError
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


class MountInfo(NamedTuple):
    mountPoint: str
    source: str
    encryptionType: str = ""


def _mounts() -> list[MountInfo]:
    pairs = [mount.partition("=") for mount in os.environ.get("LAKELOAD_MOUNTS", "").split(";") if mount]
    return [MountInfo(point.removeprefix("dbfs:").rstrip("/") or "/", source) for point, _, source in pairs]


def _resolve(path: _sql.Path) -> Path:
    return Path(SparkSession.builder.getOrCreate()._resolve_path(os.fspath(path)))


def _in_bucket(*paths: _sql.Path) -> bool:
    return any("://" in SparkSession.builder.getOrCreate()._resolve_path(os.fspath(path)) for path in paths)


def _run(statement: str, *paths: _sql.Path) -> Result:
    named = {f"p{i}": os.fspath(path) for i, path in enumerate(paths)}
    return SparkSession.builder.getOrCreate()._connection.sql(statement, named)


class _NotFound(AnalysisException, FileNotFoundError):
    """Notebooks look for Java's name of it in the message."""

    def __str__(self) -> str:
        return f"{super().__str__()} (java.io.FileNotFoundException)"


def _entry(path: _sql.Path) -> Path:
    """A link stands for itself, so that removing it spares what it points to."""
    folder, name = os.path.split(os.fspath(path).rstrip("/"))
    if name in ("", ".", ".."):
        raise PySparkValueError("INVALID_PATH", f"{os.fspath(path)!r} does not end in the name of a file or folder.")
    # The path may be a mount's own, whose parent lies nowhere.
    if f"{folder.removeprefix('dbfs:').rstrip('/')}/{name}" in [mount.mountPoint for mount in _mounts()]:
        raise Error("INVALID_VOLUME_PATH", f"{os.fspath(path)} is a mount.")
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
        try:
            return [FileInfo(*row) for row in _run("LIST :p0", path)]
        except Error as error:
            if error.error_class != "PATH_NOT_FOUND":
                raise
            raise _NotFound(error.error_class, error.message) from None

    def _files_below(self, path: _sql.Path, recurse: bool) -> Iterator[tuple[str, str]]:
        """The path of each, and its place below `path`, which is empty if it is that file itself."""
        for entry in self.ls(path):
            if entry.isFile() and _resolve(entry.path) == _resolve(path):
                yield entry.path, ""
            elif not recurse:
                raise IsADirectoryError(f"{os.fspath(path)} is a folder. Set recurse to True.")
            else:
                yield from (
                    (file, f"/{entry.name.rstrip('/')}{rest}") for file, rest in self._files_below(entry.path, True)
                )

    def _copy_with_bucket(self, source: _sql.Path, dest: _sql.Path, recurse: bool) -> list[str]:
        """Gives the files that it has copied."""
        files = list(self._files_below(source, recurse))
        for file, place in files:
            is_into_folder = not place and os.fspath(dest).endswith("/")
            target = os.fspath(dest).rstrip("/") + (f"/{Path(file).name}" if is_into_folder else place)
            if _resolve(target) == _resolve(file):
                raise PySparkValueError("INVALID_PATH", f"{file} cannot go into itself.")
            if _in_bucket(target):
                _run("PUT :p0 INTO :p1 OVERWRITE", file, target)
            else:
                self.mkdirs(os.path.dirname(target) or ".")  # noqa: PTH120
                _run("GET :p0 TO :p1", file, target)
        return [file for file, _ in files]

    def head(self, file: _sql.Path, maxBytes: int = 65536) -> str:
        if _in_bucket(file):
            with tempfile.TemporaryDirectory() as folder:
                _run("GET :p0 TO :p1", file, f"{folder}/file")
                return self.head(f"{folder}/file", maxBytes)
        with _resolve(file).open("rb") as opened:
            return opened.read(maxBytes).decode(errors="replace")

    def mkdirs(self, dir: _sql.Path) -> bool:
        if not _in_bucket(dir):
            _resolve(dir).mkdir(parents=True, exist_ok=True)
        return True

    def put(self, file: _sql.Path, contents: str, overwrite: bool = False) -> bool:
        if _in_bucket(file):
            with tempfile.TemporaryDirectory() as folder:
                self.put(f"{folder}/file", contents)
                _run(f"PUT :p0 INTO :p1{' OVERWRITE' * bool(overwrite)}", f"{folder}/file", file)
            return True
        target = _entry(file)
        if target.exists() and not overwrite:
            raise FileExistsError(f"{os.fspath(file)} already exists. Set overwrite to True.")
        _publish(target, lambda draft: draft.write_bytes(contents.encode()))
        return True

    def cp(self, source: _sql.Path, dest: _sql.Path, recurse: bool = False) -> bool:
        if _in_bucket(source, dest):
            self._copy_with_bucket(source, dest, recurse)
            return True
        origin = _resolve(source)
        target = _destination(origin, dest, recurse)
        if origin.is_dir():
            shutil.copytree(origin, target, symlinks=True, copy_function=_copy_file, dirs_exist_ok=True)
        else:
            _copy_file(origin, target)
        return True

    def mv(self, source: _sql.Path, dest: _sql.Path, recurse: bool = False) -> bool:
        if _in_bucket(source, dest):
            for file in self._copy_with_bucket(source, dest, recurse):
                self.rm(file)
            return True
        origin = _entry(source)
        origin.lstat()
        target = _destination(origin, dest, recurse)
        target.parent.mkdir(parents=True, exist_ok=True)
        if origin.is_dir() and target.exists():
            return self.cp(source, dest, recurse) and self.rm(source, recurse)
        shutil.move(origin, target, copy_function=_copy_file)
        return True

    def rm(self, dir: _sql.Path, recurse: bool = False) -> bool:
        """False if there was nothing. A volume or a mount itself is only emptied."""
        if _in_bucket(dir):
            try:
                for file, _ in list(self._files_below(dir, recurse)):
                    _run("REMOVE :p0", file)
            except _NotFound:
                return False
            return True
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

    def mounts(self) -> list[MountInfo]:
        return _mounts()

    def mount(self, source: str, mount_point: str, *arguments: object, **named: object) -> bool:
        """Only checks that the run has such a mount. The source and its keys are not used."""
        point = Path(mount_point.removeprefix("dbfs:"))
        if not any(point.is_relative_to(mount.mountPoint) for mount in _mounts()):
            raise Error("INVALID_MOUNT", f"A script cannot mount. Run it with --mount {mount_point}=FOLDER_OR_BUCKET.")
        return True

    def unmount(self, mount_point: str) -> bool:
        """A mount lasts for the run, so this has no effect."""
        return True

    def refreshMounts(self) -> bool:
        return True
