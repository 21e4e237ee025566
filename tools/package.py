"""Packs a finished build with all the libraries that it needs. Start it with `./dev package` or `./dev install`."""

import argparse
import shutil
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import licenses
from bundle import Bundle, binaries_in, needed_versions, run

ROOT = Path(__file__).resolve().parent.parent


def stage(toolchain: Path, build: Path, prefix: Path, *components: str) -> None:
    """Installs into a new folder, which then needs nothing of the toolchain."""
    for component in components:
        run("cmake", "--install", build, "--strip", "--prefix", prefix, "--component", component)
    Bundle(toolchain, prefix).fill()
    licenses.collect(toolchain, build / "plugins/wheels", prefix)


def oldest_glibc(folder: Path) -> str:
    """The oldest that has every function which the folder's binaries call, as a wheel's tag spells it."""
    versions = {version for binary in binaries_in(folder) for version in needed_versions(binary)}
    return f"2_{max(int(version.split('.')[1]) for version in versions if version.startswith('GLIBC_2.'))}"


def pack_wheel(toolchain: Path, build: Path, version: str, folder: Path, dist: Path) -> None:
    package, info = folder / "lakeload", folder / f"lakeload-{version}.dist-info"
    stage(toolchain, build, package, "runtime", "python")
    # The launcher needs no library of ours. --remove-rpath would leave the toolchain's path in the file.
    run("patchelf", "--set-rpath", "", folder / f"lakeload-{version}.data/scripts/lakeload")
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


def pack_archive(toolchain: Path, build: Path, folder: Path, dist: Path) -> None:
    stage(toolchain, build, folder, "runtime", "development")
    shutil.copytree(ROOT / "examples", folder / "examples")
    run("tar", "--owner=0", "--group=0", "-czf", dist / f"{folder.name}.tar.gz", "-C", folder.parent, folder.name)


def pack(toolchain: Path, build: Path, scratch: Path, dist: Path) -> None:
    version = run(build / "lakeload", "--version").split()[1]
    dist.mkdir(exist_ok=True)
    for old in (*dist.glob("lakeload-*.whl"), *dist.glob("lakeload-*.tar.gz")):
        old.unlink()
    with ThreadPoolExecutor() as pool:
        wheel = pool.submit(pack_wheel, toolchain, build, version, scratch / "wheel", dist)
        pack_archive(toolchain, build, scratch / f"lakeload-{version}-linux-x86_64", dist)
        wheel.result()
    print(*sorted(dist.glob(f"lakeload-{version}-*")), sep="\n")


def install(toolchain: Path, build: Path, scratch: Path, prefix: Path) -> None:
    # The prefix may hold other programs, so the bundling happens elsewhere.
    stage(toolchain, build, scratch, "runtime", "development")
    for source in sorted(scratch.rglob("*")):
        target = prefix / source.relative_to(scratch)
        if source.is_dir():
            target.mkdir(parents=True, exist_ok=True)
        else:
            # A running program keeps its old files.
            target.unlink(missing_ok=True)
            shutil.copy(source, target)


def main() -> None:
    actions = {"pack": pack, "install": install}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    for name in ("toolchain", "build", "target"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.build) as scratch:
        actions[args.action](args.toolchain, args.build, Path(scratch), args.target)


if __name__ == "__main__":
    main()
