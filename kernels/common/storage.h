// The types in which values lie between kernels. Arithmetic on them is still in 32 bits.
#ifndef KERNELS_COMMON_STORAGE_H_
#define KERNELS_COMMON_STORAGE_H_

#include <cstdint>
#include <vector>

namespace libreyolo::kernels {

enum class Storage { kFloat, kBf16, kByte };

constexpr int SizeOf(Storage storage) { return 4 >> static_cast<int>(storage); }

// The byte of x in channel c is round(x * factors[c]) + zeros[c], held within 0 to 255. The byte
// less that of zero is the value's level.
struct ByteCoding {
  const float* factors = nullptr;
  const int32_t* zeros = nullptr;
};

// The arrays behind a ByteCoding.
struct CodingTable {
  std::vector<float> factors;
  std::vector<int32_t> zeros;

  ByteCoding From(int64_t channel) const {
    return factors.empty() ? ByteCoding() : ByteCoding{&factors[channel], &zeros[channel]};
  }
};

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_STORAGE_H_
