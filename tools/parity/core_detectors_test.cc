// What must hold for each core detector, on its smallest size. tools/parity has the other families.
#include "libreyolo/checkpoint/writer.h"
#include "libreyolo/export.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/model.h"
#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

class Family : public ::testing::TestWithParam<std::string_view> {
 protected:
  ~Family() override { std::filesystem::remove_all(path_.parent_path()); }

  void ExpectSame(const Model& model, float pixels,
                  const PredictOptions& options = {.conf = 0, .max_det = 3}) const {
    ASSERT_OK_AND_ASSIGN(const Results want, Model::Load(path_).value().Predict(image_, options));
    ASSERT_OK_AND_ASSIGN(const Results got, model.Predict(image_, options));
    ASSERT_EQ(got.detections.size(), 3u);
    for (size_t i = 0; i < got.detections.size(); ++i) {
      EXPECT_NEAR(got.detections[i].box.x2, want.detections[i].box.x2, pixels);
      EXPECT_NEAR(got.detections[i].confidence, want.detections[i].confidence, pixels / 100);
    }
  }

  const models::Family& family_ =
      *std::ranges::find(models::Families(), GetParam(), &models::Family::name);
  const Checkpoint checkpoint_ = SeededCheckpoint(
      {std::string(family_.name), {std::string(family_.sizes[0].name), 5}, {192, 192}});
  const std::filesystem::path path_ = WriteTemporary(checkpoint_);
  const Image image_ = SeededImage({150, 220});
};

TEST_P(Family, AnotherSizeAfterTheFirstEqualsAFreshLoad) {
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(path_));
  ASSERT_OK(model.Predict(image_));
  ExpectSame(model, 0, {.conf = 0, .imgsz = ImageSize{256, 256}, .max_det = 3});
}

TEST_P(Family, UnfusedAttentionGivesTheSameDetections) {
  ASSERT_OK_AND_ASSIGN(Model model, Model::Load(path_));
  const int count = SetFusedAttention(model, false);
  EXPECT_EQ(count > 0, !family_.name.starts_with("yolo"));
  ASSERT_OK_AND_ASSIGN(const std::vector<LayerProfile> layers, model.Profile(image_, 1));
  EXPECT_EQ(std::ranges::count(layers, "matmul", &LayerProfile::kernel), 2 * count);
  ExpectSame(model, 0.05f);
}

TEST_P(Family, ItsOnnxExportGivesTheSameDetections) {
  ASSERT_OK_AND_ASSIGN(
      const Exported exported,
      Export(Model::Load(path_).value(), {.out = path_.parent_path(), .dynamic = true}));
  for (const std::string backend : {"onnxruntime", "cpu"}) {
    SCOPED_TRACE(backend);
    ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(exported.path, {.backend = backend}));
    EXPECT_EQ(model.info().backend, backend == "cpu" ? "cpu" : "onnx");
    ExpectSame(model, 0.05f);
  }
}

// The families of one architecture are told apart by the file's name.
TEST_P(Family, IsRecognisedInATrainersFileWithoutMetadata) {
  PyDict weights;
  for (const auto& [name, tensor] : checkpoint_.tensors) weights.Append("module." + name, tensor);
  const std::filesystem::path foreign =
      path_.parent_path() / (checkpoint_.family + "_" + checkpoint_.size + ".pth");
  ASSERT_OK(WriteTorchFile(foreign, PyDict{{"ema", PyDict{{"module", weights}}}}));
  const CapturedWarnings quiet;
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(foreign));
  EXPECT_EQ(model.info().family, checkpoint_.family);
  EXPECT_EQ(model.info().size, checkpoint_.size);
  EXPECT_EQ(model.info().names.size(), 5u);
}

INSTANTIATE_TEST_SUITE_P(, Family, ::testing::ValuesIn(kCoreDetectors),
                         [](const auto& test) { return std::string(test.param); });

TEST(Hub, DetrInTheTransformersLayoutSeesTheCup) {
  if (!std::getenv("LIBREYOLO_TEST_HUB")) GTEST_SKIP() << "LIBREYOLO_TEST_HUB is not set";
  std::filesystem::current_path(NewTempDir());
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load("hf://facebook/detr-resnet-50"));
  ASSERT_OK_AND_ASSIGN(const Results results,
                       model.Predict(DecodeImage(SampleImageFile()).value(), {.conf = 0.9}));
  EXPECT_TRUE(std::ranges::any_of(
      results.detections, [&](const Detection& one) { return results.name(one) == "cup"; }));
}

}  // namespace
}  // namespace libreyolo
