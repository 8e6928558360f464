#include "libreyolo/tasks/detect/row_maxima.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "libreyolo/tasks/detect/row_maxima.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Requires a row of at least one vector: the last vector of a row overlaps the one before it.
template <class D>
bool ScanRows(D d, const float* row, ptrdiff_t row_stride, int columns, std::span<float> maxima) {
  const int lanes = static_cast<int>(hn::Lanes(d));
  auto total = hn::Zero(d);  // Max can lose a NaN, but a sum cannot.
  for (float& maximum : maxima) {
    auto largest = hn::LoadU(d, row + columns - lanes), sum = largest;
    for (int at = 0; at < columns - lanes; at += lanes) {
      const auto values = hn::LoadU(d, row + at);
      largest = hn::Max(largest, values);
      sum = hn::Add(sum, values);
    }
    total = hn::Add(total, sum);
    maximum = hn::ReduceMax(d, largest);
    row += row_stride;
  }
  return hn::AllTrue(d, hn::IsFinite(total));
}

bool ScanAnyRows(const float* rows, ptrdiff_t row_stride, int columns, std::span<float> maxima) {
  const hn::ScalableTag<float> d;
  if (columns >= static_cast<int>(hn::Lanes(d)))
    return ScanRows(d, rows, row_stride, columns, maxima);
  return ScanRows(hn::CappedTag<float, 1>(), rows, row_stride, columns, maxima);
}

}  // namespace
}  // namespace libreyolo::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo {

HWY_EXPORT(ScanAnyRows);

bool RowMaxima(const float* rows, ptrdiff_t row_stride, int columns, std::span<float> maxima) {
  return HWY_DYNAMIC_DISPATCH(ScanAnyRows)(rows, row_stride, columns, maxima);
}

}  // namespace libreyolo
#endif
