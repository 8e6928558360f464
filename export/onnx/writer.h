// Writes a graph as ONNX.
#ifndef EXPORT_ONNX_WRITER_H_
#define EXPORT_ONNX_WRITER_H_

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "libreyolo/models/family.h"

namespace libreyolo::exporting {

inline constexpr int kNewestOpset = 20;

struct EmbeddedNms {
  models::AnchorOutput anchors;
  PredictOptions limits;  // Its conf, iou and max_det.
};

struct OnnxOptions {
  int batch = 1;  // 0 leaves it free.
  int opset = kNewestOpset;
  bool half = false;
  std::optional<EmbeddedNms> nms;  // Requires a batch of 1.
  // The same network at another input size, with a fixed batch. The sides that differ are left free
  // in the file. Each must differ by another ratio, which tells them apart further on.
  const graph::Graph* resized = nullptr;
  std::vector<std::pair<std::string, std::string>> metadata;
  // A larger model keeps its weights in `weights_file`, beside it. The default is ONNX's limit.
  int64_t most_bytes = INT32_MAX;
  std::filesystem::path weights_file;
};

// 13, or 17 for a graph that needs its operators.
int LeastOpset(const graph::Graph& graph);

// `graph` is folded and has no composite operators. Writes `path` in place.
absl::Status WriteOnnx(const graph::Graph& graph, const StateDict& parameters,
                       const OnnxOptions& options, const std::filesystem::path& path);

}  // namespace libreyolo::exporting

#endif  // EXPORT_ONNX_WRITER_H_
