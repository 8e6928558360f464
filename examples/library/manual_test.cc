// The C++ that the manual shows.
#include "libreyolo/base/files.h"
#include "libreyolo/draw.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/shapes_dataset.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/tiling.h"
#include "libreyolo/torch.h"
#include "libreyolo/train.h"
#include "libreyolo/video.h"

namespace {

absl::StatusOr<libreyolo::Results> DetectInFrame(const uint8_t* pixels, int width, int height,
                                                 int row_bytes) {
  absl::StatusOr<libreyolo::Model> model = libreyolo::Model::Load("best.pt", {.threads = 4});
  if (!model.ok()) return model.status();
  const libreyolo::ImageView frame = {pixels, width, height, libreyolo::PixelFormat::kBgr,
                                      row_bytes};
  return model->Predict(frame, {.conf = 0.4, .classes = {0, 2}});
}

absl::StatusOr<libreyolo::TrainResult> FineTune(const libreyolo::Model& model) {
  libreyolo::EnableTorch();
  absl::StatusOr<libreyolo::Training> training = libreyolo::Training::FineTune(model);
  if (!training.ok()) return training.status();
  training->settings.data = "data.yaml";
  training->settings.epochs = 2;
  return training->Run({.folder = "runs/first"});
}

absl::Status DrawOnVideo(const libreyolo::Model& model) {
  auto reader = libreyolo::VideoReader::Open({.location = "in.mp4"});
  if (!reader.ok()) return reader.status();
  auto writer = libreyolo::VideoWriter::Create("out.mp4", {480, 640}, (*reader)->fps());
  if (!writer.ok()) return writer.status();
  const libreyolo::Predictor tiled = {.model = model, .tile_overlap = 0.2};
  while ((*reader)->Advance().value()) {
    libreyolo::Image frame = (*reader)->Pixels().value();
    const libreyolo::ImageView views[] = {frame};
    libreyolo::DrawResults(tiled.Predict(views).value()[0], frame);
    if (absl::Status added = (*writer)->Add(frame, (*reader)->seconds()); !added.ok()) return added;
  }
  return (*writer)->Finish();
}

TEST(Manual, ALeanProgramHoldsOnlyItsFamily) {
  const std::filesystem::path folder = libreyolo::NewTempDir();
  const std::string program = std::filesystem::absolute("examples/library/lean_detect");
  ASSERT_OK(WriteCheckpoint(folder / "yolox.pt", libreyolo::SeededCheckpoint()));
  ASSERT_OK(WriteCheckpoint(folder / "yolo9.pt", libreyolo::SeededCheckpoint({"yolo9", {"t", 3}})));
  ASSERT_OK(WriteImage(folder / "image.png", libreyolo::SeededImage({200, 300})));
  const auto run = [&](const char* model) {
    return libreyolo::RunProcess({program, model, "image.png"}, folder);
  };

  const auto found =
      libreyolo::Model::Load(folder / "yolo9.pt")->Predict(folder / "image.png", {.conf = 0.3});
  ASSERT_FALSE(found->detections.empty());
  EXPECT_EQ(std::ranges::count(run("yolo9.pt").out, '\n'), found->detections.size());
  EXPECT_THAT(run("yolox.pt").err, ::testing::HasSubstr("It runs yolo9."));
  const std::string bytes = libreyolo::ReadFile(program, 1 << 30).value();
  for (const char* absent : {"dlopen", "libcurl", "libavformat", "libonnxruntime", "SwinIr"})
    EXPECT_EQ(bytes.find(absent), std::string::npos) << absent;
}

TEST(Manual, DrawsOnAVideo) {
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(libreyolo::NewTempDir());
  const auto writer = libreyolo::VideoWriter::Create("in.mp4", {480, 640}, 10).value();
  for (const double seconds : {0.0, 0.1})
    ASSERT_OK(writer->Add(libreyolo::SeededImage({480, 640}), seconds));
  ASSERT_OK(writer->Finish());
  ASSERT_OK(WriteCheckpoint("best.pt", libreyolo::SeededCheckpoint()));
  EXPECT_OK(DrawOnVideo(*libreyolo::Model::Load("best.pt")));
  EXPECT_NEAR(libreyolo::VideoReader::Open({.location = "out.mp4"}).value()->duration(), 0.2, 0.01);
  std::filesystem::current_path(before);
}

TEST(Manual, Works) {
  std::filesystem::current_path(libreyolo::WriteShapesDataset(4).parent_path());
  ASSERT_OK(WriteCheckpoint("best.pt", libreyolo::SeededCheckpoint()));
  const libreyolo::Image image = libreyolo::SeededImage({50, 70});
  EXPECT_EQ(DetectInFrame(image.row(0), 60, 50, 210)->original_size.width, 60);
  const libreyolo::TrainResult result = FineTune(*libreyolo::Model::Load("best.pt")).value();
  EXPECT_EQ(result.epochs_completed, 2);
  EXPECT_EQ(libreyolo::Model::Load(result.best_weights)->info().names[0], "red");
}

}  // namespace
