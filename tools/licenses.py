"""Copies the licences of all that an installed tree holds into its share/licenses."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from bundle import LIBRARY_FOLDERS, PRIVATE, private_name

# These are compiled in, or are data.
WITHOUT_LIBRARY = {"cli11", "cpp-httplib", "fast_float", "nanobind", "nlohmann_json", "tzdata", "xxhash"}
GCC_RUNTIME = {"libgcc", "libstdcxx"}
PUBLIC_DOMAIN = {"libsqlite"}


def copy_texts(package: dict[str, Any], toolchain: Path, target: Path) -> None:
    if package["name"] in GCC_RUNTIME:
        shutil.copytree(toolchain / "share/licenses/libstdc++", target)
    elif package["name"] not in PUBLIC_DOMAIN:
        texts = Path(package["link"]["source"], "info/licenses")
        if not texts.is_dir():
            sys.exit(
                f"The licence of {package['name']} has left conda's cache. Delete {toolchain}, and run ./dev again."
            )
        shutil.copytree(texts, target)


def collect(toolchain: Path, wheels: Path, prefix: Path) -> None:
    folder = prefix / "share/licenses/lakeload"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "LICENSE", folder)
    unclaimed = {path.name for path in prefix.glob(f"lib/lakeload/{PRIVATE}*")}
    index = []
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_bytes())
        copies = {
            private_name(path.name) for path in map(Path, package["files"]) if str(path.parent) in LIBRARY_FOLDERS
        }
        if package["name"] in WITHOUT_LIBRARY or unclaimed & copies:
            unclaimed -= copies
            copy_texts(package, toolchain, folder / package["name"])
            index.append(
                f"{package['name']} {package['version']} (conda-forge, {package['build']}): {package['license']}"
            )
    for record in sorted(wheels.glob("*.dist-info")):
        name, version = record.stem.split("-")
        unclaimed.discard(f"{PRIVATE}{name}.so")
        shutil.copytree(record / "licenses", folder / name)
        index.append(f"{name} {version} (PyPI): Apache-2.0")
    if unclaimed:
        sys.exit(f"No licence is known for {', '.join(sorted(unclaimed))}.")
    (folder / "BUNDLED").write_text("\n".join(index) + "\n")
