#include "export/publish.h"

#include <fcntl.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"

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
  if (fs::is_other(path, absent)) return false;
  const fs::path holder = format.name == "coreml"
                              ? path / "Data/com.apple.CoreML/model.mlmodel"
                              : fs::path(absl::StrCat(path.string(), format.sidecar));
  return ReadFile(holder, int64_t{1} << 31).value_or("").find(fingerprint) != std::string::npos;
}

absl::StatusOr<Staging> Staging::Beside(const fs::path& target, const Format& format) {
  Staging staging;
  LY_ASSIGN_OR_RETURN(staging.place_, WritablePlace(target));
  LY_ASSIGN_OR_RETURN(staging.folder_,
                      TemporaryPath::FolderIn(fs::absolute(staging.place_).parent_path()));
  staging.target_ = target;
  staging.format_ = &format;
  return staging;
}

fs::path Staging::model() const { return folder() / absl::StrCat("model", format_->ending); }

fs::path Staging::weights_file() const {
  return folder() / (target_.filename().string() + ".data");
}

absl::Status Staging::Publish(const std::vector<std::string>& networks) const {
  // An exchange also replaces a folder, and lets an earlier sidecar be put back.
  const auto move = [](const std::string& from, const std::string& to) {
    return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) == 0 ||
           std::rename(from.c_str(), to.c_str()) == 0;
  };
  std::vector<std::pair<fs::path, fs::path>> moves;
  std::error_code absent;
  if (format_->sidecar == ".json")
    moves.emplace_back(model().string() + ".json", target_.string() + ".json");
  if (format_->made_from.empty() && fs::exists(weights_file(), absent))
    moves.emplace_back(weights_file(), target_.string() + ".data");
  for (const std::string& network : networks)
    moves.emplace_back(NetworkPath(model(), network), NetworkPath(target_, network));
  for (auto& [from, to] : moves) {
    LY_ASSIGN_OR_RETURN(to, WritablePlace(to));
  }
  moves.emplace_back(model(), place_);  // Last, so that it never lacks the others.
  for (size_t done = 0; done < moves.size(); ++done) {
    if (move(moves[done].first, moves[done].second)) continue;
    const absl::Status failure = FileError(moves[done].second, "write");
    for (size_t i = 0; i < done; ++i) move(moves[i].second, moves[i].first);
    return failure;
  }
  return absl::OkStatus();
}

}  // namespace libreyolo::exporting
