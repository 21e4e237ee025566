"""The part of RDDs that scripts use to move a few values in and out of Python."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from lakeload.spark._base import PartOfPySpark


class RDD(PartOfPySpark):
    """Its items are computed in this process, each time that they are needed."""

    def __init__(self, items: Callable[[], Iterable[Any]]) -> None:
        self._items = items

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items())

    def map(self, f: Callable[[Any], Any]) -> "RDD":
        return RDD(lambda: map(f, self))

    def flatMap(self, f: Callable[[Any], Iterable[Any]]) -> "RDD":
        return RDD(lambda: chain.from_iterable(map(f, self)))

    def filter(self, f: Callable[[Any], bool]) -> "RDD":
        return RDD(lambda: filter(f, self))

    def distinct(self) -> "RDD":
        return RDD(lambda: dict.fromkeys(self))

    def zipWithIndex(self) -> "RDD":
        return RDD(lambda: ((item, i) for i, item in enumerate(self)))

    def collect(self) -> list[Any]:
        return list(self)

    def collectAsMap(self) -> dict[Any, Any]:
        return dict(map(tuple, self))

    def take(self, num: int) -> list[Any]:
        return list(islice(self, num))

    def first(self) -> Any:
        return self.take(1)[0]

    def count(self) -> int:
        return sum(1 for _ in self)

    def isEmpty(self) -> bool:
        return not self.take(1)

    def getNumPartitions(self) -> int:
        return 1

    def toDF(self, schema: Any = None) -> Any:
        # Imported here, as the session imports this module.
        from lakeload.spark.session import SparkSession  # noqa: PLC0415

        return SparkSession.builder.getOrCreate().createDataFrame(self, schema)
