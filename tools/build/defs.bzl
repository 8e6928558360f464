"""C++ rules that carry our compiler options, since an importing repository ignores our .bazelrc."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":unity.bzl", "unity_source")

# Highway then builds AVX2, AVX-512 and the SSE2 baseline on x86, and NEON on Arm.
_UNUSED_SIMD_TARGETS = [
    "HWY_SSSE3",
    "HWY_SSE4",
    "HWY_AVX3_DL",
    "HWY_AVX3_ZEN4",
    "HWY_AVX3_SPR",
    "HWY_AVX10_2",
    "HWY_NEON_BF16",
    "HWY_ALL_SVE",
]

COPTS = [
    "-std=c++20",
    "-O2",
    "-fno-semantic-interposition",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",  # Designated initializers leave defaults on purpose.
    "-Wno-psabi",
    "-DHWY_DISABLED_TARGETS=(%s)" % "|".join(_UNUSED_SIMD_TARGETS),
]

# For code that runs once in a job. It compiles in little more than half the time.
COLD_COPTS = ["-O1"]

TEST_COPTS = ["-O0", "-U_FORTIFY_SOURCE"]

def _if_precompiling(items):
    if Label("//:BUILD.bazel").workspace_name:  # An importing repository never precompiles.
        return []
    return select({Label("//tools/build/settings:precompile"): items, "//conditions:default": []})

def _copts(extra):
    return COPTS + extra + select({
        Label("//tools/build/settings:warnings_are_errors"): ["-Werror"],
        "//conditions:default": [],
    }) + select({
        Label("//tools/build/settings:optimized"): [],
        "//conditions:default": [
            "-DNDEBUG",  # As the prebuilt libraries are.
            "-fdata-sections",  # With these, a lean program drops the code that it does not use.
            "-ffunction-sections",
        ],
    })

def _with_header(name, copts):
    """The options and the dependency that use a precompiled header."""
    if copts:  # GCC would quietly go back to the options that the header was compiled with.
        return [], []
    return _if_precompiling(["-include", "$(BINDIR)/tools/build/%s.h" % name]), _if_precompiling([Label("//tools/build:" + name)])

def _if_unity(joined, apart):
    return select({Label("//tools/build/settings:without_unity"): apart, "//conditions:default": joined})

def _library(name, cold = False, copts = [], implementation_deps = [], **kwargs):
    options, header = _with_header("for_cold_code" if cold else "for_libraries", copts)
    cc_library(
        name = name,
        copts = _copts((COLD_COPTS if cold else []) + copts) + options,
        implementation_deps = implementation_deps + header,
        linkstatic = True,
        **kwargs
    )

def _sources_of(part):
    label = native.package_relative_label(part)
    return label.same_package_label(label.name + "_sources")

def ly_library(name, srcs = [], parts = [], implementation_deps = [], **kwargs):
    """A library whose sources are compiled together, so their private names must differ.

    Args:
      name: The library's name.
      srcs: Its sources and private headers.
      parts: ly_part targets, whose sources are compiled with these.
      implementation_deps: As for cc_library.
      **kwargs: For cc_library, and `cold = True` for code whose speed does not matter.
    """
    if not parts and len([file for file in srcs if str(file).endswith(".cc")]) < 2:
        _library(name, srcs = srcs, implementation_deps = implementation_deps, **kwargs)
        return
    unity = name + "_unity"
    shared = {key: kwargs[key] for key in ["tags", "target_compatible_with", "testonly"] if key in kwargs}
    sources = srcs + [_sources_of(part) for part in parts]
    unity_source(name = unity, srcs = sources, **shared)
    cc_library(name = unity + "_sources", textual_hdrs = sources, **shared)
    _library(name, srcs = _if_unity([unity], srcs), implementation_deps = implementation_deps + parts + _if_unity([unity + "_sources"], []), **kwargs)

def ly_part(name, srcs, **kwargs):
    """Code in a folder of its own that only one ly_library uses, and that is compiled as a part of it."""
    native.filegroup(name = name + "_sources", srcs = srcs)
    _library(name, srcs = _if_unity([], srcs), **kwargs)

def ly_simd_library(name, copts = [], deps = [], **kwargs):
    """A library whose sources Highway compiles once per instruction set."""
    _library(name = name, copts = ["-O3"] + copts, deps = deps + [Label("//third_party:highway")], **kwargs)

def ly_binary(name, cold = False, copts = [], deps = [], **kwargs):
    options, header = _with_header("for_cold_code", copts) if cold else ([], [])
    cc_binary(name = name, copts = _copts((COLD_COPTS if cold else []) + copts) + options, deps = deps + header, **kwargs)

def ly_test(name, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest program. Its own code is not optimised, which makes it compile three times as fast."""
    options, header = _with_header("for_tests", copts)
    cc_test(
        name = name,
        copts = _copts(TEST_COPTS + copts) + options,
        deps = deps + [Label("//libreyolo/testing"), Label("//libreyolo/testing:main")] + header,
        size = size,
        **kwargs
    )

def ly_benchmark(name, deps = [], **kwargs):
    ly_binary(name = name, testonly = True, deps = deps + [Label("//third_party:benchmark")], **kwargs)
