// The recipe that is made for speed, on seeded weights.
#include <filesystem>
#include <string>

#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/export.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/models/families.h"
#include "libreyolo/quantize.h"
#include "libreyolo/quantize/images.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "quant/balanced_rounding.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using enum TaskId;

class W8a8 : public ::testing::Test {
 protected:
  W8a8() { EXPECT_OK(WriteImage(folder_ / "images/a.png", image_)); }
  ~W8a8() override { fs::remove_all(folder_); }

  Model Load(const Checkpoint& checkpoint) const {
    WriteVocabularies(folder_);
    EXPECT_OK(WriteCheckpoint(folder_ / "float.pt", checkpoint));
    return Model::Load(folder_ / "float.pt").value();
  }

  absl::StatusOr<Quantized> Quantize(const Model& model) const {
    return libreyolo::Quantize(model, {.recipe = "w8a8", .calib = folder_ / "images"});
  }

  double Similarity(const Model& want, const Model& got) const {
    const auto predict = [&](const Model& model, int max_det) {
      PredictOptions options = quantize::OptionsFor(want.loaded(), {Image::CopyOf(image_)});
      options.conf = 0;
      options.iou = 1;
      options.max_det = max_det;
      return model.Predict(image_, options).value();
    };
    return want.loaded().task->distance(predict(want, 10), predict(got, 300)).value().similarity;
  }

  // Quantizes, and expects the finalized file to open.
  Quantized ExpectQuantizes(const Model& model) const {
    const Quantized result = Quantize(model).value();
    EXPECT_GT(result.convolutions + result.linear_layers, 0);
    EXPECT_EQ(result.keep_high_precision, model.loaded().definition.float_in_w8a8);
    EXPECT_OK(Finalize(result.model, "fp32")->Save(folder_ / "final.pt"));
    EXPECT_EQ(Model::Load(folder_ / "final.pt").value().info().recipe, "w8a8");
    return result;
  }

  const fs::path folder_ = NewTempDir();
  const Image image_ = SeededImage({120, 160});
};

TEST_F(W8a8, RunsInIntegersAndAsItsOnnxExportDoes) {
  for (const auto& [family, task] : {std::pair("yolo9", kDetect), {"vit", kClassify}}) {
    SCOPED_TRACE(family);
    const Model model = Load(SeededCheckpoint(QuickModel(family, task, 96)));
    ExpectQuantizes(model);
    const QuantizeOptions whole = {.recipe = "w8a8",
                                   .calib = folder_ / "images",
                                   .keep_high_precision = std::vector<std::string>()};
    const Model quantized = libreyolo::Quantize(model, whole).value().model;
    double all = 0, in_integers = 0;
    const std::vector<LayerProfile> layers = quantized.Profile(image_, 1).value();
    for (const LayerProfile& layer : layers) {
      all += layer.flops;
      if (layer.kernel.find("int8") != std::string::npos) in_integers += layer.flops;
    }
    EXPECT_GT(in_integers / all, 0.8);
    EXPECT_THAT(Similarity(model, quantized),
                ::testing::AllOf(::testing::Gt(0.9), ::testing::Lt(1)));
    ASSERT_OK_AND_ASSIGN(const Exported exported,
                         Export(quantized, {.out = folder_ / family / ""}));
    EXPECT_GT(Similarity(quantized, Model::Load(exported.path, {.backend = "onnxruntime"}).value()),
              0.9);
  }
}

TEST_F(W8a8, QuantizesEachNetworkOfAModelThatHasSeveral) {
  const Model model = Load(SeededCheckpoint(QuickModel("ppocr", kOcr, 96)));
  const Model quantized = ExpectQuantizes(model).model;
  for (const std::string_view network : {"det", "rec"}) {
    EXPECT_TRUE(std::ranges::any_of(
        quantized.loaded().modules,
        [&](const quantize::Module& module) { return module.name.starts_with(network); }))
        << network;
  }
  EXPECT_THAT(libreyolo::Quantize(model, {.calib = folder_ / "images"}), FailsWith("only w8a8"));
}

TEST_F(W8a8, QuantizesEveryFamily) {
  SKIP_UNLESS_SLOW();
  for (const models::Family& family : models::Families()) {
    SCOPED_TRACE(family.name);
    const Model model = Load(SeededCheckpoint(QuickModel(family.name, family.sizes[0].task, 128)));
    ExpectQuantizes(model);
  }
}

// The next layer undoes what the BatchNorm does to half of its channels, so the float model's
// results stay as they were. One scale for the whole input leaves the other half almost no levels.
TEST_F(W8a8, CopesWithChannelsOfVeryDifferentSizes) {
  const Checkpoint checkpoint = SeededCheckpoint(QuickModel("resnet", kClassify, 64));
  for (const std::string block : {"layer1.0.", "layer2.1.", "layer4.1."}) {
    for (const char* name : {"bn1.weight", "bn1.bias"}) {
      const std::span<float> values = checkpoint.tensors.Find(block + name)->floats();
      for (size_t c = 0; c < values.size(); c += 2) values[c] *= 256;
    }
    const std::span<float> filter = checkpoint.tensors.Find(block + "conv2.weight")->floats();
    for (size_t i = 0; i < filter.size(); ++i) filter[i] /= i / 9 % 2 == 0 ? 256 : 1;
  }
  const Model model = Load(checkpoint);
  const auto error = [&](const char* recipe) {
    const QuantizeOptions options = {
        .recipe = recipe, .calib = folder_ / "images", .keep_high_precision = {{"fc"}}};
    return 1 - Similarity(model, libreyolo::Quantize(model, options).value().model);
  };
  EXPECT_LT(error("w8a8"), error("int8") / 4);
}

TEST_F(W8a8, SaysWhatIsWrong) {
  const Model model = Load(SeededCheckpoint());
  EXPECT_THAT(libreyolo::Quantize(model, {.recipe = "w8a8"}), FailsWith("needs images"));
  ASSERT_OK(Quantize(model)->model.Save(folder_ / "good.pt"));
  for (const auto& [buffer, value] : {std::pair("_q_act_factors", 0.0f),
                                      {"_q_act_factors", 1e30f},
                                      {"_q_act_zero", 0.5f},
                                      {"_q_act_zero", 200.0f}}) {
    const Checkpoint checkpoint = ReadCheckpoint(folder_ / "good.pt").value();
    for (const auto& [name, tensor] : checkpoint.tensors) {
      if (name.ends_with(buffer)) tensor.floats()[0] = value;
    }
    EXPECT_THAT(Model::Load(WriteTemporary(checkpoint)), FailsWith("out of range")) << value;
  }
}

// Each weight lies 0.4 steps above a code, so the nearest codes are all too small.
TEST(BalancedRounding, CancelsTheErrorsOnInputsThatHaveAMean) {
  std::vector<float> row(101, 20.4f);
  row[0] = 127;
  const Tensor weight = Tensor::FromFloats({1, 101}, row);
  const auto shift = [&](quant::Moments input) {
    const Tensor rounded = quant::RoundBalanced(weight, std::vector(101, input)).Unpacked();
    double sum = 0;
    for (int i = 0; i < 101; ++i) {
      EXPECT_LT(std::abs(rounded.floats()[i] - row[i]), 1);
      sum += rounded.floats()[i] - row[i];
    }
    return sum;
  };
  EXPECT_NEAR(shift({.mean = 0, .variance = 1}), -40, 1e-3);
  EXPECT_NEAR(shift({.mean = 3, .variance = 1}), 0, 1);
}

}  // namespace
}  // namespace libreyolo
