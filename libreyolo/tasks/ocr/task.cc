#include "libreyolo/tasks/ocr/task.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace {

std::vector<Field> TextFields(const Results& results) {
  std::vector<Corners> corners;
  std::vector<float> scores;
  Field texts = {.name = "ocr_texts", .is_text = true};
  for (const TextLine& line : results.text_lines) {
    corners.push_back(line.corners);
    scores.insert(scores.end(), {line.confidence, line.region_confidence});
    texts.texts.push_back(line.text);
  }
  const int64_t count = std::ssize(corners);
  return {ArrayField("ocr", DType::kFloat64, {count, 4, 2}, corners),
          ArrayField("ocr_scores", DType::kFloat32, {count, 2}, scores), texts};
}

void DrawTextLines(const Results& results, Painter& painter) {
  for (const TextLine& line : results.text_lines)
    painter.Outline(line.corners, FontCovers(line.text) ? line.text : "", PaletteColour(0));
}

std::vector<Detection> LinesAsObjects(const Results& results) {
  std::vector<Detection> objects;
  for (const TextLine& line : results.text_lines)
    objects.push_back({BoundsOf(line.corners), line.region_confidence});
  return objects;
}

DetailMatch MatchLines(const TextLine& want, const TextLine& got) {
  double shift = 0;
  for (size_t i = 0; i < want.corners.size(); ++i)
    shift = std::max(shift, std::hypot(want.corners[i].x - got.corners[i].x,
                                       want.corners[i].y - got.corners[i].y));
  const double same_text = want.text == got.text ? 1 : 0;
  return {same_text, {shift, std::abs(want.confidence - got.confidence), 1 - same_text}};
}

absl::StatusOr<Distance> TextDistance(const Results& want, const Results& got) {
  return ObjectDistance(
      LinesAsObjects(want), LinesAsObjects(got), want.original_size,
      [&](size_t w, size_t g) { return MatchLines(want.text_lines[w], got.text_lines[g]); });
}

}  // namespace

const Task kOcrTask = {TaskId::kOcr, TextFields, DrawTextLines, TextDistance,
                       "overlap of lines with the same text"};

}  // namespace libreyolo
