"""Exceptions. Each has an error class, and the subclasses have the names of those in `pyspark.errors`."""


class Error(Exception):
    """`error_class` is a stable name, such as TABLE_OR_VIEW_NOT_FOUND, and `message` is for people."""

    def __init__(self, error_class: str, message: str) -> None:
        super().__init__(error_class, message)
        self.error_class = error_class
        self.message = message

    def __str__(self) -> str:
        return f"[{self.error_class}] {self.message}"

    def getCondition(self) -> str:
        return self.error_class

    def getMessage(self) -> str:
        return self.message

    getErrorClass = getCondition


PySparkException = Error


class AnalysisException(Error):
    """The statement does not fit the catalog, the files or the types."""


class ParseException(AnalysisException):
    """The text is not SQL."""


class ArithmeticException(Error):
    """An overflow, or a division by zero."""


class NumberFormatException(Error):
    """Text that a cast cannot read."""


class SparkRuntimeException(Error):
    """Any other failure of a statement."""


class StreamingQueryException(Error):
    """A stream has failed. It has the error class of its `__cause__`, where that has one."""


class PySparkTypeError(Error, TypeError):
    """An argument of the wrong type."""


class PySparkValueError(Error, ValueError):
    """An argument with a wrong value."""


class PySparkNotImplementedError(Error, NotImplementedError):
    """A part of PySpark that Lakeload lacks."""


class PySparkAttributeError(Error, AttributeError):
    """The same for an attribute."""


# By parts of the error class. The first that matches counts.
_KINDS: dict[type[Error], str] = {
    ParseException: "PARSE_SYNTAX PARSE_EMPTY INVALID_TYPED_LITERAL INVALID_IDENTIFIER UNSUPPORTED_DATATYPE",
    ArithmeticException: "OVERFLOW _BY_ZERO NUMERIC_VALUE_OUT_OF_RANGE",
    NumberFormatException: "CAST_INVALID_INPUT",
    PySparkTypeError: "CANNOT_ACCEPT_OBJECT UNSUPPORTED_ARROWTYPE",
    PySparkValueError: "FIELD_NOT_NULLABLE FIELD_STRUCT_LENGTH",
    AnalysisException: "NOT_FOUND ALREADY_EXISTS UNRESOLV AMBIGUOUS UNSUPPORTED _MISMATCH MISSING_ "
    "INCOMPATIBLE_ UNBOUND_ WRONG_NUM_ARGS UNABLE_TO_INFER EXPECT_TABLE "
    "CONFIG_ OPTION _VIEW INVALID_USAGE DELTA_FAILED_TO_MERGE",
}


def error_for(error_class: str, message: str) -> Error:
    matching = (kind for kind, parts in _KINDS.items() if any(part in error_class for part in parts.split()))
    return next(matching, SparkRuntimeException)(error_class, message)


def unsupported(what: str, remedy: str = "") -> Error:
    return PySparkNotImplementedError("NOT_IMPLEMENTED", f"Lakeload does not have {what}. {remedy}".rstrip())


def no_attribute(owner: str, name: str) -> Error:
    return PySparkAttributeError("ATTRIBUTE_NOT_SUPPORTED", f"Lakeload does not have {owner}.{name}.")
