// What protects the accuracy of every task: calibration on predict's inputs, the search for
// sensitive modules, and max_drop.
#include <filesystem>
#include <numeric>
#include <string>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/quantize.h"
#include "libreyolo/quantize/calibrate.h"
#include "libreyolo/tasks/classify/classify.h"
#include "libreyolo/testing/planted_fault.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using enum TaskId;

const std::vector<std::string> kKeepNothing;

class Guard : public ::testing::Test {
 protected:
  Guard() { EXPECT_OK(WriteImage(folder_ / "images/a.png", image_)); }
  ~Guard() override { fs::remove_all(folder_); }

  Model Load(std::string_view family, TaskId task, int side, const LoadOptions& options = {}) {
    EXPECT_OK(WriteCheckpoint(folder_ / "m.pt", SeededCheckpoint(QuickModel(family, task, side))));
    return Model::Load(folder_ / "m.pt", options).value();
  }

  double Similarity(const Model& want, const Model& got) const {
    return want.loaded().task->distance(*want.Predict(image_), *got.Predict(image_))->similarity;
  }

  const fs::path folder_ = NewTempDir();
  const Image image_ = SeededImage({90, 160});
  const CapturedWarnings warnings_;
};

// The largest relative difference between the model's stored ranges and those that `input` gives.
double RangeError(const Model& source, const Model& quantized, ImageSize size, Runner::Fill input) {
  quantize::Calibrator calibrator(
      source.loaded(), quantized.loaded().quantized,
      quant::Observer(quant::Algorithm::kMinMax, quant::FindRecipe("int8")->weights.code));
  EXPECT_OK(calibrator.Run(0, size, input, [](std::span<const View>) { return absl::OkStatus(); }));
  double worst = 0;
  for (const auto& [name, range] : calibrator.Result()) {
    const float stored =
        quantized.loaded().checkpoint.tensors.Find(name + "._q_act_hi")->floats()[0];
    worst =
        std::max<double>(worst, std::abs(stored - range.high) / (1e-6 + range.high - range.low));
  }
  return worst;
}

TEST_F(Guard, CalibrationSeesWhatPredictFeedsTheNetwork) {
  ASSERT_OK(WriteFile(folder_ / "labels/a.txt", "0 0.25 0.5 0.25 0.4\n"));
  ASSERT_OK(WriteFile(folder_ / "data.yaml", "train: images\nval: images\nnames: [object]\n"));
  const PredictOptions labelled = {.regions = {{{{20, 27, 60, 63}, 1}}}};
  PlantedFault spy;
  for (const auto& [family, task] : {std::pair("resnet", kClassify),
                                     {"depth_anything", kDepth},
                                     {"moge2", kNormal},
                                     {"hrnet", kPose},
                                     {"l2cs", kGaze}}) {
    SCOPED_TRACE(family);
    const Model model = Load(family, task, 56, {.backend = "faulty"});
    ImageSize size;
    std::vector<float> input;
    spy.on_inputs = [&](std::span<const View> inputs) {
      size = {inputs[0].side(2), inputs[0].side(3)};
      input.assign(inputs[0].data(), inputs[0].data() + ElementCount(inputs[0].layout.shape));
    };
    ASSERT_OK(model.Predict(image_, labelled));
    spy.on_inputs = nullptr;
    ASSERT_OK_AND_ASSIGN(
        const Quantized int8,
        Quantize(model, {.calib = folder_ / "data.yaml", .keep_high_precision = kKeepNothing}));
    EXPECT_EQ(RangeError(model, int8.model, size, [&](float* to) { std::ranges::copy(input, to); }),
              0);

    // The fault: fitting the whole image to the input, as a detector does.
    const ImageSize square = model.info().input_size;
    EXPECT_GT(RangeError(model, int8.model, square,
                         [&](float* to) {
                           Preprocess(image_, model.loaded().definition.preprocessing, square, to,
                                      model.loaded().pool());
                         }),
              0.01);
  }
}

TEST_F(Guard, KeepsTheSensitiveModulesOfTasksWithoutBoxes) {
  for (const auto& [family, task] :
       {std::pair("dinov2", kEmbed), {"vit", kClassify}, {"segformer", kSemantic}}) {
    SCOPED_TRACE(family);
    const Model model = Load(family, task, 56);
    const double accepted = model.loaded().task->accepted_similarity;
    QuantizeOptions options = {
        .recipe = "int2", .calib = folder_ / "images", .keep_high_precision = kKeepNothing};
    ASSERT_OK_AND_ASSIGN(const Quantized unguarded, Quantize(model, options));
    EXPECT_LT(Similarity(model, unguarded.model), accepted);
    EXPECT_NEAR(unguarded.similarity->value, Similarity(model, unguarded.model), 1e-6);

    options.keep_high_precision.reset();
    ASSERT_OK_AND_ASSIGN(const Quantized guarded, Quantize(model, options));
    EXPECT_GE(Similarity(model, guarded.model), accepted);
    EXPECT_GT(guarded.linear_layers, 0);
    EXPECT_LT(guarded.linear_layers, unguarded.linear_layers);
  }
}

TEST_F(Guard, RefusesARecipeThatSpoilsEvenOneLayer) {
  PlantedFault fault;
  const Model model = Load("teed", kEdge, 32, {.backend = "faulty"});
  bool is_reference = true;  // The float model runs first.
  fault.on_outputs = [&](std::span<const View> outputs) {
    if (!std::exchange(is_reference, false))
      ChangeElements(outputs[0], 0, [](float, int64_t) { return 0.0f; });
  };
  EXPECT_THAT(Quantize(model, {.calib = folder_ / "images"}),
              FailsWith("too much even in one layer"));
}

TEST_F(Guard, MaxDropHoldsAClassifiersAccuracy) {
  const Model model = Load("resnet", kClassify, 32);
  for (unsigned seed = 0; seed < 12; ++seed) {  // Labelled by the float model.
    const Image image = SeededImage({40, 40}, seed);
    const int label = Likeliest(model.Predict(image)->probabilities, 1)[0];
    ASSERT_OK(
        WriteImage(folder_ / absl::StrCat("set/val/class_", label, "/", seed, ".png"), image));
  }
  // Ranges from a black image clip most activations.
  ASSERT_OK(
      WriteImage(folder_ / "black/a.png", Image::CopyOf({std::vector<uint8_t>(12).data(), 2, 2})));
  QuantizeOptions options = {
      .calib = folder_ / "black", .keep_high_precision = kKeepNothing, .data = folder_ / "set"};
  ASSERT_OK_AND_ASSIGN(const Quantized free, Quantize(model, options));
  EXPECT_EQ(free.accuracy->metric, "accuracy_top1");
  EXPECT_EQ(free.accuracy->before, 1);
  EXPECT_LT(free.accuracy->after, 0.9);
  EXPECT_FALSE(free.map_before);

  options.max_drop = 0.1;
  ASSERT_OK_AND_ASSIGN(const Quantized held, Quantize(model, options));
  EXPECT_GE(held.accuracy->after, 0.9);
}

TEST_F(Guard, MaxDropHoldsAnEmbeddersCosine) {
  const Model model = Load("dinov2", kEmbed, 28);
  ASSERT_OK_AND_ASSIGN(
      const Quantized held,
      Quantize(model, {.recipe = "w4a16", .data = folder_ / "images", .max_drop = 1e-4}));
  EXPECT_EQ(held.accuracy->metric, "cosine similarity");
  EXPECT_FALSE(held.keep_high_precision.empty());
  const std::vector<float> want = model.Predict(image_)->embedding,
                           got = held.model.Predict(image_)->embedding;
  EXPECT_GE(std::inner_product(want.begin(), want.end(), got.begin(), 0.0), 1 - 1e-4 - 1e-6);
}

}  // namespace
}  // namespace libreyolo
