"""What the classes of this package share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from lakeload import _sql
from lakeload.errors import AnalysisException, no_attribute


class PartOfPySpark:
    """Says that Lakeload lacks a method, where Python would only call it unknown."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise no_attribute(type(self).__name__, name)


class WithOptions(PartOfPySpark):
    """A reader or a writer. Option names ignore letter case."""

    def __init__(self) -> None:
        self._format = "delta"
        self._options: dict[str, str] = {}

    def format(self, source: str) -> Self:
        self._format = source.lower()
        return self

    def option(self, key: str, value: object) -> Self:
        take(self._options, key)
        if value is not None:
            self._options[key] = _sql.option_text(value)
        return self

    def options(self, **options: object) -> Self:
        for key, value in options.items():
            if value is not None:
                self.option(key, value)
        return self


def take(options: dict[str, str], key: str) -> str | None:
    """Removes an option, and gives its value."""
    found = [known for known in options if known.lower() == key.lower()]
    return options.pop(found[0]) if found else None


def take_flag(options: dict[str, str], key: str) -> bool:
    value = (take(options, key) or "false").lower()
    if value not in ("true", "false"):
        raise AnalysisException("INVALID_OPTIONS", f"{key} is true or false, not {value!r}.")
    return value == "true"


def refuse_rest(options: dict[str, str], use: str, hints: Iterable[str] = ()) -> None:
    """Hints cannot change a result."""
    for hint in hints:
        take(options, hint)
    if options:
        raise AnalysisException("INVALID_OPTIONS", f"Lakeload has no option {', '.join(options)} for {use}.")


def spread(arguments: tuple[Any, ...]) -> list[Any]:
    """PySpark takes one list wherever it takes several arguments."""
    is_one_list = len(arguments) == 1 and isinstance(arguments[0], list | tuple | set)
    return list(arguments[0] if is_one_list else arguments)
