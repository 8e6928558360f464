"""Makes a file in a wheel ask for no version of the C++ runtime that manylinux_2_28 lacks.

The wheel's own runtime supplies the newer symbols. auditwheel takes every version for a demand on the system, so
those symbols are left without one, as they are when a manylinux compiler links them statically.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

NEWEST = {"GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
SYMBOL_VERSIONS, NEEDED_VERSIONS = 0x6FFFFFFF, 0x6FFFFFFE  # The types of two sections.
NO_VERSION = 1


def is_too_new(version: str) -> bool:
    name, _, number = version.partition("_")
    return name in NEWEST and number[0].isdigit() and tuple(map(int, number.split("."))) > NEWEST[name]


def chain(elf: bytearray, place: int, count: int) -> Iterator[int]:
    """Yields the places of linked records, each of which ends with the distance to the next."""
    for _ in range(count):
        yield place
        place += struct.unpack_from("<I", elf, place + 12)[0]


def drop_the_newer(file: Path) -> None:
    elf = bytearray(file.read_bytes())
    (table,), (size, count) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3A)
    # Each section is its type, offset, size, link and info.
    sections = [struct.unpack_from("<4xI16xQQII", elf, table + i * size) for i in range(count)]
    by_type = {section[0]: section for section in sections}
    if NEEDED_VERSIONS not in by_type:
        return
    _, first, _, link, libraries = by_type[NEEDED_VERSIONS]

    def name_of(version: int) -> str:
        start = sections[link][1] + struct.unpack_from("<I", elf, version + 8)[0]
        return elf[start : elf.index(0, start)].decode()

    dropped = set()
    for library in chain(elf, first, libraries):
        count, offset = struct.unpack_from("<2xH4xI", elf, library)
        versions = list(chain(elf, library + offset, count))
        newer = [version for version in versions if is_too_new(name_of(version))]
        old = next((version for version in versions if version not in newer), None)
        if old is None:
            continue
        for version in newer:  # The record stays, but with the hash and the name of an old version.
            elf[version : version + 4], elf[version + 8 : version + 12] = elf[old : old + 4], elf[old + 8 : old + 12]
            dropped.add(struct.unpack_from("<H", elf, version + 6)[0])
    _, start, length, _, _ = by_type[SYMBOL_VERSIONS]
    for place in range(start, start + length, 2):
        if struct.unpack_from("<H", elf, place)[0] in dropped:
            struct.pack_into("<H", elf, place, NO_VERSION)
    file.write_bytes(elf)
