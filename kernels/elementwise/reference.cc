#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/common/activation.h"
#include "kernels/elementwise/elementwise.h"

namespace libreyolo::kernels {
namespace {

double Apply(Function function, double a, double b) {
  switch (function) {
    case Function::kCopy:
      break;
    case Function::kExp:
      return std::exp(a);
    case Function::kSqrt:
      return std::sqrt(a);
    case Function::kRelu:
      return ReferenceActivate(Activation::kRelu, a);
    case Function::kSigmoid:
      return ReferenceActivate(Activation::kSigmoid, a);
    case Function::kSilu:
      return ReferenceActivate(Activation::kSilu, a);
    case Function::kGelu:
      return ReferenceActivate(Activation::kGelu, a);
    case Function::kLog:
      return std::log(a);
    case Function::kSin:
      return std::sin(a);
    case Function::kAbs:
      return std::abs(a);
    case Function::kHardSwish:
      return a * std::clamp(a + 3, 0.0, 6.0) / 6;
    case Function::kPRelu:
      return a < 0 ? a * b : a;
    case Function::kMinimum:
      return b < a ? b : a;
    case Function::kMaximum:
      return b > a ? b : a;
    case Function::kAdd:
      return a + b;
    case Function::kSubtract:
      return a - b;
    case Function::kMultiply:
      return a * b;
    case Function::kDivide:
      return a / b;
  }
  return a;
}

void Walk(Function function, std::span<const ElementwiseArgs::Loop> loops, const float* a,
          const float* b, float* out) {
  if (loops.empty()) {
    *out = static_cast<float>(Apply(function, *a, *b));
    return;
  }
  const ElementwiseArgs::Loop& loop = loops.front();
  for (int64_t i = 0; i < loop.count; ++i) {
    Walk(function, loops.subspan(1), a + i * loop.a_step, b + i * loop.b_step,
         out + i * loop.out_step);
  }
}

}  // namespace

void ReferenceElementwise(const ElementwiseArgs& args, ThreadPool&) {
  Walk(args.function, args.loops, args.a, args.b, args.output);
}

}  // namespace libreyolo::kernels
