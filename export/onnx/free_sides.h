// Lets an ONNX file take inputs of many sizes, though a graph is built for one. Comparing the graph
// with the same network at another size shows which sides follow the input.
#ifndef EXPORT_ONNX_FREE_SIDES_H_
#define EXPORT_ONNX_FREE_SIDES_H_

#include "export/onnx/builder.h"

namespace libreyolo::exporting {

// A tensor's shape at each of the two input sizes.
struct ShapePair {
  Shape usual, resized;

  bool varies() const { return usual != resized; }
  // With -1 for each side that differs.
  Shape Declared() const;
};

// Reshapes `x` at any size. At most one free side of `to` may be proportional to none of `from`.
Name FreeReshape(OnnxBuilder& onnx, const Name& x, const ShapePair& from, const ShapePair& to);

// Appends `count` rows and columns of zeros to a map of any size. `zero` is a scalar of its type.
Name AppendZeros(OnnxBuilder& onnx, const Name& x, int count, const Name& zero);

}  // namespace libreyolo::exporting

#endif  // EXPORT_ONNX_FREE_SIDES_H_
