// Strided windows on float memory.
#ifndef LIBREYOLO_BASE_VIEW_H_
#define LIBREYOLO_BASE_VIEW_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "libreyolo/base/tensor.h"

namespace libreyolo {

// Where each element of an array lies, counted in elements from some base address.
struct Layout {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  static Layout RowMajor(Shape shape);
  // Dense, with the axes nested as `order` lists them, outermost first.
  static Layout Dense(Shape shape, std::span<const int> order);

  int rank() const { return static_cast<int>(shape.size()); }
  // The axes by falling stride.
  std::vector<int> AxisOrder() const;

  Layout Sliced(int axis, int64_t begin, int64_t end) const;
  Layout Permuted(std::span<const int> axes) const;
  // Repeats elements as NumPy's broadcasting does.
  Layout BroadcastTo(const Shape& target) const;
  // Nothing if no strides can express the new shape, so that the elements must be copied.
  std::optional<Layout> Reshaped(const Shape& target) const;

  // True if both put every element in the same place.
  bool Matches(const Layout& other) const;
};

// A layout with its base address. Owns no memory.
struct View {
  float* base = nullptr;
  Layout layout;

  static View Of(const Tensor& tensor) {
    return {tensor.floats().data(), Layout::RowMajor(tensor.shape())};
  }
  float* data() const { return base + layout.offset; }
  int side(int axis) const { return static_cast<int>(layout.shape[axis]); }

  // An element of the first image, by its indices along the further axes.
  template <class... Index>
  float operator()(Index... indices) const {
    int64_t place = 0, axis = 0;
    ((place += indices * layout.strides[++axis]), ...);
    return data()[place];
  }
};

// The elements, row by row.
Tensor CopyOf(const View& view);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_VIEW_H_
