#include "export/publish.h"

#include <fcntl.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"

namespace libreyolo::exporting {

namespace fs = std::filesystem;

std::string Fingerprint(const Checkpoint& checkpoint) {
  uLong sum = 0;
  for (const auto& [name, tensor] : checkpoint.tensors)
    sum =
        crc32_z(sum, reinterpret_cast<const Bytef*>(tensor.bytes().data()), tensor.bytes().size());
  for (const std::string& name : checkpoint.names)
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(name.c_str()), name.size() + 1);
  return absl::StrCat("crc32:", absl::Hex(sum, absl::kZeroPad8));
}

bool MayReplace(const fs::path& path, const Format& format, const std::string& fingerprint) {
  std::error_code absent;
  if (!fs::exists(path, absent)) return true;
  const fs::path holder = format.name == "coreml"
                              ? path / "Data/com.apple.CoreML/model.mlmodel"
                              : fs::path(absl::StrCat(path.string(), format.sidecar));
  return ReadFile(holder, int64_t{1} << 31).value_or("").find(fingerprint) != std::string::npos;
}

absl::StatusOr<Staging> Staging::Beside(const fs::path& target, const Format& format) {
  std::error_code reported_below;
  const fs::path parent = fs::absolute(target, reported_below).parent_path();
  fs::create_directories(parent, reported_below);
  std::string name = parent / ".exporting-XXXXXX";
  if (!mkdtemp(name.data())) return FileError(parent, "write into it");
  Staging staging;
  staging.folder_ = {new fs::path(name), [](const fs::path* folder) {
                       std::error_code ignored;
                       fs::remove_all(*folder, ignored);
                       delete folder;
                     }};
  staging.target_ = target;
  staging.format_ = &format;
  return staging;
}

fs::path Staging::model() const { return folder() / absl::StrCat("model", format_->ending); }

absl::Status Staging::Publish() const {
  // An exchange also replaces a folder, and lets an earlier sidecar be put back.
  const auto move = [](const std::string& from, const std::string& to) {
    return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) == 0 ||
           std::rename(from.c_str(), to.c_str()) == 0;
  };
  const std::string from = model(), to = target_;
  const bool sidecar = format_->sidecar == ".json";
  if (sidecar && !move(from + ".json", to + ".json")) return FileError(to + ".json", "write");
  if (move(from, to)) return absl::OkStatus();
  const absl::Status failure = FileError(target_, "write");
  if (sidecar) move(to + ".json", from + ".json");
  return failure;
}

}  // namespace libreyolo::exporting
