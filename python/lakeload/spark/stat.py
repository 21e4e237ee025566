"""`describe`, `summary` and `stat`."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lakeload import _sql
from lakeload.errors import PySparkValueError
from lakeload.spark import functions, types
from lakeload.spark._base import PartOfPySpark
from lakeload.spark.column import Column

if TYPE_CHECKING:
    from lakeload.spark.dataframe import DataFrame

_STATISTICS = {"count": "count({})", "min": "min({})", "max": "max({})", "count_distinct": "count(DISTINCT {})"}
_STATISTICS |= {"approx_count_distinct": "approx_count_distinct({})"}
_OF_NUMBERS = {"mean": "avg({})", "stddev": "stddev({})"}


def _statistic(name: str, field: types.StructField) -> str:
    column = _sql.name(field.name)
    if name in _STATISTICS:
        return _STATISTICS[name].format(column)
    number = f"try_cast({column} AS DOUBLE)" if isinstance(field.dataType, types.StringType) else column
    if name.endswith("%"):
        return f"percentile_approx({number}, {float(name[:-1]) / 100})"
    if name not in _OF_NUMBERS:
        raise PySparkValueError(
            "INVALID_STATISTIC", f"A statistic is like 50%, or one of {[*_STATISTICS, *_OF_NUMBERS]}."
        )
    return _OF_NUMBERS[name].format(number)


def summary(frame: "DataFrame", names: Sequence[str]) -> "DataFrame":
    fields = [field for field in frame.schema if isinstance(field.dataType, types.NumericType | types.StringType)]
    cells = [Column(f"string({_statistic(name, field)})") for name in names for field in fields]
    texts = iter(frame.agg(functions.count("*"), *cells).collect()[0][1:])
    rows = [(name, *(next(texts) for _ in fields)) for name in names]
    columns = ["summary", *(field.name for field in fields)]
    return frame.sparkSession.createDataFrame(
        rows, types.StructType([types.StructField(c, types.StringType()) for c in columns])
    )


class DataFrameStatFunctions(PartOfPySpark):
    def __init__(self, frame: "DataFrame") -> None:
        self._frame = frame

    def _of_two(self, function: str, col1: str, col2: str) -> float:
        numbers = [functions.coalesce(functions.col(name).cast("double"), 0.0) for name in (col1, col2)]
        value = self._frame.agg(functions.call_function(function, *numbers)).collect()[0][0]
        return float("nan" if value is None else value)

    corr = functools.partialmethod(_of_two, "corr")
    cov = functools.partialmethod(_of_two, "covar_samp")

    def approxQuantile(self, col: str | Sequence[str], probabilities: Sequence[float], relativeError: float) -> Any:
        if not isinstance(col, str):
            return [self.approxQuantile(name, probabilities, relativeError) for name in col]
        numbers = self._frame.select(functions.col(col).cast("double").alias("number")).dropna()
        shares = [float(share) for share in probabilities]
        return numbers.agg(functions.percentile_approx("number", shares)).collect()[0][0] or []
