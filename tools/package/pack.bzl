"""Archives and wheels that hold the libraries which their programs need; see pack.py."""

load("@rules_cc//cc:defs.bzl", "cc_common")

PACK_ATTRS = {
    "credits": attr.string_list(),
    "lazy": attr.string_list(),
    "libraries": attr.string(default = "lib/libreyolo"),
    "licences": attr.string(default = "share/libreyolo/licenses"),
    "needs_of_others": attr.bool(doc = "Also packs the libraries that `prefixes_of` need."),
    "out": attr.output(),
    "prefixes_of": attr.label_list(),
    "top": attr.string(default = "."),
    "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    "_headers": attr.label(default = "@libreyolo_headers//:PREFIX", allow_single_file = True),
    "_modules": attr.label_list(default = [":licences.py", ":runtime_versions.py", ":stubs.py"], allow_files = True),
    "_pack": attr.label(default = ":pack.py", allow_single_file = True),
    "_patchelf": attr.label(default = "@libreyolo_patchelf//:bin/patchelf", allow_single_file = True),
}

# What is part of our programs without being a shared library.
CREDITS = ["ca-certificates", "cpp-httplib", "font-ttf-dejavu", "indicators", "nlohmann_json"]

FFMPEG = ["libavformat.so.??", "libavdevice.so.??", "libswscale.so.?", "libswscale.so.??"]

def run_pack(ctx, files):
    """Writes `out` of a rule with PACK_ATTRS.

    Args:
      ctx: The rule's.
      files: By their names in the archive.
    """
    arguments = ctx.actions.args().use_param_file("@%s", use_always = True).set_param_file_format("multiline")
    arguments.add_all([ctx.outputs.out, "--patchelf", ctx.file._patchelf, "--top", ctx.attr.top])
    toolchain = ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
    arguments.add_all(["--compiler", toolchain.compiler_executable, "--nm", toolchain.nm_executable])
    arguments.add_all(["--strip", toolchain.strip_executable, "--headers", ctx.file._headers])
    arguments.add_all(["--libraries", ctx.attr.libraries, "--licences", ctx.attr.licences])
    arguments.add_all(["--file=%s=%s" % (name, file.path) for name, file in files.items()])
    for flag, values in [("--lazy", ctx.attr.lazy), ("--credit", ctx.attr.credits), ("--prefixes-of", ctx.files.prefixes_of)]:
        arguments.add_all(values, before_each = flag)
    arguments.add_all(["--needs-of-others"] if ctx.attr.needs_of_others else [])
    ctx.actions.run_shell(
        command = 'python3 -B "$@"',
        arguments = [ctx.file._pack.path, arguments],
        inputs = files.values() + ctx.files.prefixes_of + ctx.files._modules + [ctx.file._headers, ctx.file._pack, ctx.file._patchelf],
        outputs = [ctx.outputs.out],
        execution_requirements = {"no-cache": ""},  # Large, and quick to make.
        mnemonic = "Pack",
        use_default_shell_env = True,
    )

def _pack_impl(ctx):
    run_pack(ctx, {
        place + file.basename if place.endswith("/") else place: file
        for target, place in ctx.attr.files.items()
        for file in target.files.to_list()
    })

pack = rule(
    implementation = _pack_impl,
    attrs = PACK_ATTRS | {"files": attr.label_keyed_string_dict(allow_files = True, doc = "To a name, or a folder with its slash.")},
)

def with_version(name, template):
    """Makes the file `name` of `template`, with the library's version in place of @VERSION@."""
    native.genrule(
        name = name + "_versioned",
        srcs = [template, Label("//libreyolo/base:version.h")],
        outs = [name],
        cmd = "set -- $(SRCS); sed s/@VERSION@/$$(grep kVersion $$2 | cut -d '\"' -f 2)/ $$1 >$@",
    )
