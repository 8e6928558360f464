// The torch back end. This header needs no LibTorch.
#ifndef LIBREYOLO_BACKENDS_TORCH_BACKEND_H_
#define LIBREYOLO_BACKENDS_TORCH_BACKEND_H_

#include <memory>

#include "libreyolo/backends/exported.h"

namespace libreyolo::aten {

std::unique_ptr<Executable> MakeExecutable(NetworkSource network);

extern const TorchScript kTorchScript;

}  // namespace libreyolo::aten

#endif  // LIBREYOLO_BACKENDS_TORCH_BACKEND_H_
