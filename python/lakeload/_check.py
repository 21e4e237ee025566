"""`lakeload check`, for the cells that are not SQL: what they name that Lakeload lacks."""

import ast
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any, TypeAlias

from lakeload import _native
from lakeload.errors import Error
from lakeload.spark import _aliases, _notebook, dbutils
from lakeload.spark.column import Column
from lakeload.spark.dataframe import DataFrame
from lakeload.spark.group import GroupedData
from lakeload.spark.session import SparkSession
from lakeload.spark.streaming import DataStreamWriter
from lakeload.spark.writer import DataFrameWriter

Findings: TypeAlias = Iterator[tuple[int, str]]

# Methods of PySpark that Lakeload may lack, and whose names other libraries seldom have.
_METHODS = """applyInArrow applyInPandasWithState bucketBy cogroup crosstab freqItems jdbc mapInArrow mapPartitions
    pandas_api reduceByKey sampleBy transformWithStateInPandas withMetadata writeTo""".split()  # noqa: SIM905
_CLASSES = (DataFrame, GroupedData, Column, DataFrameWriter, DataStreamWriter)
_FORMATS = """bigquery deltasharing eventhubs iceberg jdbc mongodb pubsub pulsar rate redshift
    snowflake sqlserver""".split()  # noqa: SIM905


class _Checker:
    """Follows the names that a file's imports give to Lakeload's own modules."""

    def __init__(self) -> None:
        self._modules = _aliases.modules()
        self._names: dict[str, Any] = {"dbutils": dbutils, "spark": SparkSession}

    def check(self, cell: _native.NotebookCell) -> Findings:
        if cell.language in ("python", *_notebook.SKIPPED):
            code = cell.text if cell.language == "python" else _notebook.python_after_magic(cell, cell.text)
            try:
                with warnings.catch_warnings(action="ignore"):
                    tree = ast.parse(_notebook.without_line_magics(code))
            except SyntaxError as error:
                yield error.lineno or 1, f"This is not Python: {error.msg}."
                return
            for node in sorted(ast.walk(tree), key=lambda node: getattr(node, "lineno", 0)):
                yield from ((getattr(node, "lineno", 1), message) for message in self._faults(node))
        elif cell.language == "fs" and cell.text.split()[:1] not in [[name] for name in _notebook.FILE_COMMANDS]:
            yield 1, "Lakeload lacks this command of %fs."
        elif cell.language not in ("sql", "fs", "sh", "run", "writefile"):
            yield 1, f"Lakeload lacks %{cell.language}."

    def _faults(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Import(names=names):
                for alias in names:
                    yield from self._import(alias.name, alias.asname)
            case ast.ImportFrom(module=str(module), names=names):
                for alias in names:
                    yield from self._import(f"{module}.{alias.name}", alias.asname or alias.name)
            case ast.Name(id=name, ctx=ast.Store()) if name not in ("spark", "dbutils"):
                self._names.pop(name, None)
            case ast.Attribute(value=owner, attr=name):
                known = self._object(owner)
                is_lacking = name in _METHODS and not any(name in dir(kind) for kind in _CLASSES)
                if is_lacking or (
                    known is not None and name not in dir(known) + ["conf", "streams"] * (known is SparkSession)
                ):
                    yield f"Lakeload lacks {name if known is None else ast.unparse(node)}."
            case ast.Call(func=ast.Attribute(attr="format"), args=[ast.Constant(value=str(source))]) if (
                source.lower() in _FORMATS
            ):
                yield f"Lakeload lacks the format {source}."
            case ast.Call(func=ast.Attribute(attr="sql", value=ast.Name("spark")), args=[text, *_], keywords=[]):
                yield from (message for _, message in _native.check_sql(_text_of(text)))

    def _import(self, dotted: str, name: str | None) -> Iterator[str]:
        root = dotted.partition(".")[0]
        if root not in _aliases.ROOTS:
            self._names.pop(name or root, None)
            return
        module, _, member = dotted.rpartition(".")
        if dotted in self._modules:
            self._names[name or root] = self._modules[dotted if name else root]
        elif module not in self._modules or (member != "*" and member not in dir(self._modules[module])):
            yield f"Lakeload lacks {dotted}."

    def _object(self, node: ast.expr) -> Any:
        """One of Lakeload's modules, or a part of `dbutils`, if that is what the expression names."""
        if isinstance(node, ast.Name):
            return self._names.get(node.id)
        owner = self._object(node.value) if isinstance(node, ast.Attribute) else None
        if not isinstance(node, ast.Attribute) or not isinstance(owner, ModuleType):
            return None
        member = vars(owner).get(node.attr)
        return member if owner is dbutils or isinstance(member, ModuleType) else None


def _text_of(node: ast.expr) -> str:
    """Of a literal. An f-string's fields become variables, and any other expression is left unchecked."""
    if isinstance(node, ast.JoinedStr) and node.values and _text_of(node.values[0]).strip():
        text = "".join(_text_of(part) if isinstance(part, ast.Constant) else "${field}" for part in node.values)
        # A field may stand for a whole clause, so only a function that is missing is sure to be a fault.
        return (
            text
            if all("function" in message or "not supported" in message for _, message in _native.check_sql(text))
            else ""
        )
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def findings_in(path: str) -> list[str]:
    findings = []
    for file in _native.find_notebooks(path):
        checker = _Checker()
        try:
            cells = _native.read_notebook(file, False)
        except Error:
            # The command has reported it.
            continue
        findings += [
            f"{file}:{cell.line + line - 1}: {message}" for cell in cells for line, message in checker.check(cell)
        ]
    return list(dict.fromkeys(findings))
