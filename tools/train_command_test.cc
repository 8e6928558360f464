// `libreyolo train`, as users run it.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <future>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/shapes_dataset.h"
#include "libreyolo/testing/testing.h"
#include "nlohmann/json.hpp"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Words = std::vector<std::string>;
using ::testing::AllOf;
using ::testing::HasSubstr;

Words operator+(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

std::string FreePort() {
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(descriptor, reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
  close(descriptor);
  return std::to_string(ntohs(address.sin_port));
}

// The distance between two sets of weights.
double Distance(const StateDict& a, const StateDict& b) {
  double sum = 0;
  for (const auto& [name, tensor] : a) {
    if (!IsFloat(tensor.dtype())) continue;
    const std::span<const float> other = b.Find(name)->floats();
    for (size_t i = 0; const double value : tensor.floats()) sum += std::pow(value - other[i++], 2);
  }
  return std::sqrt(sum);
}

class Train : public ::testing::Test {
 protected:
  ProcessResult Command(const Words& words, const Words& before = {}) {
    return RunProcess(before + Words{fs::absolute("tools/libreyolo")} + words, folder_);
  }
  ProcessResult Run(const Words& words, const Words& before = {}) {
    return Command(Words{"train", "--json", "data=" + data_.string(), "batch=4", "imgsz=96",
                         "threads=1", "project=."} +
                       words,
                   before);
  }
  ProcessResult Resume(const std::string& run, const Words& words = {}, const Words& before = {}) {
    return Command(
        Words{"train", "--json", "resume=true", "threads=1", "model=" + run + "/weights/last.pt"} +
            words,
        before);
  }
  static Json Done(const ProcessResult& result) {
    EXPECT_EQ(result.exit_code, 0) << result.out << result.err;
    return Json::parse(result.out);
  }
  Checkpoint Last(const std::string& run) {
    return ReadCheckpoint(folder_ / run / "weights/last.pt").value();
  }
  // Runs the command, and sends it `signal` once `file` is there.
  static Words Until(const std::string& file, const std::string& signal) {
    return {"/bin/sh", "-c",
            absl::StrCat("\"$@\" & while [ ! -e ", file,
                         " ] && kill -0 $!; do sleep 0.01; done; kill -", signal, " $!; wait $!"),
            "sh"};
  }
  Words Rank(int rank) {
    return {"/usr/bin/env", "WORLD_SIZE=2", absl::StrCat("RANK=", rank), "MASTER_ADDR=127.0.0.1",
            "MASTER_PORT=" + port_};
  }
  static Words Scratch(const std::string& model) { return {"model=" + model, "pretrained=false"}; }

  const fs::path folder_ = NewTempDir(), data_ = WriteShapesDataset(8);
  const std::string port_ = FreePort();
};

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
    EXPECT_THAT(stopped.out, HasSubstr("resume=true model='./" + broken + "/weights/last.pt'"));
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
  EXPECT_THAT(Run(Scratch("rtdetr-r18")).out, HasSubstr("cannot be trained yet"));
  EXPECT_THAT(Run({"resume", "model=" + WriteTemporary(SeededCheckpoint()).string()}).out,
              HasSubstr("no trainer's state"));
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
