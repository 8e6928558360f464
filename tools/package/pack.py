"""Packs files, and the libraries that they need, into a .tar.gz or a wheel that runs anywhere.

The libraries get names of their own, so that they cannot clash with other versions in one process.
"""

import argparse
import base64
import hashlib
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import licences
import runtime_versions
import stubs

LOADED_BY_NAME = ("libmkl", "libcudnn", "libnvrtc", "libcublasLt")  # These find their parts themselves.
# A library in another program's process takes these from the host first. Two that ran apart would crash.
RUNTIMES = ("libstdc++.so.6", "libgcc_s.so.1")


def machine_of(file: Path) -> bytes:
    with open(file, "rb") as elf:
        return elf.read(20)[18:]


class Packer:
    def __init__(self, root: Path, args: argparse.Namespace, machine: bytes) -> None:
        self.folder: Path = root / args.libraries
        self.patchelf, self.compiler, self.nm, self.strip = args.patchelf, args.compiler, args.nm, args.strip
        self.machine = machine
        self.found: dict[str, Path] = {}
        self.search: list[Path] = []

    def ask(self, flag: str, file: Path) -> list[str]:
        return subprocess.check_output([self.patchelf, flag, file], text=True).replace(":", "\n").split("\n")[:-1]

    def add_prefixes_of(self, program: Path) -> None:
        self.search += [Path(lib) for lib in self.ask("--print-rpath", program) if Path(lib, "../conda-meta").is_dir()]

    def gather(self, name: str) -> None:
        """Finds a library and all that it needs. What no prefix has is the system's."""
        # A cross build also takes headers from installations for the host.
        places = (lib / name for lib in self.search if (lib / name).exists())
        source = next((file for file in places if machine_of(file) == self.machine), None)
        if source and name not in self.found:
            self.found[name] = source
            for needed in [] if stubs.is_unused(name) else self.ask("--print-needed", source):
                self.gather(Path(needed).name)

    def real_libraries(self) -> list[Path]:
        return [file for name, file in self.found.items() if not stubs.is_unused(name)]

    def undefined_symbols(self) -> set[str]:
        listings = (
            subprocess.check_output([self.nm, "-D", "--undefined-only", file], text=True)
            for file in self.real_libraries()
        )
        return {line.split()[-1].partition("@")[0] for listing in listings for line in listing.splitlines()}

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

    def prefer_hosts_runtimes(self, library: Path) -> None:
        """The host's come first, and ours then supply only the symbols that an older host lacks."""
        needed = self.ask("--print-needed", library)
        for runtime in (name for name in RUNTIMES if name.replace(".so", "-ly.so") in needed):
            subprocess.run([self.patchelf, "--add-needed", runtime, library], check=True)

    def bundle(self, programs: list[Path], lazy: list[str]) -> None:
        by_name = [file.name for pattern in lazy for lib in self.search for file in sorted(lib.glob(pattern))]
        for name in [Path(needed).name for file in programs for needed in self.ask("--print-needed", file)] + by_name:
            self.gather(name)
        new_names = {
            name: name if name in by_name or name.startswith(LOADED_BY_NAME) else name.replace(".so", "-ly.so", 1)
            for name in self.found
        }
        for lite in [name for name in self.found if name.startswith("libprotobuf-lite.")]:
            if (whole := lite.replace("-lite", "")) in self.found:  # The whole library holds all of the lite one.
                new_names[lite] = new_names[whole]
                del self.found[lite]
        undefined = self.undefined_symbols()
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in self.found:
            library = self.folder / new_names[name]
            if stubs.is_unused(name):
                stubs.write(self.found[name], undefined, library, self.compiler, self.nm)
            else:
                subprocess.run([self.strip, "--strip-unneeded", self.found[name], "-o", library], check=True)
            self.relink(library, new_names, "--set-soname", library.name)
            if name in by_name:
                self.prefer_hosts_runtimes(library)
        for file in programs:
            subprocess.run([self.strip, "--strip-unneeded", file], check=True)
            self.relink(file, new_names)
            if file.suffix == ".so":
                self.prefer_hosts_runtimes(file)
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
    for tool in ("patchelf", "compiler", "nm", "strip"):
        parser.add_argument(f"--{tool}", required=True)
    parser.add_argument(
        "--headers", type=Path, required=True, help="a file with the folder of the header-only packages"
    )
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
        packer = Packer(root, args, machine_of((programs + args.prefixes_of)[0]))
        for program in programs + args.prefixes_of:
            packer.add_prefixes_of(program)
        for program in args.prefixes_of if args.needs_of_others else []:
            for needed in packer.ask("--print-needed", program):
                packer.gather(Path(needed).name)
        packer.bundle(programs, args.lazy)
        prefixes = [*dict.fromkeys(lib.parent for lib in packer.search), Path(args.headers.read_text())]
        notice = "NOTICE" if args.out.suffix == ".whl" else f"NOTICE-{args.out.name.partition('.')[0]}"
        expression = licences.write(prefixes, packer.real_libraries(), args.credit, root / args.licences, notice)
        if args.out.suffix == ".whl":
            for file in [*programs, *packer.folder.glob("*.so*")]:
                runtime_versions.drop_the_newer(file)
            metadata = next(root.glob("*.dist-info/METADATA"))
            metadata.write_text(metadata.read_text().replace("@LICENCES@", expression))
            write_wheel(root, args.out)
        else:
            with tarfile.open(args.out, "w:gz", compresslevel=3) as archive:
                archive.add(root, args.top)


if __name__ == "__main__":
    main()
