"""Empty libraries, in the place of those that a library we ship links but that we never reach."""

import subprocess
from collections import defaultdict
from pathlib import Path

UNUSED = (
    # libcurl asks this which cookies to accept. We take none.
    "libpsl.",
    # FFmpeg's filters, sound, hardware codecs and pictures of SVG files.
    *("libavfilter.", "libasound.", "libpulse.", "libmp3lame.", "libopus.", "libvorbis"),
    *("libva.", "libva-", "libvpl.", "libdrm.", "libX11.", "librsvg-", "libcairo.", "libglib-", "libgobject-"),
    # FFmpeg's encoders, other than that of H.264. It decodes these formats without them.
    *("libaom.", "libSvtAv1Enc.", "libvpx.", "libwebpmux."),
    # 32 MB of tables for exotic encodings of XML.
    "libicudata.",
)


def is_unused(name: str) -> bool:
    return name.startswith(UNUSED)


def write(original: Path, wanted: set[str], target: Path, compiler: str, nm: str) -> None:
    """Defines those of the original's symbols that are `wanted`. Each function returns zero."""
    definitions, by_version = [], defaultdict(list)
    for line in subprocess.check_output([nm, "-D", "--defined-only", original], text=True).splitlines():
        _, kind, symbol = line.split()
        name, _, version = symbol.partition("@@")
        if name not in wanted:
            continue
        definitions.append(f"long {name}(void) {{ return 0; }}" if kind in "TWi" else f"char {name}[256];")
        by_version[version].append(name)
    script = target.with_suffix(".map")
    nodes = [f"{version} {{ global: {'; '.join(names)}; }};" for version, names in by_version.items() if version]
    script.write_text("\n".join(nodes) or "{ global: *; };")
    command = [
        compiler,
        "-shared",
        "-nostdlib",
        "-fPIC",
        "-s",
        f"-Wl,--version-script={script}",
        "-xc",
        "-",
        "-o",
        str(target),
    ]
    subprocess.run(command, input="\n".join(definitions), text=True, check=True)
    script.unlink()
