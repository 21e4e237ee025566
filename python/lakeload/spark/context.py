"""The parts of `spark.sparkContext` that need no cluster."""

import enum
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from lakeload.spark._base import PartOfPySpark
from lakeload.spark.rdd import RDD

# For `persist`, which is only a hint.
StorageLevel = enum.Enum("StorageLevel", "NONE DISK_ONLY MEMORY_ONLY MEMORY_AND_DISK MEMORY_AND_DISK_DESER OFF_HEAP")


class Broadcast(NamedTuple):
    value: Any


class SparkContext(PartOfPySpark):
    master = "local[*]"

    def __init__(self, name: str) -> None:
        self.appName = name
        self.applicationId = f"local-{os.getpid()}"
        self.defaultParallelism = len(os.sched_getaffinity(0))

    def broadcast(self, value: Any) -> Broadcast:
        return Broadcast(value)

    def parallelize(self, c: Iterable[Any], numSlices: int | None = None) -> RDD:
        return RDD(list(c).copy)

    def emptyRDD(self) -> RDD:
        return RDD(list)

    def setLogLevel(self, *arguments: Any, **named: Any) -> None:
        """It is about Spark's own log and pages, and has no effect."""

    setJobDescription = setJobGroup = setLocalProperty = setCheckpointDir = setLogLevel
