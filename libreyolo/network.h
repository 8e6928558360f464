// Runs any ONNX file, with tensors in and out. docs/onnx.md has the operators and the limits.
//
//   absl::StatusOr<libreyolo::Network> network = libreyolo::Network::Load("model.onnx");
//   if (!network.ok()) return Fail(network.status());
//   absl::StatusOr<std::vector<libreyolo::Tensor>> outputs = network->Run({&input, 1});
#ifndef LIBREYOLO_NETWORK_H_
#define LIBREYOLO_NETWORK_H_

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/model.h"

namespace libreyolo {

// One of a network's inputs or outputs, as its file declares it.
struct TensorInfo {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;  // A free axis is -1.
};

// Copies share the weights, and any number of threads may run at once. The first run with each set
// of input shapes also plans the network, so it takes longer. Every error names the file.
class Network {
 public:
  // Reads the file as untrusted data. Uses `threads`, `half` and `backend`, which is "cpu" or
  // "onnxruntime". A file that needs what our engine lacks runs on ONNX Runtime, with one warning.
  static absl::StatusOr<Network> Load(const std::filesystem::path& path,
                                      const LoadOptions& options = {});

  // In the file's order. The references are valid as long as this network or a copy of it lives.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  // "cpu" or "onnxruntime". A run may change it from the first to the second.
  std::string_view backend() const;
  int threads() const;

  // The inputs must have the types that the file declares. The caller owns the results.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) const;
  // The median time of each step over `runs` runs. Fails on ONNX Runtime.
  absl::StatusOr<std::vector<LayerProfile>> Profile(std::span<const Tensor> inputs, int runs) const;

 private:
  struct State;
  explicit Network(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_NETWORK_H_
