"""Precompiles common_headers.h, which takes a third off a clean build.

Sources still include what they use: clang-tidy and importing repositories do without this.
"""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")

def _precompiled_header_impl(ctx):
    toolchain = ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dependency[CcInfo].compilation_context for dependency in ctx.attr.deps],
    )
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    compiled = ctx.actions.declare_file(ctx.label.name + ".h.gch")
    ctx.actions.expand_template(template = ctx.file.src, output = header)
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        output_file = compiled.path,
        source_file = header.path,
        system_include_directories = context.system_includes,
        use_pic = True,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.attr.copts + ["-x", "c++-header"],
    )
    call = {"action_name": "c++-compile", "feature_configuration": features}
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**call),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **call),
        inputs = depset([header], transitive = [context.headers, toolchain.all_files]),
        outputs = [compiled],
        mnemonic = "Precompile",
        use_default_shell_env = True,
    )
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset([header, compiled], transitive = [context.headers]),
        system_includes = context.system_includes,
    ))]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
