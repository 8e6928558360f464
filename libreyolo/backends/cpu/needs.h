// How each kernel needs its operands and its result to lie in memory.
#ifndef LIBREYOLO_BACKENDS_CPU_NEEDS_H_
#define LIBREYOLO_BACKENDS_CPU_NEEDS_H_

#include <optional>

#include "libreyolo/base/view.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::cpu {

enum class Need {
  kAny,
  kFeatureMap,  // As kernels::FeatureMap.
  kUnitStride,  // Along the last axis.
  kRows,        // The same, and the rows are evenly spaced.
  kDense,       // Row-major.
};

Need ResultNeed(graph::Op op);
Need OperandNeed(graph::Op op, size_t operand);

bool Meets(const Layout& layout, Need need);
// A dense layout that meets the need. Given the choice, four axes are channels last.
Layout LayoutFor(Shape shape, Need need);

// The layout as [rows, last axis], if it meets Need::kRows.
std::optional<Layout> AsRows(const Layout& layout);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_NEEDS_H_
