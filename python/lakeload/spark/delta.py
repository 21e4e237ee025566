"""As `delta.tables`."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeAlias

from lakeload import _sql
from lakeload.errors import PySparkValueError
from lakeload.spark import types
from lakeload.spark._base import PartOfPySpark, spread
from lakeload.spark._select import Select
from lakeload.spark.column import Column, expression_sql
from lakeload.spark.dataframe import DataFrame
from lakeload.spark.session import SparkSession

Expression: TypeAlias = Column | str
Assignments: TypeAlias = Mapping[str, Expression]


class DeltaTable(PartOfPySpark):
    def __init__(self, session: SparkSession, name: str, alias: str = "") -> None:
        self._session = session
        self._name = name
        self._alias = alias
        self._frame = DataFrame(session, Select(name).named(alias) if alias else Select(name))

    @classmethod
    def forName(cls, sparkSession: SparkSession, tableOrViewName: str) -> Self:
        return cls(sparkSession, _sql.dotted_name(tableOrViewName))._checked()

    @classmethod
    def forPath(cls, sparkSession: SparkSession, path: _sql.Path) -> Self:
        return cls(sparkSession, _sql.delta_path(path))._checked()

    @staticmethod
    def isDeltaTable(sparkSession: SparkSession, identifier: _sql.Path) -> bool:
        return sparkSession.catalog.tableExists(_sql.delta_path(identifier))

    @staticmethod
    def create(sparkSession: SparkSession | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(sparkSession, "CREATE TABLE")

    @staticmethod
    def createIfNotExists(sparkSession: SparkSession | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(sparkSession, "CREATE TABLE IF NOT EXISTS")

    @staticmethod
    def createOrReplace(sparkSession: SparkSession | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(sparkSession, "CREATE OR REPLACE TABLE")

    def optimize(self) -> "DeltaOptimizeBuilder":
        return DeltaOptimizeBuilder(self)

    def restoreToTimestamp(self, timestamp: str) -> DataFrame:
        return self._run(f"RESTORE TABLE {self._name} TO TIMESTAMP AS OF {_sql.string(timestamp)}")

    def _checked(self) -> Self:
        self.detail()
        return self

    def alias(self, aliasName: str) -> "DeltaTable":
        return DeltaTable(self._session, self._name, aliasName)

    def toDF(self) -> DataFrame:
        return self._frame

    def detail(self) -> DataFrame:
        return self._run(f"DESCRIBE DETAIL {self._name}")

    def history(self, limit: int | None = None) -> DataFrame:
        return self._run(f"DESCRIBE HISTORY {self._name}" + ("" if limit is None else f" LIMIT {limit:d}"))

    def vacuum(self, retentionHours: float | None = None) -> DataFrame:
        return self._run(
            f"VACUUM {self._name}" + ("" if retentionHours is None else f" RETAIN {retentionHours:g} HOURS")
        )

    def restoreToVersion(self, version: int) -> DataFrame:
        return self._run(f"RESTORE TABLE {self._name} TO VERSION AS OF {version:d}")

    def delete(self, condition: Expression | None = None) -> None:
        self._run(f"DELETE FROM {self._target()}{_clause('WHERE', condition)}")

    def update(self, condition: Expression | None = None, set: Assignments | None = None) -> None:
        self._run(f"UPDATE {self._target()} {_set(set)}{_clause('WHERE', condition)}")

    def merge(self, source: DataFrame, condition: Expression) -> "DeltaMergeBuilder":
        return DeltaMergeBuilder(self, source, condition)

    def _target(self) -> str:
        return f"{self._name} AS {_sql.name(self._alias)}" if self._alias else self._name

    def _run(self, statement: str) -> DataFrame:
        return self._session._run(self._frame._select.resolve(statement))


class DeltaTableBuilder(PartOfPySpark):
    def __init__(self, session: SparkSession | None, verb: str) -> None:
        self._session = session or SparkSession.builder.getOrCreate()
        self._verb = verb
        self._name = self._location = ""
        self._columns: list[str] = []
        self._clauses: dict[str, str] = {}
        self._properties: dict[str, str] = {}

    def tableName(self, identifier: str) -> Self:
        self._name = _sql.dotted_name(identifier)
        return self

    def location(self, location: str) -> Self:
        self._location = location
        return self

    def comment(self, comment: str) -> Self:
        self._clauses["COMMENT"] = _sql.string(comment)
        return self

    def addColumn(
        self,
        colName: str,
        dataType: types.DataType | str,
        nullable: bool = True,
        generatedAlwaysAs: str | None = None,
        comment: str | None = None,
    ) -> Self:
        field = types.StructField(colName, types._parse(dataType), nullable, {"comment": comment})
        generation = f" GENERATED ALWAYS AS ({_sql.fragment(generatedAlwaysAs)})" if generatedAlwaysAs else ""
        self._columns.append(field._definition() + generation)
        return self

    def addColumns(self, cols: Iterable[types.StructField]) -> Self:
        self._columns += [field._definition() for field in cols]
        return self

    def partitionedBy(self, *cols: Any) -> Self:
        self._clauses["PARTITIONED BY"] = f"({_sql.names(spread(cols))})"
        return self

    def clusterBy(self, *cols: Any) -> Self:
        self._clauses["CLUSTER BY"] = f"({_sql.names(spread(cols))})"
        return self

    def property(self, key: str, value: str) -> Self:
        self._properties[key] = f"{_sql.string(key)} = {_sql.string(value)}"
        self._clauses["TBLPROPERTIES"] = f"({', '.join(self._properties.values())})"
        return self

    def execute(self) -> DeltaTable:
        if not self._name and not self._location:
            raise PySparkValueError(
                "DELTA_CREATE_TABLE_MISSING_TABLE_NAME_OR_LOCATION", "Give a tableName or a location."
            )
        name = self._name or _sql.delta_path(self._location)
        clauses = self._clauses | ({"LOCATION": _sql.string(self._location)} if self._name and self._location else {})
        columns = f"({', '.join(self._columns)})" if self._columns else ""
        self._session._run(" ".join([self._verb, name, columns, *map(" ".join, clauses.items())]))
        return DeltaTable(self._session, name)


class DeltaOptimizeBuilder(PartOfPySpark):
    def __init__(self, table: DeltaTable) -> None:
        self._table = table
        self._condition: str | None = None

    def where(self, partitionFilter: str) -> Self:
        self._condition = partitionFilter
        return self

    def executeCompaction(self) -> DataFrame:
        return self.executeZOrderBy()

    def executeZOrderBy(self, *cols: Any) -> DataFrame:
        order = f" ZORDER BY ({', '.join(map(_sql.dotted_name, spread(cols)))})" if cols else ""
        return self._table._run(f"OPTIMIZE {self._table._name}{_clause('WHERE', self._condition)}{order}")


class DeltaMergeBuilder(PartOfPySpark):
    def __init__(self, table: DeltaTable, source: DataFrame, condition: Expression) -> None:
        self._table = table
        self._source = source
        self._condition = condition
        self._clauses: tuple[str, ...] = ()
        self._verb = "MERGE"

    def _when(self, rows: str, condition: Expression | None, action: str) -> Self:
        builder = copy.copy(self)
        builder._clauses += (f"WHEN {rows}{_clause('AND', condition)} THEN {action}",)
        return builder

    def whenMatchedUpdate(self, condition: Expression | None = None, set: Assignments | None = None) -> Self:
        return self._when("MATCHED", condition, f"UPDATE {_set(set)}")

    def whenMatchedUpdateAll(self, condition: Expression | None = None) -> Self:
        return self._when("MATCHED", condition, "UPDATE SET *")

    def whenMatchedDelete(self, condition: Expression | None = None) -> Self:
        return self._when("MATCHED", condition, "DELETE")

    def whenNotMatchedInsert(self, condition: Expression | None = None, values: Assignments | None = None) -> Self:
        names, expressions = zip(*_pairs(values), strict=True)
        return self._when("NOT MATCHED", condition, f"INSERT ({', '.join(names)}) VALUES ({', '.join(expressions)})")

    def whenNotMatchedInsertAll(self, condition: Expression | None = None) -> Self:
        return self._when("NOT MATCHED", condition, "INSERT *")

    def whenNotMatchedBySourceUpdate(self, condition: Expression | None = None, set: Assignments | None = None) -> Self:
        return self._when("NOT MATCHED BY SOURCE", condition, f"UPDATE {_set(set)}")

    def whenNotMatchedBySourceDelete(self, condition: Expression | None = None) -> Self:
        return self._when("NOT MATCHED BY SOURCE", condition, "DELETE")

    def withSchemaEvolution(self) -> Self:
        builder = copy.copy(self)
        builder._verb = "MERGE WITH SCHEMA EVOLUTION"
        return builder

    def execute(self) -> DataFrame:
        table, source = self._table, self._source
        target_alias = table._alias or _sql.split_name(table._name)[-1]
        source_alias = source._select.alias or "_source"
        sides = Select("", sides=((target_alias, table._frame._select), (source_alias, source._select)))
        rules = sides.resolve(" ".join([expression_sql(self._condition), *self._clauses]))
        using = f"({source._batch_sql()}) AS {_sql.name(source_alias)}"
        statement = f"{self._verb} INTO {table._name} AS {_sql.name(target_alias)} USING {using} ON {rules}"
        return table._session._shared_with(source)._run(statement)


def _clause(word: str, condition: Expression | None) -> str:
    return "" if condition is None else f" {word} {expression_sql(condition)}"


def _pairs(assignments: Assignments | None) -> list[tuple[str, str]]:
    if not assignments:
        raise PySparkValueError("CANNOT_BE_EMPTY", "Give a dict with a value for each column to change.")
    return [(_sql.dotted_name(name), expression_sql(value)) for name, value in assignments.items()]


def _set(assignments: Assignments | None) -> str:
    return "SET " + ", ".join(f"{name} = {value}" for name, value in _pairs(assignments))
