// Which instructions the built-in kernels may use. LIBREYOLO_MAX_ISA=avx2 leaves out AVX-512.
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
inline constexpr CpuFeatures kExtensions = kAvx512Bf16 | kAvx512Vnni;

// Every feature that this CPU has, this build contains and the environment allows. Thread-safe.
CpuFeatures AvailableCpuFeatures();

// The one target that kernels run on, with the extensions that they may use. Thread-safe.
CpuFeatures ActiveCpuFeatures();

// The target that Highway's dispatch really calls, found by calling through it. Thread-safe.
CpuFeatures DispatchedTarget();

// Such as "AVX2" or "AVX3+VNNI". `features` must hold exactly one target.
std::string CpuFeaturesName(CpuFeatures features);

// Calls `check` with the kernels held to each available target, and then to AVX-512 with each
// available extension alone. It affects all threads, so no other thread may be running a kernel.
void ForEachInstructionSet(const std::function<void(std::string_view name)>& check);

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_CPU_FEATURES_H_
