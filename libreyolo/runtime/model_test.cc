#include "libreyolo/model.h"

#include <cmath>
#include <limits>

#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

absl::StatusOr<Model> Loaded(const Checkpoint& checkpoint) {
  return Model::Load(WriteTemporary(checkpoint));
}

std::vector<Detection> Detect(const Model& model, const ImageView& image,
                              PredictOptions options = {}) {
  options.conf = 0.05;
  const absl::StatusOr<Results> results = model.Predict(image, options);
  EXPECT_OK(results);
  return results.ok() ? results->detections : std::vector<Detection>();
}

class ModelTest : public ::testing::Test {
 protected:
  Checkpoint checkpoint_ = SeededCheckpoint();
  const Image image_ = SeededImage({75, 130});
};

TEST_F(ModelTest, CountsParametersAndLayersAsPythonDoes) {
  ASSERT_OK_AND_ASSIGN(const Model yolox, Loaded(SeededCheckpoint({"yolox", {"n", 80}})));
  EXPECT_EQ(yolox.info().parameters, 912159);
  EXPECT_EQ(yolox.info().layers, 328);
  ASSERT_OK_AND_ASSIGN(const Model yolo9, Loaded(SeededCheckpoint({"yolo9", {"t", 80}})));
  EXPECT_EQ(yolo9.info().parameters, 2036544);
  EXPECT_EQ(yolo9.info().layers, 718);
}

TEST_F(ModelTest, NamesTheFileAndTheBadTensor) {
  const std::string name = "backbone.C3_p3.conv2.bn.running_var";
  const auto fails_with = [&](const Checkpoint& checkpoint, std::string_view cause) {
    EXPECT_THAT(Loaded(checkpoint),
                AllOf(FailsWith("model.pt: "), FailsWith(name), FailsWith(cause)));
  };
  Checkpoint incomplete = checkpoint_;
  incomplete.tensors = {};
  for (const auto& [key, tensor] : checkpoint_.tensors) {
    if (key != name) incomplete.tensors.Set(key, tensor);
  }
  fails_with(incomplete, "is missing");

  float& value = checkpoint_.tensors.Find(name)->floats()[3];
  for (const float bad : {NAN, std::numeric_limits<float>::infinity()}) {
    value = bad;
    fails_with(checkpoint_, "NaN or infinity");
  }
  value = -1;
  fails_with(checkpoint_, "negative variance");
  checkpoint_.tensors.Set(name, Tensor::Zeros(DType::kFloat32, {5}));
  fails_with(checkpoint_, "has shape [5], but this model needs [32]");
  checkpoint_.tensors.Set(name, Tensor::Zeros(DType::kInt8, {32}));
  fails_with(checkpoint_, "is int8");
}

TEST_F(ModelTest, RefusesWhatItCannotRun) {
  Checkpoint other = checkpoint_;
  other.size = "xxl";
  EXPECT_THAT(Loaded(other), FailsWith("Its sizes are n, t, s, m, l, x"));
  other.family = "unheard_of";
  EXPECT_THAT(Loaded(other), FailsWith("cannot run the family \"unheard_of\""));
  EXPECT_THAT(Model::Load(WriteTemporary(checkpoint_), {.threads = -1}),
              FailsWith("threads is -1"));
}

TEST_F(ModelTest, WeightsThatOverflowGiveAnErrorNotJunk) {
  for (const auto& [name, tensor] : checkpoint_.tensors) {
    if (name.ends_with("bn.weight")) std::ranges::fill(tensor.floats(), 1e30f);
  }
  ASSERT_OK_AND_ASSIGN(const Model model, Loaded(checkpoint_));
  EXPECT_THAT(model.Predict(image_), AllOf(FailsWith("model.pt"), FailsWith("NaN")));
}

TEST_F(ModelTest, WarnsOfExtraTensorsButNotOfTheAuxiliaryHead) {
  Checkpoint checkpoint = SeededCheckpoint({"yolo9", {"t", 3}});
  const CapturedWarnings warnings;
  checkpoint.tensors.Set("aux.head.weight", Tensor::Zeros(DType::kFloat32, {1}));
  ASSERT_OK(Loaded(checkpoint));
  EXPECT_THAT(warnings.messages(), IsEmpty());
  checkpoint.tensors.Set("neck.extra.weight", Tensor::Zeros(DType::kFloat32, {1}));
  ASSERT_OK(Loaded(checkpoint));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("neck.extra.weight")));
}

TEST_F(ModelTest, LoadsAFineTuneThatKeptItsWideClassTowers) {
  ASSERT_OK_AND_ASSIGN(const Model model,
                       Loaded(SeededCheckpoint({"yolo9", {"t", 2, {{"head.class_width", 80}}}})));
  EXPECT_THAT(Detect(model, image_), Not(IsEmpty()));
}

TEST_F(ModelTest, UnmarkedPaddingIsTopLeft) {
  Checkpoint checkpoint = SeededCheckpoint({"yolo9", {"t", 3}});
  const auto with_padding = [&](const char* padding) {
    if (padding) checkpoint.extras.Set("letterbox_pad", padding);
    return Detect(Loaded(checkpoint).value(), image_);
  };
  const std::vector<Detection> unmarked = with_padding(nullptr);
  EXPECT_EQ(with_padding("topleft"), unmarked);
  EXPECT_NE(with_padding("center"), unmarked);
}

TEST_F(ModelTest, RefusesBadOptions) {
  ASSERT_OK_AND_ASSIGN(const Model model, Loaded(checkpoint_));
  EXPECT_THAT(model.Predict(image_, {.conf = 25}), FailsWith("conf is 25"));
  EXPECT_THAT(model.Predict(image_, {.iou = NAN}), FailsWith("iou is nan"));
  EXPECT_THAT(model.Predict(image_, {.imgsz = {{0, 64}}}), FailsWith("imgsz is 0x64"));
  EXPECT_THAT(model.Predict(image_, {.imgsz = {{64, 9000}}}), FailsWith("1 to 8192"));
  EXPECT_THAT(model.Predict(image_, {.classes = {3}}), FailsWith("0 to 2"));
  EXPECT_THAT(model.Predict(image_, {.max_det = 0}), FailsWith("max_det"));
  EXPECT_FALSE(model.Predict(ImageView()).ok());
}

TEST_F(ModelTest, RoundsTheInputSizeUpWithOneWarning) {
  ASSERT_OK_AND_ASSIGN(const Model model, Loaded(checkpoint_));
  const CapturedWarnings warnings;
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(Detect(model, image_, {.imgsz = {{1, 333}}}),
              Detect(model, image_, {.imgsz = {{32, 352}}}));
  }
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("using 32x352")));
}

TEST_F(ModelTest, EachSizeEqualsAFreshLoadAtThatSize) {
  ASSERT_OK_AND_ASSIGN(const Model model, Loaded(checkpoint_));
  for (const ImageSize size :
       {ImageSize{96, 96}, {32, 32}, {64, 160}, {160, 64}, {128, 128}, {96, 96}}) {
    checkpoint_.imgsz = size;
    const std::vector<Detection> fresh = Detect(Loaded(checkpoint_).value(), image_);
    EXPECT_THAT(fresh, Not(IsEmpty()));
    EXPECT_EQ(Detect(model, image_, {.imgsz = size}), fresh);
  }
}

TEST_F(ModelTest, ABatchEqualsSingleCalls) {
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(WriteTemporary(checkpoint_), {.threads = 2}));
  const Image tall = SeededImage({200, 31}, 2), dot = SeededImage({1, 1}, 3);
  const std::vector<ImageView> images = {image_, tall, dot};
  ASSERT_OK_AND_ASSIGN(const std::vector<Results> batch,
                       model.PredictBatch(images, {.conf = 0.05}));
  ASSERT_EQ(batch.size(), 3u);
  for (size_t i = 0; i < batch.size(); ++i) {
    EXPECT_EQ(batch[i].original_size, images[i].size());
    EXPECT_EQ(batch[i].detections, Detect(model, images[i]));
  }
  EXPECT_THAT(model.PredictBatch(std::vector<ImageView>{image_, {}}), FailsWith("image 1"));
}

TEST_F(ModelTest, ResultsOutliveTheModel) {
  ASSERT_OK_AND_ASSIGN(const Results results,
                       Loaded(checkpoint_).value().Predict(image_, {.conf = 0, .classes = {2}}));
  ASSERT_THAT(results.detections, Not(IsEmpty()));
  EXPECT_EQ(results.name(results.detections[0]), "class_2");
}

TEST_F(ModelTest, TheProfileCoversTheArithmetic) {
  ASSERT_OK_AND_ASSIGN(const Model model, Loaded(checkpoint_));
  ASSERT_OK_AND_ASSIGN(const std::vector<LayerProfile> layers, model.Profile(image_, 1));
  const auto stem =
      std::ranges::find(layers, "backbone.backbone.stem.conv.conv", &LayerProfile::name);
  ASSERT_NE(stem, layers.end());
  EXPECT_THAT(stem->output_shape, ElementsAre(1, 16, 48, 48));
  EXPECT_EQ(stem->flops, 2 * 48 * 48 * 16 * 12 * 9);
}

}  // namespace
}  // namespace libreyolo
