#include "libreyolo/weights/hub_layout.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/weights/recognizer.h"
#include "nlohmann/json.hpp"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

absl::StatusOr<TorchFile> ReadWeights(const fs::path& path, const ReadOptions& options) {
  std::error_code absent;
  const fs::path weights =
      fs::is_regular_file(path / "model.safetensors", absent) ? path / "model.safetensors" : path;
  LY_ASSIGN_OR_RETURN(TorchFile file, ReadTorchFile(weights, options));
  const fs::path config_path = weights.parent_path() / "config.json";
  const auto* tensors = file.value.As<PyDict>();
  if (weights.extension() != ".safetensors" || !tensors || !fs::exists(config_path, absent))
    return file;
  LY_ASSIGN_OR_RETURN(const std::string text, ReadFile(config_path, kMaxConfigBytes));
  const auto config = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!config.is_object()) {
    return absl::InvalidArgumentError(absl::StrCat(
        config_path.string(), ": it is not a JSON object. Mend it, or obtain it again."));
  }
  if (!config.contains("model_type") && !config.contains("pretrained_cfg")) return file;
  PyDict keys = *tensors;
  keys.Set(kHubConfigKey, Settings(config, 1));
  file.value = std::move(keys);
  return file;
}

}  // namespace libreyolo
