"""Copies a shared library so that it shares no static variable with others in the process: SOURCE TARGET.

GCC marks the static variables of templates as unique, and the loader then binds each to the first library that has it,
however that was opened. The RE2 inside PyPI's pyarrow has one with the name of ours and other contents.
"""

import struct
import sys
from pathlib import Path

DYNAMIC_SYMBOLS = 11
WEAK, UNIQUE = 2, 10


def weaken_unique_symbols(elf: bytearray) -> None:
    table, entry_size, count = struct.unpack_from("<Q10xHH", elf, 0x28)
    for header in range(table, table + count * entry_size, entry_size):
        kind, start, size, symbol_size = struct.unpack_from("<4xI16xQQ16xQ", elf, header)
        if kind == DYNAMIC_SYMBOLS:
            for info in range(start + 4, start + size, symbol_size):
                if elf[info] >> 4 == UNIQUE:
                    elf[info] = WEAK << 4 | elf[info] & 0xF


if __name__ == "__main__":
    library = bytearray(Path(sys.argv[1]).read_bytes())
    weaken_unique_symbols(library)
    Path(sys.argv[2]).write_bytes(library)
