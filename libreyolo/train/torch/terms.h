// What the losses are made of.
#ifndef LIBREYOLO_TRAIN_TORCH_TERMS_H_
#define LIBREYOLO_TRAIN_TORCH_TERMS_H_

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>

#include <array>
#include <numbers>
#include <string>
#include <vector>

#include "libreyolo/train/torch/losses.h"

namespace libreyolo::train::loss {

using at::Tensor;

template <class T>
Tensor Uploaded(const std::vector<T>& values, const Tensor& like) {
  return at::from_blob(const_cast<T*>(values.data()), {std::ssize(values)},
                       c10::CppTypeToScalarType<T>::value)
      .to(like.device(), std::is_integral_v<T> ? at::kLong : like.scalar_type(), false,
          /*copy=*/true);
}

inline Tensor OnHost(const Tensor& x) { return x.detach().to(at::kCPU, at::kFloat).contiguous(); }

inline void Add(Terms& terms, const std::string& name, const Tensor& term) {
  terms[name] = terms.contains(name) ? terms[name].add(term) : term;
}

// Boxes are rows of two pairs: corners, or a centre and a size.
inline Tensor First(const Tensor& boxes) { return boxes.narrow(-1, 0, 2); }
inline Tensor Second(const Tensor& boxes) { return boxes.narrow(-1, 2, 2); }
inline Tensor Area(const Tensor& sides) { return sides.select(-1, 0).mul(sides.select(-1, 1)); }
inline Tensor Sides(const Tensor& corners) { return Second(corners).sub(First(corners)); }

inline Tensor CornerRows(const Tensor& centred) {
  const Tensor reach = Second(centred).clamp_min(0).div(2);
  return at::cat({First(centred).sub(reach), First(centred).add(reach)}, -1);
}

struct Overlap {
  Overlap(const Tensor& a, const Tensor& b, double tiny = 0)
      : hull(Second(a).maximum(Second(b)).sub(First(a).minimum(First(b)))) {
    const Tensor shared =
        Area(Second(a).minimum(Second(b)).sub(First(a).maximum(First(b))).clamp_min(0));
    both = Area(Sides(a)).add(Area(Sides(b))).sub(shared);
    iou = shared.div(both.add(tiny));
  }

  Tensor Generalized() const { return iou.sub(Area(hull).sub(both).div(Area(hull))); }

  Tensor hull, both, iou;
};

inline Tensor OneMinus(const Tensor& x) { return x.neg().add(1); }

inline Tensor CrossEntropy(const Tensor& logits, const Tensor& targets,
                           const Tensor& weights = {}) {
  return at::binary_cross_entropy_with_logits(logits, targets, weights, {}, at::Reduction::Sum);
}

// The same for each element.
inline Tensor CrossEntropies(const Tensor& logits, const Tensor& targets) {
  return at::binary_cross_entropy_with_logits(logits, targets.expand_as(logits), {}, {},
                                              at::Reduction::None);
}

// The cross-entropy for a target that lies `share` of the way from the bin `left` to the next.
inline Tensor BinCrossEntropy(const Tensor& bins, const Tensor& left, const Tensor& share) {
  const Tensor logs = bins.log_softmax(-1), index = left.to(at::kLong).unsqueeze(-1);
  return logs.gather(-1, index)
      .squeeze(-1)
      .lerp(logs.gather(-1, index.add(1)).squeeze(-1), share)
      .neg();
}

inline Tensor CompleteIou(const Tensor& a, const Tensor& b, double tiny) {
  const Overlap overlap(a, b, tiny);
  const Tensor apart = First(a).add(Second(a)).sub(First(b)).sub(Second(b)).square().sum(1).div(4);
  const auto angle = [&](const Tensor& box) {
    return Sides(box).select(1, 0).div(Sides(box).select(1, 1).add(tiny)).atan();
  };
  const Tensor shape = angle(a).sub(angle(b)).mul(2 / std::numbers::pi).square();
  return overlap.iou.sub(apart.div(overlap.hull.square().sum(1).add(tiny)))
      .sub(shape.mul(shape.div(shape.sub(overlap.iou).add(1).add(tiny)).detach()));
}

inline std::vector<const Target*> PointersTo(const Targets& objects) {
  std::vector<const Target*> pointers;
  for (const Target& one : objects) pointers.push_back(&one);
  return pointers;
}

// [objects, count, 3]: x and y in shares of `unit`, and the confidence.
inline Tensor KeypointsOf(const std::vector<const Target*>& objects, int64_t count, ImageSize unit,
                          const Tensor& like) {
  std::vector<double> numbers;
  for (const Target* one : objects) {
    for (const auto [x, y, confidence] : one->keypoints)
      numbers.insert(numbers.end(), {double{x} / unit.width, double{y} / unit.height, confidence});
  }
  return Uploaded(numbers, like).view({std::ssize(objects), count, 3});
}

// The predictions of a batch that answer for an object, with what each should be.
struct Picks {
  void Add(int64_t row, const Target& object, int class_id, std::array<float, 4> box,
           float quality = 0) {
    rows.push_back(row);
    objects.push_back(&object);
    class_ids.push_back(class_id);
    boxes.insert(boxes.end(), box.begin(), box.end());
    qualities.push_back(quality);
  }

  double count() const { return static_cast<double>(rows.size()); }
  // `all` is [batch, predictions, width].
  Tensor Of(const Tensor& all) const {
    return all.flatten(0, 1).index_select(0, Uploaded(rows, all));
  }
  Tensor Boxes(const Tensor& like) const { return Uploaded(boxes, like).view({-1, 4}); }

  // Zeros like `all`, with `values` in the picked rows, at their classes unless there is one
  // column.
  Tensor Spread(const Tensor& values, const Tensor& all) const {
    const int64_t width = all.size(2);
    const Tensor places =
        Uploaded(rows, all).mul(width).add(Uploaded(class_ids, all), width > 1 ? 1 : 0);
    return all.new_zeros({all.numel()}).index_copy_(0, places, values).view(all.sizes());
  }

  // Ones in the same places.
  Tensor Marks(const Tensor& all) const { return Spread(all.new_ones({std::ssize(rows)}), all); }

  std::vector<const Target*> objects;
  std::vector<int64_t> rows, class_ids;
  std::vector<float> boxes, qualities;
};

}  // namespace libreyolo::train::loss

#endif  // LIBREYOLO_TRAIN_TORCH_TERMS_H_
