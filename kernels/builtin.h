#ifndef KERNELS_BUILTIN_H_
#define KERNELS_BUILTIN_H_

#include <string>
#include <string_view>

namespace libreyolo::kernels {

// Registers the kernels that passed the build's gate, and then those of libreyolo_kernels.so, if
// the dynamic linker finds one and LIBREYOLO_KERNELS is not off. Loading a model does this by
// itself. Thread-safe; calling it again costs next to nothing.
void RegisterBuiltinKernels();

// What the built-in kernels use on this CPU, in Highway's words: "AVX3" is AVX-512.
std::string_view InstructionSetName();
// The same in the usual words, with the extensions in use, such as "AVX-512+BF16+VNNI".
std::string DescribeInstructionSet();

// Whether the kernels multiply in 16 bits here, which they do only where it beats fp32. The type is
// bfloat16 on x86-64, and fp16 on Arm.
bool MultipliesBf16();
// The same for bytes.
bool MultipliesBytes();

}  // namespace libreyolo::kernels

#endif  // KERNELS_BUILTIN_H_
