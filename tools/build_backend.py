"""Lets pip build from a checkout. ./dev brings the compiler and the libraries."""

import os
import shutil
import subprocess
from pathlib import Path


class UnsupportedOperation(Exception):
    pass


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    # pip's isolation is meant for its own Python, and would hide the packages of the toolchain's.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(["bash", "dev", "package"], check=True, env=variables)
    [wheel] = Path("dist").glob("lakeload-*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Lakeload builds from its repository, and has no source package.")
