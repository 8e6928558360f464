"""Packs a program for a machine without Bazel: as sources where it meets LibTorch or CUDA, else built."""

load("@rules_cc//cc:defs.bzl", "CcInfo")
load("//tools/package:pack.bzl", "PACK_ATTRS", "run_pack")

_PartsInfo = provider("What a target and its dependencies put into the bundle.", fields = ["sources", "built"])

def _is_the_machines(file):
    return "libreyolo_torch" in file.owner.workspace_name or "libreyolo_cuda" in file.owner.workspace_name

def _parts_impl(target, ctx):
    attr = ctx.rule.attr
    below = [one[_PartsInfo] for name in ["deps", "implementation_deps", "srcs"] for one in getattr(attr, name, []) if _PartsInfo in one]
    sources, built = [], []
    if ctx.rule.kind == "_cuda_object":
        sources = ctx.rule.files.src
    elif ctx.rule.kind == "cc_library" and not _is_the_machines(struct(owner = target.label)):
        headers = target[CcInfo].compilation_context.headers.to_list()
        if any([_is_the_machines(file) for file in headers]):
            # The bundle's machine has many cores, so a unity source is taken apart again.
            joined = [
                file
                for one in attr.implementation_deps
                if one.label.name.endswith("_unity_sources")
                for file in one[CcInfo].compilation_context.headers.to_list()
            ]
            own = [file for file in joined or ctx.rule.files.srcs if file.extension != "o"]
            sources = own + [file for file in headers if not _is_the_machines(file)]
        else:
            built = [file for file in target[DefaultInfo].files.to_list() if file.extension == "a"]
    return [_PartsInfo(
        sources = depset(sources, transitive = [one.sources for one in below]),
        built = depset(built, transitive = [one.built for one in below]),
    )]

_parts = aspect(implementation = _parts_impl, attr_aspects = ["deps", "implementation_deps", "srcs"])

def _bundle_impl(ctx):
    parts = ctx.attr.library[_PartsInfo]
    files = {file.basename: file for file in ctx.files.extras}
    for file in parts.sources.to_list():
        folder, in_include, rest = file.short_path.partition("/include/")
        if file.extension != "gch":
            files["include/" + rest if in_include else "src/" + folder] = file
    archives = {"built/" + file.short_path: file for file in parts.built.to_list()}
    listing = ctx.actions.declare_file("sources.mk")
    ctx.actions.write(listing, "INCLUDES := include\nSOURCES := %s\nARCHIVES := %s\n" % (
        " ".join([name.removeprefix("src/") for name in files if name.endswith((".cc", ".cu"))]),
        " ".join(archives.keys()),
    ))
    run_pack(ctx, files | archives | {"sources.mk": listing})

bundle = rule(
    implementation = _bundle_impl,
    attrs = PACK_ATTRS | {"extras": attr.label_list(allow_files = True), "library": attr.label(aspects = [_parts])},
)
