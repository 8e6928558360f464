// What a checkpoint may ask of us. docs/checkpoints.md lists these; keep the two alike.
#ifndef LIBREYOLO_CHECKPOINT_LIMITS_H_
#define LIBREYOLO_CHECKPOINT_LIMITS_H_

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace libreyolo {

// Bytes of pickle, and of plain data once shared values are written out.
inline constexpr int64_t kMaxPlainDataBytes = int64_t{128} << 20;
// Room for some 100,000 tensors. Parsed, a header takes many times its size.
inline constexpr int64_t kMaxHeaderBytes = 16 << 20;
// Each adds at most one stack slot, memo entry and object. A tensor takes about 30.
inline constexpr int64_t kMaxPickleInstructions = 4'000'000;
inline constexpr int kMaxNesting = 100;
inline constexpr int kMaxStandIns = 31;
inline constexpr int kMaxRank = 32;
inline constexpr int64_t kMaxClasses = 1'000'000;
inline constexpr int64_t kMaxTensorBytes = int64_t{64} << 30;

// Compression, overlapping entries and zero strides all let a small file describe large tensors.
constexpr int64_t TensorByteBudget(int64_t file_size) {
  return std::min(kMaxTensorBytes,
                  (int64_t{256} << 20) + 16 * std::min(file_size, kMaxTensorBytes));
}

inline absl::Status OverLimit(std::string_view what, int64_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat("the checkpoint is too large: it passes the limit of ", limit, " ", what,
                   ". If it is genuine, save its state dict alone, uncompressed."));
}

inline absl::Status Malformed(std::string_view cause) {
  return absl::DataLossError(
      absl::StrCat("the checkpoint is damaged: ", cause, ". Download or save it again."));
}

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_LIMITS_H_
