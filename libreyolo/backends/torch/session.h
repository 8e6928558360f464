// A Session around any function of ATen tensors.
#ifndef LIBREYOLO_BACKENDS_TORCH_SESSION_H_
#define LIBREYOLO_BACKENDS_TORCH_SESSION_H_

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "libreyolo/backends/backend.h"

namespace libreyolo::aten {

using Forward = std::function<std::vector<at::Tensor>(const at::Tensor& images)>;

// In the layout that Session::inputs promises.
at::Tensor EmptyInput(const Shape& shape, at::TensorOptions options);

// Turns what `work` throws into a Status, which is ResourceExhausted if memory ran out.
absl::Status Guarded(absl::FunctionRef<absl::Status()> work);

// Requires a tensor of floats.
TensorView ViewOf(const at::Tensor& tensor);

// A session that calls `forward` without gradients. What that throws becomes a Status.
absl::StatusOr<std::unique_ptr<Session>> NewForwardSession(Forward forward, const Shape& input,
                                                           int threads);

}  // namespace libreyolo::aten

#endif  // LIBREYOLO_BACKENDS_TORCH_SESSION_H_
