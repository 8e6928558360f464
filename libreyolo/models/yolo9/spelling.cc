#include "libreyolo/models/yolo9/spelling.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::yolo9 {
namespace {

// Takes a tensor's name, a module's, or a part of one.
std::string FromLaterSpelling(const std::string& name) {
  const std::vector<std::string> theirs = absl::StrSplit(name, '.');
  std::vector<std::string> ours = theirs;
  bool in_block = false;  // The stem's conv0 and conv1 keep their names.
  for (size_t i = 0; i < theirs.size(); ++i) {
    const std::string& part = theirs[i];
    // So do the two branches of a bottleneck's first convolution.
    const bool is_branch = i >= 3 && theirs[i - 3] == "bottleneck";
    if (part == "bottleneck") {
      ours[i] = "m";
    } else if (part == "conv" && i > 0 && theirs[i - 1].starts_with("down")) {
      ours[i] = "cv";
    } else if (in_block && !is_branch && part.size() == 5 && part.starts_with("conv")) {
      ours[i] = "cv" + part.substr(4);
    } else if (part.ends_with("_convs")) {
      ours[i] = absl::StrReplaceAll(
          part, {{"one_to_one_", "one2one_"}, {"anchor_convs", "cv2"}, {"class_convs", "cv3"}});
      if (i == 0) ours[i] = "head." + ours[i];  // Alone, "cv2" would name the blocks' layers too.
    }
    in_block |= part.starts_with("elan") || part.starts_with("down") || part.starts_with("spp");
  }
  return absl::StrJoin(ours, ".");
}

void RespellManifest(PyDict& file) {
  if (!file["quant"]["keep_high_precision"].As<PySequence>()) return;
  PyDict manifest = *file["quant"].As<PyDict>();
  PySequence kept = *manifest["keep_high_precision"].As<PySequence>();
  for (PyValue& item : kept.items) {
    if (item.As<std::string>()) item = FromLaterSpelling(item.Str());
  }
  manifest.Set("keep_high_precision", kept);
  file.Set("quant", manifest);
}

}  // namespace

void RespellYolo9(PyDict& file) {
  RewriteStateDicts(file, "detect.cv2.0.0.conv.", [](const StateDict& tensors) {
    return Renamed(tensors, {{R"((^|\.)detect\.)", R"(\1head.)"}});
  });
  const auto from_later = [](const StateDict& tensors) {
    StateDict ours;
    for (const auto& [name, tensor] : tensors) ours.Set(FromLaterSpelling(name), tensor);
    return ours;
  };
  if (RewriteStateDicts(file, "head.anchor_convs.", from_later)) RespellManifest(file);
}

}  // namespace libreyolo::models::yolo9
