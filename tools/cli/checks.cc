#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/builtin.h"
#include "libreyolo/backends/devices.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/version.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/sibling.h"

namespace libreyolo::cli {
namespace {

Json OrNull(const std::string& version) { return version.empty() ? Json() : Json(version); }

absl::Status RunChecks(const Arguments&, Console& console) {
  const absl::Status torch = RequireTorch();
  Accelerators found = SurveyAccelerators();
  if (!torch.ok()) found.why_none = torch.message();
  const std::string cpu =
      absl::StrCat(DefaultThreadCount(), " threads, ", kernels::DescribeInstructionSet());
  console.Say(absl::StrCat("LibreYOLO: ", kVersion));
  console.Say(absl::StrCat("CPU:       ", cpu));
  console.Say(kernels::MultipliesBf16()
                  ? "half:      faster than fp32, as this CPU multiplies 16-bit floats"
                  : "half:      helps only quantized models on this CPU");
  console.Say(kernels::MultipliesBytes()
                  ? "int8:      faster than fp32, as this CPU multiplies bytes"
                  : "int8:      about as fast as fp32, as this CPU has no product of bytes");
  for (const auto& [name, version] :
       {std::pair("LibTorch:", found.torch), {"CUDA:", found.cuda}, {"cuDNN:", found.cudnn}})
    console.Say(absl::StrFormat("%-11s%s", name, version.empty() ? "not in this build" : version));
  Json gpus = Json::array();
  for (const Gpu& gpu : found.gpus) {
    const double capability = gpu.capability / 10.0;
    console.Say(absl::StrFormat("cuda:%-6d%s, %d MB, capability %.1f", gpus.size(), gpu.name,
                                gpu.memory_bytes >> 20, capability));
    gpus.push_back({{"index", gpus.size()},
                    {"name", gpu.name},
                    {"memory_mb", gpu.memory_bytes >> 20},
                    {"capability", capability}});
  }
  if (gpus.empty()) console.Say("GPU:       none, as " + found.why_none);
  const std::string automatic = FindDevice("auto")->Name();
  console.Say(absl::StrCat(
      "device=auto takes ", automatic,
      gpus.empty()
          ? "."
          : ", since the CUDA path has not been proven on a GPU. device=cuda takes the first."));
  console.Print({{"python", nullptr},
                 {"torch", OrNull(found.torch)},
                 {"cuda", OrNull(found.cuda)},
                 {"cudnn", OrNull(found.cudnn)},
                 {"gpu", gpus},
                 {"packages", {{"libreyolo", kVersion}}},
                 {"cpu", cpu},
                 {"half_is_faster", kernels::MultipliesBf16()},
                 {"int8_is_faster", kernels::MultipliesBytes()},
                 {"auto_device", automatic},
                 {"no_gpu_reason", gpus.empty() ? Json(found.why_none) : Json()}});
  return absl::OkStatus();
}

}  // namespace

Command ChecksCommand() {
  return {.name = "checks",
          .summary = "Show what this machine and this build can run on.",
          .example = "--json",
          .run = RunChecks};
}

}  // namespace libreyolo::cli
