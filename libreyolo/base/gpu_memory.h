// The error for a GPU whose memory ran out, which callers tell from other exhaustion.
#ifndef LIBREYOLO_BASE_GPU_MEMORY_H_
#define LIBREYOLO_BASE_GPU_MEMORY_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace libreyolo {

inline constexpr std::string_view kGpuMemoryPayload = "libreyolo/gpu_out_of_memory";

inline absl::Status GpuOutOfMemory() {
  absl::Status status = absl::ResourceExhaustedError(
      "the GPU is out of memory. Use a smaller batch, imgsz or model, or half.");
  status.SetPayload(kGpuMemoryPayload, absl::Cord());
  return status;
}

inline bool IsGpuOutOfMemory(const absl::Status& status) {
  return status.GetPayload(kGpuMemoryPayload).has_value();
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_GPU_MEMORY_H_
