"""Runs clang-format, clang-tidy, ruff, mypy and Biome. Start it with `./dev lint [FILES...]`."""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = ("apps", "bench", "include", "python", "src", "tests", "tools")
INCLUDE_FOLDERS = (ROOT / "src", ROOT / "include", ROOT / "tests/unit")
TIDY_SETTINGS = (".clang-tidy", "environment.yml", "environment-lint.yml", "tools/lint.py")
TARGET = "x86_64-conda-linux-gnu"
PRIVATE_API = re.compile(r"\b\w*_internal::|::_?(?:internal|detail)\b|::\w+_internal\b|#include <.*/internal/")
# Each of these uses one library's private API, for want of a public one. The build checks that library's version.
MAY_USE_PRIVATE_API = ("apps/server/http.cc", "src/cloud/azure_queue.cc", "src/formats/parquet/source_reader.cc")


@functools.cache
def direct_includes(path: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', path.read_text(encoding="utf-8"), re.MULTILINE)
    return [folder / name for name in names for folder in (path.parent, *INCLUDE_FOLDERS) if (folder / name).is_file()]


def with_includes(source: Path) -> set[Path]:
    """The file and all the project's headers that it includes."""
    found = {source}
    pending = [source]
    while pending:
        new = set(direct_includes(pending.pop())) - found
        found |= new
        pending.extend(new)
    return found


class Tidy:
    """Runs clang-tidy, and remembers which contents have passed."""

    def __init__(self, build: Path, cache: Path) -> None:
        self.build = build
        self.toolchain = cache / "build"
        self.passed = cache / "tidy-passed"
        self.passed.mkdir(exist_ok=True)
        entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
        self.commands: dict[Path, str] = {Path(entry["file"]): entry["command"] for entry in entries}

    def sources_for(self, files: list[Path]) -> list[Path]:
        """The compiled files among `files`, and one that includes each header that those leave out."""
        sources = [file for file in files if file in self.commands]
        covered = {header for source in sources for header in with_includes(source)}
        for header in files:
            users = (source for source in self.commands if header in with_includes(source))
            if header not in covered and (user := next(users, None)):
                sources.append(user)
                covered |= with_includes(user)
        return sources

    def fingerprint(self, source: Path) -> str:
        """The same in every checkout of the same contents."""
        digest = hashlib.sha256(self.commands[source].replace(str(ROOT), "").encode())
        for path in [*(ROOT / name for name in TIDY_SETTINGS), *sorted(with_includes(source))]:
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def check(self, source: Path) -> bool:
        marker = self.passed / self.fingerprint(source)
        if marker.exists():
            return True
        flags = [
            f"--target={TARGET}",
            f"--gcc-toolchain={self.toolchain}",
            f"--sysroot={self.toolchain / TARGET / 'sysroot'}",
            f"-idirafter{self.toolchain / 'include'}",
            "-Wno-unknown-warning-option",
        ]
        command = ["clang-tidy", "--quiet", f"-p={self.build}", *(f"--extra-arg={flag}" for flag in flags), str(source)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            marker.touch()
        else:
            print(done.stdout + done.stderr, end="", flush=True)
        return done.returncode == 0

    def check_all(self, files: list[Path]) -> bool:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            outcomes = list(pool.map(self.check, self.sources_for(files)))
        return all(outcomes)


def passes(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *files], cwd=ROOT, check=False).returncode == 0


def uses_public_apis(files: list[Path]) -> bool:
    findings = [
        f"{file}:{number}: a library's private API: {line.strip()}"
        for file in files
        if not file.as_posix().endswith(MAY_USE_PRIVATE_API)
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
        if PRIVATE_API.search(line)
    ]
    for finding in findings:
        print(finding)
    return not findings


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder with the environments")
    parser.add_argument("files", type=Path, nargs="*", help="files or folders; all by default")
    args = parser.parse_args()
    if missing := [str(path) for path in args.files if not path.exists()]:
        parser.error(f"no such file: {', '.join(missing)}")

    starts = [path.resolve() for path in args.files] or [ROOT / folder for folder in SOURCE_FOLDERS]
    files = sorted({file for start in starts for file in (start, *start.rglob("*"))})
    cpp = [file for file in files if file.suffix in (".cc", ".h")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    web = [file for file in files if file.suffix in (".js", ".css")]
    outcomes = {
        "clang-format": passes(["clang-format", "--dry-run", "--Werror"], cpp),
        "ruff format": passes(["ruff", "format", "--check", "--quiet"], python),
        "ruff check": passes(["ruff", "check", "--quiet"], python),
        "mypy": passes(["mypy", "--no-error-summary", "--python-executable", sys.executable], typed),
        "biome": passes(["biome", "check", "--error-on-warnings", "--assist-enabled=false"], web),
        "private APIs": uses_public_apis(cpp),
        "clang-tidy": Tidy(args.build, args.cache).check_all(cpp),
    }
    failed = [name for name, passed in outcomes.items() if not passed]
    print(f"Failed: {', '.join(failed)}" if failed else f"{len(cpp) + len(python) + len(web)} files pass.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
