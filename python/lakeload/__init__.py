"""Databricks' COPY INTO and Auto Loader without Databricks. `lakeload.spark` has PySpark's spelling of them."""

from lakeload import _native
from lakeload.connection import Connection, Result, connect
from lakeload.errors import Error
from lakeload.row import Row

__all__ = ["Connection", "Error", "Result", "Row", "connect"]
__version__ = _native.version()
