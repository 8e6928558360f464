"""Lets pip build the package with Bazel (PEP 517)."""

import email
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path


def copy_wheel(wheel_directory: str) -> str:
    """Gives the wheel that Bazel built last its proper name, and returns that."""
    built = "bazel-bin/tools/python/unnamed.whl"
    with zipfile.ZipFile(built) as wheel:
        (description,) = (name for name in wheel.namelist() if name.endswith(".dist-info/WHEEL"))
        tag = email.message_from_bytes(wheel.read(description))["Tag"]
    name = f"{description.removesuffix('.dist-info/WHEEL')}-{tag}.whl"
    shutil.copyfile(built, Path(wheel_directory, name))
    return name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise SystemExit("This Python has no headers. Install them (on Debian, python3-dev), and try again.")
    # pip's isolation would hide pip itself from the installer of our libraries.
    environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    environment["LIBREYOLO_PYTHON"] = os.path.realpath(sys.executable)
    subprocess.run(["./bazelw", "build", "//tools/python:wheel"], env=environment, check=True)
    name = copy_wheel(wheel_directory)
    if Path.cwd().name.startswith("pip-"):  # pip's own clone, which is about to go.
        subprocess.run(["./bazelw", "clean", "--expunge"], env=environment, check=False)
    return name


if __name__ == "__main__":
    copy_wheel(sys.argv[1])
