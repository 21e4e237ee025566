"""Packs a finished build as a wheel and an archive: BUILD DIST. Start it with `./dev package`."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elf import Elf

ROOT = Path(__file__).resolve().parent.parent


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(build: Path, prefix: Path, *components: str) -> None:
    for component in components:
        run("cmake", "--install", build, "--strip", "--prefix", prefix, "--component", component)


def oldest_glibc(folder: Path) -> str:
    """The oldest that has every function which the folder's binaries call, as a wheel's tag spells it."""
    binaries = [*folder.rglob("*.so*"), folder / "bin/lakeload"]
    versions = {version for binary in binaries for version in Elf(binary).versions()}
    return f"2_{max(int(version.split('.')[1]) for version in versions if version.startswith('GLIBC_2.'))}"


def pack_wheel(build: Path, version: str, folder: Path, dist: Path) -> None:
    package, info = folder / "lakeload", folder / f"lakeload-{version}.dist-info"
    install(build, package, "runtime", "python")
    info.mkdir()
    (package / "share/licenses/lakeload").rename(info / "licenses")
    shutil.rmtree(package / "share")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.4\nName: {project['name']}\nVersion: {version}\nSummary: {project['description']}\n"
        f"Requires-Python: {project['requires-python']}\nLicense-File: LICENSE\nLicense-File: BUNDLED\n"
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text(encoding='utf-8')}",
        encoding="utf-8",
    )
    # Python 3.11 has a module of its own, and later ones share one.
    tag = f"cp311-abi3-manylinux_{oldest_glibc(package)}_x86_64"
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: lakeload\nRoot-Is-Purelib: false\nTag: {tag}\n")
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", dist, folder)


def pack_archive(build: Path, folder: Path, dist: Path) -> None:
    install(build, folder, "runtime", "development")
    shutil.copytree(ROOT / "examples", folder / "examples")
    run("tar", "--owner=0", "--group=0", "-czf", dist / f"{folder.name}.tar.gz", "-C", folder.parent, folder.name)


def main(build: Path, dist: Path) -> None:
    version = run(build / "lakeload", "--version").split()[1]
    dist.mkdir(exist_ok=True)
    for old in (*dist.glob("lakeload-*.whl"), *dist.glob("lakeload-*.tar.gz")):
        old.unlink()
    with tempfile.TemporaryDirectory(dir=build) as scratch, ThreadPoolExecutor() as pool:
        wheel = pool.submit(pack_wheel, build, version, Path(scratch, "wheel"), dist)
        pack_archive(build, Path(scratch, f"lakeload-{version}-linux-x86_64"), dist)
        wheel.result()
    print(*sorted(dist.glob(f"lakeload-{version}-*")), sep="\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
