"""Gathers the licences of the packages that an archive or a wheel holds, and says what those are."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Record = dict[str, Any]

NOTICE = """LibreYOLO's own code is under the MIT License. It comes with the packages below, each under its own licence.
The folder of each has the text. Shared libraries were renamed, stripped and relinked; their code is unchanged.

{rows}
"""
SOURCE_OFFER = """
The packages under the LGPL or the GPL are separate shared libraries, which you may replace with your own builds.
The `recipe` folder of each names its exact source, with its patches and build options. FFmpeg's source is also one of
LibreYOLO's release files. For three years from this release, LibreYOLO's maintainers will send anyone who asks the
complete source of these packages, for no more than the cost of sending it. Ask in LibreYOLO's issue tracker.
"""


def records_in(prefix: Path) -> list[Record]:
    return [json.loads(file.read_text()) for file in sorted(prefix.glob("conda-meta/*.json"))]


def texts_of(record: Record) -> Path:
    return Path(record["extracted_package_dir"], "info/licenses")


def copy_texts(record: Record, prefix: Path, folder: Path) -> None:
    """A package that was split keeps its licence in one of its parts, which has the same version and licence."""
    if not texts_of(record).parent.is_dir():
        raise SystemExit(
            f"The licence of {record['name']} was in {texts_of(record)}. Delete {prefix}, to fetch it again."
        )
    parts = (
        other for other in records_in(prefix) if all(other.get(key) == record[key] for key in ("version", "license"))
    )
    installed = [prefix / file for file in record["files"] if file.startswith("share/licenses/")]
    folder.mkdir(parents=True, exist_ok=True)
    if source := next((texts_of(part) for part in [record, *parts] if texts_of(part).is_dir()), None):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    elif not installed:
        raise SystemExit(f"{record['name']} has no licence text, so it cannot be shipped.")
    for file in installed:
        shutil.copy(file, folder)
    if "GPL" in record["license"]:
        shutil.copytree(texts_of(record).with_name("recipe"), folder / "recipe", dirs_exist_ok=True)


def write(
    prefixes: Iterable[Path], libraries: Iterable[Path], compiled_in: list[str], target: Path, notice: str
) -> str:
    """Fills `target`, and returns one expression of all the licences."""
    shipped: dict[str, Record] = {}
    files = [library.resolve() for library in libraries]
    for prefix in prefixes:
        own = {str(file.relative_to(prefix)) for file in files if prefix in file.parents}
        for record in records_in(prefix):
            if record["name"] not in shipped and (record["name"] in compiled_in or not own.isdisjoint(record["files"])):
                shipped[record["name"]] = record
                copy_texts(record, prefix, target / record["name"])
    if missing := set(compiled_in) - set(shipped):
        raise SystemExit(f"No installation holds {', '.join(missing)}, whose licence must be shipped.")
    rows = "\n".join(f"{name} {record['version']}: {record['license']}" for name, record in sorted(shipped.items()))
    target.mkdir(parents=True, exist_ok=True)
    (target / notice).write_text(NOTICE.format(rows=rows) + (SOURCE_OFFER if "GPL" in rows else ""))
    others = sorted({record["license"] for record in shipped.values()} - {"MIT"})
    return " AND ".join(["MIT", *(f"({one})" if " " in one else one for one in others)])
