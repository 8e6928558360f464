"""Joins a library's sources into one translation unit: a unity build.

Most of a small file's compile time goes into instantiating the same templates as its neighbours do.
"""

def _path_in_repository(file):
    """Only this is on the include path when another repository imports ours."""
    return file.short_path.removeprefix("../%s/" % file.owner.workspace_name)

def _unity_source_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".cc")
    ctx.actions.write(out, "".join(['#include "%s"\n' % _path_in_repository(file) for file in ctx.files.srcs if file.extension == "cc"]))
    return [DefaultInfo(files = depset([out]))]

unity_source = rule(
    implementation = _unity_source_impl,
    attrs = {"srcs": attr.label_list(allow_files = True)},
)
