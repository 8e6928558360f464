// Which instructions the built-in kernels may use. LIBREYOLO_MAX_ISA leaves out the later ones.
#ifndef KERNELS_COMMON_CPU_FEATURES_H_
#define KERNELS_COMMON_CPU_FEATURES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace libreyolo::kernels {

// A set of bits: Highway's targets, such as HWY_AVX2, and the extensions below. An extension is a
// separate code path inside one target, so the parity gate checks and records each on its own.
using CpuFeatures = int64_t;

// Highway uses these bits only for architectures that we do not build for.
inline constexpr CpuFeatures kAvx512Bf16 = int64_t{1} << 32;
inline constexpr CpuFeatures kAvx512Vnni = int64_t{1} << 33;
inline constexpr CpuFeatures kAvxVnni = int64_t{1} << 34;  // It extends AVX2.
inline constexpr CpuFeatures kAmxBf16 = int64_t{1} << 35;
inline constexpr CpuFeatures kAmxInt8 = int64_t{1} << 36;
// Plain C++ in the place of instructions that few CPUs have, so that the code around them is
// checked everywhere. Only ForEachInstructionSet turns these on.
inline constexpr CpuFeatures kAmxModel = int64_t{1} << 37;
inline constexpr CpuFeatures kVnniModel = int64_t{1} << 38;
// These extend NEON.
inline constexpr CpuFeatures kDotProd = int64_t{1} << 39;
inline constexpr CpuFeatures kI8mm = int64_t{1} << 40;
inline constexpr CpuFeatures kFp16 = int64_t{1} << 41;
inline constexpr CpuFeatures kExtensions = kAvx512Bf16 | kAvx512Vnni | kAvxVnni | kAmxBf16 |
                                           kAmxInt8 | kAmxModel | kVnniModel | kDotProd | kI8mm |
                                           kFp16;

// Any one of these multiplies the type faster than fp32.
inline constexpr CpuFeatures kBf16Products = kAvx512Bf16 | kAmxBf16 | kAmxModel;
inline constexpr CpuFeatures kHalfProducts = kBf16Products | kFp16;
inline constexpr CpuFeatures kByteProducts =
    kAvx512Vnni | kAvxVnni | kAmxInt8 | kAmxModel | kVnniModel | kDotProd | kI8mm;

// The extensions that one target's code can use.
CpuFeatures ExtensionsOf(CpuFeatures target);

// Every feature that this CPU has, this build contains and the environment allows. Thread-safe.
CpuFeatures AvailableCpuFeatures();

// The one target that kernels run on, with the extensions that they may use. Thread-safe.
CpuFeatures ActiveCpuFeatures();

// Makes AMX active if it is available and Linux permits it. Signal frames are larger from then on,
// in the whole process, so only a model that needs AMX asks. Thread-safe.
void RequestAmx();

// The target that Highway's dispatch really calls, found by calling through it. Thread-safe.
CpuFeatures DispatchedTarget();

// Such as "AVX2" or "AVX-512+VNNI". `features` must hold exactly one target.
std::string CpuFeaturesName(CpuFeatures features);

// Calls `check` with the kernels held to each available target, and then to each available
// extension and each model alone. It affects all threads, so no other may be running a kernel.
void ForEachInstructionSet(const std::function<void(std::string_view name)>& check);

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_CPU_FEATURES_H_
