// The names that PyTorch's pickles use for element types.
#ifndef LIBREYOLO_CHECKPOINT_TORCH_TYPES_H_
#define LIBREYOLO_CHECKPOINT_TORCH_TYPES_H_

#include <optional>
#include <string_view>

#include "libreyolo/base/tensor.h"

namespace libreyolo {

inline constexpr std::string_view kUntypedStorage = "torch.storage.UntypedStorage";

// Such as "torch.FloatStorage". Newer types have no class, and use kUntypedStorage.
std::string_view StorageClass(DType dtype);
// An untyped storage holds bytes.
std::optional<DType> DTypeOfStorageClass(std::string_view name);
// For a name such as "torch.float32".
std::optional<DType> DTypeOfConstant(std::string_view name);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_TORCH_TYPES_H_
