// Keeps a job's outputs from replacing what it reads.
#ifndef LIBREYOLO_PIPELINE_INPUTS_GUARD_H_
#define LIBREYOLO_PIPELINE_INPUTS_GUARD_H_

#include <sys/types.h>

#include <filesystem>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/pipeline/sources.h"

namespace libreyolo {

// Knows files by their identity, so that links and other spellings of a path do not matter.
class InputsGuard {
 public:
  InputsGuard() = default;
  explicit InputsGuard(const Sources& sources);

  // Fails with FailedPrecondition if `output` is a source, or a list of sources. Thread-safe.
  absl::Status Check(const std::filesystem::path& output) const;

 private:
  std::vector<std::pair<dev_t, ino_t>> files_;  // Sorted.
};

// The error for an output that would replace `file`.
absl::Status WouldReplace(const std::filesystem::path& file, std::string_view what_it_is,
                          std::string_view way_out = "Save to another folder.");

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_INPUTS_GUARD_H_
