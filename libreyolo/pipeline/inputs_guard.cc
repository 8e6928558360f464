#include "libreyolo/pipeline/inputs_guard.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace libreyolo {

InputsGuard::InputsGuard(const Sources& sources) {
  const auto add = [&](const char* path) {
    if (struct stat file = {}; stat(path, &file) == 0)
      files_.emplace_back(file.st_dev, file.st_ino);
  };
  for (const Source& source : sources.items) {
    if (source.is_file()) add(source.location.c_str());
  }
  for (const std::filesystem::path& file : sources.other_inputs) add(file.c_str());
  std::ranges::sort(files_);
}

absl::Status InputsGuard::Check(const std::filesystem::path& output) const {
  struct stat file = {};
  if (stat(output.c_str(), &file) != 0 ||
      !std::ranges::binary_search(files_, std::pair(file.st_dev, file.st_ino))) {
    return absl::OkStatus();
  }
  return WouldReplace(output, "lies among the sources");
}

absl::Status WouldReplace(const std::filesystem::path& file, std::string_view what_it_is,
                          std::string_view way_out) {
  return absl::FailedPreconditionError(absl::StrCat(
      file.string(), ": the output would replace this file, which ", what_it_is, ". ", way_out));
}

}  // namespace libreyolo
