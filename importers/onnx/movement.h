// Moving the elements of symbols of any type.
#ifndef IMPORTERS_ONNX_MOVEMENT_H_
#define IMPORTERS_ONNX_MOVEMENT_H_

#include <cstdint>
#include <vector>

#include "importers/onnx/symbol.h"

namespace libreyolo::importer {

Symbol Reshape(const Symbol& x, const Shape& shape);
Symbol Permute(const Symbol& x, const graph::Axes& axes);
Symbol MoveAxis(const Symbol& x, int from, int to);
Symbol Expand(const Symbol& x, const Shape& shape);
Symbol Slice(const Symbol& x, int axis, int64_t begin, int64_t end);
// `count` elements along an axis, `step` apart. The step may be negative.
Symbol Strided(const Symbol& x, int axis, int64_t begin, int64_t count, int64_t step);
Symbol Concat(const Symbols& parts, int axis);
// A negative amount cuts instead.
Symbol Pad(const Symbol& x, int axis, int64_t before, int64_t after, const Symbol& value);
// ONNX's Gather.
Symbol Take(const Symbol& x, int axis, const Symbol& indices);

// The shape that both broadcast to.
Shape Broadcast(const Shape& a, const Shape& b);
Shape With(Shape shape, int axis, int64_t side);
// Counts a negative `index` from the end, and refuses one that is outside.
int64_t CheckedIndex(double index, int64_t length);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_MOVEMENT_H_
