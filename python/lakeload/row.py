"""A row of a result."""

from collections.abc import Iterable, Sequence
from typing import Any, Self


class Row(tuple[Any, ...]):
    """A tuple whose values also have names, as PySpark's: `row[0]`, `row["id"]`, `row.id`."""

    __fields__: Sequence[str] = ()

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if values and named:
            raise ValueError("A Row takes values or named values, but not both.")
        return cls._of(list(named), values or named.values())

    @classmethod
    def _of(cls, names: Sequence[str], values: Iterable[Any]) -> Self:
        row = tuple.__new__(cls, values)
        row.__fields__ = names
        return row

    def __call__(self, *values: Any) -> "Row":
        """A row of names makes rows with those names."""
        if len(values) != len(self):
            raise ValueError(f"There are {len(values)} values for {len(self)} names.")
        return Row._of(list(self), values)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self.__fields__:
                raise KeyError(key)
            key = self.__fields__.index(key)
        return super().__getitem__(key)

    def __getattr__(self, name: str) -> Any:
        if name not in self.__fields__:
            raise AttributeError(f"The row has no field {name!r}.")
        return self[name]

    def __contains__(self, item: object) -> bool:
        return item in self.__fields__ if self.__fields__ else super().__contains__(item)

    def __reduce__(self) -> tuple[Any, ...]:
        return Row._of, (self.__fields__, tuple(self))

    def __repr__(self) -> str:
        if not self.__fields__:
            return f"<Row({', '.join(map(repr, self))})>"
        pairs = zip(self.__fields__, self, strict=True)
        return f"Row({', '.join(f'{name}={value!r}' for name, value in pairs)})"

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        return dict(zip(self.__fields__, map(_plain, self) if recursive else self, strict=True))


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        return value.asDict(recursive=True)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value
