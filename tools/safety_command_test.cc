// The command loses nothing: not its inputs, not a job's other images, and not its work at a
// signal.
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/text.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

class Safety : public ::testing::Test {
 protected:
  Safety() { EXPECT_OK(WriteCheckpoint(folder_ / "m.pt", SeededCheckpoint())); }

  void Photo(const fs::path& name, ImageSize size = {60, 90}) const {
    EXPECT_OK(WriteImage(folder_ / name, SeededImage(size)));
  }

  // Runs a shell script in which `ly` is the command with --json.
  Json Shell(const std::string& script, int exit_code = 0) const {
    const ProcessResult result =
        RunProcess({"bash", "-c", "ly() { exec \"$0\" \"$@\" --json; }; " + script,
                    fs::absolute("tools/libreyolo")},
                   folder_);
    EXPECT_EQ(result.exit_code, exit_code) << script << result.out << result.err;
    EXPECT_EQ(AsUtf8(result.err), result.err);
    return Json::parse(result.out, nullptr, /*allow_exceptions=*/false);
  }

  // Sends `signal` as soon as the shell command `ready` succeeds.
  Json Interrupted(const std::string& words, const std::string& ready, const char* signal) const {
    return Shell(absl::StrCat("(until ", ready, "; do sleep 0.02; kill -0 $$ || exit; done; kill -",
                              signal, " $$) >/dev/null & ly ", words),
                 130);
  }

  std::string Read(const fs::path& path) const {
    return ReadFile(folder_ / path, 1 << 26).value_or("");
  }

  const fs::path folder_ = NewTempDir();
};

TEST_F(Safety, NoOutputReplacesASourceAListOrADatasetsLabel) {
  for (const char* name : {"p/a.jpg", "p/s/a.jpg", "clip/1.png", "ds/images/a.jpg"}) Photo(name);
  ASSERT_OK(WriteFile(folder_ / "clip.txt", "clip/1.png\n"));
  ASSERT_OK(WriteFile(folder_ / "ds/labels/a.txt", "truth"));
  for (const auto& [words, file] :
       {std::pair("predict source=p output_path=p/s", "p/s/a.jpg"),
        {"predict source=p output_path=p/s shard=0/2", "p/s/a.jpg"},
        {"track source=clip.txt save_mot output_path=.", "clip.txt"},
        {"predict source=ds/images save_txt output_path=ds", "ds/labels/a.txt"}}) {
    const std::string before = Read(file);
    EXPECT_THAT(Shell(absl::StrCat("ly ", words, " model=m.pt"), 2)["message"], HasSubstr(file));
    EXPECT_EQ(Read(file), before);
  }
  Shell("ly predict model=m.pt source=ds/images save_txt output_path=ds overwrite_labels");
  EXPECT_NE(Read("ds/labels/a.txt"), "truth");
}

TEST_F(Safety, AFolderLeavesOutEarlierRunsAndItsJsonLeadsToTheOriginals) {
  Photo("a.jpg");
  for (const char* keys : {"", "", "project=out", "project=out"})
    EXPECT_EQ(Shell(absl::StrCat("ly predict model=m.pt source=. save save_json ", keys))["results"]
                  .size(),
              1u);
  EXPECT_EQ(Shell("ly predict model=m.pt source=runs/detect")["results"].size(), 2u);
  const std::string name =
      Json::parse(Read("out/predict/predictions.json"))["images"][0]["file_name"];
  EXPECT_TRUE(fs::equivalent(folder_ / "out/predict" / name, folder_ / "a.jpg"));
}

TEST_F(Safety, AnExportKeepsALinkAndAPipe) {
  Shell("ln -s real.onnx link.onnx; ly export model=m.pt out=link.onnx");
  EXPECT_TRUE(fs::is_symlink(folder_ / "link.onnx") && fs::is_regular_file(folder_ / "real.onnx"));
  EXPECT_THAT(Shell("mkfifo pipe.onnx; ly export model=m.pt out=pipe.onnx", 2)["message"],
              HasSubstr("is a pipe"));
  EXPECT_TRUE(fs::is_fifo(folder_ / "pipe.onnx"));
}

TEST_F(Safety, AnImageThatCannotBeDoneIsNamedAndSkipped) {
  ASSERT_OK(WriteCheckpoint(folder_ / "depth.pt",
                            SeededCheckpoint(QuickModel("depth_anything", TaskId::kDepth, 56))));
  Photo("p/banner.png", {1, 20000});
  Photo("p/photo.png");
  ASSERT_EQ(mkfifo((folder_ / "pipe.jpg").c_str(), 0600), 0);
  for (const auto& [keys, skipped] :
       {std::pair("model=depth.pt source=p", "banner.png"),
        {"model=m.pt source=p save output_file_format=webp", "banner.png"},
        {"model=m.pt source=pipe.jpg,p/photo.png", "pipe.jpg"}}) {
    const Json reply = Shell(absl::StrCat("ly predict ", keys), 3);
    EXPECT_THAT(reply["message"], HasSubstr(skipped));
    EXPECT_EQ(reply["results"].size(), 1u);
  }
}

TEST_F(Safety, TheTableIsUtf8AndHoldsNoConsoleLine) {
  Photo("p/caf\xE9.png");
  ASSERT_OK(WriteFile(folder_ / "p/bad\xE9.png", ""));
  Shell("\"$0\" predict model=m.pt source=p conf=0.01 save_csv output_path=out >&-", 3);
  EXPECT_THAT(Read("out/predictions.csv"), HasSubstr(R"("p/caf\xe9.png")"));
  EXPECT_THAT(Read("out/predictions.csv"), Not(HasSubstr("image ")));
}

TEST_F(Safety, AHangUpKeepsTheTableAndTheVideo) {
  Photo("clip/0.png");
  for (int i = 1; i < 5000; ++i)
    fs::create_symlink("0.png", folder_ / "clip" / absl::StrCat(i, ".png"));
  const Json reply =
      Interrupted("track model=m.pt source=clip save save_txt save_csv output_path=out",
                  "test -e out/labels/3.txt", "HUP");
  EXPECT_THAT(Read("out/predictions.csv"), HasSubstr("track_id"));
  EXPECT_EQ(Shell("ly predict model=m.pt source=out/clip.mp4")["results"].size(),
            reply["results"].size());
}

TEST_F(Safety, TilingStopsBeforeItsLastTile) {
  Photo("large.png", {3000, 3000});
  const Json reply = Interrupted(
      "predict model=m.pt source=large.png tiling overlap_ratio=0.9 save_csv output_path=out",
      "test -e out && sleep 0.5", "TERM");
  EXPECT_THAT(reply["message"], HasSubstr("after 0 image"));
}

TEST_F(Safety, AnInterruptedCommandPrintsItsErrorAndLeavesNoFolder) {
  ASSERT_OK(WriteFile(folder_ / "slow", "#!/bin/sh\ntouch started; exec sleep 5\n"));
  EXPECT_EQ(Shell("chmod +x slow; ly version")["schema_version"], 1);
  setenv("LIBREYOLO_PYTHON", "./slow", 1);
  EXPECT_EQ(Interrupted("export model=m.pt format=openvino", "test -e started", "TERM")["error"],
            "interrupted");
  EXPECT_TRUE(fs::is_empty(folder_ / "weights"));
}

TEST_F(Safety, ALimitOnDetectionsIsNotReachedInSilence) {
  Photo("images/a.png");
  std::string rows;
  for (int i = 0; i < 101; ++i) absl::StrAppend(&rows, "0 0.5 0.5 0.5 ", 0.1 + i * 0.001, "\n");
  ASSERT_OK(WriteFile(folder_ / "labels/a.txt", rows));
  ASSERT_OK(WriteFile(folder_ / "data.yaml", "val: images\nnc: 3\n"));
  Shell("ly val model=m.pt data=data.yaml 2>log");
  EXPECT_THAT(Read("log"), HasSubstr("eval_max_det=100"));
  Shell("ly predict model=m.pt imgsz=320 conf=0 iou=1 2>log");
  EXPECT_THAT(Read("log"), HasSubstr("limit of 300 detections"));
}

}  // namespace
}  // namespace libreyolo
