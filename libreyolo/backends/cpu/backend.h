// The back end "cpu": a fused plan on our own kernels.
#ifndef LIBREYOLO_BACKENDS_CPU_BACKEND_H_
#define LIBREYOLO_BACKENDS_CPU_BACKEND_H_

#include <memory>

#include "libreyolo/backends/backend.h"

namespace libreyolo::cpu {

// All its sessions share the packed weights, until the kernel registry changes.
std::unique_ptr<Executable> MakeExecutable(NetworkSource network);

// For NetworkSource::shared_layers.
std::shared_ptr<PackedLayers> NewPackedLayers();

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_BACKEND_H_
