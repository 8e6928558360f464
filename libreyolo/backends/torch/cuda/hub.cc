#include "libreyolo/backends/torch/cuda/hub.h"

#include <ATen/TracerMode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>
#include <dlfcn.h>
#include <torch/csrc/autograd/custom_function.h>

#include <filesystem>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "kernels/common/test_data.h"
#include "kernels/cuda/device.h"
#include "kernels/gate/trial.h"
#include "libreyolo/backends/torch/functions.h"
#include "libreyolo/backends/torch/interpreter.h"
#include "libreyolo/weights/hub.h"

namespace libreyolo::gpu {
namespace {

namespace fs = std::filesystem;
using torch::autograd::variable_list;

constexpr char kRepository[] = "kernels-community/deformable-detr",
               kRevision[] = "4d2393e5d7879f7cf68db04cc7c9c7342272bc05";

struct Args {
  at::Tensor value, locations, weights;
  graph::SampledLevels levels;
};
using HubSlot = kernels::Slot<at::Tensor(const Args&)>;

std::string Variable(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));
}

fs::path Fetch(const std::string& build) {
  const fs::path cache =
      !Variable("LIBREYOLO_CACHE_DIR").empty()
          ? fs::path(Variable("LIBREYOLO_CACHE_DIR"))
          : fs::path(Variable("XDG_CACHE_HOME").empty() ? Variable("HOME") + "/.cache"
                                                        : Variable("XDG_CACHE_HOME")) /
                "libreyolo";
  const fs::path folder = cache / "kernels" / kRevision / build;
  std::error_code absent;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, absent)) {
    if (file.path().extension() == ".so") return file;
  }
  const DownloadOptions options = DownloadOptionsFromEnvironment();
  const absl::StatusOr<std::vector<std::string>> files =
      ListRepository({kRepository, kRevision}, options);
  kernels::Require(files.status());
  for (const std::string& file : *files) {
    if (!file.starts_with("build/" + build + "/") || !file.ends_with(".abi3.so")) continue;
    const fs::path path = folder / fs::path(file).filename();
    kernels::Require(Download({HubFile{kRepository, kRevision, file}.Url()}, path, options));
    return path;
  }
  throw std::runtime_error(absl::StrCat(kRepository, " has no build ", build));
}

// Loading the library registers its operators, in a namespace with the file's name.
std::string Load(const std::string& build) {
  const fs::path file = Fetch(build);
  // Lazily, since it also refers to Python, in code that only an import would run.
  if (!dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)) throw std::runtime_error(dlerror());
  return file.stem().stem();
}

struct Provider {
  std::string build, operators;
  at::DeviceType device = at::kCUDA;
  std::mutex mutex;
  std::map<std::pair<int, std::vector<int64_t>>, at::Tensor>
      tables;  // Kept, as a capture cannot upload.
};

Provider& TheProvider() {
  static auto* const provider = new Provider;
  return *provider;
}

at::Tensor Table(std::vector<int64_t> numbers, const at::Tensor& like) {
  const std::lock_guard lock(TheProvider().mutex);
  at::Tensor& table = TheProvider().tables[{like.device().index(), numbers}];
  const c10::InferenceMode also_for_training(false);
  if (!table.defined())
    table = at::from_blob(numbers.data(), {std::ssize(numbers)}, at::kLong)
                .to(like.device(), at::kLong, false, true);
  return table;
}

c10::IValue Call(const char* name, const variable_list& tensors) {
  torch::jit::Stack stack(tensors.begin(), tensors.end());
  stack.emplace_back(std::min<int64_t>(tensors[0].size(0), 64));
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(absl::StrCat(TheProvider().operators, "::", name).c_str(), "")
      .callBoxed(stack);
  return stack.at(0);
}

struct HubFunction : torch::autograd::Function<HubFunction> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& value,
                            const at::Tensor& shapes, const at::Tensor& starts,
                            const at::Tensor& locations, const at::Tensor& weights) {
    context->save_for_backward({value, shapes, starts, locations, weights});
    return Call("ms_deform_attn_forward", {value, shapes, starts, locations, weights}).toTensor();
  }

  static variable_list backward(torch::autograd::AutogradContext* context,
                                const variable_list& given) {
    variable_list operands = context->get_saved_variables();
    operands.push_back(given[0].contiguous());
    const variable_list gradients = Call("ms_deform_attn_backward", operands).toTensorVector();
    return {gradients.at(0), {}, {}, gradients.at(1), gradients.at(2)};
  }
};

at::Tensor Run(const Args& args) {
  const auto& [value, locations, weights, levels] = args;
  std::vector<int64_t> shapes, starts = {0};
  for (const auto [height, width, points] : levels) {
    shapes.insert(shapes.end(), {height, width});
    starts.push_back(starts.back() + int64_t{height} * width);
  }
  starts.pop_back();
  const std::vector<int64_t> by_level = {std::ssize(levels), levels[0].points};
  return HubFunction::apply(value.contiguous(), Table(shapes, value).view({-1, 2}),
                            Table(starts, value), locations.contiguous().unflatten(3, by_level),
                            weights.contiguous().unflatten(3, by_level))
      .unflatten(2, {value.size(2), value.size(3)});
}

bool Accepts(const Args& args) {
  const auto fits = [](const at::Tensor& x) {
    return x.scalar_type() == at::kFloat && x.device().type() == TheProvider().device;
  };
  const int64_t batch = args.value.size(0);
  return fits(args.value) && fits(args.locations) && fits(args.weights) &&
         args.weights.numel() > 0 && (batch <= 64 || batch % 64 == 0) &&
         std::ranges::all_of(
             args.levels,
             [&](const auto& level) { return level.points == args.levels[0].points; }) &&
         !at::tracer::impl::is_dispatch_enabled();
}

// The output and the three gradients, against our own kernel on the CPU.
void Parity(kernels::Trial& trial, const HubSlot::Function& kernel) {
  const c10::InferenceMode with_autograd(false);
  const int queries = trial.Pick({1, 7}), depth = trial.Pick({8, 32});
  const Tensor drawn[] = {kernels::RandomTensor(trial.random(), {2, 26, 3, depth}),
                          kernels::RandomTensor(trial.random(), {2, queries, 3, 4, 2}),
                          kernels::RandomTensor(trial.random(), {2, queries, 3, 4})};
  const Tensor output = Tensor::Zeros(DType::kFloat32, {drawn[0].size() + drawn[1].size() +
                                                        drawn[2].size() + 2 * queries * 3 * depth});
  const auto run = [&](at::DeviceType device, const HubSlot::Function& function) {
    const auto leaf = [&](int i) { return aten::ToAten(drawn[i]).to(device).requires_grad_(); };
    const Args args = {leaf(0), leaf(1), leaf(2), {{4, 5, 2}, {2, 3, 2}}};
    const at::Tensor result = function(args);
    result.sin().sum().backward();
    int64_t start = 0;
    for (const at::Tensor& part :
         {result.detach(), args.value.grad(), args.locations.grad(), args.weights.grad()})
      aten::ToAten(output)
          .narrow(0, std::exchange(start, start + part.numel()), part.numel())
          .copy_(part.flatten());
  };
  trial.Compare(
      "a drawn case", 1e-4, output,
      [&](ThreadPool&) {
        run(at::kCPU, [](const Args& in) {
          return aten::Deform(in.value, in.locations, in.weights, in.levels);
        });
      },
      [&](ThreadPool&) { run(TheProvider().device, kernel); });
}

HubSlot& TheSlot() {
  static auto* const slot = new HubSlot("ms_deform_attn_provided", nullptr, Parity);
  return *slot;
}

}  // namespace

void RegisterHubDeform(std::string build, at::DeviceType device) {
  TheProvider().build = std::move(build);
  TheProvider().operators.clear();
  TheProvider().device = device;
  const auto run =
      [](const Args& args) {  // The first run is the probe, which reports what it throws.
        if (TheProvider().operators.empty()) TheProvider().operators = Load(TheProvider().build);
        return Run(args);
      };
  TheSlot().Unregister("hub");
  TheSlot().Register({"hub", run, [] { return Variable("LIBREYOLO_HUB_KERNELS") == "1"; }, Accepts},
                     kernels::Origin::kExternal);
}

at::Tensor HubDeform(const at::Tensor& value, const at::Tensor& locations,
                     const at::Tensor& weights, const graph::SampledLevels& levels) {
  const Args args = {value, locations, weights, levels};
  const HubSlot::Choice choice = Accepts(args) ? TheSlot().Resolve(args) : nullptr;
  try {
    return choice ? choice->run(args) : at::Tensor();
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const std::exception& error) {
    const std::string cause = error.what();
    TheSlot().SwitchOff(choice->name, cause.substr(0, cause.find('\n')));
    return {};
  }
}

}  // namespace libreyolo::gpu
