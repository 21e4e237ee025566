"""The parts of `spark.sparkContext` that need no cluster."""

import os
from typing import Any, NamedTuple

from lakeload.spark._base import PartOfPySpark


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

    def setLogLevel(self, *arguments: Any, **named: Any) -> None:
        """It is about Spark's own log and pages, and has no effect."""

    setJobDescription = setJobGroup = setLocalProperty = setCheckpointDir = setLogLevel
