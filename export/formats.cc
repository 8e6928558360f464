#include "export/formats.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace libreyolo::exporting {
namespace {

constexpr Format kFormats[] = {
    {.name = "onnx",
     .ending = ".onnx",
     .fp16 = true,
     .int8 = true,
     .dynamic = true,
     .batches = true},
    {.name = "torchscript", .ending = ".torchscript", .batches = true},
    {.name = "openvino",
     .ending = "_openvino",
     .made_from = "onnx",
     .packages = "openvino",
     .sidecar = "/metadata.yaml",
     .fp16 = true,
     .int8 = true,
     .dynamic = true,
     .batches = true},
    {.name = "ncnn",
     .ending = "_ncnn",
     .made_from = "onnx",
     .packages = "pnnx ncnn",
     .sidecar = "/metadata.yaml"},
    {.name = "mnn",
     .ending = ".mnn",
     .made_from = "onnx",
     .packages = "MNN",
     .sidecar = ".json",
     .batches = true,
     .rectangles = false},
    {.name = "executorch",
     .ending = ".pte",
     .made_from = "torchscript",
     .packages = "executorch",
     .sidecar = ".json",
     .rectangles = false},
    {.name = "tensorrt",
     .alias = "engine",
     .ending = ".engine",
     .made_from = "onnx",
     .packages = "tensorrt",
     .sidecar = ".json",
     .fp16 = true,
     .dynamic = true,
     .batches = true,
     .runs_here = false},
    {.name = "coreml",
     .ending = ".mlpackage",
     .made_from = "torchscript",
     .packages = "coremltools torch",
     .fp16 = true,
     .runs_here = false},
};

template <class Matches>
const Format* Find(Matches matches) {
  const Format* found = std::ranges::find_if(kFormats, matches);
  return found == std::end(kFormats) ? nullptr : found;
}

}  // namespace

std::span<const Format> Formats() { return kFormats; }

const Format* FindFormat(std::string_view name) {
  return Find([&](const Format& format) {
    return !name.empty() && (absl::EqualsIgnoreCase(format.name, name) ||
                             absl::EqualsIgnoreCase(format.alias, name));
  });
}

const Format* FormatOfPath(const std::filesystem::path& path) {
  const std::string name = path.has_filename() ? path : path.parent_path();
  return Find([&](const Format& format) { return absl::EndsWithIgnoreCase(name, format.ending); });
}

std::filesystem::path NetworkPath(const std::filesystem::path& first, std::string_view network) {
  return std::filesystem::path(first).replace_extension(
      absl::StrCat(network, first.extension().string()));
}

Support SupportOf(const Format& format, const models::Definition& definition) {
  if (definition.ExportedNetworks() > 1 && format.name != "onnx")
    return {"blocked", "This family runs several networks at free sizes. Use onnx."};
  if (!format.runs_here) return {"available", "It has never been run in its own runtime."};
  if (format.name == "ncnn" && !definition.anchors)
    return {"blocked", "ncnn exports are for detectors with anchors. Use onnx."};
  if (format.made_from.empty() || format.name == "openvino") return {"validated", ""};
  return {"available", "Each export is run in its runtime before it is kept."};
}

}  // namespace libreyolo::exporting
