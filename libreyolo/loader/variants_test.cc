// Checkpoints that Python LibreYOLO opens, though they are not as its version 1.6 saves a model.
#include <cmath>

#include "libreyolo/model.h"
#include "libreyolo/quantize.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

std::vector<Detection> DetectionsOf(const Checkpoint& checkpoint) {
  const Model model = Model::Load(WriteTemporary(checkpoint)).value();
  return model.Predict(SeededImage({90, 120}), {.conf = 0.001, .max_det = 10}).value().detections;
}

Checkpoint WithNames(Checkpoint checkpoint,
                     const std::vector<std::pair<const char*, const char*>>& rules) {
  StateDict renamed;
  for (auto [name, tensor] : checkpoint.tensors) {
    for (const auto& [pattern, rewrite] : rules) RE2::GlobalReplace(&name, pattern, rewrite);
    renamed.Set(name, tensor);
  }
  checkpoint.tensors = renamed;
  return checkpoint;
}

Checkpoint InLaterSpelling(const Checkpoint& checkpoint) {
  return WithNames(checkpoint, {{R"(one2one_)", "one_to_one_"},
                                {R"(^(head\.\w*)cv2)", R"(\1anchor_convs)"},
                                {R"(^(head\.\w*)cv3)", R"(\1class_convs)"},
                                {R"(\.cv(\d?)\b)", R"(.conv\1)"},
                                {R"(\.m\.)", ".bottleneck."}});
}

TEST(Variants, Yolo9LoadsInEachSpelling) {
  for (const SeededModel& model :
       {SeededModel{"yolo9", {"t", 3}}, SeededModel{"yolo9", {"c", 3}},
        SeededModel{"yolo9_e2e", {"t", 3}}, SeededModel{"yolo9_p2", {"t", 3}}}) {
    const Checkpoint ours = SeededCheckpoint(model), later = InLaterSpelling(ours);
    ASSERT_TRUE(later.tensors.Find("backbone.elan2.conv2.0.bottleneck.0.conv1.conv1.conv.weight"));
    const std::vector<Detection> want = DetectionsOf(ours);
    ASSERT_FALSE(want.empty());
    EXPECT_EQ(DetectionsOf(later), want) << model.family;
    EXPECT_EQ(DetectionsOf(WithNames(ours, {{R"(^head\.)", "detect."}})), want) << model.family;
  }
}

TEST(Variants, SoDoesItsQuantManifest) {
  const Model model = Model::Load(WriteTemporary(SeededCheckpoint({"yolo9", {"t", 3}}))).value();
  const Checkpoint ours = Quantize(model, {.keep_high_precision = {{"head.cv3", "elan1.cv1"}}})
                              ->model.loaded()
                              .checkpoint;
  Checkpoint later = InLaterSpelling(ours);
  PyDict manifest = *later.extras["quant"].As<PyDict>();
  manifest.Set("keep_high_precision", PySequence{{"head.class_convs", "elan1.conv1"}});
  later.extras.Set("quant", manifest);
  EXPECT_EQ(DetectionsOf(later), DetectionsOf(ours));
}

Tensor Filled(Shape shape, float value) {
  const Tensor tensor = Tensor::Uninitialized(DType::kFloat32, std::move(shape));
  std::ranges::fill(tensor.floats(), value);
  return tensor;
}

// LoRA's weights are W + BA. DoRA's are the same, with each row scaled to a stated length.
TEST(Variants, AdaptersAreMerged) {
  const Checkpoint plain = SeededCheckpoint(QuickModel("deimv2", TaskId::kDetect, 160));
  const std::string layer = "decoder.decoder.layers.0.cross_attn.attention_weights";
  const Tensor weights = *plain.tensors.Find(layer + ".weight");
  const int64_t outputs = weights.shape()[0], inputs = weights.shape()[1];
  for (const bool dora : {false, true}) {
    Checkpoint tuned = WithNames(
        plain, {{R"((layers\.0\.cross_attn\.attention_weights)\.)", R"(\1.base_layer.)"}});
    tuned.tensors.Set(layer + ".lora_A.default.weight", Filled({16, inputs}, 0.25f));
    tuned.tensors.Set(layer + ".lora_B.default.weight", Filled({outputs, 16}, 0.125f));
    if (dora)
      tuned.tensors.Set(layer + ".lora_magnitude_vector.default.weight", Filled({outputs}, 3));
    const CapturedWarnings warnings;
    ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(WriteTemporary(tuned)));
    EXPECT_THAT(warnings.messages(), ::testing::IsEmpty());
    double squares = 0;
    for (const float value : weights.floats().first(inputs)) squares += std::pow(value + 0.5, 2);
    EXPECT_NEAR(model.loaded().parameters.Find(layer + ".weight")->floats()[1],
                (weights.floats()[1] + 0.5) * (dora ? 3 / std::sqrt(squares) : 1), 1e-5);
  }
}

TEST(Variants, RfDetrTakesTheFirstRowsOfAnyTableOfQueries) {
  const Checkpoint whole = SeededCheckpoint(QuickModel("rfdetr", TaskId::kDetect, 160));
  Checkpoint one_group = whole;
  for (const char* name : {"query_feat.weight", "refpoint_embed.weight"})
    one_group.tensors.Set(name, whole.tensors.Find(name)->Rows(0, 300));
  EXPECT_EQ(DetectionsOf(one_group), DetectionsOf(whole));
  for (const char* name : {"query_feat.weight", "refpoint_embed.weight"})
    one_group.tensors.Set(name, whole.tensors.Find(name)->Rows(0, 70));
  EXPECT_EQ(DetectionsOf(one_group).size(), 10u);
}

TEST(Variants, NamesMayBeKeyedByLabel) {
  for (const PyDict& names : {PyDict{{"dog", 1}, {"ox", 2}, {"cat", 0}},
                              PyDict{{"n1", "cat"}, {"n2", "dog"}, {"n3", "ox"}}}) {
    PyDict file = *Wrap(SeededCheckpoint())->As<PyDict>();
    file.Set("names", names);
    const std::filesystem::path path = NewTempDir() / "m.pt";
    ASSERT_OK(WriteTorchFile(path, file));
    const CapturedWarnings quiet;
    EXPECT_THAT(Model::Load(path).value().info().names, ::testing::ElementsAre("cat", "dog", "ox"));
  }
}

TEST(Variants, OcrTakesItsSizeFromItsPipeline) {
  Checkpoint checkpoint = SeededCheckpoint(QuickModel("ppocr", TaskId::kOcr, 128));
  checkpoint.imgsz = {960, 960};
  EXPECT_EQ(Model::Load(WriteTemporary(checkpoint)).value().InputSize({}).value(),
            (ImageSize{128, 128}));
}

TEST(Variants, FinalizingKeepsInFp32WhatFp16CannotHold) {
  const Checkpoint checkpoint = SeededCheckpoint();
  const std::string name = "backbone.backbone.stem.conv.bn.running_var";
  checkpoint.tensors.Find(name)->floats()[0] = 1e6;
  const Model model = Model::Load(WriteTemporary(checkpoint)).value();
  ASSERT_OK_AND_ASSIGN(
      const Model finalized,
      Finalize(Quantize(model, {.keep_high_precision = {{"head"}}})->model, "fp16"));
  const StateDict& tensors = finalized.loaded().checkpoint.tensors;
  EXPECT_EQ(tensors.Find(name)->ToFloat32().floats()[0], 1e6);
  EXPECT_EQ(tensors.Find("backbone.backbone.stem.conv.bn.bias")->dtype(), DType::kFloat16);
}

}  // namespace
}  // namespace libreyolo
