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
    {"rfdetr-n", kDetect, {}},
    {"rfdetr-n", kSegment, {}},
    {"rfdetr-x", kPose, {}},
    {"rfdetr-n", kObb, {}},
    {"rtdetr-r18", kDetect, {}},
    {"rtdetrv2-r18", kDetect, {}},
    {"rtdetrv4-s", kDetect, {}},
    {"dfine-n", kSegment, {}, true},
    {"resnet-18", kClassify, {}, true},
    {"yolonas-s", kDetect, {}},
    {"yolonas-n", kPose, {}, true},
    {"yolonas-s", kObb, {}},
    {"segformer-b0", kSemantic, {}, true},
    {"yolo9_e2e-t", kDetect, {}},
    {"yolo9_p2-t", kDetect, {}},
    {"vit-ti", kClassify, {}},
    {"detr-r50", kDetect, {}},
};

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

  Done(Command({"train", "--json", "resume=whole/weights/epoch_1.pt", "threads=1", "project=.",
                "name=resumed"}));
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
  const Words plain = {"threads=0",          "optimizer=adamw",   "scheduler=cos",
                       "min_lr_ratio=0.05",  "warmup_epochs=3",   "backbone_lr_mult=1",
                       "no_aug_epochs=1000", "flip_prob=0",       "hsv_prob=0",
                       "ema=false",          "eval_interval=1000"};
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
