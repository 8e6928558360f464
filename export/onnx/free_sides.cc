#include "export/onnx/free_sides.h"

#include <numeric>
#include <vector>

namespace libreyolo::exporting {

Shape ShapePair::Declared() const {
  Shape declared = usual;
  for (size_t axis = 0; axis < usual.size(); ++axis) {
    if (usual[axis] != resized[axis]) declared[axis] = -1;
  }
  return declared;
}

Name FreeReshape(OnnxBuilder& onnx, const Name& x, const ShapePair& from, const ShapePair& to) {
  const Name shape = onnx.Node("Shape", {x});
  const auto side_of = [&](size_t axis) {
    const int64_t usual = to.usual[axis], resized = to.resized[axis];
    if (usual == resized) return onnx.Ints({usual});
    for (int64_t source = 0; source < std::ssize(from.usual); ++source) {
      if (from.usual[source] * resized != from.resized[source] * usual) continue;
      const int64_t common = std::gcd(usual, from.usual[source]);
      const Name scaled =
          onnx.Node("Mul", {onnx.Slice(shape, 0, source, source + 1), onnx.Ints({usual / common})});
      return onnx.Node("Div", {scaled, onnx.Ints({from.usual[source] / common})});
    }
    return onnx.Ints({-1});
  };
  std::vector<Name> sides(to.usual.size());
  for (size_t axis = 0; axis < sides.size(); ++axis) sides[axis] = side_of(axis);
  return onnx.Node("Reshape", {x, onnx.Concat(sides, 0)});
}

// ONNX Runtime would merge a Pad into a pool that follows, and so lose its zeros.
Name AppendZeros(OnnxBuilder& onnx, const Name& x, int count, const Name& zero) {
  Name padded = x;
  for (const int axis : {2, 3}) {
    const Name zeros = onnx.Node("Mul", {onnx.Slice(padded, axis, 0, count), zero});
    padded = onnx.Concat({padded, zeros}, axis);
  }
  return padded;
}

}  // namespace libreyolo::exporting
