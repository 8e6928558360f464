#include "libreyolo/testing/shapes_dataset.h"

#include <random>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {

std::filesystem::path WriteShapesDataset(int images, int objects_in_each) {
  constexpr int kWidth = 96, kHeight = 80;
  constexpr Colour kColours[] = {{255, 0, 0}, {0, 255, 0}, {0, 0, 255}};
  const std::filesystem::path folder = NewTempDir();
  std::mt19937 random(1);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  for (int i = 0; i < images; ++i) {
    Image image({kHeight, kWidth});
    Canvas canvas(image);
    canvas.Fill({60, 60, 60});
    std::string labels;
    for (int object = 0; object < objects_in_each; ++object) {  // Three fit side by side.
      const int id = below(3), width = 16 + below(12), height = 16 + below(30);
      const int left = object % 3 * 32 + below(32 - width), top = below(kHeight - height);
      canvas.FillRect({left, top, left + width, top + height}, kColours[id]);
      absl::StrAppend(&labels, id, " ", (left + width / 2.0) / kWidth, " ",
                      (top + height / 2.0) / kHeight, " ", 1.0 * width / kWidth, " ",
                      1.0 * height / kHeight, "\n");
    }
    ABSL_CHECK_OK(WriteImage(folder / "images" / absl::StrCat(i, ".png"), image));
    ABSL_CHECK_OK(WriteFile(folder / "labels" / absl::StrCat(i, ".txt"), labels));
  }
  ABSL_CHECK_OK(
      WriteFile(folder / "data.yaml", "train: images\nval: images\nnames: [red, green, blue]\n"));
  return folder / "data.yaml";
}

}  // namespace libreyolo
