"""C++ rules that carry our compiler options, since an importing repository ignores our .bazelrc."""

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

def _copts(extra):
    return COPTS + extra + select({
        Label("//tools/build:warnings_are_errors"): ["-Werror"],
        "//conditions:default": [],
    })

def ly_library(name, copts = [], **kwargs):
    native.cc_library(name = name, copts = _copts(copts), linkstatic = True, **kwargs)

def ly_simd_library(name, copts = [], deps = [], **kwargs):
    """A library whose sources Highway compiles once per instruction set."""
    ly_library(name = name, copts = ["-O3"] + copts, deps = deps + [Label("//third_party:highway")], **kwargs)

def ly_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _copts(copts), **kwargs)

def ly_test(name, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest program. Its own code is not optimised, which makes it compile three times as fast."""
    native.cc_test(
        name = name,
        copts = _copts(["-O0", "-U_FORTIFY_SOURCE"] + copts),
        deps = deps + [Label("//libreyolo/testing"), Label("//libreyolo/testing:main")],
        size = size,
        **kwargs
    )

def ly_benchmark(name, deps = [], **kwargs):
    ly_binary(name = name, testonly = True, deps = deps + [Label("//third_party:benchmark")], **kwargs)
