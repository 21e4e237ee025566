"""The SQL of a DataFrame, kept open for as long as the next call can join the same SELECT."""

import itertools
import re
from dataclasses import dataclass, field, replace

from lakeload import _sql
from lakeload.spark.column import ORIGIN

_numbers = itertools.count()


@dataclass(frozen=True, eq=False)
class Select:
    """`SELECT * steps FROM source WHERE conditions`. No part of it depends on knowing the source's columns."""

    source: str
    conditions: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    # The query that `source` has in parentheses, and the keys of the ORDER BY in which it ends.
    query: str = ""
    order: str = ""
    # `query` can take an ORDER BY.
    is_open: bool = False
    alias: str = ""
    # The select list of `query`, if that only names some of its parent's columns.
    picks: str = ""
    # The set operation that `query` is.
    operation: str = ""
    # Of a join: the alias of each side.
    sides: tuple[tuple[str, "Select"], ...] = ()
    parents: tuple["Select", ...] = ()
    # Rows in memory, which the SQL reads and which must therefore live as long.
    held: object = None
    number: int = field(default_factory=lambda: next(_numbers), init=False)

    @staticmethod
    def of(query: str, *parents: "Select") -> "Select":
        return Select(f"({query})", query=query, parents=parents)

    def sql(self) -> str:
        return self.query or f"SELECT {' '.join(('*', *self.steps))} FROM {self._filtered()}"

    def _filtered(self) -> str:
        return f"{self.source} WHERE {' AND '.join(self.conditions)}" if self.conditions else self.source

    def select(self, items: str, clauses: str = "") -> "Select":
        source = f"({self.sql()})" if self.steps else self._filtered()
        query = f"SELECT {self.resolve(items)} FROM {source} {self.resolve(clauses)}".rstrip(" ")
        return replace(Select.of(query, self), is_open=True)

    def picked(self, names: str) -> "Select":
        return replace(self.select(names), picks=names)

    def sorted(self, keys: str) -> "Select":
        """In the SELECT before it, the keys can use the columns and aggregates that it leaves out."""
        # There, `a.b` would not mean a field of the result's own column.
        query = self.query if self.query and self.is_open and "`.`" not in keys else self.select("*").query
        order = "" if self.sides or self.alias else self.resolve(keys)
        return replace(Select.of(f"{query} ORDER BY {self.resolve(keys)}", self), order=order)

    def limited(self, count: int, word: str = "LIMIT") -> "Select":
        return Select.of(f"{self.query if self.order else self.select('*').query} {word} {count:d}", self)

    def suffixed(self, clause: str) -> "Select":
        """With a clause that follows a relation, such as WATERMARK."""
        return Select.of(f"SELECT * FROM ({self.sql()}) {clause}", self)

    def step(self, sql: str) -> "Select":
        return replace(self, steps=(*self.steps, self.resolve(sql)), query="", order="", parents=(self,))

    def where(self, condition: str) -> "Select":
        # As in Spark, the condition can use the columns that were left out.
        if self.query and self.picks and not self.parents[0].sides:
            return replace(self.parents[0].where(condition).picked(self.picks), parents=(self,), picks="")
        if self.steps:
            return self.step(f"FILTER ({condition})")
        conditions = (*self.conditions, self.resolve(condition))
        return replace(self, conditions=conditions, query="", order="", parents=(self,))

    def combine(self, operation: str, other: "Select") -> "Select":
        # A long chain stays flat, and so below the limit on nesting.
        left = self.query if self.query and self.operation == operation else f"({self.sql()})"
        return replace(Select.of(f"{left} {operation} ({other.sql()})", self, other), operation=operation)

    def named(self, alias: str) -> "Select":
        return Select(f"({self.sql()}) AS {_sql.name(alias)}", alias=alias, parents=(self,))

    def join(self, kind: str, other: "Select", clause: str) -> "Select":
        left, right = self._as_side(clause, is_left=True), other._as_side(clause, is_left=False)
        unjoined = Select("", sides=left[1] + right[1], parents=(self, other))
        return replace(unjoined, source=f"{left[0]} {kind} JOIN {right[0]} {unjoined.resolve(clause)}".rstrip(" "))

    def _as_side(self, clause: str, is_left: bool) -> tuple[str, tuple[tuple[str, "Select"], ...]]:
        # An earlier join keeps the aliases of its sides, unless the condition needs one for all of it.
        own = self._lineage().keys() - {number for _, side in self.sides for number in side._lineage()}
        if self.sides and own.isdisjoint(map(int, ORIGIN.findall(clause))):
            if self.steps or self.conditions or not is_left:
                return f"({(self if self.steps else self.step('FILTER (true)')).sql()})", self.sides
            return self.source, self.sides
        alias = self.alias or f"_side{next(_numbers)}"
        return self.named(alias).source, ((alias, self),)

    def _lineage(self) -> dict[int, int]:
        """The numbers of the frames that this one was made from, and how many calls ago."""
        distances = {self.number: 0}
        pending = [self]
        for select in pending:
            for parent in select.parents:
                if parent.number not in distances:
                    distances[parent.number] = distances[select.number] + 1
                    pending.append(parent)
        return distances

    def resolve(self, sql: str) -> str:
        """Puts its side's alias before each column that was taken from a frame."""
        lineages = [(alias, side._lineage()) for alias, side in self.sides] if "\0" in sql else []

        def qualifier(origin: re.Match[str]) -> str:
            found = [(alias, lineage[int(origin[1])]) for alias, lineage in lineages if int(origin[1]) in lineage]
            aliases = [alias for alias, distance in found if distance == 0] or [alias for alias, _ in found]
            # Where two sides could be meant, the engine says so.
            return f"{_sql.name(aliases[0])}." if len(aliases) == 1 else ""

        return ORIGIN.sub(qualifier, sql)
