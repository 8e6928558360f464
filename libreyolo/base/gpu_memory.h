// The error for a GPU whose memory ran out, which callers tell from other exhaustion.
#ifndef LIBREYOLO_BASE_GPU_MEMORY_H_
#define LIBREYOLO_BASE_GPU_MEMORY_H_

#include "absl/status/status.h"

namespace libreyolo {

inline constexpr char kGpuOutOfMemory[] =
    "the GPU is out of memory. Use a smaller batch, imgsz or model, or half.";

inline bool IsGpuOutOfMemory(const absl::Status& status) {
  return absl::IsResourceExhausted(status) &&
         status.message().find(kGpuOutOfMemory) != status.message().npos;
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_GPU_MEMORY_H_
