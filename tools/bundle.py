"""Gives an installed tree private copies of the toolchain's libraries, in its lib/lakeload.

A copy shares no name with the libraries of other packages in the process, and holds no path of the toolchain.
auditwheel cannot do this: it never copies the C++ library, and ours is newer than that of most distributions.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import elf

PRIVATE = "ll_"
LIBRARY_FOLDERS = ("lib", "lib/mariadb", "lib/mariadb/plugin")
OPENSSL = {"libcrypto.so.3", "libssl.so.3"}
NOWHERE = b"/nonexistent"
# What the libraries find on the machine that runs them. Their other paths, to settings and plug-ins, lead nowhere.
MACHINE_PATHS = {
    b"/ssl/cacert.pem": b"/etc/ssl/certs/ca-certificates.crt",
    b"/ssl/cert.pem": b"/etc/ssl/cert.pem",
    b"/ssl/certs": b"/etc/ssl/certs",
    b"/share/terminfo": b"/etc/terminfo:/lib/terminfo:/usr/share/terminfo",
}


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def private_name(library: str) -> str:
    return PRIVATE + library.removeprefix("lib")


def binaries_in(folder: Path) -> list[Path]:
    def is_binary(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"

    return [path for path in sorted(folder.rglob("*")) if path.is_file() and is_binary(path)]


def needed_versions(binary: Path) -> list[str]:
    """The versions of other libraries' symbols that it needs, such as GLIBC_2.17."""
    return re.findall(r"Name: (\S+) +Flags", run("x86_64-conda-linux-gnu-readelf", "--version-info", binary))


def relocate(data: bytes, toolchain: bytes) -> bytes:
    """Replaces the toolchain's paths. The size stays the same, as the rest of a binary must not move."""
    for tail, path in MACHINE_PATHS.items():
        # Conda leaves zeros after a path that it has filled in.
        room = max(len(toolchain + tail), len(path)) + 1
        data = data.replace((toolchain + tail).ljust(room, b"\0"), path.ljust(room, b"\0"))
        if toolchain + tail + b"\0" in data:
            raise ValueError(f"no room for {path.decode()}")
    nowhere = NOWHERE.ljust(len(toolchain), b"/")[: len(toolchain)]
    # A short path, such as /env, may also be the start of another name.
    return re.sub(re.escape(toolchain) + rb"(?![\w.-])", nowhere, data)


class Bundle:
    def __init__(self, toolchain: Path, prefix: Path) -> None:
        self.toolchain = toolchain
        self.prefix = prefix
        self.folder = prefix / "lib/lakeload"
        self.openssl_names = prefix / "openssl-names"

    def fill(self) -> None:
        # Without new names, a host program's OpenSSL would stand in for some of our functions and not for others.
        libraries = [self.toolchain / "lib" / name for name in OPENSSL]
        functions = re.findall(r" T (\w+)", run("x86_64-conda-linux-gnu-nm", "--dynamic", *libraries))
        self.openssl_names.write_text("".join(f"{name} {PRIVATE}{name}\n" for name in functions))
        for binary in binaries_in(self.prefix):
            self._adopt(binary)
        self.openssl_names.unlink()
        # The C++ library looks for the rules of time zones there. Those built into it are older.
        zones = self.prefix / "lib/share/zoneinfo"
        zones.mkdir(parents=True)
        for name in ("tzdata.zi", "leapseconds"):
            shutil.copy(self.toolchain / "share/zoneinfo" / name, zones)

    def _adopt(self, binary: Path) -> None:
        """Makes it use private copies, and adds those that are missing."""
        run("x86_64-conda-linux-gnu-strip", binary)
        needed = run("patchelf", "--print-needed", binary).split()
        if OPENSSL & {*needed, binary.name.replace(PRIVATE, "lib", 1)}:
            run("patchelf", "--rename-dynamic-symbols", self.openssl_names, binary)
        changes = ["--set-soname", binary.name] if binary.name.startswith(PRIVATE) else []
        for name in needed:
            if self._needs_copy(binary, name):
                changes += ["--replace-needed", name, self._copy(name)]
        if changes:
            run("patchelf", *changes, binary)
        # Unlike RUNPATH, an RPATH comes before the user's LD_LIBRARY_PATH.
        run(
            "patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{os.path.relpath(self.folder, binary.parent)}", binary
        )
        data = bytearray(binary.read_bytes())
        elf.weaken_unique_symbols(data)
        for spelling in {self.toolchain, self.toolchain.resolve()}:
            data[:] = relocate(bytes(data), bytes(spelling))
        binary.write_bytes(data)

    def _needs_copy(self, binary: Path, name: str) -> bool:
        # A process must have one unwinder, the machine's. Ours only adds the arithmetic that an old one lacks.
        if name == "libgcc_s.so.1":
            return any(re.fullmatch(r"GCC_\d\d\..*", version) for version in needed_versions(binary))
        return bool(self._originals(name))

    def _originals(self, name: str) -> list[Path]:
        return [path for folder in LIBRARY_FOLDERS if (path := self.toolchain / folder / name).exists()]

    def _copy(self, name: str) -> str:
        copy = self.folder / private_name(name)
        if not copy.exists():
            shutil.copyfile(self._originals(name)[0], copy)
            self._adopt(copy)
        return copy.name
