// The flat metadata of an exported model.
#ifndef EXPORT_METADATA_H_
#define EXPORT_METADATA_H_

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "export/formats.h"
#include "libreyolo/checkpoint/checkpoint.h"

namespace libreyolo::exporting {

using Json = nlohmann::ordered_json;

// Stands for "model_family" in an export that takes RGB from 0 to 255.
inline constexpr char kPlainRgbFamily[] = "plain_rgb_family";

// The keys that describe the model itself, in native types.
Json MetadataOf(const Checkpoint& checkpoint, const PyDict& additions, ImageSize size);

// The value of the key "host": the definition's host keys, and its host tensors as flat lists.
// ParseMetadata puts each of them among the checkpoint's extras.
Json HostMetadataOf(const models::Definition& definition, const StateDict& parameters);
absl::StatusOr<Tensor> HostTensorOf(const Checkpoint& described, const std::string& name,
                                    const Shape& shape);

// Takes native types or ONNX's strings. The result has no tensors, and the other keys as extras.
absl::StatusOr<Checkpoint> ParseMetadata(std::string_view json);

// Reads the metadata beside a converted model, and applies its format's rules. Names the file.
absl::StatusOr<Checkpoint> ReadSidecar(const std::filesystem::path& model, const Format& format);

// The metadata inside a TorchScript file, without loading its code. Empty if it has none.
absl::StatusOr<std::string> ReadScriptMetadata(const std::filesystem::path& path);

std::string SidecarText(const Json& metadata);

}  // namespace libreyolo::exporting

#endif  // EXPORT_METADATA_H_
