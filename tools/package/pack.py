"""Packs files, and the conda-forge libraries that they need, into a .tar.gz or a wheel that runs anywhere.

The libraries get names of their own, so that they cannot clash with other versions in one process.
"""

import argparse
import base64
import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

LOADED_BY_NAME = ("libmkl", "libcudnn", "libnvrtc", "libcublasLt")  # These find their parts themselves.
# A library in another program's process takes these from the host first. Two that ran apart would crash.
RUNTIMES = ("libstdc++.so.6", "libgcc_s.so.1")
# libcurl asks this which cookies to accept. We take none, and the real one brings 3 MB of ICU.
COOKIE_RULES = "libpsl"


class Packer:
    def __init__(self, root: Path, folder: str, patchelf: str) -> None:
        self.root, self.folder, self.patchelf = root, root / folder, patchelf
        self.found: dict[str, Path] = {}
        self.search: list[Path] = []

    def ask(self, flag: str, file: Path) -> list[str]:
        return subprocess.check_output([self.patchelf, flag, file], text=True).replace(":", "\n").split("\n")[:-1]

    def add_prefixes_of(self, program: Path) -> None:
        self.search += [Path(lib) for lib in self.ask("--print-rpath", program) if Path(lib, "../conda-meta").is_dir()]

    def gather(self, name: str) -> None:
        """Finds a library and all that it needs. What no prefix has is the system's."""
        source = next((lib / name for lib in self.search if (lib / name).exists()), None)
        if source and name not in self.found:
            self.found[name] = source
            for needed in [] if name.startswith(COOKIE_RULES) else self.ask("--print-needed", source):
                self.gather(Path(needed).name)

    def copy_library(self, name: str, new_name: str) -> Path:
        target = self.folder / new_name
        target.parent.mkdir(parents=True, exist_ok=True)
        if name.startswith("libicudata"):  # 32 MB of tables for exotic XML, which we never use.
            source = f"const char icudt{name.rpartition('.')[2]}_dat[64] = {{0}};"
        elif name.startswith(COOKIE_RULES):
            symbols = subprocess.check_output(["nm", "-D", "--defined-only", self.found[name]], text=True).split()
            source = "".join(f"void* {word}(void) {{ return 0; }}" for word in symbols if word.startswith("psl_"))
        else:
            subprocess.run(["strip", "--strip-unneeded", self.found[name], "-o", target], check=True)
            return target
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", target], input=source.encode(), check=True)
        return target

    def relink(self, file: Path, new_names: dict[str, str], *more: str) -> None:
        renames = [
            (old, new_names[Path(old).name]) for old in self.ask("--print-needed", file) if Path(old).name in new_names
        ]
        path = "$ORIGIN/" + os.path.relpath(self.folder, file.parent)
        for flags in (
            [word for pair in renames for word in ("--replace-needed", *pair)],
            ["--force-rpath", "--set-rpath", path],
            more,
        ):
            if flags:
                subprocess.run([self.patchelf, *flags, file], check=True)

    def copy_licences(self, target: Path, also: list[str]) -> None:
        for prefix in dict.fromkeys(lib.parent for lib in self.search):
            shipped = {
                str(file.resolve().relative_to(prefix)) for file in self.found.values() if prefix in file.parents
            }
            for record in (json.loads(file.read_text()) for file in prefix.glob("conda-meta/*.json")):
                if shipped.isdisjoint(record["files"]) and record["name"] not in also:
                    continue
                folder, texts = target / record["name"], Path(record["extracted_package_dir"], "info")
                if not texts.is_dir():
                    raise SystemExit(
                        f"The licence of {record['name']} was in {texts}. Delete {prefix}, to fetch it again."
                    )
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "PACKAGE").write_text(
                    f"{record['name']} {record['version']} from conda-forge: {record.get('license')}\n"
                )
                if (texts / "licenses").is_dir():
                    shutil.copytree(texts / "licenses", folder, dirs_exist_ok=True)

    def bundle(self, programs: list[Path], lazy: list[str]) -> None:
        by_name = [file.name for pattern in lazy for lib in self.search for file in sorted(lib.glob(pattern))]
        for name in [Path(needed).name for file in programs for needed in self.ask("--print-needed", file)] + by_name:
            self.gather(name)
        new_names = {
            name: name if name in by_name or name.startswith(LOADED_BY_NAME) else name.replace(".so", "-ly.so", 1)
            for name in self.found
        }
        for name, new_name in new_names.items():
            library = self.copy_library(name, new_name)
            self.relink(library, new_names, "--set-soname", new_name)
            if name in by_name and RUNTIMES[0] in self.ask("--print-needed", self.found[name]):
                subprocess.run([self.patchelf, "--add-needed", RUNTIMES[0], library], check=True)
        for file in programs:
            subprocess.run(["strip", "--strip-unneeded", file], check=True)
            hosted = file.suffix == ".so"
            self.relink(file, {old: new for old, new in new_names.items() if not (hosted and old in RUNTIMES)})
        if curl := self.found.get("libcurl.so.4"):
            shutil.copyfile(curl.parent.parent / "ssl/cacert.pem", self.folder / "cacert.pem")


def write_wheel(root: Path, out: Path) -> None:
    record = next(root.glob("*.dist-info")).name + "/RECORD"
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as wheel:
        rows = [record + ",,"]
        for file in sorted(path for path in root.rglob("*") if path.is_file()):
            name, digest = str(file.relative_to(root)), hashlib.sha256(file.read_bytes()).digest()
            wheel.write(file, name)
            rows.append(f"{name},sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')},{file.stat().st_size}")
        wheel.writestr(record, "\n".join(rows) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, fromfile_prefix_chars="@")
    parser.add_argument("out", type=Path)
    parser.add_argument("--patchelf", required=True)
    parser.add_argument("--top", default=".", help="the folder that holds all the rest")
    parser.add_argument("--file", action="append", default=[], help="NAME=SOURCE")
    parser.add_argument("--libraries", required=True, help="where they go")
    parser.add_argument("--licences", required=True, help="where theirs go")
    parser.add_argument("--prefixes-of", action="append", default=[], type=Path, help="a program that is not packed")
    parser.add_argument("--needs-of-others", action="store_true", help="packs the libraries of those too")
    parser.add_argument("--lazy", action="append", default=[], help="a pattern of libraries that are loaded by name")
    parser.add_argument("--credit", action="append", default=[], help="a package that is compiled in")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root, programs = Path(temporary, args.top), []
        for name, _, source in (item.partition("=") for item in args.file):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, root / name)
            if (root / name).read_bytes().startswith(b"\x7fELF"):
                programs.append(root / name)
                programs[-1].chmod(0o755)
        packer = Packer(root, args.libraries, args.patchelf)
        for program in programs + args.prefixes_of:
            packer.add_prefixes_of(program)
        for program in args.prefixes_of if args.needs_of_others else []:
            for needed in packer.ask("--print-needed", program):
                packer.gather(Path(needed).name)
        packer.bundle(programs, args.lazy)
        packer.copy_licences(root / args.licences, args.credit)
        if args.out.suffix == ".whl":
            write_wheel(root, args.out)
        else:
            with tarfile.open(args.out, "w:gz", compresslevel=3) as archive:
                archive.add(root, args.top)


if __name__ == "__main__":
    main()
