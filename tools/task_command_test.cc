// The command on the tasks beyond detection, and on the models that take a prompt.
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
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

  const fs::path folder_ = NewTempDir();
};

TEST_F(TaskCommand, ReportsAndDrawsEachTask) {
  const struct {
    const char *family, *task, *reported;
    bool dense = false;
  } kCases[] = {{"dfine", "segment", "/detections/0/mask/counts"},
                {"hrnet", "pose", "/detections/0/keypoints/16/xy/1"},
                {"rtdetrv2", "obb", "/detections/0/obb/corners/3"},
                {"l2cs", "gaze", "/detections/0/gaze/yaw_deg"},
                {"fomo", "point", "/detections/0/point_xy/1"},
                {"resnet", "classify", "/top5/4/name"},
                {"dinov2", "embed", "/embedding/383"},
                {"ppocr", "ocr", "/ocr"},
                {"segformer", "semantic", "/semantic/classes/0/pixels", true},
                {"eomt", "panoptic", "/panoptic/segments_info", true},
                {"zipdepth", "depth", "/depth/max", true},
                {"moge2", "normal", "/normal/shape/2", true},
                {"teed", "edge", "/edges/max", true}};
  for (const auto& [family, task, reported, dense] : kCases) {
    SCOPED_TRACE(task);
    Write(family, task);
    const Json result =
        Predict({"conf=0.01", "max_det=3", "save", std::string("output_path=") + task});
    EXPECT_TRUE(result.contains(Json::json_pointer(reported))) << result;
    ASSERT_OK_AND_ASSIGN(const Image picture, ReadImage(folder_ / task / "x.jpg"));
    EXPECT_EQ(picture.height(), 60);
    EXPECT_EQ(absl::StrContains(ReadFile(folder_ / task / "x.npy", 1 << 20).value_or(""),
                                "'shape': (60, 90"),
              dense);
  }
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
