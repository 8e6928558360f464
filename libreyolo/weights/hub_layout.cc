#include "libreyolo/weights/hub_layout.h"

#include <string>
#include <utility>

#include <set>
#include <vector>
#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/weights/recognizer.h"
#include "nlohmann/json.hpp"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

constexpr char kIndex[] = "model.safetensors.index.json";
constexpr int64_t kMaxConfigBytes = 16 << 20;

// Keeps text, numbers and booleans, and objects down to `depth`.
PyDict Settings(const nlohmann::json& object, int depth) {
  PyDict settings;
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) settings.Append(key, value.get<std::string>());
    if (value.is_boolean()) settings.Append(key, value.get<bool>());
    if (value.is_number_integer()) settings.Append(key, value.get<int64_t>());
    if (value.is_number_float()) settings.Append(key, value.get<double>());
    if (value.is_object() && depth > 0) settings.Append(key, Settings(value, depth - 1));
  }
  return settings;
}

absl::StatusOr<nlohmann::json> ReadObject(const fs::path& path) {
  LY_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxConfigBytes));
  nlohmann::json object = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object())
    return Invalid(path.string(), ": it is not a JSON object. Mend it, or obtain it again.");
  return object;
}

absl::StatusOr<PyDict> ReadShards(const fs::path& index, const ReadOptions& options) {
  LY_ASSIGN_OR_RETURN(nlohmann::json listed, ReadObject(index));
  std::set<std::string> names;
  for (const nlohmann::json& name : listed["weight_map"])
    names.insert(name.is_string() ? fs::path(name.get<std::string>()).filename() : "");
  PyDict all;
  for (const std::string& name : names) {
    const fs::path shard = index.parent_path() / name;
    if (std::error_code absent; !fs::is_regular_file(shard, absent))
      return IncompleteSnapshot(index.parent_path(), name);
    const absl::StatusOr<TorchFile> file = ReadTorchFile(shard, options);
    if (!file.ok()) return file.status();
    if (const auto* tensors = file->value.As<PyDict>()) {
      for (const auto& [key, tensor] : *tensors) all.Append(key, tensor);
    }
  }
  return all;
}

fs::path WeightsIn(const fs::path& folder) {
  std::error_code absent;
  for (const char* name : {"model.safetensors", kIndex, "LibreMobileSAM.pt"}) {
    if (fs::is_regular_file(folder / name, absent)) return folder / name;
  }
  return folder;
}

}  // namespace

absl::Status IncompleteSnapshot(const fs::path& folder, std::string_view missing) {
  return Invalid(folder.string(), ": this snapshot is incomplete: it lacks ", missing,
                 ". Add that file, or delete the folder and download it again.");
}

absl::StatusOr<TorchFile> ReadWeights(const fs::path& path, const ReadOptions& options) {
  std::error_code absent;
  const fs::path weights = WeightsIn(path);
  if (weights == path && fs::exists(path / "config.json", absent))
    return IncompleteSnapshot(path, "model.safetensors");
  const bool sharded = weights.filename() == kIndex;
  TorchFile file;
  if (sharded) {
    LY_ASSIGN_OR_RETURN(file.value, ReadShards(weights, options));
  } else {
    LY_ASSIGN_OR_RETURN(file, ReadTorchFile(weights, options));
  }
  const auto* tensors = file.value.As<PyDict>();
  if (!(sharded || weights.extension() == ".safetensors") || !tensors) return file;
  nlohmann::json config = nlohmann::json::object();
  if (const fs::path beside = weights.parent_path() / "config.json"; fs::exists(beside, absent)) {
    LY_ASSIGN_OR_RETURN(config, ReadObject(beside));
  }
  if (weights == path && !config.contains("model_type") && !config.contains("pretrained_cfg"))
    return file;
  PyDict keys = *tensors;
  keys.Set(kHubConfigKey, Settings(config, 1));
  file.value = std::move(keys);
  return file;
}

}  // namespace libreyolo
