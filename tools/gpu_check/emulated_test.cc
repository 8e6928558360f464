// The CUDA back end on the host's stand-in for a GPU. This is not a GPU run.
#include "libreyolo/backends/torch/cuda/emulation.h"
#include "libreyolo/base/gpu_memory.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/quantize.h"
#include "libreyolo/testing/planted_fault.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "tools/gpu_check/compare.h"

namespace libreyolo::gpu_check {
namespace {

class EmulatedGpu : public ::testing::Test {
 protected:
  static std::pair<Model, Model> Both(const SeededModel& seeded = {}) {
    const std::filesystem::path file = WriteTemporary(SeededCheckpoint(seeded));
    return {*Model::Load(file), *Model::Load(file, {.device = "cuda"})};
  }

  gpu::Emulation& gpu_ = gpu::EmulateGpu();
  const Image image_ = SeededImage({150, 220});
};

void ExpectPassed(const std::vector<Verdict>& verdicts) {
  for (const auto& [what, passed] : verdicts) {
    std::cout << what << "\n";
    EXPECT_TRUE(passed) << what;
  }
}

TEST_F(EmulatedGpu, TheCoreDetectorsGiveTheCpusResults) {
  for (const SeededModel& model : CoreDetectors()) {
    ExpectPassed(CompareOutputs(model, std::array{kFp32, kFp16, kBf16}));
    ExpectPassed({CompareDetections(model)});
  }
}

TEST_F(EmulatedGpu, TheOtherFamiliesGiveTheCpusResults) {
  SKIP_UNLESS_SLOW();
  for (const SeededModel& model : OtherFamilies())
    ExpectPassed(CompareOutputs(model, std::array{kFp32, kFp16, kBf16}));
}

TEST_F(EmulatedGpu, QuantizedModelsGiveTheCpusResults) { ExpectPassed(CompareQuantized()); }

TEST_F(EmulatedGpu, BatchesAndConcurrentCallersGiveTheCpusResults) {
  SKIP_UNLESS_SLOW();
  ExpectPassed({CompareBatches(), CompareCallers()});
}

TEST_F(EmulatedGpu, TheComparisonNoticesAFaultInAnyOutputAndPrecision) {
  PlantedFault fault("cuda", "cuda");
  const SeededModel model = QuickModel("deimv2", TaskId::kDetect, 160);
  for (const int output : {0, 1, 2}) {  // Logits, boxes, and the scores before the top-k.
    fault.on_outputs = [=](std::span<const View> outputs) {
      ChangeElements(outputs[output], 0, [](float value, int64_t) { return 1.15f * value; });
    };
    for (const auto& [what, passed] : CompareOutputs(model, std::array{kFp32, kFp16, kBf16}))
      EXPECT_FALSE(passed) << what;
  }
}

TEST_F(EmulatedGpu, DecodesAsTheHostDoesWithEveryOptionAndPixelFormat) {
  const ImageView padded = {image_.row(0), 160, 150, PixelFormat::kBgra, 660},
                  grey = {image_.row(0), 31, 500, PixelFormat::kGrey};
  for (const SeededModel& seeded : {SeededModel(),
                                    {"yolo9", {"t", 3}},
                                    {"deimv2", {"atto", 3}},
                                    {"detr", {"r50", 80}},
                                    {"rfdetr", {"n", 3}}}) {
    const std::filesystem::path file = WriteTemporary(SeededCheckpoint(seeded));
    const Model on_gpu = *Model::Load(file, {.device = "cuda"}), on_host = *Model::Load(file);
    const int common = on_host.Predict(image_, {.conf = 0})->detections.at(0).class_id;
    for (const auto& [image, options] : std::vector<std::pair<ImageView, PredictOptions>>{
             {image_, {.conf = 0.001}},
             {padded, {.conf = 0.001, .iou = 0.1, .agnostic_nms = true}},
             {grey, {.conf = 0.001, .max_det = 7}},
             {image_, {.conf = 0, .classes = {common}, .max_det = 3}}}) {
      const Results want = *on_host.Predict(image, options), got = *on_gpu.Predict(image, options);
      EXPECT_EQ(got.detections.size(), want.detections.size()) << seeded.family;
      EXPECT_EQ(Agreement(want, got, 1e-3), 1) << seeded.family << " at width " << image.width;
    }
    EXPECT_TRUE(on_gpu.Predict(image_, {.conf = 1})->detections.empty());
  }
}

TEST_F(EmulatedGpu, WithoutKernelsTheHostAndATenStandIn) {
  gpu_.has_kernels = false;
  const auto [on_host, on_gpu] = Both({"deimv2", {"atto", 3}});
  EXPECT_EQ(Agreement(*on_host.Predict(image_, {.conf = 0.001}),
                      *on_gpu.Predict(image_, {.conf = 0.001}), 1e-3),
            1);
}

TEST_F(EmulatedGpu, KeepsTheGraphsOfFourSizes) {
  const Model model = Both().second;
  for (const int side : {32, 64, 96, 128, 32, 160, 32, 64})
    ASSERT_OK(model.Predict(image_, {.imgsz = ImageSize{side, side}}));
  EXPECT_EQ(gpu_.captures, 6);
  EXPECT_EQ(model.info().device, "cuda:0");
}

TEST_F(EmulatedGpu, ABatchRunsAsOneAndEqualsItsImagesAlone) {
  std::vector<Image> images;
  for (int i = 0; i < 5; ++i) images.push_back(SeededImage({90 + 20 * i, 160}, i));
  for (const SeededModel& seeded : {SeededModel(), {"yolo9", {"t", 3}}, {"deimv2", {"atto", 3}}}) {
    gpu_.captures = 0;
    const auto [on_host, on_gpu] = Both(seeded);
    const std::vector<Results> batch =
        *on_gpu.PredictBatch(std::vector<ImageView>(images.begin(), images.end()), {.conf = 0.001});
    EXPECT_EQ(gpu_.captures, 2);  // For four images and for one.
    for (size_t i = 0; i < images.size(); ++i)
      EXPECT_EQ(
          Agreement(*on_host.Predict(images[i], {.conf = 0.001, .max_det = 20}), batch[i], 1e-3), 1)
          << seeded.family << " " << i;
  }
}

TEST_F(EmulatedGpu, StaysUsableAfterRunningOutOfMemory) {
  const Model model = Both().second;
  gpu_.out_of_memory = true;
  EXPECT_TRUE(IsGpuOutOfMemory(model.Predict(image_).status()));
  EXPECT_OK(model.Predict(image_));
  EXPECT_THAT(Model::Load(model.info().path, {.device = "cuda:1"}),
              FailsWith("the last GPU is cuda:0"));
}

TEST_F(EmulatedGpu, QuantizesAndRunsFinalizedFp8AsProducts) {
  const std::filesystem::path photos = NewTempDir();
  ASSERT_OK(WriteImage(photos / "a.png", image_));
  const Model model = Both({"deimv2", {"atto", 3}}).second;
  const Model prepared = Quantize(model, {.recipe = "fp8",
                                          .calib = photos,
                                          .keep_high_precision = {{"backbone", "encoder", "enc_"}}})
                             ->model;
  const Results want = *prepared.Predict(image_, {.conf = 0.001, .max_det = 30});
  EXPECT_EQ(gpu_.fp8_products, 0);
  EXPECT_GT(Agreement(want, *Finalize(prepared, "fp32")->Predict(image_, {.conf = 0.001}), 0.05),
            0.9);
  EXPECT_GT(gpu_.fp8_products, 0);
}

}  // namespace
}  // namespace libreyolo::gpu_check
