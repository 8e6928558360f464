// `libreyolo train`, as users run it.
#include <future>

#include "libreyolo/testing/seeded_model.h"
#include "tools/train_fixture.h"

namespace libreyolo {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST_F(Train, LearnsFromScratchAndThenInIntegers) {
  // CPUs round differently, and so take different paths. These settings leave a wide margin:
  // nothing is augmented, and BatchNorm's statistics settle in the last epochs, at a low rate.
  const Json run = Done(Run(Scratch("yolox-n") +
                            Words{"epochs=140", "no_aug_epochs=30", "optimizer=adamw", "lr0=0.005",
                                  "mosaic_prob=0", "mixup_prob=0", "hsv_prob=0", "flip_prob=0",
                                  "multi_scale=false", "eval_interval=70", "name=a"}));
  EXPECT_EQ(run["status"], "complete");
  EXPECT_EQ(run["epochs_completed"], 140);
  EXPECT_GT(run["best_metrics"]["mAP50"], 0.5);
  for (const char* file :
       {"metrics.jsonl", "results.csv", "results.png", "train_batch.jpg", "train_config.yaml",
        "status.json", "summary.json", "train.log", "weights/epoch_10.pt"})
    EXPECT_TRUE(fs::exists(folder_ / "a" / file)) << file;
  const Checkpoint best = *ReadCheckpoint(folder_ / "a/weights/best.pt");
  EXPECT_TRUE(best.extras.empty());
  EXPECT_EQ(best.names, (Words{"red", "green", "blue"}));
  EXPECT_EQ(best.imgsz, (ImageSize{96, 96}));

  Done(Command({"quantize", "--json", "model=a/weights/best.pt", "calib=" + data_.string(),
                "keep_high_precision=[stem.conv]", "out=int8.pt"}));
  const Json aware = Done(Run({"model=int8.pt", "epochs=2", "name=q"}));
  EXPECT_GT(aware["best_metrics"]["mAP50"], 0.5);
  const Checkpoint last = Last("q");
  EXPECT_EQ(last.extras["quant"]["state"].Str(), "prepared");
  EXPECT_FALSE(*last.extras["is_ema_weights"].As<bool>());
  const char* weight = "head.stems.0.conv.weight";
  EXPECT_NE(last.tensors.Find(weight)->floats()[0], best.tensors.Find(weight)->floats()[0]);
  Done(Command({"export", "--json", "format=pt", "remainder=fp32", "model=q/weights/best.pt",
                "out=final.pt"}));
  EXPECT_GT(Done(Run({"model=final.pt", "epochs=1"}))["best_metrics"]["mAP50"], 0.5);
}

TEST_F(Train, AKilledOrInterruptedRunEndsLikeAnUnbrokenOne) {
  for (const std::string model : {"yolo9-t", "deimv2-atto"}) {
    const Words words = Scratch(model) + Words{"epochs=6", "no_aug_epochs=2", "val=false"};
    Done(Run(words + Words{"name=" + model}));
    const std::string broken = model + "-broken";
    const ProcessResult stopped = Run(words + Words{"name=" + broken, "save_period=3"},
                                      Until(broken + "/train_batch.jpg", "TERM"));
    EXPECT_EQ(stopped.exit_code, 130);
    EXPECT_THAT(stopped.out,
                HasSubstr("resume=true model='./" + broken + "/weights/last.pt' threads=1"));
    EXPECT_EQ(Resume(broken, {}, Until(broken + "/weights/epoch_3.pt", "KILL")).exit_code, 137);
    EXPECT_GT(Done(Resume(broken))["epochs_completed"], 0);
    EXPECT_EQ(Distance(Last(model).tensors, Last(broken).tensors), 0) << model;
    EXPECT_EQ(std::ranges::count(*ReadFile(folder_ / broken / "metrics.jsonl", 1 << 20), '\n'), 6);
    EXPECT_EQ(Resume(broken).exit_code, 2);
  }
}

TEST_F(Train, DivergenceAndAFullDiskLeaveTheLastCheckpoint) {
  Done(Run(Scratch("yolox-n") + Words{"epochs=1", "name=a", "save_period=0"}));
  const StateDict before = Last("a").tensors;
  const ProcessResult full = Resume(
      "a", {"epochs=2"}, {"/bin/sh", "-c", "trap '' XFSZ; ulimit -f 2000; exec \"$@\"", "sh"});
  EXPECT_THAT(full.out, AllOf(HasSubstr("io_error"), HasSubstr("last good checkpoint")));
  EXPECT_EQ(Distance(before, Last("a").tensors), 0);
  const ProcessResult wild = Resume("a", {"epochs=50", "lr0=1000000", "warmup_epochs=0"});
  EXPECT_EQ(wild.exit_code, 1);
  EXPECT_THAT(wild.out, AllOf(HasSubstr("training_diverged"), HasSubstr("Lower lr0")));
  Done(Command({"info", "--json", "model=a/weights/last.pt"}));
}

TEST_F(Train, PatienceEndsARunThatDoesNotImprove) {
  EXPECT_EQ(
      Done(Run(Scratch("yolox-n") + Words{"epochs=9", "lr0=0", "freeze=*.bn", "eval_interval=1",
                                          "patience=2"}))["epochs_completed"],
      3);
}

TEST_F(Train, TwoProcessesTakeTheStepOfOneAtTwiceTheBatch) {
  const Checkpoint start = SeededCheckpoint();
  const Words words = {"model=" + WriteTemporary(start).string(),
                       "epochs=1",
                       "batch=8",
                       "freeze=*.bn",
                       "ema=false",
                       "val=false",
                       "warmup_epochs=0",
                       "no_aug_epochs=0",
                       "weight_decay=0",
                       "lr0=1"};
  Done(Run(words + Words{"name=one"}));
  auto other =
      std::async(std::launch::async, [&] { return Run(words + Words{"name=two"}, Rank(1)); });
  Done(Run(words + Words{"name=two"}, Rank(0)));
  EXPECT_EQ(other.get().exit_code, 0);
  EXPECT_LT(Distance(Last("one").tensors, Last("two").tensors),
            1e-4 * Distance(start.tensors, Last("one").tensors));
}

TEST_F(Train, ADeadPeerEndsTheRun) {
  const Words words = Scratch("yolox-n") + Words{"epochs=1000", "name=a"};
  auto other = std::async(std::launch::async,
                          [&] { return Run(words, Until("a/weights/last.pt", "KILL") + Rank(1)); });
  const ProcessResult first = Run(words, Rank(0));
  EXPECT_EQ(first.exit_code, 1);
  EXPECT_THAT(first.out, HasSubstr("another process of this run has ended"));
}

TEST_F(Train, NamesEveryFaultOfTheDatasetBeforeItStarts) {
  const fs::path root = data_.parent_path();
  ASSERT_OK(WriteFile(root / "images/5.png", "not a picture"));
  EXPECT_THAT(Run(Scratch("yolox-n")).out, AllOf(HasSubstr("data_invalid"), HasSubstr("5.png")));
  ASSERT_OK(WriteFile(root / "labels/1.txt", "0 0.5 0.5 0.1 0.1\n7 0.5 0.5 0.1 0.1\n0 0.5\n"));
  ASSERT_OK(WriteFile(root / "labels/2.txt", "0 50 50 10 10\n"));
  const ProcessResult result = Run(Scratch("yolox-n"));
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_THAT(result.out, AllOf(HasSubstr("1.txt: line 2"), HasSubstr("1.txt: line 3"),
                                HasSubstr("2.txt: line 1")));
  EXPECT_FALSE(fs::exists(folder_ / "exp"));
}

TEST_F(Train, DryRunShowsWhatWouldBeUsed) {
  const Json config =
      Done(Run(Scratch("deimv2-atto") + Words{"dry_run", "imgsz=100"}))["resolved_config"];
  EXPECT_EQ(config["optimizer"], "adamw");
  EXPECT_EQ(config["lr0"], 2e-3);
  EXPECT_EQ(config["imgsz"], 128);
  EXPECT_EQ(config["amp"], false);
  EXPECT_TRUE(fs::is_empty(folder_));
  EXPECT_THAT(Run(Scratch("lwdetr-t")).out, HasSubstr("cannot be trained yet"));
  EXPECT_THAT(Run({"resume", "model=" + WriteTemporary(SeededCheckpoint()).string()}).out,
              HasSubstr("no trainer's state"));
}

TEST_F(Train, FitsTheScheduleToAShortRunUnlessItIsGiven) {
  const auto phases = [&](const Words& words) {
    const Json config = Done(Run(Scratch("yolox-n") + Words{"dry_run"} + words))["resolved_config"];
    return std::pair(config["warmup_epochs"].get<double>(), config["no_aug_epochs"].get<int>());
  };
  EXPECT_EQ(phases({"epochs=300"}), std::pair(5.0, 15));
  EXPECT_EQ(phases({"epochs=5"}), std::pair(4.0, 4));
  EXPECT_EQ(phases({"epochs=5", "warmup_epochs=5"}), std::pair(5.0, 15));
  EXPECT_THAT(Run({"resume", "model=yolox-n"}).out, HasSubstr("no such file to resume"));
}

// With no learning, and all images in one batch, the statistics are simply those of that batch. One
// step of a running average goes 3% of the way there.
TEST_F(Train, MeasuresBatchNormAnewUnlessItIsFrozen) {
  const Checkpoint start = SeededCheckpoint();
  const Words words = {"model=" + WriteTemporary(start).string(),
                       "epochs=1",
                       "lr0=0",
                       "batch=8",
                       "ema=false",
                       "val=false",
                       "flip_prob=0",
                       "hsv_prob=0"};
  const auto shift = [&](const std::string& name, const Words& more) {
    Done(Run(words + more + Words{"name=" + name}));
    const char* variance = "backbone.backbone.stem.conv.bn.running_var";
    return Last(name).tensors.Find(variance)->floats()[0] -
           start.tensors.Find(variance)->floats()[0];
  };
  EXPECT_NEAR(shift("running", {"precise_bn=0"}) / shift("measured", {}), 0.03, 1e-4);
  EXPECT_EQ(shift("frozen", {"freeze=backbone"}), 0);
}

TEST_F(Train, TakesKeysFromAFileAndThoseOfPython) {
  ASSERT_OK(WriteFile(
      folder_ / "keys.yaml",
      "epochs: 7\nlr0: 0.5\nclasses: [0, 2]\nscale: 0.25\nfliplr: 0.1\nscheduler: constant\n"));
  const Json config = Done(
      Run(Scratch("yolox-n") + Words{"cfg=keys.yaml", "epochs=1", "dry_run"}))["resolved_config"];
  EXPECT_EQ(config["epochs"], 1);
  EXPECT_EQ(config["lr0"], 0.5);
  EXPECT_EQ(config["classes"], Json({0, 2}));
  EXPECT_EQ(config["mosaic_scale"], Json({0.75, 1.25}));
  EXPECT_EQ(config["flip_prob"], 0.1);

  Done(Run(Scratch("yolox-n") +
           Words{"cfg=keys.yaml", "epochs=2", "lr0=0.001", "single_cls", "name=a"}));
  EXPECT_EQ(Last("a").names, Words{"object"});
  EXPECT_THAT(*ReadFile(folder_ / "a/train.log", 1 << 20),
              ::testing::ContainsRegex("Epoch 2/2.* lr 0.001 "));
  // A run's own file repeats it.
  Done(Command(Words{"train", "--json", "cfg=a/train_config.yaml", "project=.", "name=b"} +
               Scratch("yolox-n")));
  EXPECT_EQ(Distance(Last("a").tensors, Last("b").tensors), 0);

  ASSERT_OK(WriteFile(folder_ / "keys.yaml", "epoch: 7\n"));
  EXPECT_THAT(Run({"cfg=keys.yaml"}).out, AllOf(HasSubstr("keys.yaml"), HasSubstr("epochs")));
  EXPECT_THAT(Run(Scratch("yolox-n") + Words{"class_weights"}).out,
              HasSubstr("does not apply to the task detect"));
}

TEST_F(Train, ADetectorStartsASegmenterOfItsFamily) {
  const Checkpoint detector = SeededCheckpoint({"dfine", {"n", 3}});
  data_ = WriteShapesDataset(4, 3, TaskId::kSegment);
  Done(Run({"model=" + WriteTemporary(detector).string(), "task=segment", "epochs=1", "lr0=0",
            "val=false", "name=a"}));
  const Checkpoint segmenter = Last("a");
  EXPECT_EQ(segmenter.task, "segment");
  const char* shared = "decoder.enc_output.proj.weight";
  EXPECT_EQ(segmenter.tensors.Find(shared)->floats()[0],
            detector.tensors.Find(shared)->floats()[0]);
}

TEST_F(Train, RunsPassBothWaysWithPython) {
  SKIP_WITHOUT_ORACLE();
  const Words oracle = {OraclePython(), fs::absolute("libreyolo/train/train_oracle.py")};
  for (const std::string model : {"yolox-n", "yolo9-t", "deimv2-atto", "dfine-n"}) {
    Done(Run(Scratch(model) +
             Words{"epochs=1", "name=" + model, model[0] == 'd' ? "imgsz=320" : "imgsz=96"}));
    const ProcessResult resumed =
        RunProcess(oracle + Words{"resume", folder_ / model / "weights/last.pt"}, folder_);
    EXPECT_THAT(resumed.out, HasSubstr("epoch 1 updates 4")) << resumed.err;
    EXPECT_THAT(resumed.err, ::testing::Not(HasSubstr("Could not")));
    const ProcessResult back = Resume(model, {"epochs=3"});
    EXPECT_EQ(Done(back)["epochs_completed"], 1);
    EXPECT_THAT(back.err, ::testing::Not(HasSubstr("afresh")));
  }
}

TEST_F(Train, KeepsEachClassesRowsByNameAndResumesOnlyInTheSameOrder) {
  Checkpoint source = SeededCheckpoint({.config = {.size = "n", .classes = 4}});
  source.names = {"Blue", "ox", "red", "green"};
  ASSERT_OK(WriteCheckpoint(folder_ / "four.pt", source));
  Done(Run({"model=four.pt", "epochs=1", "lr0=0", "ema=false", "eval_max_det=200", "name=a"}));
  const auto biases = [](const Checkpoint& checkpoint) {
    const std::span<const float> values =
        checkpoint.tensors.Find("head.cls_preds.0.bias")->floats();
    return std::vector(values.begin(), values.end());
  };
  const std::vector<float> old = biases(source);
  EXPECT_THAT(biases(Last("a")), ::testing::ElementsAre(old[2], old[3], old[0]));

  const auto batches = [&] {
    const Checkpoint last = Last("a");
    const Tensor* count = last.tensors.Find("backbone.backbone.stem.conv.bn.num_batches_tracked");
    return count->ToFloat32().floats()[0];
  };
  const float in_one_epoch = batches();
  ASSERT_GT(in_one_epoch, 0);
  Done(Command({"train", "--json", "resume=a/weights/last.pt", "epochs=2"}));
  EXPECT_EQ(batches(), 2 * in_one_epoch);

  const fs::path swapped = data_.parent_path() / "swapped.yaml";
  ASSERT_OK(WriteFile(swapped, "train: images\nnames: [green, red, blue]\n"));
  EXPECT_THAT(Resume("a", {"epochs=3", "data=" + swapped.string()}).out,
              HasSubstr("'green' is class 0"));
}

}  // namespace
}  // namespace libreyolo
