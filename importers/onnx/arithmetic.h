// Arithmetic on symbols. All of it broadcasts.
#ifndef IMPORTERS_ONNX_ARITHMETIC_H_
#define IMPORTERS_ONNX_ARITHMETIC_H_

#include <string_view>
#include <vector>

#include "importers/onnx/movement.h"
#include "importers/onnx/symbol.h"

namespace libreyolo::importer {

// Any function of the elements of up to three operands, as doubles. It is slower than the rest.
template <class Function>
Symbol Map(std::string_view kind, const Symbols& inputs, DType type, Function function) {
  Shape shape;
  for (const Symbol& input : inputs) shape = Broadcast(shape, input.shape);
  Symbols operands;
  int64_t steps[3] = {};
  for (const Symbol& input : inputs) {
    steps[operands.size()] = input.size() != 1;
    operands.push_back(input.size() == 1 ? input : Expand(input, shape));
  }
  const int64_t count = ElementCount(shape);
  return Custom(kind, operands, type, shape, [=](auto in, Elements out, ThreadPool&) {
    const Elements a = in[0], b = in[in.size() > 1], c = in[in.size() > 2 ? 2 : 0];
    for (int64_t i = 0; i < count; ++i)
      out.Set(i, function(a[i * steps[0]], b[i * steps[1]], c[i * steps[2]]));
  });
}

// One of the engine's elementwise operators.
Symbol Elementwise(graph::Op op, const Symbol& x);
Symbol Elementwise(graph::Op op, Symbol a, Symbol b);

Symbol Cast(const Symbol& x, DType type);

// A number takes the type of the other operand.
#define LY_OPERATOR(sign, op)                                                                 \
  inline Symbol operator sign(const Symbol& a, const Symbol& b) {                             \
    return Elementwise(graph::Op::op, a, b);                                                  \
  }                                                                                           \
  inline Symbol operator sign(const Symbol& a, double b) { return a sign Scalar(b, a.type); } \
  inline Symbol operator sign(double a, const Symbol& b) { return Scalar(a, b.type) sign b; }
LY_OPERATOR(+, kAdd)
LY_OPERATOR(-, kSubtract)
LY_OPERATOR(*, kMultiply)
LY_OPERATOR(/, kDivide)
#undef LY_OPERATOR

Symbol AtLeast(const Symbol& x, double low);
Symbol AtMost(const Symbol& x, double high);
Symbol Tanh(const Symbol& x);
Symbol HardSigmoid(const Symbol& x, double slope, double offset);

enum class Reduction { kSum, kMean, kMax, kMin, kProduct };
// The axes are distinct and rising, and stay in the result with a side of 1.
Symbol Reduce(Reduction reduction, const Symbol& x, const graph::Axes& axes);

// NumPy's matmul.
Symbol MatMul(const Symbol& a, const Symbol& b);

// The input of a layer with these weights, which computes in integers if both have been rounded to
// 8 bits. `shape` is the one that the layer takes.
Symbol LayerInput(const Symbol& x, const Shape& shape, const Symbol& weights);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_ARITHMETIC_H_
