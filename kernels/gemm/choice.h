// Which microkernels the matrix products use on this CPU.
#ifndef KERNELS_GEMM_CHOICE_H_
#define KERNELS_GEMM_CHOICE_H_

#include <string_view>
#include <vector>

namespace libreyolo::kernels {

struct MicrokernelChoice {
  std::string_view type;  // "fp32", "half" or "int8".
  std::string_view name;  // After its instruction, such as "sdot".
};

// It asks for AMX, as loading a 16-bit or int8 model does.
std::vector<MicrokernelChoice> ChosenMicrokernels();

}  // namespace libreyolo::kernels

#endif  // KERNELS_GEMM_CHOICE_H_
