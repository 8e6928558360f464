// Compares decoding and preprocessing with Python's, bit for bit.
#include <filesystem>
#include <string>
#include <vector>

#include "libreyolo/base/files.h"
#include "libreyolo/image/image.h"
#include "libreyolo/image/preprocess.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

// Returns the images that the script wrote.
std::vector<fs::path> WriteCases(const std::string& kind, const fs::path& more_images = {}) {
  const fs::path folder = NewTempDir();
  std::vector<std::string> command = {OraclePython(), "-I", "libreyolo/image/oracle_cases.py", kind,
                                      folder};
  if (!more_images.empty()) command.push_back(more_images);
  const ProcessResult python = RunProcess(command);
  EXPECT_EQ(python.exit_code, 0) << python.err;
  std::vector<fs::path> images;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() != ".rgb" && path.extension() != ".f32") images.push_back(path);
  }
  EXPECT_GT(images.size(), 40u);
  return images;
}

bool FileHolds(const fs::path& path, const void* data, size_t size) {
  return ReadFile(path, 1 << 30).value() == std::string_view(static_cast<const char*>(data), size);
}

TEST(ReadImage, EqualsPillow) {
  SKIP_WITHOUT_ORACLE();
  const fs::path shared_images = SharedDir().empty() ? "" : SharedDir() / "data/images";
  for (const fs::path& path : WriteCases("decode", shared_images)) {
    ASSERT_OK_AND_ASSIGN(const Image image, ReadImage(path));
    EXPECT_TRUE(FileHolds(path.string() + ".rgb", image.row(0), 3 * image.width() * image.height()))
        << path.filename();
  }
}

TEST(Preprocess, EqualsPython) {
  SKIP_WITHOUT_ORACLE();
  using enum ResizeFilter;
  const std::pair<std::string, Preprocessing> kRecipes[] = {
      {"yolox", {kPillowBilinear, Fit::kTopLeft, ChannelOrder::kBgr, 1}},
      {"yolo9", {kOpenCvBilinear, Fit::kTopLeft, ChannelOrder::kRgb, 255}},
      {"yolo9_centre", {kOpenCvBilinear, Fit::kCentre, ChannelOrder::kRgb, 255}},
      {"pillow_stretch", {kPillowBilinear, Fit::kStretch}},
      {"opencv_stretch", {kOpenCvBilinear, Fit::kStretch}},
  };
  constexpr ImageSize kInput = {96, 128};
  ThreadPool pool(2);
  for (const fs::path& path : WriteCases("preprocess")) {
    ASSERT_OK_AND_ASSIGN(const Image image, ReadImage(path));
    for (const auto& [name, recipe] : kRecipes) {
      std::vector<float> input(3 * kInput.height * kInput.width, -1);
      Preprocess(image, recipe, kInput, input.data(), pool);
      EXPECT_TRUE(FileHolds(fs::path(path).replace_extension(name + ".f32"), input.data(),
                            input.size() * sizeof(float)))
          << path.filename() << " as " << name;
    }
  }
}

}  // namespace
}  // namespace libreyolo
