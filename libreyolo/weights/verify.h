// Checks that a downloaded file is whole.
#ifndef LIBREYOLO_WEIGHTS_VERIFY_H_
#define LIBREYOLO_WEIGHTS_VERIFY_H_

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace libreyolo {

// `hash` is a SHA-256 (64 hexadecimal digits) or a git blob hash (40). If it is empty, a zip
// archive is held to its own checksums, and any other file passes. A bad file is DataLoss.
absl::Status VerifyFile(const std::filesystem::path& path, std::string_view hash);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_VERIFY_H_
