// Every further pair of a family and a task, from random weights on made-up data.
#include <future>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/eval/headline.h"
#include "tools/train_fixture.h"

namespace libreyolo {
namespace {

using enum TaskId;

struct Pair {
  std::string model;
  TaskId task;
  Words to_learn;  // What makes a short run learn its four images.
  bool quick = false;

  friend void PrintTo(const Pair& pair, std::ostream* out) {
    *out << absl::StrReplaceAll(pair.model, {{"-", "_"}}) << "_" << NameOf(pair.task);
  }
};

const Pair kPairs[] = {
    {"rfdetr-n", kDetect, {"epochs=1", "lr0=0.0003", "batch=1"}},
    {"rfdetr-n", kSegment, {"epochs=1", "lr0=0.0003", "batch=1"}},
    {"rfdetr-x-pose", kPose, {"epochs=1", "lr0=0.0003", "batch=1"}},
    {"rfdetr-n", kObb, {"epochs=3", "lr0=0.0003", "batch=1"}},
    {"rtdetr-r18", kDetect, {"epochs=1", "lr0=0.0005"}},
    {"rtdetrv2-r18", kDetect, {"epochs=1", "lr0=0.0005"}},
    {"rtdetrv4-s", kDetect, {"epochs=2", "lr0=0.0005"}},
    {"dfine-n", kSegment, {"epochs=3", "lr0=0.001"}, true},
    {"resnet-18", kClassify, {"epochs=1", "lr0=0.001", "batch=4"}, true},
    {"yolonas-s", kDetect, {"epochs=6", "lr0=0.002", "batch=4"}},
    {"yolonas-n-pose", kPose, {"epochs=6", "lr0=0.002", "batch=4"}, true},
    {"yolonas-s", kObb, {"epochs=4", "lr0=0.002", "batch=4"}},
    {"segformer-b0", kSemantic, {"epochs=2", "lr0=0.001"}, true},
    {"yolo9_e2e-t", kDetect, {"epochs=12", "lr0=0.003", "batch=4"}},
    {"yolo9_p2-t", kDetect, {"epochs=8", "lr0=0.003", "batch=4"}},
    {"vit-ti", kClassify, {"epochs=1", "lr0=0.0002", "batch=4", "imgsz=224"}},
    // Its BatchNorm is frozen, so features vanish unless the first weights are scaled to keep them.
    {"detr-r50",
     kDetect,
     {"model=./seeded.pt", "pretrained=true", "freeze=backbone", "epochs=7", "lr0=0.0001",
      "batch=4", "warmup_epochs=1"}},
};

// Makes a hundred training images of the four, since each epoch ends by writing large checkpoints.
void RepeatTrainingImages(const fs::path& data) {
  const bool in_folders = fs::is_directory(data);
  const fs::path root = in_folders ? data / "train" : data.parent_path();
  const std::vector<fs::path> files(fs::recursive_directory_iterator(root), {});
  for (const fs::path& file : files) {
    if (fs::is_directory(file) || file == data) continue;
    const fs::path folder =
        in_folders ? file.parent_path() : root / "many" / file.parent_path().filename();
    fs::create_directories(folder);
    for (int copy = in_folders ? 1 : 0; copy < 25; ++copy)
      fs::copy_file(file, folder / absl::StrCat(copy, "-", file.filename().string()));
  }
  if (in_folders) return;
  ASSERT_OK(WriteFile(data, absl::StrReplaceAll(*ReadFile(data, 1 << 20),
                                                {{"train: images", "train: many/images"}})));
}

class EachPair : public Train, public ::testing::WithParamInterface<Pair> {
 protected:
  EachPair() {
    data_ = WriteShapesDataset(4, GetParam().task == kClassify ? 1 : 3, GetParam().task);
  }

  ProcessResult Start(const Words& words, const Words& before = {}) {
    return Run(
        Scratch(GetParam().model) +
            Words{absl::StrCat("task=", NameOf(GetParam().task)), "batch=2", "save_period=0"} +
            words,
        before);
  }
};

TEST_P(EachPair, ResumesAndRunsInTwoProcesses) {
  if (!GetParam().quick) SKIP_UNLESS_SLOW();
  const Words words = {"epochs=2", "save_period=1", "eval_interval=2", "warmup_epochs=1"};
  Done(Start(words + Words{"name=whole"}));
  for (const char* file : {"train_batch.jpg", "results.png", "weights/best.pt"})
    EXPECT_TRUE(fs::exists(folder_ / "whole" / file)) << file;
  const Checkpoint whole = Last("whole");
  EXPECT_EQ(whole.extras["best_metric_key"].Str(),
            absl::StrCat("metrics/", HeadlineMetric(GetParam().task)));
  EXPECT_GT(Distance(whole.tensors, TensorsOf(*whole.extras["train_model"].As<PyDict>())), 0)
      << "It is not averaged";

  // glibc then fills freed memory with NaN, so a backward pass that reads any cannot agree.
  Done(Command({"train", "--json", "resume=whole/weights/epoch_1.pt", "threads=1", "project=.",
                "name=resumed"},
               {"/usr/bin/env", "MALLOC_PERTURB_=255"}));
  EXPECT_EQ(Distance(whole.tensors, Last("resumed").tensors), 0);

  const Words shared = {"epochs=1", "val=false", "name=two"};
  auto other = std::async(std::launch::async, [&] { return Start(shared, Rank(1)); });
  Done(Start(shared, Rank(0)));
  EXPECT_EQ(other.get().exit_code, 0);

  if (OraclePython().empty()) return;
  const fs::path image =
      GetParam().task == kClassify ? data_ / "val/red/0.png" : data_.parent_path() / "images/0.png";
  const ProcessResult python =
      RunProcess({OraclePython(), fs::absolute("libreyolo/train/train_oracle.py"), "predict",
                  "./whole/weights/best.pt", image},
                 folder_);
  EXPECT_THAT(python.out, ::testing::HasSubstr(absl::StrCat(NameOf(GetParam().task), " ",
                                                            absl::StrJoin(whole.names, " "))))
      << python.err;
  EXPECT_THAT(python.err, ::testing::Not(::testing::ContainsRegex("[Mm]issing|[Uu]nexpected")));
}

TEST_P(EachPair, Learns) {
  if (!GetParam().quick || FindsBoxes(GetParam().task)) SKIP_UNLESS_SLOW();
  const Words plain = {"threads=0",          "optimizer=adamw",    "scheduler=cos",
                       "min_lr_ratio=0.05",  "warmup_epochs=0.3",  "backbone_lr_mult=1",
                       "no_aug_epochs=1000", "flip_prob=0",        "hsv_prob=0",
                       "ema=false",          "eval_interval=1000", "multi_scale=false"};
  RepeatTrainingImages(data_);
  if (GetParam().model == "detr-r50") {
    ASSERT_OK(WriteCheckpoint(folder_ / "seeded.pt", SeededCheckpoint({"detr", {"r50", 3}})));
  }
  const Json best = Done(Start(plain + GetParam().to_learn))["best_metrics"];
  const bool finds = FindsBoxes(GetParam().task);
  const double score = best[finds ? "mAP50" : std::string(HeadlineMetric(GetParam().task))];
  std::cout << "Its score is " << score << "\n";
  EXPECT_GT(score, finds ? 0.5 : 0.8);
}

INSTANTIATE_TEST_SUITE_P(Tasks, EachPair, ::testing::ValuesIn(kPairs),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace libreyolo
