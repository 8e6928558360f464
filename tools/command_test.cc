// The command as a user runs it, on files that the tests make.
#include <nlohmann/json.hpp>
#include <set>

#include "libreyolo/base/files.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::HasSubstr;

class Command : public ::testing::Test {
 protected:
  Command() {
    Checkpoint checkpoint = SeededCheckpoint();
    checkpoint.names = {"=cat, \"x\"", "../dog", "no"};
    EXPECT_OK(WriteCheckpoint(folder_ / "m.pt", checkpoint));
    unsigned seed = 0;
    for (const char* name : {"a/x.png", "b/x.png", "b/y.png"}) {
      EXPECT_OK(WriteImage(folder_ / "images" / name,
                           SeededImage({90 + 60 * static_cast<int>(seed), 160}, seed + 1)));
      ++seed;
    }
  }

  // Runs with --json, and checks the exit code.
  Json Run(std::vector<std::string> words, int exit_code = 0) const {
    words.insert(words.begin(), fs::absolute("tools/libreyolo"));
    words.push_back("--json");
    const ProcessResult result = RunProcess(words, folder_);
    EXPECT_EQ(result.exit_code, exit_code) << result.out << result.err;
    return Json::parse(result.out);
  }

  Json Detections(const std::string& model, const std::string& key = "max_det=5") const {
    return Run({"predict", "model=" + model, "source=images/a/x.png", "conf=0.01", "max_det=5",
                key})["results"][0]["detections"];
  }

  void ExpectClose(const Json& got, const Json& want) const {
    ASSERT_EQ(got.size(), 5u);
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_EQ(got[i]["class"], want[i]["class"]);
      EXPECT_NEAR(got[i]["confidence"], want[i]["confidence"], 2e-4);
      for (int side = 0; side < 4; ++side)
        EXPECT_NEAR(got[i]["bbox_xyxy"][side], want[i]["bbox_xyxy"][side], 0.11);
    }
  }

  std::string Read(const fs::path& path) const {
    return ReadFile(folder_ / path, 1 << 26).value_or("");
  }

  const fs::path folder_ = NewTempDir();
};

TEST_F(Command, GivesPythonsErrorCodes) {
  EXPECT_THAT(Run({"predict", "model=m.pt", "cnof=1"}, 2)["suggestion"], HasSubstr("conf"));
  EXPECT_EQ(Run({"predict", "model=m.pt", "classes=horse"}, 2)["error"], "config_range_error");
  EXPECT_EQ(Run({"predict", "model=m.pt", "source=gone.jpg"}, 3)["error"], "source_not_found");
  EXPECT_EQ(Run({"val", "model=m.pt", "data=gone.yaml"}, 3)["error"], "data_not_found");
  EXPECT_EQ(Run({"info", "model=./gone.pt"}, 4)["error"], "model_not_found");
  EXPECT_EQ(Run({"info", "model=images/a/x.png"}, 4)["error"], "model_load_failed");
  EXPECT_EQ(Run({"export", "model=m.pt", "format=gif"}, 5)["error"], "export_format_unknown");
  EXPECT_EQ(Run({"export", "model=m.pt", "format=mnn", "half"}, 5)["error"],
            "format_precision_unsupported");
  EXPECT_EQ(Run({"export", "model=m.pt", "format=ncnn", "nms"}, 5)["error"],
            "nms_unsupported_format");
  EXPECT_EQ(Run({"export", "model=m.pt", "imgsz=64x"}, 2)["error"], "invalid_imgsz");
  EXPECT_EQ(Run({"quantize", "model=m.pt", "recipe=w4a16"}, 5)["error"], "quantize_failed");
  EXPECT_EQ(Run({"quantize", "model=m.pt", "out=m.pt"}, 2)["error"], "config_conflict");
  EXPECT_EQ(Run({"export", "model=m.pt", "format=mnn", "imgsz=64x96"}, 2)["error"],
            "invalid_imgsz");
}

TEST_F(Command, SkipsABadImageAndKeepsEqualStemsApart) {
  ASSERT_OK(WriteFile(folder_ / "images/a/bad.jpg", "not a picture"));
  const Json reply = Run({"predict", "model=m.pt", "source=images", "conf=0.01", "save", "save_csv",
                          "output_path=out"},
                         3);
  EXPECT_THAT(reply["message"], HasSubstr("bad.jpg"));
  EXPECT_EQ(reply["results"].size(), 3u);
  EXPECT_EQ(ReadImage(folder_ / "out/a/x.jpg").value().height(), 90);
  EXPECT_EQ(ReadImage(folder_ / "out/b/x.jpg").value().height(), 150);
}

TEST_F(Command, ShardsCoverAFolderOnce) {
  std::multiset<std::string> paths;
  for (const char* shard : {"shard=0/2", "shard=1/2"}) {
    const Json reply = Run({"predict", "model=m.pt", "source=images", shard});
    for (const Json& result : reply["results"]) paths.insert(result["path"].get<std::string>());
  }
  EXPECT_THAT(paths, ::testing::ElementsAre("images/a/x.png", "images/b/x.png", "images/b/y.png"));
}

TEST_F(Command, TracksASequenceIntoAVideoThatItReadsBack) {
  for (const char* name : {"1.png", "2.png", "10.png"})
    ASSERT_OK(WriteImage(folder_ / "clip" / name, SeededImage({96, 128})));
  Run({"track", "model=m.pt", "source=clip", "output_path=clip.mp4"});
  EXPECT_EQ(Run({"predict", "model=m.pt", "source=clip.mp4"})["results"].size(), 3u);
}

// Padding one way and decoding another would shift every box.
TEST_F(Command, ScoresItsOwnPredictionsAsPerfect) {
  const std::vector<std::string> keys = {"model=m.pt", "conf=0.01", "iou=0.5", "max_det=20"};
  const auto with = [&](std::vector<std::string> words, int exit_code = 0) {
    words.insert(words.end(), keys.begin(), keys.end());
    return Run(words, exit_code);
  };
  with({"predict", "source=images", "save_txt", "output_path=."});
  ASSERT_OK(WriteFile(folder_ / "data.yaml", "val: images\nnc: 3\n"));
  const Json reply = with({"val", "data=data.yaml", "save_plots", "save_json"});
  for (const char* key : {"mAP50_95", "precision", "recall"})
    EXPECT_GT(reply["metrics"][key], 0.99) << key;
  EXPECT_EQ(Json::parse(Read("runs/val/exp/predictions.json")).size(), 60u);
  EXPECT_OK(ReadImage(folder_ / "runs/val/exp/plots/confusion_matrix.png"));

  ASSERT_OK(WriteFile(folder_ / "images/bad.jpg", ""));
  const Json partial = with({"val", "data=data.yaml"}, 3);
  EXPECT_EQ(partial["metrics"], reply["metrics"]);
  EXPECT_THAT(partial["message"], HasSubstr("bad.jpg"));
}

TEST_F(Command, OtherBackEndsAndExportsGiveTheSameDetections) {
  const Json want = Detections("m.pt");
  ExpectClose(Detections("m.pt", "backend=torch"), want);
  for (const char* key : {"dynamic", "batch=2", "nms", "format=torchscript"}) {
    SCOPED_TRACE(key);
    const Json reply = Run({"export", "model=m.pt", key, "verify"});
    EXPECT_LT(reply["verify"]["max_box_difference"], 0.05);
    ExpectClose(Detections(reply["output_path"]), want);
    EXPECT_EQ(Run({"metadata",
                   "path=" + reply["output_path"].get<std::string>()})["metadata"]["names"]["1"],
              "../dog");
  }
}

TEST_F(Command, ExportsARectangleAndPrefersInt8ToHalf) {
  const Json wide = Run({"export", "model=m.pt", "imgsz=64x96", "verify"});
  ExpectClose(Detections(wide["output_path"]), Detections("m.pt", "imgsz=64x96"));
  Run({"quantize", "model=m.pt", "calib=images", "keep_high_precision=head."});
  const Json both = Run({"export", "model=m-int8.pt", "half", "int8"});
  EXPECT_TRUE(both["int8"] && !both["half"]);
}

TEST_F(Command, AnExportKeepsAnotherModelsAndLeavesNothingIfItFails) {
  EXPECT_EQ(Run({"export", "model=m.pt"})["output_path"], "weights/m.onnx");
  ASSERT_OK(WriteCheckpoint(folder_ / "other/m.pt", SeededCheckpoint()));
  EXPECT_EQ(Run({"export", "model=other/m.pt"})["output_path"], "weights/m-2.onnx");
  EXPECT_EQ(Run({"export", "model=m.pt"})["output_path"], "weights/m.onnx");
  setenv("LIBREYOLO_PYTHON", "/no/python", 1);
  EXPECT_THAT(Run({"export", "model=m.pt", "format=openvino"}, 5)["message"],
              HasSubstr("pip install openvino"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "weights"), {}), 2);
}

TEST_F(Command, QuantizesFinalizesAndDequantizes) {
  const Json reply = Run({"quantize", "model=m.pt", "calib=images", "keep_high_precision=head."});
  EXPECT_EQ(reply["path"], "m-int8.pt");
  // Sibling convolutions share a step, so the steps are checked by name.
  int in_integers = 0;
  const Json bench = Run({"bench", "model=m-int8.pt", "profile", "seconds=0"});
  for (const Json& layer : bench["layers"]) {
    const std::string name = layer["name"], kernel = layer["kernel"];
    if (name.find("conv") == name.npos) continue;
    EXPECT_EQ(kernel == "int8", !name.starts_with("head.")) << name << ": " << kernel;
    in_integers += kernel == "int8";
  }
  EXPECT_EQ(reply["kernels"]["int8"], in_integers);
  EXPECT_GE(reply["module_counts"]["conv_int8"], in_integers);
  EXPECT_EQ(Run({"export", "model=m-int8.pt", "format=pt", "remainder=fp32"})["output_path"],
            "m-int8-final.pt");
  EXPECT_EQ(Detections("m-int8-final.pt"), Detections("m-int8.pt"));
  EXPECT_EQ(Detections(Run({"dequantize", "model=m-int8.pt"})["path"]), Detections("m.pt"));
}

TEST_F(Command, ChecksEveryKeyOfASidecar) {
  const Json good = Json::parse(
      R"({"schema_version": "1.0", "model_family": "yolo9", "size": "t", "task": "detect", "nc": 1, "names": {"0": "a"},
      "imgsz": 64, "imgsz_h": 64, "imgsz_w": 64, "precision": "fp32", "dynamic": "False", "mnn_version": "3", "mnn_backend": "cpu",
      "mnn_input_names": ["i"], "mnn_output_names": ["o"], "mnn_input_shape": [2, 3, 64, 64], "mnn_batch": 2,
      "executorch_version": "1", "executorch_delegate": "xnnpack", "executorch_delegate_partitions": 1})");
  const Json bad = Json::parse(
      R"({"precision": "fp16", "dynamic": true, "imgsz_w": null, "imgsz_h": 32, "supported_tasks": ["pose"], "mnn_version": "",
      "mnn_backend": "cuda", "mnn_input_names": [], "mnn_output_names": [""], "mnn_input_shape": [2, 3, 64], "mnn_batch": 1,
      "executorch_version": null, "executorch_delegate": "mps", "executorch_delegate_partitions": 0})");
  for (const std::string file : {"x.mnn", "x.pte"}) {
    ASSERT_OK(WriteFile(folder_ / file, "model"));
    const auto message = [&] {
      return Run({"info", "model=" + file}, 4)["message"].get<std::string>();
    };
    EXPECT_THAT(message(), HasSubstr("needs its sidecar"));
    for (const auto& [key, value] : bad.items()) {
      Json sidecar = good;
      sidecar[key] = value;
      ASSERT_OK(WriteFile(folder_ / (file + ".json"), sidecar.dump()));
      EXPECT_THAT(message(), HasSubstr(key.starts_with(file == "x.mnn" ? "executorch" : "mnn")
                                           ? "sidecar is valid"
                                           : key));
    }
  }
}

TEST_F(Command, PassesTheAwkwardCases) {
  SKIP_WITHOUT_SHARED();
  SKIP_WITHOUT_ORACLE();
  const fs::path scripts = SharedDir() / "reference", cases = folder_ / "cases";
  ASSERT_EQ(RunProcess({OraclePython(), scripts / "make_cases.py", cases}).exit_code, 0);
  const ProcessResult run = RunProcess(
      {OraclePython(), scripts / "run_cases.py", cases, fs::absolute("tools/libreyolo")});
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
}

TEST_F(Command, PassesTheReportedCases) {
  SKIP_WITHOUT_SHARED();
  SKIP_WITHOUT_ORACLE();
  ASSERT_EQ(
      RunProcess({"tar", "xf", SharedDir() / "faults/reports.tar.xz", "--no-same-owner"}, folder_)
          .exit_code,
      0);
  for (const char* script : {"run_cases.py", "run_commands.py"}) {
    const ProcessResult run = RunProcess({OraclePython(), SharedDir() / "reference" / script,
                                          folder_ / "reports", fs::absolute("tools/libreyolo")});
    EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  }
}

TEST_F(Command, LowPrecisionKeepsTheAccuracyOfRealWeights) {
  SKIP_WITHOUT_SHARED();
  const fs::path data = SharedDir() / "data";
  const Json expected = Json::parse(Read(data / "expected/val.json"))["checkpoints"];
  const std::string dataset = (data / "coco_val/data.yaml").string(),
                    weights = "model=" + (data / "weights").string();
  const auto loss = [&](const char* name, const std::string& model) {
    return expected[name]["mAP50-95"].get<double>() -
           Run({"val", "model=" + model, "data=" + dataset})["metrics"]["mAP50_95"].get<double>();
  };
  EXPECT_LT(loss("LibreDEIMv2atto.pt",
                 Run({"export", weights + "/LibreDEIMv2atto.pt", "half"})["output_path"]),
            0.005);
  Run({"quantize", weights + "/LibreYOLOXn.pt", "calib=" + dataset, "samples=16", "out=q.pt"});
  EXPECT_LT(loss("LibreYOLOXn.pt", "q.pt"), 0.015);
  EXPECT_LT(loss("LibreYOLOXn.pt", Run({"export", "model=q.pt"})["output_path"]), 0.015);
}

TEST_F(Command, ValidatesRealWeightsAsPythonDoes) {
  SKIP_WITHOUT_SHARED();
  const fs::path data = SharedDir() / "data";
  const Json expected = Json::parse(Read(data / "expected/val.json"))["checkpoints"];
  for (const auto& [name, want] : expected.items()) {
    const Json got = Run({"val", "model=" + (data / "weights" / name).string(),
                          "data=" + (data / "coco_val/data.yaml").string()});
    EXPECT_NEAR(got["metrics"]["mAP50_95"], want["mAP50-95"], 0.001) << name;
  }
}

}  // namespace
}  // namespace libreyolo
