// The matrix product of convolutions and linear layers: rows of pixels times packed weights.
#if defined(KERNELS_GEMM_GEMM_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_GEMM_GEMM_INL_H_
#undef KERNELS_GEMM_GEMM_INL_H_
#else
#define KERNELS_GEMM_GEMM_INL_H_
#endif

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/common/cpu_features.h"
#include "kernels/common/vector-inl.h"
#include "kernels/conv/conv.h"
#include "kernels/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// Products are fastest for a multiple of this many rows.
inline constexpr int kTileRows = 6;
inline constexpr int kMaxPanelVectors = kRegisters >= 32 ? 4 : 3;

// Output channels of one group that are computed together, in registers.
struct Panel {
  int group;
  int first_channel;
  int channels;
  int width;       // `channels` rounded up to whole vectors.
  int64_t column;  // The sum of the widths before this panel.
};

std::vector<Panel> SplitIntoPanels(const ConvShape& shape);

// Some columns of a left-hand matrix.
struct Source {
  const float* data;
  int64_t row_stride;
  int depth;
};

struct Product {
  std::span<const Source> sources;  // Side by side.
  int rows;
  const float* weights;  // [total depth][width], aligned.
  int width;             // A panel's.
  const float* bias;     // [width], or null.
  float* out;            // Receives all `width` columns.
  int64_t out_row_stride;
  // Further products, each with the weights and the `width` output columns that come next, and
  // sources that lie `source_step` further on.
  int repeats = 1;
  int64_t source_step = 0;
  bool continues = false;     // The sums start from `out`, in place of the bias.
  int64_t source_offset = 0;  // Added to the address of every source.
  const float* scales =
      nullptr;  // [width] With fp16, each column's products are multiplied by this.
  // Applies a ReLU to the sums. Only Multiply does this, and only if kCanRectify.
  bool rectifies = false;
};
inline constexpr bool kCanRectify = !HWY_ARCH_ARM_A64;

// The order of the weights that a microkernel reads.
enum class WeightOrder {
  kWords,      // [word][column]
  kWordPairs,  // [word / 2][column][word % 2]
  kValues,     // [word][value in the word][column]. Up to two words past the end are read.
};

// The sums of fp16 products stay in fp16 for at most this many terms. No weight is larger than its
// inverse, so they cannot overflow.
inline constexpr int kFp16Terms = 64;

// One way to multiply one kind of words.
struct Microkernel {
  std::string_view name;
  Words words;
  CpuFeatures needs;  // Extensions of this target. The parity gate checks each on its own.
  void (*multiply)(const Product&);
  // Each source's depth must be a multiple of this. The rows are rounded up to one, so the sources
  // and `out` need room for those. Unless it is 1, there are no repeats.
  int granule = 1;
  // If set, a thread calls these before and after its products.
  void (*begin)() = nullptr;
  void (*end)() = nullptr;
  WeightOrder order = WeightOrder::kWords;
  int byte_offset = 0;  // It subtracts this from each byte of the left matrix.
};

// The fastest that the active instruction set has for such words, or null.
const Microkernel* FindMicrokernel(Words words);

// The one for layers in 16 bits, or null, and the one for layers in int8.
const Microkernel* MicrokernelForHalves();
const Microkernel& MicrokernelForBytes();

// Readies this thread for a microkernel, until the end of the scope.
class ScopedMicrokernel {
 public:
  explicit ScopedMicrokernel(const Microkernel& microkernel) : end_(microkernel.end) {
    if (microkernel.begin) microkernel.begin();
  }
  ~ScopedMicrokernel() {
    if (end_) end_();
  }
  ScopedMicrokernel(const ScopedMicrokernel&) = delete;

 private:
  void (*end_)();
};

// In floats.
void Multiply(const Product& product);

inline constexpr bool kHasPairs = HWY_ARCH_X86 && kLanes >= 8;

// Returns how many vectors MultiplyPairs needs for a panel, or 0 if Multiply is as fast.
inline int PairedVectors(int channels, int depth) {
  const int vectors = (2 * channels + kLanes - 1) / kLanes;
  return kHasPairs && depth >= 8 && (vectors == 1 || vectors == 3) ? vectors : 0;
}

// The same for weights in the order [depth / 2][column][depth % 2], with rows of PairedVectors. It
// needs a bias, and neither repeats nor continues.
void MultiplyPairs(const Product& product);

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
