// ONNX files with tensors in and out, in the C API.
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "libreyolo/bindings/c/calls.h"
#include "libreyolo/network.h"

// The lists point into memory that stays in place when these are moved.
struct ly_network {
  libreyolo::Network network;
  std::vector<ly_tensor> inputs;
};

struct ly_tensors {
  libreyolo::Network network;  // It owns the names.
  std::vector<libreyolo::Tensor> tensors;
  std::vector<ly_tensor> list;
};

namespace libreyolo {
namespace {

ly_tensor Described(const std::string& name, DType type, const Shape& shape, const void* data) {
  return {name.c_str(), DTypeName(type).data(), shape.data(), shape.size(), data};
}

absl::StatusOr<Tensor> Borrowed(const ly_tensor& given) {
  const std::optional<DType> type = DTypeNamed(given.type ? given.type : "");
  if (!type) return Invalid("a tensor's type is not one such as \"float32\".");
  if (given.rank > 32 || (given.rank > 0 && !given.shape))
    return Invalid("a tensor's shape is NULL, or has over 32 axes.");
  const Shape shape(given.shape, given.shape + given.rank);
  double count = 1;
  for (const int64_t side : shape) count *= static_cast<double>(std::max<int64_t>(side, 1));
  if (count > 1e12 || std::ranges::any_of(shape, [](int64_t side) { return side < 0; }))
    return Invalid("a tensor cannot have the shape ", ShapeText(shape), ".");
  if (!given.data && ElementCount(shape) > 0) return Invalid("a tensor's data is NULL.");
  // A run only reads its inputs.
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(given.data));
  return Tensor(*type, shape, {std::shared_ptr<void>(), bytes});
}

}  // namespace
}  // namespace libreyolo

ly_status ly_network_load(const char* path, const ly_load_options* options, ly_network** network) {
  using namespace libreyolo;
  return Produce<ly_network>(path, network, [&]() -> absl::StatusOr<ly_network> {
    LY_ASSIGN_OR_RETURN(const LoadOptions read, LoadOptionsOf(options));
    LY_ASSIGN_OR_RETURN(const Network loaded, Network::Load(path, read));
    ly_network made = {loaded};
    for (const TensorInfo& input : loaded.inputs())
      made.inputs.push_back(Described(input.name, input.dtype, input.shape, nullptr));
    return made;
  });
}

const ly_tensor* ly_network_inputs(const ly_network* network, size_t* count) {
  return libreyolo::ListAsC<ly_tensor>(network ? &network->inputs : nullptr, count);
}

const char* ly_network_backend(const ly_network* network) {
  if (!network) return nullptr;
  return network->network.backend() == "cpu" ? "cpu" : "onnxruntime";
}

ly_status ly_network_run(const ly_network* network, const ly_tensor* inputs, size_t count,
                         ly_tensors** outputs) {
  using namespace libreyolo;
  return Produce<ly_tensors>(
      network && (inputs || count == 0), outputs, [&]() -> absl::StatusOr<ly_tensors> {
        std::vector<Tensor> given;
        for (const ly_tensor& input : std::span(inputs, count)) {
          LY_ASSIGN_OR_RETURN(given.emplace_back(), Borrowed(input));
        }
        ly_tensors made = {network->network};
        LY_ASSIGN_OR_RETURN(made.tensors, made.network.Run(given));
        for (const Tensor& tensor : made.tensors) {
          made.list.push_back(Described(made.network.outputs()[made.list.size()].name,
                                        tensor.dtype(), tensor.shape(), tensor.bytes().data()));
        }
        return made;
      });
}

void ly_network_free(ly_network* network) { delete network; }

const ly_tensor* ly_tensors_list(const ly_tensors* tensors, size_t* count) {
  return libreyolo::ListAsC<ly_tensor>(tensors ? &tensors->list : nullptr, count);
}

void ly_tensors_free(ly_tensors* tensors) { delete tensors; }
