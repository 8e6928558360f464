#include "libreyolo/train/torch/process_group.h"

#define USE_C10D_GLOO
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#ifdef LIBREYOLO_CUDA
#define USE_C10D_NCCL
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace libreyolo::train {
namespace {

constexpr std::chrono::minutes kToMeet(5);
// The first process validates and saves while the others wait. One that dies is noticed at once.
constexpr std::chrono::minutes kToAnswer(60);

std::string Variable(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));
}

}  // namespace

AllReduce InitProcessGroup(const World& world, [[maybe_unused]] at::Device device) {
  if (world.size == 1) return [](const at::Tensor&) {};
  const bool launcher_serves = Variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  const auto server = c10::make_intrusive<c10d::TCPStore>(
      world.address, c10d::TCPStoreOptions{.port = static_cast<uint16_t>(world.port),
                                           .isServer = world.rank == 0 && !launcher_serves,
                                           .waitWorkers = false,
                                           .timeout = kToMeet});
  const auto store = [&](const char* use) {
    return c10::make_intrusive<c10d::PrefixStore>(
        absl::StrCat(use, Variable("TORCHELASTIC_RESTART_COUNT")), server);
  };
  const auto options = c10d::ProcessGroupGloo::Options::create(kToAnswer);
  const std::string interface = Variable("GLOO_SOCKET_IFNAME");
  const bool on_loopback = world.address == "localhost" || world.address.starts_with("127.");
  options->devices = {!interface.empty()
                          ? c10d::ProcessGroupGloo::createDeviceForInterface(interface)
                      : on_loopback ? c10d::ProcessGroupGloo::createDeviceForHostname("127.0.0.1")
                                    : c10d::ProcessGroupGloo::createDefaultDevice()};
  const c10::intrusive_ptr<c10d::Backend> on_host =
      c10::make_intrusive<c10d::ProcessGroupGloo>(store("gloo"), world.rank, world.size, options);
  c10::intrusive_ptr<c10d::Backend> on_device;
#ifdef LIBREYOLO_CUDA
  if (device.is_cuda())
    on_device = c10::make_intrusive<c10d::ProcessGroupNCCL>(store("nccl"), world.rank, world.size);
#endif
  return [on_host, on_device](const at::Tensor& tensor) {
    std::vector<at::Tensor> tensors = {tensor};
    (tensor.is_cpu() || !on_device ? on_host : on_device)->allreduce(tensors)->wait();
  };
}

}  // namespace libreyolo::train
