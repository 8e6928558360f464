#include "libreyolo/backends/devices.h"

#include <atomic>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace libreyolo {
namespace {

std::atomic<Accelerators (*)()> registered_survey = nullptr;

}  // namespace

std::string Device::Name() const { return is_gpu() ? absl::StrCat("cuda:", gpu) : "cpu"; }

void RegisterAccelerators(Accelerators (*survey)()) { registered_survey = survey; }

Accelerators SurveyAccelerators() {
  const auto survey = registered_survey.load();
  return survey ? survey() : Accelerators();
}

absl::StatusOr<Device> ParseDevice(std::string_view text) {
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  // "auto" keeps to the CPU until tools/gpu_check has passed on a GPU; see docs/cuda.md.
  if (name.empty() || name == "auto" || name == "cpu") return Device();
  Device device = {0};
  if (name == "cuda" ||
      (absl::SimpleAtoi(absl::StripPrefix(name, "cuda:"), &device.gpu) && device.is_gpu())) {
    return device;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no device '", text, "'. Use auto, cpu, cuda or cuda:N."));
}

absl::StatusOr<Device> FindDevice(std::string_view text) {
  const absl::StatusOr<Device> device = ParseDevice(text);
  if (!device.ok() || !device->is_gpu()) return device;
  const Accelerators found = SurveyAccelerators();
  if (device->gpu < std::ssize(found.gpus)) return device;
  return absl::FailedPreconditionError(absl::StrCat(
      "device ", device->Name(), " is not available: ",
      found.gpus.empty() ? found.why_none
                         : absl::StrCat("the last GPU is cuda:", found.gpus.size() - 1, "."),
      " device=cpu always works."));
}

}  // namespace libreyolo
