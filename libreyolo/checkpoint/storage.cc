#include "libreyolo/checkpoint/storage.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/limits.h"

namespace libreyolo {
namespace {

bool IsContiguous(const Shape& shape, const Shape& strides) {
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

bool LiesInside(int64_t elements, int64_t offset, const Shape& shape, const Shape& strides) {
  if (offset < 0 || offset > elements) return false;
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; })) return false;
  if (ElementCount(shape) == 0) return true;
  int64_t room = elements - offset - 1;  // How far past the first element the last may lie.
  for (size_t axis = 0; axis < shape.size() && room >= 0; ++axis) {
    if (shape[axis] > 1 && strides[axis] > room / (shape[axis] - 1)) return false;
    room -= (shape[axis] - 1) * strides[axis];
  }
  return room >= 0;
}

// Copies a strided view in row-major order, and returns the end of what it wrote.
std::byte* Gather(const std::byte* from, std::span<const int64_t> shape,
                  std::span<const int64_t> strides, int64_t element_size, std::byte* to) {
  if (shape.empty()) return std::copy_n(from, element_size, to);
  for (int64_t i = 0; i < shape[0]; ++i) {
    to = Gather(from + i * strides[0] * element_size, shape.subspan(1), strides.subspan(1),
                element_size, to);
  }
  return to;
}

bool NeedsCopy(const Tensor& tensor, const Storage::View& view) {
  return tensor.size() > 0 && !IsContiguous(tensor.shape(), view.strides);
}

bool IsNeeded(const Storage& storage) {
  return std::ranges::any_of(storage.views,
                             [](const Storage::View& view) { return !view.tensor.expired(); });
}

absl::Status CheckBudget(std::span<const Storage> storages, int64_t budget) {
  int64_t left = budget;
  for (const Storage& storage : storages) {
    if (IsNeeded(storage)) left -= storage.bytes;
    for (const Storage::View& view : storage.views) {
      const std::shared_ptr<Tensor> tensor = view.tensor.lock();
      if (tensor && NeedsCopy(*tensor, view)) left -= tensor->size() * ElementSize(tensor->dtype());
      if (left < 0) return OverLimit("bytes of tensors for a file of its size", budget);
    }
  }
  return absl::OkStatus();
}

void Fill(Tensor& tensor, const Storage::View& view, const std::shared_ptr<Tensor>& block) {
  const int64_t element_size = ElementSize(tensor.dtype());
  std::byte* first = block->bytes().data() + view.offset * element_size;
  if (NeedsCopy(tensor, view)) {
    tensor = Tensor::Uninitialized(tensor.dtype(), tensor.shape());
    Gather(first, tensor.shape(), view.strides, element_size, tensor.bytes().data());
  } else {
    tensor = Tensor(tensor.dtype(), tensor.shape(), std::shared_ptr<std::byte>(block, first));
  }
}

}  // namespace

absl::StatusOr<int64_t> CheckedByteCount(DType dtype, const Shape& shape) {
  if (shape.size() > kMaxRank) return OverLimit("dimensions in a tensor", kMaxRank);
  int64_t extent = ElementSize(dtype);  // Ignores empty sides, so that strides cannot overflow.
  for (const int64_t side : shape) {
    if (side < 0) return Malformed(absl::StrCat("a tensor has the shape ", ShapeText(shape)));
    if (side > kMaxTensorBytes / extent) return OverLimit("bytes in a tensor", kMaxTensorBytes);
    extent *= std::max<int64_t>(side, 1);
  }
  return ElementCount(shape) == 0 ? 0 : extent;
}

Shape ContiguousStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

absl::StatusOr<PyValue> AddView(Storage& storage, DType dtype, int64_t offset, Shape shape,
                                Shape strides) {
  LY_RETURN_IF_ERROR(CheckedByteCount(dtype, shape).status());
  const int64_t elements = storage.bytes / ElementSize(dtype);
  if (strides.size() != shape.size() || !LiesInside(elements, offset, shape, strides)) {
    return Malformed(absl::StrCat("a tensor of shape ", ShapeText(shape), " with strides ",
                                  ShapeText(strides), " at offset ", offset,
                                  " lies outside its storage of ", elements, " elements"));
  }
  const auto tensor = std::make_shared<Tensor>(dtype, std::move(shape), nullptr);
  storage.views.push_back({offset, std::move(strides), tensor});
  return PyValue(std::shared_ptr<const Tensor>(tensor));
}

absl::Status DeferStorages(std::span<Storage> storages,
                           const std::shared_ptr<const ByteSource>& file, const PartReader& read,
                           absl::FunctionRef<absl::Status(size_t)> check) {
  constexpr int64_t kLeastBytes = 1 << 18;
  for (size_t index = 0; index < storages.size(); ++index) {
    Storage& storage = storages[index];
    const std::shared_ptr<Tensor> tensor =
        storage.views.size() == 1 ? storage.views[0].tensor.lock() : nullptr;
    if (!tensor || storage.bytes < kLeastBytes || NeedsCopy(*tensor, storage.views[0]) ||
        tensor->size() * ElementSize(tensor->dtype()) != storage.bytes)
      continue;
    LY_RETURN_IF_ERROR(check(index));
    *tensor = Tensor::Deferred(tensor->dtype(), tensor->shape(),
                               [=](int64_t offset, std::span<std::byte> destination) {
                                 const absl::Status was_read = read(index, offset, destination);
                                 absl::Status status = file->CheckUnchanged();
                                 status.Update(was_read);
                                 if (!status.ok()) throw Unreadable(std::string(status.message()));
                               });
    storage.views.clear();
  }
  return absl::OkStatus();
}

absl::Status LoadStorages(std::span<const Storage> storages, int64_t budget,
                          absl::FunctionRef<absl::Status(size_t, std::span<std::byte>)> read) {
  LY_RETURN_IF_ERROR(CheckBudget(storages, budget));
  for (size_t index = 0; index < storages.size(); ++index) {
    const Storage& storage = storages[index];
    if (!IsNeeded(storage)) continue;
    const auto block =
        std::make_shared<Tensor>(Tensor::Uninitialized(DType::kUInt8, {storage.bytes}));
    LY_RETURN_IF_ERROR(read(index, block->bytes()));
    for (const Storage::View& view : storage.views) {
      if (const std::shared_ptr<Tensor> tensor = view.tensor.lock()) Fill(*tensor, view, block);
    }
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
