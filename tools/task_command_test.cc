// The command on the tasks beyond detection, and on the models that take a prompt.
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::AnyOf;
using ::testing::HasSubstr;

class TaskCommand : public ::testing::Test {
 protected:
  ~TaskCommand() override { fs::remove_all(folder_); }

  void Write(std::string_view name, std::string_view task) const {
    EXPECT_OK(
        WriteCheckpoint(folder_ / "m.pt", SeededCheckpoint(QuickModel(name, TaskIdOf(task), 256))));
    WriteVocabularies(folder_);
    EXPECT_OK(WriteImage(folder_ / "x.png", SeededImage({60, 90})));
  }

  Json Predict(std::vector<std::string> words, int exit_code = 0) const {
    words.insert(words.begin(), {fs::absolute("tools/libreyolo"), "predict", "model=m.pt",
                                 "source=x.png", "--json"});
    const ProcessResult result = RunProcess(words, folder_);
    EXPECT_EQ(result.exit_code, exit_code) << result.out << result.err;
    const Json reply = Json::parse(result.out);
    return exit_code == 0 ? reply.at("results").at(0) : reply.at("message");
  }

  std::string Read(const fs::path& path) const { return ReadFile(folder_ / path, 1 << 26).value(); }
  std::vector<std::string> Lines(const fs::path& path) const {
    return absl::StrSplit(Read(path), '\n', absl::SkipEmpty());
  }

  const fs::path folder_ = NewTempDir();
};

TEST_F(TaskCommand, ReportsAndDrawsEachTask) {
  const struct {
    const char *family, *task, *reported;
    const char* saved;  // In predictions.json.
    int numbers;        // In the first line of the label file; 0 if that varies.
    bool dense = false;
  } kCases[] = {
      {"dfine", "segment", "/detections/0/mask/counts", "/annotations/0/segmentation/counts", 5},
      {"hrnet", "pose", "/detections/0/keypoints/16/xy/1", "/annotations/0/keypoints/50", 56},
      {"rtdetrv2", "obb", "/detections/0/obb/corners/3", "/annotations/0/xywhr/4", 9},
      {"l2cs", "gaze", "/detections/0/gaze/yaw_deg", "/annotations/0/gaze/1", 7},
      {"fomo", "point", "/detections/0/point_xy/1", "/annotations/0/bbox/1", 3},
      {"resnet", "classify", "/top5/4/name", "/images/0/probabilities/4", 3},
      {"dinov2", "embed", "/embedding/383", "/images/0/embedding/383", 384},
      {"ppocr", "ocr", "/ocr", "/images/0", 0},
      {"segformer", "semantic", "/semantic/classes/0/pixels", "/annotations/0/segmentation/counts",
       5, true},
      {"eomt", "panoptic", "/panoptic/segments_info", "/images/0/map_file", 0, true},
      {"zipdepth", "depth", "/depth/max", "/images/0/map_file", 1, true},
      {"moge2", "normal", "/normal/shape/2", "/images/0/map_file", 1, true},
      {"teed", "edge", "/edges/max", "/images/0/map_file", 1, true}};
  for (const auto& [family, task, reported, saved, numbers, dense] : kCases) {
    SCOPED_TRACE(task);
    Write(family, task);
    const Json result = Predict({"conf=0.01", "max_det=3", "save", "save_txt", "save_csv",
                                 "save_json", std::string("output_path=") + task});
    EXPECT_TRUE(result.contains(Json::json_pointer(reported))) << result;
    ASSERT_OK_AND_ASSIGN(const Image picture, ReadImage(folder_ / task / "x.jpg"));
    EXPECT_EQ(picture.height(), 60);
    EXPECT_EQ(absl::StrContains(ReadFile(folder_ / task / "x.npy", 1 << 20).value_or(""),
                                "'shape': (60, 90"),
              dense);
    EXPECT_TRUE(
        Json::parse(Read(fs::path(task) / "predictions.json")).contains(Json::json_pointer(saved)));
    const std::vector<std::string> labels = Lines(fs::path(task) / "labels/x.txt");
    EXPECT_EQ(Lines(fs::path(task) / "predictions.csv").size(), 1 + labels.size());
    if (numbers > 0) {
      EXPECT_EQ(std::ranges::count(labels.at(0), ' ') + 1, numbers);
    }
  }
}

TEST_F(TaskCommand, SavesTheTextThatItReads) {
  Write("ppocr", "ocr");
  ASSERT_OK(WriteImage(folder_ / "x.png", SeededImage({150, 220})));
  const std::string text =
      Predict({"conf=0", "imgsz=128", "save_txt", "save_csv", "save_json", "output_path=out"})
          .at("ocr")
          .at(0)["text"];
  ASSERT_FALSE(text.empty());
  for (const char* file : {"out/labels/x.txt", "out/predictions.csv", "out/predictions.json"})
    EXPECT_THAT(Read(file), HasSubstr(text));
}

TEST_F(TaskCommand, ClassesAreThePromptOfAModelThatReadsText) {
  Write("owlv2", "detect");
  const Json found = Predict({"classes=猫, hard hat", "conf=0", "max_det=3"})["detections"];
  ASSERT_EQ(found.size(), 3u);
  for (const Json& one : found) EXPECT_THAT(one["class"], AnyOf("猫", "hard hat"));
  EXPECT_THAT(Predict({"classes="}, 2), HasSubstr("empty"));
  EXPECT_THAT(Predict({"classes=" + std::string(99, 'q')}, 2), HasSubstr("too long"));
  EXPECT_THAT(Predict({"points=1,2"}, 2), HasSubstr("takes no points"));
}

TEST_F(TaskCommand, TakesPointsAsTheyAreTyped) {
  Write("mobilesam", "segment");
  const Json found = Predict({"points=70,10 5,5; 20,30", "labels=1,0,1"})["detections"];
  EXPECT_EQ(found.size(), 2u);
  EXPECT_EQ(Predict({"points=[[[70,10],[5,5]],[[20,30]]]", "labels=[[1,0],[1]]"})["detections"],
            found);
  EXPECT_THAT(Predict({"points=1,2,3"}, 2), HasSubstr("points is"));
  EXPECT_THAT(Predict({"points=1,2", "labels=1,1"}, 2), HasSubstr("labels is"));
  EXPECT_THAT(Predict({"points=1,200"}, 2),
              HasSubstr("x.png: m.pt: the point (1, 200) is outside"));
}

}  // namespace
}  // namespace libreyolo
