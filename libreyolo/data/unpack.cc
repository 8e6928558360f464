// Downloading and unpacking a dataset.
#include <algorithm>
#include <cstdio>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/zip_reader.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/formats.h"
#include "libreyolo/weights/hub.h"

namespace libreyolo::data {
namespace {

namespace fs = std::filesystem;

// Images hardly shrink, so an archive that grows more than this is no dataset.
constexpr int64_t kMaxGrowth = 100, kAlwaysAllowedBytes = 64 << 20;

// Every entry becomes a plain file, so no link can lead out of `folder`.
absl::Status Unpack(const fs::path& archive, const fs::path& folder) {
  LY_ASSIGN_OR_RETURN(const ByteSource source, ByteSource::Open(archive));
  LY_ASSIGN_OR_RETURN(const ZipReader zip, ZipReader::Open(source));
  int64_t room = source.size() * kMaxGrowth + kAlwaysAllowedBytes;
  for (const auto& [name, entry] : zip.entries()) {
    const fs::path path = PathOf(name);
    if (path.is_absolute() || std::count(path.begin(), path.end(), "..") > 0)
      return Invalid("its entry '", name, "' leads out of the dataset's folder.");
    if ((room -= entry.size) < 0)
      return Invalid("it would unpack to over ", kMaxGrowth, " times its size.");
  }
  for (const auto& [name, entry] : zip.entries()) {
    if (!PathOf(name).has_filename() || name.starts_with("__MACOSX/")) continue;
    const fs::path path = folder / PathOf(name);
    std::error_code reported_by_open;
    fs::create_directories(path.parent_path(), reported_by_open);
    std::ofstream file(path, std::ios::binary);
    LY_RETURN_IF_ERROR(zip.Stream(entry, [&](std::string_view piece) {
      return file.write(piece.data(), std::ssize(piece)) ? absl::OkStatus()
                                                         : FileError(path, "write");
    }));
    if (!file.flush()) return FileError(path, "write");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FetchDataset(const std::string& url, const fs::path& root) {
  const fs::path folder = root.has_filename() ? root : root.parent_path();
  const fs::path archive = folder.string() + ".download.zip";
  LY_RETURN_IF_ERROR(Download({url}, archive, DownloadOptionsFromEnvironment()));
  std::error_code ignored;
  const absl::Cleanup tidy = [&] { fs::remove(archive, ignored); };
  LY_ASSIGN_OR_RETURN(const auto temporary, TemporaryPath::FolderIn(folder.parent_path()));
  const fs::path& staging = temporary->path();
  const absl::Status unpacked = About(url, Unpack(archive, staging));
  if (fs::exists(folder, ignored)) return absl::OkStatus();  // Another process was quicker.
  LY_RETURN_IF_ERROR(unpacked);
  const fs::path wrapped = staging / folder.filename();
  const fs::path& top = fs::is_directory(wrapped, ignored) ? wrapped : staging;
  return std::rename(top.c_str(), folder.c_str()) == 0 ? absl::OkStatus()
                                                       : FileError(folder, "create");
}

}  // namespace libreyolo::data
