// The C++ that the manual shows.
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/shapes_dataset.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/torch.h"
#include "libreyolo/train.h"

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
