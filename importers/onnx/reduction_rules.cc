// The operators that sum along axes: reductions, norms and products of matrices.
#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "importers/onnx/arithmetic.h"
#include "importers/onnx/movement.h"
#include "importers/onnx/rules.h"

namespace libreyolo::importer {
namespace {

using graph::Op;

graph::Axes AxesFrom(int first, const Symbol& x) {
  graph::Axes axes(std::max(x.rank() - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

using Reducer = Symbol (*)(const Symbol& x, const graph::Axes& axes);

template <Reduction kReduction>
Symbol Plain(const Symbol& x, const graph::Axes& axes) {
  return Reduce(kReduction, x, axes);
}
Symbol Sum(const Symbol& x, const graph::Axes& axes) { return Reduce(Reduction::kSum, x, axes); }
Symbol SumOfSquares(const Symbol& x, const graph::Axes& axes) { return Sum(x * x, axes); }
Symbol L1(const Symbol& x, const graph::Axes& axes) { return Sum(Elementwise(Op::kAbs, x), axes); }
Symbol L2(const Symbol& x, const graph::Axes& axes) {
  return Elementwise(Op::kSqrt, Sum(x * x, axes));
}
Symbol LogSum(const Symbol& x, const graph::Axes& axes) {
  return Elementwise(Op::kLog, Sum(x, axes));
}
Symbol LogSumExp(const Symbol& x, const graph::Axes& axes) {
  const Symbol largest = AtLeast(Reduce(Reduction::kMax, x, axes), -3e38);
  return LogSum(Elementwise(Op::kExp, x - largest), axes) + largest;
}

template <Reducer kReducer>
Lowered Reducing(const Call& call) {
  const Symbol& x = call[0];
  std::set<int> stated;
  for (const int64_t axis : call.List("axes", 1).value_or(Shape())) stated.insert(x.Axis(axis));
  const graph::Axes axes = stated.empty() && call.Integer("noop_with_empty_axes", 0) == 0
                               ? AxesFrom(0, x)
                               : graph::Axes(stated.begin(), stated.end());
  const Symbol reduced = kReducer(x, axes);
  if (call.Integer("keepdims", 1) != 0) return reduced;
  Shape shape = reduced.shape;
  for (const int axis : axes) shape[axis] = -1;
  std::erase(shape, -1);
  return Reshape(reduced, shape);
}

template <Reduction kReduction>
Lowered GlobalPool(const Call& call) {
  return Reduce(kReduction, call[0], AxesFrom(2, call[0]));
}

// All the axes from `axis` on become the last.
Symbol AsRows(const Symbol& x, int axis) {
  Shape shape(x.shape.begin(), x.shape.begin() + axis);
  shape.push_back(x.Count(axis, x.rank()));
  return Reshape(x, shape);
}

template <bool kLogarithm>
Lowered Softmax(const Call& call) {
  const Symbol& x = call.Floats(0);
  if (x.size() == 0) return x;
  const bool one_axis = call.opset() >= 13;
  const int axis = x.Axis(call.Integer("axis", one_axis ? -1 : 1));
  Symbol rows = one_axis ? MoveAxis(x, axis, -1) : AsRows(x, axis);
  if (kLogarithm) {
    const graph::Axes last = {rows.rank() - 1};
    rows = rows - Reduce(Reduction::kMax, rows, last);
    rows = rows - LogSum(Elementwise(Op::kExp, rows), last);
  } else {
    rows = Apply(Op::kSoftmax, {rows});
  }
  return one_axis ? MoveAxis(rows, -1, axis) : Reshape(rows, x.shape);
}

Lowered CumSum(const Call& call) {
  const Symbol& x = call[0];
  const int axis = x.Axis(call[1].Integer());
  const bool exclusive = call.Integer("exclusive", 0), reverse = call.Integer("reverse", 0);
  const int64_t length = x.shape[axis], inner = x.Count(axis + 1, x.rank()),
                outer = x.Count(0, axis);
  return Custom("cumsum", {x}, x.type, x.shape, [=](auto in, Elements out, ThreadPool&) {
    for (int64_t line = 0; line < outer * inner; ++line) {
      double sum = 0;
      for (int64_t i = 0; i < length; ++i) {
        const int64_t at =
            (line / inner * length + (reverse ? length - 1 - i : i)) * inner + line % inner;
        out.Set(at, exclusive ? sum : sum + in[0][at]);
        sum += in[0][at];
      }
    }
  });
}

// Gives the last axis a mean of 0 and a variance of 1. A later pass takes in the weights.
Symbol Normalized(const Symbol& rows, const Call& call) {
  const Shape vector = {rows.shape.back()};
  return Apply(Op::kLayerNorm, {rows, Expand(Scalar(1), vector), Zeros(DType::kFloat32, vector)},
               graph::NormOptions{static_cast<float>(call.Number("epsilon", 1e-5))});
}

Lowered LayerNormalization(const Call& call) {
  const Symbol& x = call.Floats(0);
  const int axis = x.Axis(call.Integer("axis", -1));
  Symbol y = Reshape(Normalized(AsRows(x, axis), call), x.shape) * call[1];
  if (call.has(2)) y = y + call[2];
  if (call.outputs() < 2) return y;
  const Symbol mean = Reduce(Reduction::kMean, x, AxesFrom(axis, x)), centred = x - mean;
  const Symbol variance = Reduce(Reduction::kMean, centred * centred, AxesFrom(axis, x));
  return Symbols{y, mean, 1 / Elementwise(Op::kSqrt, variance + call.Number("epsilon", 1e-5))};
}

Lowered RmsNormalization(const Call& call) {
  const Symbol& x = call.Floats(0);
  const Symbol rows = AsRows(x, x.Axis(call.Integer("axis", -1)));
  const graph::NormOptions options = {static_cast<float>(call.Number("epsilon", 1e-5))};
  return Reshape(Apply(Op::kRmsNorm, {rows, Expand(Scalar(1), {rows.shape.back()})}, options),
                 x.shape) *
         call[1];
}

// A number for each channel, in a shape that broadcasts to `x`.
Symbol ByChannel(const Symbol& numbers, const Symbol& x) {
  Require(x.rank() >= 2, "its input needs an axis of channels");
  return Reshape(Cast(numbers, x.type), With(Shape(x.rank() - 1, 1), 0, x.shape[1]));
}

Lowered BatchNormalization(const Call& call) {
  if (call.Integer("training_mode", 0) != 0 || call.outputs() > 1)
    Unsupported("training is not supported");
  const Symbol& x = call.Floats(0);
  const auto vector = [&](int i) { return ByChannel(call[i], x); };
  const Symbol scale = vector(1) / Elementwise(Op::kSqrt, vector(4) + call.Number("epsilon", 1e-5));
  return x * scale + (vector(2) - vector(3) * scale);
}

Lowered GroupNormalization(const Call& call) {
  const Symbol& x = call.Floats(0);
  const int64_t channels = x.shape[x.Axis(1)], groups = call.Integer("num_groups", channels);
  Require(groups > 0 && channels % groups == 0, "the groups do not divide the channels");
  // Before opset 21 there is one number for each group.
  const auto vector = [&](int i) {
    if (call[i].size() != groups) return ByChannel(call[i], x);
    return ByChannel(Expand(Reshape(call[i], {groups, 1}), {groups, channels / groups}), x);
  };
  const Symbol rows = Reshape(x, {x.shape[0], groups, x.Count(1, x.rank()) / groups});
  return Reshape(Normalized(rows, call), x.shape) * vector(1) + vector(2);
}

Lowered Gemm(const Call& call) {
  Require(call[0].rank() == 2 && call[1].rank() == 2, "it takes two matrices");
  const auto operand = [&](int i, std::string_view attribute) {
    return call.Integer(attribute, 0) != 0 ? Permute(call[i], {1, 0}) : call[i];
  };
  const Symbol product =
      MatMul(operand(0, "transA"), operand(1, "transB")) * call.Number("alpha", 1);
  return call.has(2) ? product + call[2] * call.Number("beta", 1) : product;
}

// An operand of Einsum, with a letter for each axis.
struct Term {
  Symbol x;
  std::string letters;

  // Sums over the axes that are not among `wanted`, and puts the others in its order. A letter that
  // this term lacks becomes an axis of 1.
  Symbol Arranged(std::string_view wanted) const {
    graph::Axes summed, order;
    Shape shape;
    for (const char letter : wanted) {
      const size_t axis = letters.find(letter);
      shape.push_back(axis == std::string::npos ? 1 : x.shape[axis]);
      if (axis != std::string::npos) order.push_back(static_cast<int>(axis));
    }
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (wanted.find(letters[axis]) == wanted.npos) summed.push_back(axis);
    }
    order.insert(order.end(), summed.begin(), summed.end());
    return Reshape(Permute(Sum(x, summed), order), shape);
  }
};

// One product of matrices: `batch` letters are in both terms and the result, and `inner` ones in
// both terms alone.
Term Contracted(const Term& a, const Term& b, std::string_view wanted) {
  const auto has = [](std::string_view text, char letter) {
    return text.find(letter) != text.npos;
  };
  std::string batch, rows, inner, columns;
  for (const char letter : a.letters) {
    if (has(b.letters, letter)) {
      (has(wanted, letter) ? batch : inner) += letter;
    } else if (has(wanted, letter)) {
      rows += letter;
    }
  }
  for (const char letter : b.letters) {
    if (!has(a.letters, letter) && has(wanted, letter)) columns += letter;
  }
  const int first = static_cast<int>(batch.size());
  const auto matrices = [&](const Symbol& x, size_t leading) {
    const int middle = first + static_cast<int>(leading);
    Shape shape(x.shape.begin(), x.shape.begin() + first);
    shape.insert(shape.end(), {x.Count(first, middle), x.Count(middle, x.rank())});
    return Reshape(x, shape);
  };
  const Symbol left = a.Arranged(batch + rows + inner), right = b.Arranged(batch + inner + columns);
  const Symbol product = MatMul(matrices(left, rows.size()), matrices(right, inner.size()));
  Shape shape(product.shape.begin(), product.shape.end() - 2);
  shape.insert(shape.end(), left.shape.begin() + first, left.shape.end() - std::ssize(inner));
  shape.insert(shape.end(), right.shape.end() - std::ssize(columns), right.shape.end());
  return {Reshape(product, shape), batch + rows + columns};
}

Lowered Einsum(const Call& call) {
  std::string equation = call.Text("equation");
  std::erase(equation, ' ');
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> names = absl::StrSplit(sides[0], ',');
  Require(std::ssize(names) == call.count(), "the equation does not match the inputs");
  const auto plain = [](const std::string& letters) {
    return std::ranges::all_of(letters, absl::ascii_isalpha) &&
           std::set(letters.begin(), letters.end()).size() == letters.size();
  };
  if (sides.size() != 2 || names.size() > 2 || !std::ranges::all_of(names, plain) ||
      !plain(sides[1]))
    Unsupported("the equation \"", equation, "\" is not supported");
  std::vector<Term> terms;
  for (int i = 0; i < call.count(); ++i) {
    Require(std::ssize(names[i]) == call[i].rank(), "the equation does not match the inputs");
    terms.push_back({call[i], names[i]});
  }
  return (terms.size() == 1 ? terms[0] : Contracted(terms[0], terms[1], sides[1]))
      .Arranged(sides[1]);
}

constexpr Rule kReductionRules[] = {
    {"BatchNormalization", BatchNormalization},
    {"CumSum", CumSum},
    {"Einsum", Einsum},
    {"Gemm", Gemm},
    {"GlobalAveragePool", GlobalPool<Reduction::kMean>},
    {"GlobalMaxPool", GlobalPool<Reduction::kMax>},
    {"GroupNormalization", GroupNormalization},
    {"InstanceNormalization", GroupNormalization},
    {"LayerNormalization", LayerNormalization},
    {"LogSoftmax", Softmax<true>},
    {"MatMul", [](const Call& call) -> Lowered { return MatMul(call[0], call[1]); }},
    {"RMSNormalization", RmsNormalization},
    {"ReduceL1", Reducing<L1>},
    {"ReduceL2", Reducing<L2>},
    {"ReduceLogSum", Reducing<LogSum>},
    {"ReduceLogSumExp", Reducing<LogSumExp>},
    {"ReduceMax", Reducing<Plain<Reduction::kMax>>},
    {"ReduceMean", Reducing<Plain<Reduction::kMean>>},
    {"ReduceMin", Reducing<Plain<Reduction::kMin>>},
    {"ReduceProd", Reducing<Plain<Reduction::kProduct>>},
    {"ReduceSum", Reducing<Sum>},
    {"ReduceSumSquare", Reducing<SumOfSquares>},
    {"Softmax", Softmax<false>},
};

}  // namespace

std::span<const Rule> ReductionRules() { return kReductionRules; }

}  // namespace libreyolo::importer
