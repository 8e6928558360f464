// What the fuzzers do with an input. Each returns the reader's verdict, and aborts on a finding.
#ifndef LIBREYOLO_CHECKPOINT_FUZZ_TARGETS_H_
#define LIBREYOLO_CHECKPOINT_FUZZ_TARGETS_H_

#include <string_view>

#include "absl/status/status.h"

namespace libreyolo::fuzz {

absl::Status Zip(std::string_view bytes);
// Takes both a bare pickle and a legacy stream of them.
absl::Status Pickle(std::string_view bytes);
absl::Status Safetensors(std::string_view bytes);

}  // namespace libreyolo::fuzz

#endif  // LIBREYOLO_CHECKPOINT_FUZZ_TARGETS_H_
