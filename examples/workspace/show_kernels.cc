#include <iostream>

#include "kernels/registry.h"

namespace libreyolo::kernels {
void RegisterMyKernels();
}

int main() {
  libreyolo::kernels::RegisterMyKernels();
  for (const auto& [slot, kernel] : libreyolo::kernels::Active())
    std::cout << slot << ": " << kernel << "\n";
}
