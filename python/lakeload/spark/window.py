"""Windows, for `Column.over`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from lakeload.spark._base import spread
from lakeload.spark.column import column_sql, order_sql


@dataclass(frozen=True)
class WindowSpec:
    unboundedPreceding: ClassVar[int] = -(2**63)
    unboundedFollowing: ClassVar[int] = 2**63 - 1
    currentRow: ClassVar[int] = 0

    _partitions: str = ""
    _order: str = ""
    _frame: str = ""

    def partitionBy(self, *cols: Any) -> "WindowSpec":
        keys = ", ".join(map(column_sql, spread(cols)))
        return replace(self, _partitions=keys and f"PARTITION BY {keys}")

    def orderBy(self, *cols: Any) -> "WindowSpec":
        return replace(self, _order=f"ORDER BY {order_sql(spread(cols))}")

    def rowsBetween(self, start: int, end: int) -> "WindowSpec":
        return replace(self, _frame=f"ROWS BETWEEN {_bound(start)} AND {_bound(end)}")

    def rangeBetween(self, start: int, end: int) -> "WindowSpec":
        return replace(self, _frame=f"RANGE BETWEEN {_bound(start)} AND {_bound(end)}")

    def _sql(self) -> str:
        return f"{self._partitions} {self._order} {self._frame}".strip()


def _bound(offset: int) -> str:
    if offset == 0:
        return "CURRENT ROW"
    distance = "UNBOUNDED" if abs(offset) >= WindowSpec.unboundedFollowing else f"{abs(offset):d}"
    return f"{distance} {'PRECEDING' if offset < 0 else 'FOLLOWING'}"


Window = WindowSpec()
