#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/status.h"
#include "libreyolo/eval/reports.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/tasks/detect/draw.h"

namespace libreyolo {
namespace {

constexpr size_t kCurvesNamed = 10, kMatrixClasses = 30, kWorstImages = 8;
constexpr Colour kGrid = {222, 222, 222}, kRight = {30, 170, 70}, kWrong = {225, 40, 40},
                 kMissed = {255, 190, 0};
constexpr int kBackground = -1;

// A detection with the object that it overlaps, whatever their classes. Either may be null.
struct Pair {
  const Detection* detection;
  const Label* label;

  bool right() const { return detection && label && detection->class_id == label->class_id; }
};

std::vector<Pair> PairsOf(const ScoredImage& image, double confidence) {
  std::vector<Pair> pairs;
  std::vector<const Label*> free;
  for (const Label& label : image.labels) {
    if (!label.crowd) free.push_back(&label);
  }
  for (const Detection& detection : image.detections) {
    if (detection.confidence >= confidence) pairs.push_back({&detection, nullptr});
  }
  for (const bool any_class : {false, true}) {
    for (Pair& pair : pairs) {
      const auto overlap = [&](const Label* label) {
        return any_class || label->class_id == pair.detection->class_id
                   ? Overlap(pair.detection->box, *label)
                   : 0;
      };
      const auto best = std::ranges::max_element(free, {}, overlap);
      if (pair.label || best == free.end() || overlap(*best) < 0.5) continue;
      pair.label = *best;
      free.erase(best);
    }
  }
  std::erase_if(pairs, [&](const Pair& pair) {
    return !pair.label && std::ranges::any_of(image.labels, [&](const Label& label) {
      return label.crowd && label.class_id == pair.detection->class_id &&
             Overlap(pair.detection->box, label) >= 0.5;
    });
  });
  for (const Label* label : free) pairs.push_back({nullptr, label});
  return pairs;
}

void Centre(Canvas& canvas, std::string_view text, int x, int y, const TextStyle& style = {}) {
  const ImageSize size = MeasureText(text, style);
  canvas.DrawText(text, x - size.width / 2, y - size.height / 2, style);
}

Image Curves(const DetectionMetrics& metrics) {
  constexpr int kLeft = 70, kTop = 50, kSide = 600;
  Image image({720, 1020});
  Canvas canvas(image);
  canvas.Fill(kWhite);
  const auto at = [](double recall, double precision) {
    return Point{kLeft + recall * kSide, kTop + (1 - precision) * kSide};
  };
  for (int i = 0; i <= 5; ++i) {
    const double value = i / 5.0;
    canvas.DrawLine(at(value, 0), at(value, 1), 1, kGrid);
    canvas.DrawLine(at(0, value), at(1, value), 1, kGrid);
    Centre(canvas, absl::StrFormat("%.1f", value), kLeft + i * kSide / 5, kTop + kSide + 16);
    Centre(canvas, absl::StrFormat("%.1f", value), kLeft - 20, kTop + kSide - i * kSide / 5);
  }
  Centre(canvas, "Precision against recall, at IoU 0.5", kLeft + kSide / 2, 24, {18});
  Centre(canvas, "Recall", kLeft + kSide / 2, kTop + kSide + 44, {16});
  Centre(canvas, "Precision", 18, kTop + kSide / 2, {16, kBlack, true});
  const auto draw = [&](const std::vector<double>& curve, double thickness, Colour colour) {
    for (int i = 1; i < std::ssize(curve); ++i)
      canvas.DrawLine(at((i - 1) / 100.0, curve[i - 1]), at(i / 100.0, curve[i]), thickness,
                      colour);
  };
  const auto name = [&](size_t row, const std::string& text, double ap, Colour colour) {
    const int y = kTop + 26 * static_cast<int>(row);
    canvas.FillRect({kLeft + kSide + 24, y + 6, kLeft + kSide + 48, y + 11}, colour);
    canvas.DrawText(absl::StrFormat("%.3f  %s", ap, text), kLeft + kSide + 56, y, {});
  };
  std::vector<ClassMetrics> classes = metrics.classes;
  std::ranges::stable_sort(classes, std::greater(), &ClassMetrics::objects);
  std::vector<double> mean(101);
  for (size_t i = classes.size(); i-- > 0;) {
    const Colour colour = i < kCurvesNamed ? PaletteColour(static_cast<int64_t>(i)) : kGrid;
    draw(classes[i].precision_by_recall, i < kCurvesNamed ? 1.5 : 1, colour);
    if (i < kCurvesNamed)
      name(i + 1, absl::StrFormat("%s (%d)", classes[i].name, classes[i].objects), classes[i].ap50,
           colour);
    for (size_t step = 0; step < mean.size(); ++step)
      mean[step] += classes[i].precision_by_recall[step] / static_cast<double>(classes.size());
  }
  draw(mean, 4, kBlack);
  name(0, "all classes", std::max(metrics.map50, 0.0), kBlack);
  return image;
}

Image Confusion(const std::vector<std::vector<Pair>>& pairs, std::span<const std::string> names,
                double confidence) {
  std::vector<int64_t> uses(names.size());
  std::map<std::pair<int, int>, int64_t> counts;
  for (const auto& of_image : pairs) {
    for (const auto [detection, label] : of_image) {
      ++counts[{label ? label->class_id : kBackground,
                detection ? detection->class_id : kBackground}];
      ++uses[label ? label->class_id : detection->class_id];
    }
  }
  std::vector<int> shown(names.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::erase_if(shown, [&](int id) { return uses[id] == 0; });
  std::ranges::stable_sort(shown, std::greater(), [&](int id) { return uses[id]; });
  const bool cut = shown.size() > kMatrixClasses;
  if (cut) shown.resize(kMatrixClasses);
  shown.push_back(kBackground);
  std::map<int, int64_t> totals;
  for (const auto& [cell, count] : counts) totals[cell.first] += count;

  constexpr int kMargin = 190, kTop = 50;
  const int cells = static_cast<int>(shown.size()), cell = std::max(34, 480 / cells),
            side = cell * cells;
  Image image({kTop + side + kMargin, kMargin + side + 30});
  Canvas canvas(image);
  canvas.Fill(kWhite);
  for (int row = 0; row < cells; ++row) {
    for (int column = 0; column < cells; ++column) {
      const int64_t count = counts[{shown[row], shown[column]}];
      const double share = static_cast<double>(count) /
                           static_cast<double>(std::max<int64_t>(totals[shown[row]], 1));
      const auto towards = [&](int dark) {
        return static_cast<uint8_t>(255 + (dark - 255) * share);
      };
      const Colour colour = {towards(10), towards(60), towards(150)};
      const Rect rect = {kMargin + column * cell, kTop + row * cell, kMargin + (column + 1) * cell,
                         kTop + (row + 1) * cell};
      canvas.FillRect(rect, colour);
      canvas.StrokeRect(rect, 1, kGrid);
      if (count > 0)
        Centre(canvas, absl::StrCat(count), rect.left + cell / 2, rect.top + cell / 2,
               {cell > 50 ? 16 : 11, InkOn(colour)});
    }
    const std::string name = shown[row] == kBackground ? "(nothing)" : names[shown[row]];
    const int length = MeasureText(name, {}).width, middle = row * cell + cell / 2;
    Centre(canvas, name, kMargin - 8 - length / 2, kTop + middle);
    Centre(canvas, name, kMargin + middle, kTop + side + 8 + length / 2, {14, kBlack, true});
  }
  Centre(canvas,
         absl::StrFormat("Confusion at confidence %.3f and IoU 0.5%s", confidence,
                         cut ? ", commonest classes" : ""),
         kMargin + side / 2, 24, {18});
  Centre(canvas, "Labelled", 18, kTop + side / 2, {16, kBlack, true});
  Centre(canvas, "Detected", kMargin + side / 2, kTop + side + kMargin - 20, {16});
  return image;
}

void DrawMistakes(const std::vector<Pair>& pairs, std::span<const std::string> names,
                  Image& image) {
  std::vector<LabelledBox> boxes;
  for (const Pair& pair : pairs) {
    if (pair.right()) {
      boxes.push_back({pair.detection->box, "", kRight});
    } else if (pair.detection) {
      boxes.push_back({pair.detection->box,
                       absl::StrCat(pair.label ? "not " : "extra ", names[pair.detection->class_id],
                                    pair.label ? " but " + names[pair.label->class_id] : ""),
                       kWrong});
    } else {
      const Label& label = *pair.label;
      const auto pixel = [](double value) {
        return static_cast<float>(std::clamp(value, -1e6, 1e6));
      };
      boxes.push_back({{pixel(label.x), pixel(label.y), pixel(label.x + label.width),
                        pixel(label.y + label.height)},
                       "missed " + names[label.class_id],
                       kMissed});
    }
  }
  DrawBoxes(boxes, image);
}

}  // namespace

absl::Status WritePlots(const std::filesystem::path& folder, std::span<const ScoredImage> images,
                        std::span<const std::string> names, const DetectionMetrics& metrics) {
  const double confidence = metrics.best.f1 > 0 ? metrics.best.confidence : 0.25;
  std::vector<std::vector<Pair>> pairs;
  std::vector<std::pair<int64_t, size_t>> mistakes;
  for (const ScoredImage& image : images) {
    pairs.push_back(PairsOf(image, confidence));
    const int64_t count = std::ranges::count(pairs.back(), false, &Pair::right);
    if (count > 0) mistakes.emplace_back(-count, pairs.size() - 1);
  }
  LY_RETURN_IF_ERROR(WriteImage(folder / "pr_curves.png", Curves(metrics)));
  LY_RETURN_IF_ERROR(
      WriteImage(folder / "confusion_matrix.png", Confusion(pairs, names, confidence)));
  std::ranges::sort(mistakes);
  for (size_t rank = 0; rank < std::min(kWorstImages, mistakes.size()); ++rank) {
    const std::filesystem::path path = images[mistakes[rank].second].sample->path;
    LY_ASSIGN_OR_RETURN(Image image, ReadImage(path));
    DrawMistakes(pairs[mistakes[rank].second], names, image);
    LY_RETURN_IF_ERROR(WriteImage(
        folder / "worst" / absl::StrCat(rank + 1, "_", SafeFileName(path.stem().string()), ".jpg"),
        image));
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
