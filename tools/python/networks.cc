#include "tools/python/networks.h"

#include <tuple>

#include "libreyolo/network.h"
#include "tools/python/conversions.h"

namespace libreyolo {
namespace {

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
// NumPy's name of the type, the shape, and the elements. Python gives the bytes their type again.
using GivenArray = std::tuple<std::string, Shape, Bytes>;

nb::list Described(const std::vector<TensorInfo>& ports) {
  nb::list list;
  for (const TensorInfo& port : ports)
    list.append(nb::make_tuple(Text(port.name), DTypeName(port.dtype), port.shape));
  return list;
}

nb::list Run(const Network& network, const std::vector<GivenArray>& arrays) {
  std::vector<Tensor> inputs;
  for (const auto& [name, shape, bytes] : arrays) {
    const std::optional<DType> type = DTypeNamed(name);
    if (!type || ElementCount(shape) * ElementSize(*type) != static_cast<int64_t>(bytes.size()))
      throw nb::value_error(("an input cannot be of " + name).c_str());
    // A run only reads its inputs.
    auto* data = reinterpret_cast<std::byte*>(const_cast<uint8_t*>(bytes.data()));
    inputs.emplace_back(*type, shape, std::shared_ptr<std::byte>(std::shared_ptr<void>(), data));
  }
  nb::list outputs;
  for (Tensor& tensor : Unlocked([&] { return network.Run(inputs); })) {
    if (tensor.dtype() == DType::kBFloat16) tensor = tensor.ToFloat32();  // NumPy lacks it.
    auto* data = reinterpret_cast<uint8_t*>(tensor.bytes().data());
    outputs.append(
        nb::make_tuple(DTypeName(tensor.dtype()), tensor.shape(),
                       ArrayOf(std::make_unique<Tensor>(tensor), data, {tensor.bytes().size()})));
  }
  return outputs;
}

}  // namespace

void BindNetworks(nb::module_& module) {
  nb::class_<Network>(module, "Network")
      .def_static("load",
                  [](const fs::path& path, int threads, bool half, const std::string& backend) {
                    return Unlocked([&] {
                      return Network::Load(path,
                                           {.threads = threads, .backend = backend, .half = half});
                    });
                  })
      .def("inputs", [](const Network& network) { return Described(network.inputs()); })
      .def("outputs", [](const Network& network) { return Described(network.outputs()); })
      .def("backend", &Network::backend)
      .def("run", Run);
}

}  // namespace libreyolo
