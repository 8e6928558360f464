"""CUDA sources, compiled by the machine's nvcc and skipped where there is none."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":defs.bzl", "ly_library")

def _cuda_object_impl(ctx):
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dependency[CcInfo].compilation_context for dependency in ctx.attr.deps],
    )
    output = ctx.actions.declare_file(ctx.label.name + ".o")
    flags = ctx.actions.args()
    flags.add_all(["-c", ctx.file.src, "-o", output, "-std=c++20", "-O2", "-Xcompiler=-fPIC", "-Werror=all-warnings"])
    flags.add_all(ctx.attr.copts)
    flags.add_all(context.quote_includes, format_each = "-I%s")
    ctx.actions.run(
        executable = ctx.file._nvcc,
        arguments = [flags],
        inputs = depset([ctx.file.src] + ctx.files.hdrs, transitive = [context.headers]),
        outputs = [output],
        mnemonic = "Nvcc",
        progress_message = "Compiling %{input}",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output]))]

_cuda_object = rule(
    implementation = _cuda_object_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True),
        "src": attr.label(allow_single_file = [".cu"]),
        "_nvcc": attr.label(default = "@libreyolo_cuda//:nvcc", allow_single_file = True),
    },
)

def ly_cuda_library(name, src, hdrs, deps, copts = [], **kwargs):
    """A library of one .cu file."""
    deps = deps + [Label("//third_party:cuda")]
    _cuda_object(name = name + "_object", src = src, hdrs = hdrs, copts = copts, deps = deps)
    ly_library(name = name, srcs = [name + "_object"], hdrs = hdrs, deps = deps, **kwargs)
