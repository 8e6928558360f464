"""Runs clang-tidy as one action per translation unit, so that Bazel caches each verdict."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":defs.bzl", "COPTS")

def _clang_tidy_impl(target, ctx):
    if not ctx.rule.kind.startswith("cc_") or CcInfo not in target or target.label.workspace_name:
        return []
    attrs = ctx.rule.attr
    context = cc_common.merge_compilation_contexts(compilation_contexts = [
        dependency[CcInfo].compilation_context
        for dependency in [target] + getattr(attrs, "implementation_deps", [])
    ])
    flags = ctx.actions.args()
    flags.add_all(COPTS)
    flags.add("-DHWY_COMPILE_ONLY_STATIC")  # One instruction set shows all the code.
    flags.add("-Wno-deprecated-declarations")  # GCC's own stable_sort trips it, and the compiler checks ours.
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(context.local_defines, format_each = "-D%s")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")

    sources = [file for file in getattr(ctx.rule.files, "srcs", []) if file.is_source or file.basename.endswith("_unity.cc")]
    stamps = []
    for source in [file for file in sources if file.extension == "cc"]:
        stamp = ctx.actions.declare_file("%s.tidy/%s" % (target.label.name, source.short_path))
        ctx.actions.run_shell(
            command = 'stamp=$1; shift; "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }',
            arguments = [stamp.path, ctx.file._clang_tidy.path, "--quiet", "--config-file=" + ctx.file._config.path, source.path, "--", flags],
            inputs = depset(sources + [ctx.file._config, ctx.file._clang_tidy], transitive = [context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Checking " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_clang_tidy": attr.label(default = "@libreyolo_linters//:bin/clang-tidy", allow_single_file = True),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
)
