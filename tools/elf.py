"""Edits the dynamic tables of an x86-64 ELF file. Nothing moves, so a new text may be no longer than the old."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path

RELOCATIONS, DYNAMIC, SYMBOLS, VERSIONS_DEFINED, VERSIONS_NEEDED = 4, 6, 11, 0x6FFFFFFD, 0x6FFFFFFE
NEEDED, SONAME, RPATH, RUNPATH = 1, 14, 15, 29
WEAK, UNIQUE = 2, 10
OBJECT, FUNCTION = 1, 2
ABSOLUTE, GLOBAL_DATA, RELATIVE = 1, 6, 8


def version_hash(name: str) -> int:
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


class Elf:
    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        table, header_size, count = self._read("<Q10xHH", 0x28)
        headers = [self._read("<4xI16xQQI", table + i * header_size) for i in range(count)]
        self._sections = {kind: range(start, start + size) for kind, start, size, _ in headers}
        self._relocations = [
            position
            for kind, start, size, _ in headers
            if kind == RELOCATIONS
            for position in range(start, start + size, 24)
        ]
        self._strings = next(headers[link][1] for kind, _, _, link in headers if kind == DYNAMIC)

    def names(self, *tags: int) -> list[str]:
        return [self._text(offset) for offset in self._entries(tags)]

    def rename(self, new_name: Callable[[str], str], *tags: int) -> None:
        for offset in self._entries(tags):
            self._set_text(offset, new_name(self._text(offset)))

    def versions(self) -> set[str]:
        """The symbol versions that it needs or defines, such as GLIBC_2.17."""
        return {name for _, _, name in self._versions()}

    def rename_versions(self, new_name: Callable[[str], str]) -> None:
        for hash_position, offset, name in list(self._versions()):
            self._set_text(offset, new_name(name))
            struct.pack_into("<I", self.data, hash_position, version_hash(new_name(name)))

    def weaken_unique_symbols(self) -> None:
        for info in self._sections[SYMBOLS][4::24]:
            if self.data[info] >> 4 == UNIQUE:
                self.data[info] = WEAK << 4 | self.data[info] & 0xF

    def bind_own_symbols(self, may_bind: Callable[[int, str], bool]) -> None:
        """Spares the loader its search for symbols that the file itself defines. `may_bind` gets a kind and a name."""
        for position in self._relocations:
            method, symbol, addend = self._read("<IIq", position + 8)
            if method in (ABSOLUTE, GLOBAL_DATA):
                name, info, section, address = self._read("<IBxHQ", self._sections[SYMBOLS].start + 24 * symbol)
                if section and may_bind(info & 0xF, self._text(name)):
                    struct.pack_into("<IIq", self.data, position + 8, RELATIVE, 0, address + addend)

    def _read(self, layout: str, position: int) -> tuple[int, ...]:
        return struct.unpack_from(layout, self.data, position)

    def _text(self, offset: int) -> str:
        start = self._strings + offset
        return self.data[start : self.data.index(0, start)].decode()

    def _set_text(self, offset: int, text: str) -> None:
        start, room = self._strings + offset, len(self._text(offset).encode())
        if len(text.encode()) > room:
            raise ValueError(f"{text} does not fit in place of {self._text(offset)}")
        self.data[start : start + room] = text.encode().ljust(room, b"\0")

    def _entries(self, tags: tuple[int, ...]) -> list[int]:
        entries = (self._read("<qQ", position) for position in self._sections[DYNAMIC][::16])
        return [value for tag, value in entries if tag in tags]

    def _chain(self, position: int, link_offset: int) -> Iterator[int]:
        yield position
        while step := self._read("<I", position + link_offset)[0]:
            position += step
            yield position

    def _versions(self) -> Iterator[tuple[int, int, str]]:
        """The position of each version's hash, the offset of its name, and the name."""
        if section := self._sections.get(VERSIONS_DEFINED):
            for definition in self._chain(section.start, 16):
                [offset] = self._read("<I", definition + self._read("<I", definition + 12)[0])
                yield definition + 8, offset, self._text(offset)
        if section := self._sections.get(VERSIONS_NEEDED):
            for library in self._chain(section.start, 12):
                for version in self._chain(library + self._read("<I", library + 8)[0], 12):
                    [offset] = self._read("<I", version + 8)
                    yield version, offset, self._text(offset)
