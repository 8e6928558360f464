"""Puts a file's bytes into a program, so that it needs no files beside it."""

load(":defs.bzl", "ly_library")

_HEADER = """#pragma once
#include <string_view>
namespace libreyolo {{
std::string_view {function}();
}}
"""

# The assembler copies the file, which costs no compile time.
_SOURCE = """#include <string_view>
asm(R"(.pushsection .rodata
libreyolo_{name}_begin: .incbin "$(execpath {src})"
libreyolo_{name}_end: .popsection)");
extern "C" [[gnu::visibility("hidden")]] const char libreyolo_{name}_begin[], libreyolo_{name}_end[];
namespace libreyolo {{
std::string_view {function}() {{ return {{libreyolo_{name}_begin, libreyolo_{name}_end}}; }}
}}
"""

# Bazel does not see what the assembler reads, so the source itself must change with the file.
_STAMP = 'echo "// $$(cksum < $(execpath {src}))" >> $(execpath {name}.cc)'

def ly_embedded_file(name, src, function, **kwargs):
    """A library whose header `<name>.h` declares `std::string_view <function>()`.

    Args:
      name: The library's name, unique in the program.
      src: The file.
      function: The function that returns its bytes.
      **kwargs: For the library.
    """
    write = "cat > $(execpath {name}.%s) <<'END'\n%sEND\n"
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = [name + ".cc", name + ".h"],
        cmd = (write % ("h", _HEADER) + write % ("cc", _SOURCE) + _STAMP).format(name = name, src = src, function = function),
    )
    ly_library(name = name, srcs = [name + ".cc"], hdrs = [name + ".h"], textual_hdrs = [src], **kwargs)
