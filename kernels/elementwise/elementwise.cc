#include "kernels/elementwise/elementwise.h"

#include <algorithm>

namespace libreyolo::kernels {

ElementwiseArgs::ElementwiseArgs(Function function, const View& a, const View& b,
                                 const View& output)
    : function(function), a(a.data()), b(b.data()), output(output.data()) {
  const Layout& out = output.layout;
  const Layout left = a.layout.BroadcastTo(out.shape), right = b.layout.BroadcastTo(out.shape);
  for (const int axis : out.AxisOrder()) {
    Loop loop = {out.shape[axis], left.strides[axis], right.strides[axis], out.strides[axis]};
    if (loop.count == 1) continue;
    if (!loops.empty() && loops.back().a_step == loop.count * loop.a_step &&
        loops.back().b_step == loop.count * loop.b_step &&
        loops.back().out_step == loop.count * loop.out_step) {
      loop.count *= loops.back().count;
      loops.pop_back();
    }
    loops.push_back(loop);
  }
  if (loops.empty()) loops.push_back({1, 1, 1, 1});

  // A strided loop beats entering a contiguous one for a handful of elements.
  constexpr int64_t kShort = 8;
  const auto inner =
      std::find_if(loops.rbegin(), loops.rend(), [](const Loop& l) { return l.count >= kShort; });
  if (inner != loops.rend()) std::rotate(loops.rbegin(), inner, inner + 1);
}

}  // namespace libreyolo::kernels
