#include "tools/cli/derived.h"

#include "absl/strings/str_cat.h"
#include "libreyolo/options/errors.h"

namespace libreyolo::cli {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> DerivedPath(const Arguments& arguments, const Model& source,
                                     std::string_view suffix) {
  const fs::path& from = source.info().path;
  const std::string name = absl::StrCat(from.stem().string(), "-", suffix,
                                        source.info().family == "onnx" ? ".onnx" : ".pt");
  fs::path path =
      arguments.Has("out") ? fs::path(arguments.Text("out")) : from.parent_path() / name;
  std::error_code absent;
  if (!path.has_filename() || fs::is_directory(path, absent)) path /= name;
  if (fs::equivalent(from, path, absent))
    return Fail(kConfigConflict, "out is the model's own file, which is never changed.",
                "Give another name.");
  return path;
}

double Megabytes(const fs::path& path) {
  std::error_code no_folder;
  uintmax_t bytes = fs::is_regular_file(path) ? fs::file_size(path) : 0;
  for (const auto& entry : fs::recursive_directory_iterator(path, no_folder))
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  return static_cast<double>(bytes) / (1 << 20);
}

}  // namespace libreyolo::cli
