// Where a network runs: the CPU, or one of the GPUs that a CUDA build finds.
#ifndef LIBREYOLO_BACKENDS_DEVICES_H_
#define LIBREYOLO_BACKENDS_DEVICES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace libreyolo {

struct Device {
  int gpu = -1;  // Its index; negative for the CPU.

  bool is_gpu() const { return gpu >= 0; }
  // "cpu" or "cuda:0".
  std::string Name() const;
};

struct Gpu {
  std::string name;
  int64_t memory_bytes = 0;
  int capability = 0;  // 89 for 8.9.
};

// What this program was built with, and what it finds on this machine.
struct Accelerators {
  std::string torch, cuda, cudnn;  // Versions; empty for what is not linked.
  std::vector<Gpu> gpus;
  std::string why_none = "this program was built without CUDA. Build it with --config=cuda.";
};

// Call it before any model is loaded. `survey` runs when a GPU is asked for.
void RegisterAccelerators(Accelerators (*survey)());
Accelerators SurveyAccelerators();

// Reads "auto", "cpu", "cuda", "cuda:N" or "N", in any case. Fails with InvalidArgument.
absl::StatusOr<Device> ParseDevice(std::string_view text);
// Also fails with FailedPrecondition if there is no such GPU.
absl::StatusOr<Device> FindDevice(std::string_view text);

}  // namespace libreyolo

#endif  // LIBREYOLO_BACKENDS_DEVICES_H_
