#!/usr/bin/env python3
"""Prints how busy each Arm microkernel's inner loop keeps a core's multipliers, by llvm-mca's model of the core.

The model assumes that every load hits the first-level cache, so this is a limit and not a measurement.

usage: ./bazelw build --config=aarch64 //kernels/gemm && inner_loops.py bazel-bin/kernels/gemm/libgemm.a
"""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

LOCKS = Path(__file__).resolve().parents[2] / "third_party/conda"
# Each name has a pattern of the function that multiplies its largest tile, and one of its instruction.
MICROKERNELS = {
    "fma": (r"WordTile<.*Words\)0>::Multiply<6, 4>", r"fmla\s.*\.4s"),
    "fp16": (r"HalfTile::Multiply<6, 4>", r"fmla\s.*\.8h"),
    "sdot": (r"WordTile<.*Words\)4>::Multiply<6, 4>", r"sdot\s"),
    "usmmla": (r"MatrixTile::Multiply<6, 4>", r"usmmla\s"),
}
# For cortex-a76, LLVM uses its model of the far older A57. The Neoverse N1 is the A76's core, made for servers.
CORES = {"neoverse-n1": ["fma", "fp16", "sdot"], "neoverse-v2": list(MICROKERNELS)}


@dataclass
class Loop:
    microkernel: str
    core: str
    multiplies: int
    cycles: float
    share_of_peak: float
    spills: int


def tool(lock: str, name: str) -> Path:
    prefix = subprocess.check_output([sys.executable, "-B", LOCKS / "install.py", LOCKS / f"{lock}.lock"], text=True)
    return Path(prefix.strip(), "bin", name)


def busiest_loop(listing: str, function: str, multiply: str) -> list[str]:
    """Returns the innermost loop with the most multiplications, without its branch."""
    body = next(part for part in listing.split("\n\n") if re.search(function, part.partition("\n")[0]))
    lines = [
        (int(address, 16), text) for address, text in re.findall(r"^\s*([0-9a-f]+):\s+([^/\n]*)", body, re.MULTILINE)
    ]
    loops = []
    for address, text in lines:
        if branch := re.match(r"(?:b\.\w+|cbn?z)\s.*?\b([0-9a-f]+) <", text):
            loop = [line for place, line in lines if int(branch[1], 16) <= place < address]
            if loop and not any("<" in line for line in loop):
                loops.append(loop)
    return max(loops, key=lambda loop: sum(bool(re.match(multiply, line)) for line in loop))


def cycles_of(lines: list[str], core: str) -> float:
    iterations = 1000
    command = [str(tool("llvm", "llvm-mca")), "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={iterations}"]
    report = subprocess.check_output(command, input="\n".join(lines), text=True)
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / iterations


def analyse(library: Path) -> list[Loop]:
    objdump = tool("gcc_aarch64", "aarch64-conda-linux-gnu-objdump")
    listing = subprocess.check_output([objdump, "-dC", "--no-show-raw-insn", library], text=True)
    loops = []
    for core, names in CORES.items():
        for name in names:
            function, multiply = MICROKERNELS[name]
            lines = busiest_loop(listing, function, multiply)
            multiplies = [line for line in lines if re.match(multiply, line)]
            cycles = cycles_of(lines, core)
            spills = sum("[sp" in line or line.startswith("st") for line in lines)
            loops.append(Loop(name, core, len(multiplies), cycles, cycles_of(multiplies, core) / cycles, spills))
    return loops


if __name__ == "__main__":
    print("| Microkernel | Core | Multiplications | Cycles | Share of the peak | Spills |\n" + "|---" * 6 + "|")
    for loop in analyse(Path(sys.argv[1])):
        figures = f"{loop.multiplies} | {loop.cycles:.1f} | {loop.share_of_peak:.0%} | {loop.spills}"
        print(f"| `{loop.microkernel}` | {loop.core} | {figures} |")
