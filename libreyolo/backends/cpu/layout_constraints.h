// How each kernel needs its operands and its result to lie in memory.
#ifndef LIBREYOLO_BACKENDS_CPU_LAYOUT_CONSTRAINTS_H_
#define LIBREYOLO_BACKENDS_CPU_LAYOUT_CONSTRAINTS_H_

#include <optional>

#include "libreyolo/base/view.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::cpu {

enum class LayoutConstraint {
  kAny,
  kFeatureMap,  // As kernels::FeatureMap.
  kUnitStride,  // Along the last axis.
  kRows,        // The same, and the rows are evenly spaced.
  kDense,       // Row-major.
};

LayoutConstraint ResultConstraint(graph::Op op);
LayoutConstraint OperandConstraint(graph::Op op, size_t operand);

bool Meets(const Layout& layout, LayoutConstraint constraint);
// A dense layout that meets the constraint. Given the choice, four axes are channels last.
Layout LayoutFor(Shape shape, LayoutConstraint constraint);

// The layout as [rows, last axis], if it meets LayoutConstraint::kRows.
std::optional<Layout> AsRows(const Layout& layout);

// A copy as one between feature maps, in which each pixel fills a square of `repeats` a side.
struct MapCopy {
  Layout from, to;
  int repeats = 1;
};
std::optional<MapCopy> AsMapCopy(const Layout& from, const Layout& to);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_LAYOUT_CONSTRAINTS_H_
