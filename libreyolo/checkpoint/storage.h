// The blocks of bytes in a checkpoint, and the tensors that are views of them.
#ifndef LIBREYOLO_CHECKPOINT_STORAGE_H_
#define LIBREYOLO_CHECKPOINT_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <functional>
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/io/byte_source.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct Storage {
  struct View {
    int64_t offset = 0;  // In elements, like the strides.
    Shape strides;
    // Has its type and shape from the start. Expires if the checkpoint's value does not keep it.
    std::weak_ptr<Tensor> tensor;
  };

  std::string key;
  DType dtype = DType::kUInt8;
  int64_t bytes = 0;
  std::vector<View> views;
};

// Returns the size of a contiguous tensor. Refuses a bad rank, a negative side and a huge size.
absl::StatusOr<int64_t> CheckedByteCount(DType dtype, const Shape& shape);

Shape ContiguousStrides(const Shape& shape);

// Checks that the view lies inside `storage`, and returns a tensor that LoadStorages fills in.
absl::StatusOr<PyValue> AddView(Storage& storage, DType dtype, int64_t offset, Shape shape,
                                Shape strides);

// Gives each storage that is one large tensor a deferred one, which calls `read` with the storage's
// index and an offset, once that index has passed `check`. LoadStorages then passes over it.
using PartReader = std::function<absl::Status(size_t, int64_t, std::span<std::byte>)>;
absl::Status DeferStorages(std::span<Storage> storages,
                           const std::shared_ptr<const ByteSource>& file, const PartReader& read,
                           absl::FunctionRef<absl::Status(size_t)> check);

// Fills in the tensors, calling `read` with the index of each storage that is needed. Contiguous
// views share their storage; others are copied. Refuses to allocate more than `budget` bytes.
absl::Status LoadStorages(std::span<const Storage> storages, int64_t budget,
                          absl::FunctionRef<absl::Status(size_t, std::span<std::byte>)> read);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_STORAGE_H_
