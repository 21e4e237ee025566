"""Makes a binary use private copies of the toolchain's libraries, which it puts in one folder. The build runs it.

A copy shares no name with the libraries of other packages in the process, and holds no path of the toolchain.
"""

import argparse
import hashlib
import os
import re
import subprocess
from pathlib import Path

from elf import FUNCTION, NEEDED, OBJECT, RPATH, RUNPATH, SONAME, Elf

PRIVATE = "ll_"
NOWHERE = b"/nonexistent"
# What the libraries find on the machine that runs them. Their other paths, to settings and plug-ins, lead nowhere.
MACHINE_PATHS = {
    b"/ssl/cacert.pem": b"/etc/ssl/certs/ca-certificates.crt",
    b"/ssl/cert.pem": b"/etc/ssl/cert.pem",
    b"/ssl/certs": b"/etc/ssl/certs",
    b"/share/terminfo": b"/etc/terminfo:/lib/terminfo:/usr/share/terminfo",
}


def private_version(name: str) -> str:
    """Keeps a C++ library or OpenSSL that the whole process sees from standing in for parts of ours."""
    return "LL" + name[2:] if name.startswith(("GLIBCXX_", "CXXABI_", "OPENSSL_")) else name


def needs_no_search(kind: int, name: str) -> bool:
    """Any copy of a function or of a class's tables will do, unless a program has replaced new and delete."""
    return not name.startswith(("_Zn", "_Zd")) if kind == FUNCTION else kind == OBJECT and name.startswith("_ZT")


def relocate(data: bytearray, toolchain: bytes) -> None:
    for tail, path in MACHINE_PATHS.items():
        # Conda leaves zeros after a path that it has filled in.
        room = max(len(toolchain + tail), len(path)) + 1
        data[:] = data.replace((toolchain + tail).ljust(room, b"\0"), path.ljust(room, b"\0"))
        if toolchain + tail + b"\0" in data:
            raise ValueError(f"no room for {path.decode()}")
    data[:] = data.replace(toolchain, NOWHERE.ljust(len(toolchain), b"/"))


class Bundle:
    def __init__(self, toolchain: Path, folder: Path) -> None:
        self.toolchain = toolchain
        self.folder = folder

    def drop_stale_copies(self) -> None:
        """They are stale once the toolchain's packages or these tools have changed."""
        packages = sorted(path.name for path in self.toolchain.glob("conda-meta/*.json"))
        tools = [Path(__file__).with_name(name).read_text() for name in ("bundle.py", "elf.py")]
        stamp = self.folder.parent / hashlib.sha256(repr((packages, tools)).encode()).hexdigest()
        if not stamp.with_suffix(".stamp").exists():
            for stale in (*self.folder.glob(f"{PRIVATE}*"), *self.folder.parent.glob("*.stamp")):
                stale.unlink()
            stamp.with_suffix(".stamp").touch()

    def add(self, source: Path, name: str) -> None:
        target = self.folder / name
        if not target.exists():
            draft = self.folder.parent / f"{name}.{os.getpid()}"
            subprocess.run([self.toolchain / "bin/x86_64-conda-linux-gnu-strip", "-o", draft, source], check=True)
            library = Elf(draft)
            library.rename(lambda soname: PRIVATE + soname.removeprefix("lib"), SONAME)
            library.rename(lambda _: "$ORIGIN", RPATH, RUNPATH)
            # Searching 150 libraries for these would be a third of the program's start.
            library.bind_own_symbols(needs_no_search)
            self._write(library, draft)
            draft.replace(target)

    def adopt(self, path: Path) -> None:
        binary = Elf(path)
        binary.rename(lambda paths: ":".join(re.findall(r"\$ORIGIN[^:]*", paths)[:1]), RPATH, RUNPATH)
        self._write(binary, path)

    def _write(self, binary: Elf, path: Path) -> None:
        # A process must have one unwinder, the machine's. Ours only adds the arithmetic that an old one lacks.
        old_libgcc_will_do = not any(re.fullmatch(r"GCC_\d\d\..*", version) for version in binary.versions())

        def private_name(name: str) -> str:
            source = self.toolchain / "lib" / name
            if not source.exists() or (name == "libgcc_s.so.1" and old_libgcc_will_do):
                return name
            self.add(source, PRIVATE + name.removeprefix("lib"))
            return PRIVATE + name.removeprefix("lib")

        binary.rename(private_name, NEEDED)
        binary.rename_versions(private_version)
        # The loader binds a unique symbol to the first library that has it, however that was opened. The RE2 inside
        # PyPI's pyarrow has one with the name of ours and other contents.
        binary.weaken_unique_symbols()
        for spelling in {self.toolchain, self.toolchain.resolve()}:
            relocate(binary.data, bytes(spelling))
        path.write_bytes(binary.data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolchain", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("binary", type=Path)
    parser.add_argument("plugins", type=Path, nargs="*", help="libraries that it opens at run time")
    args = parser.parse_args()
    bundle = Bundle(args.toolchain, args.folder)
    bundle.drop_stale_copies()
    bundle.adopt(args.binary)
    for plugin in args.plugins:
        bundle.add(plugin, plugin.name)


if __name__ == "__main__":
    main()
