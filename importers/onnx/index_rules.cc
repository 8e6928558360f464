// The operators that take or give indices.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "importers/onnx/arithmetic.h"
#include "importers/onnx/movement.h"
#include "importers/onnx/rules.h"
#include "libreyolo/base/view.h"

namespace libreyolo::importer {
namespace {

// For each element of `indices`, its place in `x` if its index along `axis` were 0.
Symbol PlacesAround(const Symbol& x, const Symbol& indices, int axis) {
  Require(indices.rank() == x.rank(), "the data and the indices differ in rank");
  for (int i = 0; i < x.rank(); ++i)
    Require(i == axis || indices.shape[i] <= x.shape[i], "the indices are larger than the data");
  const Shape strides = With(Layout::RowMajor(x.shape).strides, axis, 0);
  return Table(DType::kInt64, indices.shape, [&](int64_t rest) {
    int64_t place = 0;
    for (int i = x.rank() - 1; i >= 0; rest /= indices.shape[i--])
      place += rest % indices.shape[i] * strides[i];
    return static_cast<double>(place);
  });
}

// PyTorch gathers whole rows of [batch, rows, features] with indices that are repeated for each
// feature. Here the rows are copied. The features may be along the second axis instead.
std::optional<Symbol> GatherRepeated(const Symbol& x, const Symbol& indices, int axis) {
  if (x.known() || indices.known() || x.rank() != 3 || indices.rank() != 3 || axis == 0)
    return std::nullopt;
  const graph::Graph& graph = indices.builder->graph;
  const graph::Node* node = &graph[indices.node];
  if (node->op == graph::Op::kReshape) node = &graph[node->inputs[0]];
  if (node->op != graph::Op::kExpand) return std::nullopt;
  const int across = 3 - axis;
  const Symbol once = {indices.type,
                       ShapeForBatch(graph[node->inputs[0]].dims, 1),
                       {},
                       indices.builder,
                       node->inputs[0]};
  const std::optional<Layout> repeated = Layout::RowMajor(once.shape)
                                             .BroadcastTo(ShapeForBatch(node->dims, 1))
                                             .Reshaped(indices.shape);
  const int64_t batch = x.shape[0], length = x.shape[axis], count = indices.shape[axis],
                width = x.shape[across];
  if (!repeated || repeated->strides[across] != 0 || once.size() != batch * count ||
      indices.shape != With(x.shape, axis, count))
    return std::nullopt;
  const Symbol rows =
      Custom("gather", {MoveAxis(x, across, 2), once}, x.type, {batch, count, width},
             [=](auto in, Elements out, ThreadPool& pool) {
               // Only this thread may throw.
               for (int64_t i = 0; i < batch * count; ++i) CheckedIndex(in[1][i], length);
               pool.ParallelFor(batch, [&](int64_t image) {
                 for (int64_t i = image * count; i < (image + 1) * count; ++i) {
                   const int64_t row = image * length + CheckedIndex(in[1][i], length);
                   std::copy_n(in[0].floats() + row * width, width, out.floats() + i * width);
                 }
               });
             });
  return MoveAxis(rows, 2, across);
}

Lowered GatherElements(const Call& call) {
  const Symbol &x = call[0], &indices = call[1];
  const int axis = x.Axis(call.Integer("axis", 0));
  if (std::optional<Symbol> rows = GatherRepeated(x, indices, axis)) return *rows;
  const int64_t length = x.shape[axis], stride = x.Count(axis + 1, x.rank()),
                count = indices.size();
  return Custom("gather", {x, indices, PlacesAround(x, indices, axis)}, x.type, indices.shape,
                [=](auto in, Elements out, ThreadPool&) {
                  for (int64_t i = 0; i < count; ++i) {
                    const auto around = static_cast<int64_t>(in[2][i]);
                    out.Set(i, in[0][around + CheckedIndex(in[1][i], length) * stride]);
                  }
                });
}

// The number of the block that the indices from `first` on choose, along axes of these sides.
int64_t BlockAt(Elements indices, int64_t first, const Shape& sides) {
  int64_t block = 0;
  for (const int64_t side : sides) block = block * side + CheckedIndex(indices[first++], side);
  return block;
}

// How GatherND and ScatterND cut up their data.
struct Blocks {
  Blocks(const Symbol& x, const Symbol& indices, int64_t batch_axes) {
    Require(batch_axes >= 0 && batch_axes < indices.rank() &&
                indices.shape.back() + batch_axes <= x.rank() &&
                std::equal(x.shape.begin(), x.shape.begin() + batch_axes, indices.shape.begin()),
            "the indices do not match the data");
    const int first = static_cast<int>(batch_axes);
    const int end = first + static_cast<int>(indices.shape.back());
    sides.assign(x.shape.begin() + first, x.shape.begin() + end);
    shape.assign(indices.shape.begin(), indices.shape.end() - 1);
    shape.insert(shape.end(), x.shape.begin() + end, x.shape.end());
    size = x.Count(end, x.rank());
    count = indices.Count(0, indices.rank() - 1);
    per_batch = indices.Count(first, indices.rank() - 1);
  }

  // Where the block that is chosen in place `i` starts.
  int64_t Start(Elements indices, int64_t i) const {
    return (i / per_batch * ElementCount(sides) + BlockAt(indices, i * std::ssize(sides), sides)) *
           size;
  }

  Shape sides;  // The lengths of the axes that are indexed.
  Shape shape;  // The shape of all the chosen blocks together.
  int64_t size, count, per_batch;
};

Lowered GatherND(const Call& call) {
  const Blocks blocks(call[0], call[1], call.Integer("batch_dims", 0));
  return Custom("gather", {call[0], call[1]}, call[0].type, blocks.shape,
                [=](auto in, Elements out, ThreadPool&) {
                  for (int64_t i = 0; i < blocks.count; ++i) {
                    const int64_t start = blocks.Start(in[1], i);
                    for (int64_t j = 0; j < blocks.size; ++j)
                      out.Set(i * blocks.size + j, in[0][start + j]);
                  }
                });
}

// How an update meets the element that is there.
double (*CombinationOf(const Call& call))(double, double) {
  const std::string name = call.Text("reduction", "none");
  if (name == "add") return [](double old, double update) { return old + update; };
  if (name == "mul") return [](double old, double update) { return old * update; };
  if (name == "max") return [](double old, double update) { return std::max(old, update); };
  if (name == "min") return [](double old, double update) { return std::min(old, update); };
  Require(name == "none", "there is no reduction ", name);
  return [](double, double update) { return update; };
}

// `inputs` are the data, the indices and the updates. `place_of` says where each update goes.
template <class PlaceOf>
Symbol Scatter(const Call& call, const Symbols& inputs, PlaceOf place_of) {
  const int64_t size = inputs[0].size(), updates = inputs[2].size();
  return Custom("scatter", inputs, inputs[0].type, inputs[0].shape,
                [=, combine = CombinationOf(call)](auto in, Elements out, ThreadPool&) {
                  for (int64_t i = 0; i < size; ++i) out.Set(i, in[0][i]);
                  for (int64_t i = 0; i < updates; ++i) {
                    const int64_t place = place_of(in, i);
                    out.Set(place, combine(out[place], in[2][i]));
                  }
                });
}

Lowered ScatterND(const Call& call) {
  const Blocks blocks(call[0], call[1], 0);
  Require(call[2].shape == blocks.shape, "the updates do not match the indices");
  return Scatter(call, {call[0], call[1], call[2]}, [=](auto in, int64_t i) {
    return blocks.Start(in[1], i / blocks.size) + i % blocks.size;
  });
}

Lowered ScatterElements(const Call& call) {
  const Symbol& x = call[0];
  const int axis = x.Axis(call.Integer("axis", 0));
  Require(call[2].shape == call[1].shape, "the updates do not match the indices");
  const int64_t length = x.shape[axis], stride = x.Count(axis + 1, x.rank());
  return Scatter(call, {x, call[1], call[2], PlacesAround(x, call[1], axis)},
                 [=](auto in, int64_t i) {
                   return static_cast<int64_t>(in[3][i]) + CheckedIndex(in[1][i], length) * stride;
                 });
}

// The `k` best along the last axis, as values and indices. Of equals, the first comes first.
Symbols Best(const Symbol& x, int64_t k, bool largest) {
  const int64_t length = x.shape.back();
  Require(k >= 0 && k <= length, "k is ", k, ", but the axis is ", length, " long");
  const Shape shape = With(x.shape, x.rank() - 1, k);
  if (ElementCount(shape) == 0) return {Zeros(x.type, shape), Zeros(DType::kInt64, shape)};
  if (length > kMaxExactInteger) Unsupported("an axis of over 2^24 elements is not supported");
  const Symbol keys = Cast(x, DType::kFloat32) * (largest ? 1 : -1);
  if (x.known() && !x.is_float()) CheckExact(keys.elements().floats(), keys.size());
  return {Cast(Apply(graph::Op::kTopValues, {keys}, {}, {k}) * (largest ? 1 : -1), x.type),
          Apply(graph::Op::kTopIndices, {keys}, {}, {k})};
}

Lowered TopK(const Call& call) {
  const int axis = call[0].Axis(call.Integer("axis", -1));
  Symbols best =
      Best(MoveAxis(call[0], axis, -1), call.has(1) ? call[1].Integer() : call.Integer("k"),
           call.Integer("largest", 1) != 0);
  for (Symbol& part : best) part = MoveAxis(part, -1, axis);
  return best;
}

template <bool kLargest>
Lowered ArgBest(const Call& call) {
  Symbol x = call[0];
  const int axis = x.Axis(call.Integer("axis", 0));
  const int64_t length = x.shape[axis];
  const bool last = call.Integer("select_last_index", 0) != 0;
  if (last) x = Strided(x, axis, length - 1, length, -1);
  Symbol index = Best(MoveAxis(x, axis, -1), 1, kLargest)[1];
  if (last) index = static_cast<double>(length - 1) - index;
  Shape shape = With(x.shape, axis, 1);
  if (call.Integer("keepdims", 1) == 0) shape.erase(shape.begin() + axis);
  return Reshape(index, shape);
}

Lowered NonZero(const Call& call) {
  const Symbol& x = call[0];
  const Elements values = x.elements();
  Shape places;
  for (int64_t i = 0, size = x.size(); i < size; ++i) {
    if (values[i] != 0) places.push_back(i);
  }
  const Shape strides = Layout::RowMajor(x.shape).strides;
  const int64_t count = std::ssize(places);
  return Table(DType::kInt64, {x.rank(), count}, [&](int64_t i) {
    return static_cast<double>(places[i % count] / strides[i / count] % x.shape[i / count]);
  });
}

struct Corners {
  float low[2], high[2];

  float Area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  float Iou(const Corners& other) const {
    float shared = 1;
    for (const int i : {0, 1})
      shared *= std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.f);
    return shared > 0 ? shared / (Area() + other.Area() - shared) : 0;
  }
};

Corners CornersAt(Elements boxes, int64_t box, bool centred) {
  Corners corners;
  for (const int i : {0, 1}) {
    const auto a = static_cast<float>(boxes[4 * box + i]),
               b = static_cast<float>(boxes[4 * box + 2 + i]);
    corners.low[i] = centred ? a - b / 2 : std::min(a, b);
    corners.high[i] = centred ? a + b / 2 : std::max(a, b);
  }
  return corners;
}

Lowered NonMaxSuppression(const Call& call) {
  const Shape& shape = call[1].shape;
  Require(shape.size() == 3 && call[0].shape == Shape{shape[0], shape[2], 4},
          "it takes boxes of [batch, boxes, 4] and scores of [batch, classes, boxes]");
  const Elements boxes = call[0].elements(), scores = call[1].elements();
  const int64_t most = call.has(2) ? call[2].Integer() : 0, count = shape[2];
  const double overlap = call.has(3) ? call[3].Number() : 0;
  const double least = call.has(4) ? call[4].Number() : -INFINITY;
  const bool centred = call.Integer("center_point_box", 0) != 0;
  Shape rows;
  for (int64_t list = 0; list < shape[0] * shape[1] && count > 0; ++list) {
    const int64_t image = list / shape[1];
    Shape order;
    for (int64_t box = 0; box < count; ++box) {
      if (scores[list * count + box] > least) order.push_back(box);
    }
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64_t box) { return scores[list * count + box]; });
    std::vector<Corners> kept;
    for (const int64_t box : order) {
      if (std::ssize(kept) >= most) break;
      const Corners corners = CornersAt(boxes, image * count + box, centred);
      if (std::ranges::any_of(kept, [&](const Corners& k) { return k.Iou(corners) > overlap; }))
        continue;
      kept.push_back(corners);
      rows.insert(rows.end(), {image, list % shape[1], box});
    }
  }
  return Reshape(IntegerList(rows), {std::ssize(rows) / 3, 3});
}

constexpr Rule kIndexRules[] = {
    {"ArgMax", ArgBest<true>},
    {"ArgMin", ArgBest<false>},
    {"Gather",
     [](const Call& call) -> Lowered {
       return Take(call[0], call[0].Axis(call.Integer("axis", 0)), call[1]);
     }},
    {"GatherElements", GatherElements},
    {"GatherND", GatherND},
    {"NonMaxSuppression", NonMaxSuppression},
    {"NonZero", NonZero},
    {"ScatterElements", ScatterElements},
    {"ScatterND", ScatterND},
    {"TopK", TopK},
};

}  // namespace

std::span<const Rule> IndexRules() { return kIndexRules; }

}  // namespace libreyolo::importer
