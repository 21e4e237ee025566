"""Makes the one change to a library that patchelf cannot. As a program, it changes a copy: SOURCE TARGET."""

import struct
import sys
from pathlib import Path

DYNAMIC_SYMBOLS = 11
WEAK, UNIQUE = 2, 10


def weaken_unique_symbols(data: bytearray) -> None:
    """The loader binds a unique symbol to the first library that has it, even one that was opened privately.

    The RE2 inside PyPI's pyarrow has some with the names of ours and other contents, which crashes the process.
    """
    table, header_size, count = struct.unpack_from("<Q10xHH", data, 0x28)
    for header in range(table, table + count * header_size, header_size):
        kind, start, size = struct.unpack_from("<4xI16xQQ", data, header)
        if kind == DYNAMIC_SYMBOLS:
            # A symbol takes 24 bytes, and the upper half of the fifth is its binding.
            for info in range(start + 4, start + size, 24):
                if data[info] >> 4 == UNIQUE:
                    data[info] = WEAK << 4 | data[info] & 0xF


if __name__ == "__main__":
    library = bytearray(Path(sys.argv[1]).read_bytes())
    weaken_unique_symbols(library)
    Path(sys.argv[2]).write_bytes(library)
