// `libreyolo predict save_dataset=true` and `libreyolo doctor`, as users run them.
#include "libreyolo/image/encode.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/testing/seeded_model.h"
#include "tools/train_fixture.h"

namespace libreyolo {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Datasets = Train;

// A model is perfect on the labels that it made itself.
TEST_F(Datasets, PredictionsBecomeADatasetThatValAndTrainTake) {
  using enum TaskId;
  for (int i = 0; i < 7; ++i)
    ASSERT_OK(
        WriteImage(folder_ / absl::StrCat("photos/a: #", i, ".png"), SeededImage({96, 96}, i)));
  for (const auto& [family, task] : {std::pair("yolox", kDetect),
                                     {"yolonas", kPose},
                                     {"yolonas", kObb},
                                     {"dfine", kSegment},
                                     {"resnet", kClassify}}) {
    const std::string name(NameOf(task));
    Checkpoint checkpoint = SeededCheckpoint(QuickModel(family, task, 96));
    checkpoint.names[0] = "yes: \"no\"";
    if (task == kClassify) checkpoint.names[0] = "first";
    const std::string model = "model=" + WriteTemporary(checkpoint).string();
    const Words predict = {"predict",       "--json",       model,
                           "source=photos", "save_dataset", "save",
                           "max_det=5",     "conf=0.01",    "output_path=" + name};
    Done(Command(predict));
    EXPECT_THAT(*ReadFile(folder_ / name / "data.yaml", 1 << 20), HasSubstr("model-labelled"));
    const Json scores = Done(Command({"val", "--json", model, "data=" + name + "/data.yaml",
                                      "split=train", "max_det=5", "iou=0.45"}));
    EXPECT_EQ(scores["images"], 5);
    if (task == kDetect || task == kClassify) {
      EXPECT_GT(scores["metrics"][task == kDetect ? "mAP50" : "accuracy_top1"], 0.99);
    }
    if (task != kClassify)
      Done(Command({"train", "--json", model, "data=" + name + "/data.yaml", "dry_run"}));
    EXPECT_THAT(Command(predict).out, HasSubstr("is part of a dataset"));
  }
  EXPECT_TRUE(fs::equivalent(fs::read_symlink(folder_ / "detect/images/val/a: #1.png"),
                             folder_ / "photos/a: #1.png"));
}

TEST_F(Datasets, DoctorFindsStraysFaultsAndResizedCopies) {
  const auto add = [&](const std::string& name, const ImageView& image, const std::string& rows) {
    ASSERT_OK(WriteImage(folder_ / "images" / name, image));
    if (rows.empty()) return;
    ASSERT_OK(WriteFile((folder_ / "labels" / name).replace_extension(".txt"), rows));
  };
  const std::string rows = "0 0.5 0.5 0.5 0.5\n1 0.5 0.5 0.05 0.05\n";
  for (int i = 0; i < 30; ++i)
    add(absl::StrCat(i < 20 ? "train/" : "val/", i, ".png"), SeededImage({240, 320}, i),
        i == 3 ? "" : rows);
  add("train/twin.png", SeededImage({240, 320}, 5), rows);
  add("train/small.jpg",
      PillowCrop(SeededImage({240, 320}, 25), {100, 100}, true, 0, 0, {100, 100}), rows);
  ASSERT_OK(WriteFile(folder_ / "labels/val/gone.txt", rows));
  ASSERT_OK(WriteFile(folder_ / "data.yaml",
                      "train: images/train\nval: images/val\nnames: [cat, dog]\n"));

  const auto names = [](const Json& items) {
    Words found;
    for (const Json& item : items)
      found.push_back(
          fs::path((item.is_string() ? item : item["image"]).get<std::string>()).filename());
    return found;
  };
  Json report = Done(Command({"doctor", "--json", "data=data.yaml"}));
  EXPECT_EQ(
      report["splits"][1]["classes"],
      Json::parse(R"([{"class":"cat","objects":10,"images":10,"small":0,"medium":0,"large":10},
      {"class":"dog","objects":10,"images":10,"small":10,"medium":0,"large":0}])"));
  EXPECT_THAT(names(report["splits"][0]["images_without_labels"]), ElementsAre("3.png"));
  EXPECT_THAT(names(report["splits"][1]["labels_without_images"]), ElementsAre("gone.txt"));
  ASSERT_EQ(report["duplicates"].size(), 1u);
  EXPECT_THAT(names(report["duplicates"][0]), ElementsAre("5.png", "twin.png"));
  ASSERT_EQ(report["leaks"].size(), 1u);
  EXPECT_THAT(names(report["leaks"][0]), ElementsAre("small.jpg", "25.png"));

  ASSERT_OK(WriteFile(folder_ / "labels/val/21.txt", "7 0.5 0.5 0.1 0.1\n"));
  report = Done(Command({"doctor", "--json", "data=data.yaml"}));
  EXPECT_THAT(report["faults"].dump(), HasSubstr("21.txt: line 1"));
  EXPECT_EQ(report["leaks"].size(), 1u);
  EXPECT_EQ(Command({"doctor", "data=nothing.yaml"}).exit_code, 3);
}

}  // namespace
}  // namespace libreyolo
