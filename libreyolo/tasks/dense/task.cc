#include "libreyolo/tasks/dense/task.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

namespace libreyolo {
namespace {

template <class Value>
std::vector<Field> MapField(std::string_view name, DType dtype, const PixelMap<Value>& map) {
  Shape shape = {map.size.height, map.size.width};
  if (map.channels > 1) shape.push_back(map.channels);
  return {ArrayField(name, dtype, shape, map.values)};
}

template <class Value>
bool IsConstant(const std::vector<Value>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

// `least_spread` keeps rounding errors in a nearly flat map from looking large.
absl::StatusOr<Distance> MapDistance(const std::vector<float>& want, const std::vector<float>& got,
                                     double least_spread) {
  if (IsConstant(want)) return NothingToCompare();
  return WholeImageDistance(RelativeError(want, got, least_spread));
}

std::vector<Field> ClassMapFields(const Results& results) {
  return MapField("semantic_mask", DType::kInt32, results.class_map);
}

void DrawClassMap(const Results& results, Painter& painter) {
  const std::vector<int32_t>& classes = results.class_map.values;
  std::map<int, int64_t> areas;
  painter.Recolour([&](int64_t i, Colour old) {
    if (classes[i] < 0) return old;  // A label may leave pixels out.
    ++areas[classes[i]];
    return Blend(old, PaletteColour(classes[i]), 0.55);
  });
  int row = 0;
  for (const auto& [id, area] : areas) {
    if (50 * area >= std::ssize(classes))
      painter.Legend(row++, painter.ClassName(id), PaletteColour(id));
  }
}

// The mean IoU, with each class weighted by the square root of its area. A plain mean would let a
// speck decide, and pixel accuracy the background.
absl::StatusOr<Distance> ClassMapDistance(const Results& want, const Results& got) {
  if (IsConstant(want.class_map.values)) return NothingToCompare();
  if (want.class_map.size != got.class_map.size) return WholeImageDistance(1);
  struct Areas {
    double wanted = 0, got = 0, shared = 0;
  };
  std::map<int, Areas> by_class;
  for (size_t i = 0; i < want.class_map.values.size(); ++i) {
    Areas& areas = by_class[want.class_map.values[i]];
    ++areas.wanted;
    if (want.class_map.values[i] == got.class_map.values[i]) ++areas.shared;
    ++by_class[got.class_map.values[i]].got;
  }
  double agreed = 0;
  double total = 0;
  for (const auto& [id, areas] : by_class) {
    const double weight = std::sqrt(areas.wanted);
    agreed += weight * (areas.shared / (areas.wanted + areas.got - areas.shared));
    total += weight;
  }
  return WholeImageDistance(1 - agreed / total);
}

std::vector<Field> DepthFields(const Results& results) {
  return MapField("depth_map", DType::kFloat32, results.map);
}

void DrawDepth(const Results& results, Painter& painter) {
  static constexpr Colour kFarToNear[] = {
      {8, 8, 48}, {90, 20, 120}, {200, 60, 90}, {250, 150, 40}, {252, 250, 190}};
  const std::vector<float>& values = results.map.values;
  const auto range = std::ranges::minmax(values);
  painter.Recolour([&](int64_t i, Colour) {
    const double place = 3.999 * (values[i] - range.min) / std::max(range.max - range.min, 1e-9f);
    const int step = static_cast<int>(place);
    return Blend(kFarToNear[step], kFarToNear[step + 1], place - step);
  });
}

absl::StatusOr<Distance> DepthDistance(const Results& want, const Results& got) {
  return MapDistance(want.map.values, got.map.values, 0);
}

std::vector<Field> NormalFields(const Results& results) {
  return MapField("normal_map", DType::kFloat32, results.map);
}

void DrawNormals(const Results& results, Painter& painter) {
  painter.Recolour([&](int64_t i, Colour) -> Colour {
    const auto byte = [&](int axis) {
      return Blend(kBlack, kWhite, results.map.values[3 * i + axis] / 2 + 0.5).red;
    };
    return {byte(0), byte(1), byte(2)};
  });
}

std::vector<Field> EdgeFields(const Results& results) {
  return MapField("edges", DType::kFloat32, results.map);
}

void DrawEdges(const Results& results, Painter& painter) {
  painter.Recolour([&](int64_t i, Colour) { return Blend(kWhite, kBlack, results.map.values[i]); });
}

std::vector<Field> MatteFields(const Results& results) {
  return MapField("matte", DType::kFloat32, results.map);
}

// Shows the foreground over a chequerboard.
void DrawMatte(const Results& results, Painter& painter) {
  const int width = painter.image().width();
  painter.Recolour([&](int64_t i, Colour old) {
    const bool dark = (i / width / 16 + i % width / 16) % 2;
    return Blend(dark ? Colour{200, 200, 200} : kWhite, old, results.map.values[i]);
  });
}

// For maps whose values are at most 1 in size.
absl::StatusOr<Distance> UnitMapDistance(const Results& want, const Results& got) {
  return MapDistance(want.map.values, got.map.values, 0.02);
}

std::vector<Field> RestoredFields(const Results& results) {
  return MapField("restored", DType::kUInt8, results.restored);
}

void DrawRestored(const Results& results, Painter& painter) {
  const PixelMap<uint8_t>& restored = results.restored;
  painter.image() =
      Image::CopyOf({restored.values.data(), restored.size.width, restored.size.height});
}

absl::StatusOr<Distance> RestoredDistance(const Results& want, const Results& got) {
  return MapDistance({want.restored.values.begin(), want.restored.values.end()},
                     {got.restored.values.begin(), got.restored.values.end()}, 8);
}

}  // namespace

const Task kSemanticTask = {TaskId::kSemantic, ClassMapFields, DrawClassMap, ClassMapDistance,
                            "mean IoU of the classes"};

const Task kDepthTask = {TaskId::kDepth, DepthFields, DrawDepth, DepthDistance,
                         "1 less the relative error"};

const Task kNormalTask = {TaskId::kNormal, NormalFields, DrawNormals, UnitMapDistance,
                          "1 less the relative error"};

const Task kEdgeTask = {TaskId::kEdge, EdgeFields, DrawEdges, UnitMapDistance,
                        "1 less the relative error"};

const Task kMatteTask = {TaskId::kMatte, MatteFields, DrawMatte, UnitMapDistance,
                         "1 less the relative error"};

const Task kRestoreTask = {TaskId::kRestore,
                           RestoredFields,
                           DrawRestored,
                           RestoredDistance,
                           "1 less the relative error",
                           0.97};

}  // namespace libreyolo
