#ifndef KERNELS_BUILTIN_H_
#define KERNELS_BUILTIN_H_

#include <string_view>

namespace libreyolo::kernels {

// Registers the kernels that passed the build's gate, and then those of libreyolo_kernels.so, if
// the dynamic linker finds one and LIBREYOLO_KERNELS is not off. Loading a model does this by
// itself. Thread-safe; calling it again costs next to nothing.
void RegisterBuiltinKernels();

// What the built-in kernels use on this CPU, in Highway's words: "AVX3" is AVX-512.
std::string_view InstructionSetName();

// Whether the kernels multiply in bfloat16 here, which they do only where it beats fp32.
bool MultipliesBf16();
// The same for bytes.
bool MultipliesBytes();

}  // namespace libreyolo::kernels

#endif  // KERNELS_BUILTIN_H_
