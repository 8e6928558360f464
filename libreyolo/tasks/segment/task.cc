#include "libreyolo/tasks/segment/task.h"

#include <algorithm>
#include <map>
#include <utility>

#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo {
namespace {

DetailMatch MatchAreas(int64_t want, int64_t got, int64_t shared) {
  const int64_t either = want + got - shared;
  const double iou = either == 0 ? 1 : static_cast<double>(shared) / static_cast<double>(either);
  return {iou, {.content = 1 - iou}};
}

std::vector<Field> MaskFields(const Results& results) {
  const auto [height, width] = results.original_size;
  const Tensor planes = Tensor::Zeros(DType::kBool, {std::ssize(results.masks), height, width});
  std::byte* plane = planes.bytes().data();
  for (const Mask& mask : results.masks) {
    ForEachPixel(mask,
                 [&](int x, int y) { plane[int64_t{y} * mask.size.width + x] = std::byte{1}; });
    plane += int64_t{height} * width;
  }
  return {{"masks", planes}};
}

void DrawMasks(const Results& results, Painter& painter) {
  for (size_t i = results.masks.size(); i-- > 0;) {  // The most confident ends up on top.
    const Colour colour = PaletteColour(results.detections[i].class_id);
    ForEachPixel(results.masks[i], [&](int x, int y) { painter.BlendPixel(x, y, colour, 0.45); });
  }
  painter.Boxes();
}

absl::StatusOr<Distance> MaskDistance(const Results& want, const Results& got) {
  return ObjectDistance(want.detections, got.detections, want.original_size,
                        [&](size_t w, size_t g) {
                          return MatchAreas(AreaOf(want.masks[w]), AreaOf(got.masks[g]),
                                            SharedArea(want.masks[w], got.masks[g]));
                        });
}

std::vector<Field> PanopticFields(const Results& results) {
  std::vector<float> rows;
  for (const auto& [id, class_id, confidence, is_thing] : results.segments)
    rows.insert(rows.end(), {static_cast<float>(id), static_cast<float>(class_id),
                             is_thing ? 1.0f : 0.0f, confidence});
  const auto [height, width] = results.segment_map.size;
  return {ArrayField("panoptic", DType::kInt32, {height, width}, results.segment_map.values),
          ArrayField("segments_info", DType::kFloat32, {std::ssize(results.segments), 4}, rows)};
}

// Each segment has a colour of its own, a pale rim, and its name at its middle pixel.
void DrawSegments(const Results& results, Painter& painter) {
  const std::vector<int32_t>& ids = results.segment_map.values;
  const int64_t width = painter.image().width();
  std::map<int, std::vector<int64_t>> pixels;
  painter.Recolour([&](int64_t i, Colour old) {
    if (ids[i] == 0) return old;
    pixels[ids[i]].push_back(i);
    const bool rim =
        (i % width > 0 && ids[i - 1] != ids[i]) || (i >= width && ids[i - width] != ids[i]);
    return rim ? kWhite : Blend(old, PaletteColour(ids[i]), 0.5);
  });
  for (const Segment& segment : results.segments) {
    const std::vector<int64_t>& own = pixels[segment.id];
    if (own.empty()) continue;
    const int64_t row = own[own.size() / 2] / width * width;
    const auto first = std::ranges::lower_bound(own, row);
    const auto last = std::ranges::lower_bound(own, row + width);
    painter.Tag(painter.ClassName(segment.class_id),
                static_cast<int>(first[(last - first) / 2] - row), static_cast<int>(row / width),
                PaletteColour(segment.id));
  }
}

// Segments have no boxes, so their pixels alone decide which belong together.
std::vector<Detection> SegmentsAsObjects(const Results& results) {
  std::vector<Detection> objects;
  for (const Segment& segment : results.segments)
    objects.push_back({{}, segment.confidence, segment.class_id});
  return objects;
}

absl::StatusOr<Distance> PanopticDistance(const Results& want, const Results& got) {
  if (want.segment_map.size != got.segment_map.size) return WholeImageDistance(1);
  std::map<int, int64_t> want_areas, got_areas;
  std::map<std::pair<int, int>, int64_t> shared_areas;
  for (size_t i = 0; i < want.segment_map.values.size(); ++i) {
    const std::pair<int, int> ids = {want.segment_map.values[i], got.segment_map.values[i]};
    ++want_areas[ids.first];
    ++got_areas[ids.second];
    ++shared_areas[ids];
  }
  return ObjectDistance(
      SegmentsAsObjects(want), SegmentsAsObjects(got), {}, [&](size_t w, size_t g) {
        const Segment& wanted = want.segments[w];
        const Segment& partner = got.segments[g];
        const int64_t shared =
            wanted.is_thing == partner.is_thing ? shared_areas[{wanted.id, partner.id}] : 0;
        return MatchAreas(want_areas[wanted.id], got_areas[partner.id], shared);
      });
}

}  // namespace

const Task kSegmentTask = {TaskId::kSegment,
                           MaskFields,
                           DrawMasks,
                           MaskDistance,
                           "overlap of masks, boxes and scores",
                           0.9};

const Task kPanopticTask = {TaskId::kPanoptic, PanopticFields, DrawSegments, PanopticDistance,
                            "overlap of segments and scores"};

}  // namespace libreyolo
