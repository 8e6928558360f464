#include "libreyolo/testing/shapes_dataset.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/tasks/shapes.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

constexpr int kShapesWidth = 96, kShapesHeight = 80;
constexpr const char* kShapeNames[] = {"red", "green", "blue"};

void Paint(const RotatedBox& box, std::array<uint8_t, 3> colour, Image& image) {
  const float cosine = std::cos(box.angle), sine = std::sin(box.angle);
  for (int y = 0; y < image.height(); ++y) {
    for (int x = 0; x < image.width(); ++x) {
      const float dx = static_cast<float>(x) + 0.5f - box.x,
                  dy = static_cast<float>(y) + 0.5f - box.y;
      if (std::abs(dx * cosine + dy * sine) < box.width / 2 &&
          std::abs(dy * cosine - dx * sine) < box.height / 2)
        std::ranges::copy(colour, image.row(y) + 3 * x);
    }
  }
}

std::string RowOf(int id, const RotatedBox& box, TaskId task) {
  const auto pair = [](double x, double y) {
    return absl::StrCat(" ", x / kShapesWidth, " ", y / kShapesHeight);
  };
  std::string row = absl::StrCat(id);
  if (task == TaskId::kSegment || task == TaskId::kObb) {
    for (const auto [x, y] : CornersOf(box)) row += pair(x, y);
    return row + "\n";
  }
  row += pair(box.x, box.y) + pair(box.width, box.height);
  if (task == TaskId::kPose) {
    const float top = box.y - box.height / 2;
    absl::StrAppend(&row, pair(box.x - box.width / 2, top), " 2", pair(box.x + box.width / 2, top),
                    " 2", pair(box.x, box.y), " 1");
  }
  return row + "\n";
}

}  // namespace

std::filesystem::path WriteShapesDataset(int images, int objects_in_each, TaskId task) {
  const std::filesystem::path folder = NewTempDir();
  std::mt19937 random(1);
  const auto below = [&](int bound) { return static_cast<float>(random() % bound); };
  for (int i = 0; i < images; ++i) {
    Image image({kShapesHeight, kShapesWidth}), map(image.size());
    Canvas(image).Fill({60, 60, 60});
    Canvas(map).Fill({3, 3, 3});
    std::string labels;
    for (int object = 0; object < objects_in_each; ++object) {  // Three fit side by side.
      const auto id = static_cast<uint8_t>(task == TaskId::kClassify ? i % 3 : random() % 3);
      const float width = 16 + below(12), height = 16 + below(30);
      const float left = static_cast<float>(object % 3 * 32) + below(32 - static_cast<int>(width));
      RotatedBox box = {left + width / 2,
                        below(kShapesHeight - static_cast<int>(height)) + height / 2, width,
                        height};
      if (task == TaskId::kObb)
        box = {static_cast<float>(object % 3 * 32 + 16), 16 + below(48), 28, 14, below(6) / 2};
      std::array<uint8_t, 3> colour = {};
      colour[id] = 255;
      Paint(box, colour, image);
      Paint(box, {id, id, id}, map);
      labels += RowOf(id, box, task);
    }

    const std::string name = absl::StrCat(i, ".png");
    if (task == TaskId::kClassify) {
      for (const char* split : {"train", "val"})
        ABSL_CHECK_OK(WriteImage(folder / split / kShapeNames[i % 3] / name, image));
      continue;
    }
    ABSL_CHECK_OK(WriteImage(folder / "images" / name, image));
    ABSL_CHECK_OK(task == TaskId::kSemantic
                      ? WriteImage(folder / "masks" / name, map)
                      : WriteFile(folder / "labels" / absl::StrCat(i, ".txt"), labels));
  }
  if (task == TaskId::kClassify) return folder;
  ABSL_CHECK_OK(WriteFile(
      folder / "data.yaml",
      absl::StrCat("train: images\nval: images\nnames: [red, green, blue",
                   task == TaskId::kSemantic ? ", background]\n" : "]\n",
                   task == TaskId::kPose ? "kpt_shape: [3, 3]\nflip_idx: [1, 0, 2]\n" : "")));
  return folder / "data.yaml";
}

}  // namespace libreyolo
