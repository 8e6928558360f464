#include "libreyolo/models/resnet/resnet.h"

#include <optional>
#include <string_view>

#include "libreyolo/models/blocks/classifier.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/resnet/recipe.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::resnet {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, depth;
};

constexpr Size kSizes[] = {{"18", 224, 18}, {"34", 224, 34}, {"50", 224, 50}, {"101", 224, 101}};

void Build(const Scope& s, Value images, const Config& config) {
  const Value map =
      ResNet(s, images, RowOf(kSizes, config).depth, false, /*frozen_norms=*/false).back();
  s.graph().AddOutput("output", Logits(s / "fc", Tokens(Mean(map)), config.classes));
}

absl::StatusOr<Definition> Define(const Config& config) {
  LY_ASSIGN_OR_RETURN(Definition definition,
                      Classifier(config, Build, {{.imagenet = true}, 0.95, /*bicubic=*/true}));
  // With ResNet-50's published weights, these two stages cause most of the error of int8.
  if (RowOf(kSizes, config).depth >= 50) definition.float_in_w8a8 = {"layer1.", "layer4."};
  return definition;
}

StateDict FromTransformers(const StateDict& theirs) {
  return Renamed(theirs, {{R"(^resnet\.embedder\.embedder\.)", "layer.0."},
                          {R"(^resnet\.encoder\.stages\.0\.layers\.)", "layer1."},
                          {R"(^resnet\.encoder\.stages\.1\.layers\.)", "layer2."},
                          {R"(^resnet\.encoder\.stages\.2\.layers\.)", "layer3."},
                          {R"(^resnet\.encoder\.stages\.3\.layers\.)", "layer4."},
                          {R"(shortcut\.convolution)", "downsample.0"},
                          {R"(shortcut\.normalization)", "downsample.1"},
                          {R"(layer\.2\.(\w+))", R"(\1_3)"},
                          {R"(layer\.1\.(\w+))", R"(\1_2)"},
                          {R"(layer\.0\.(\w+))", R"(\1_1)"},
                          {"convolution_", "conv"},
                          {"normalization_", "bn"},
                          {R"(^classifier\.1\.)", "fc."}});
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues& clues) {
  Recognized facts;
  if (HasTensorsUnder(tensors, "resnet.embedder.")) {
    facts.renamed = FromTransformers(tensors);
    facts.extras.Set("crop_pct", 0.875);  // As that library crops.
  }
  const StateDict& ours = facts.renamed ? *facts.renamed : tensors;
  facts.size = SizeWith(kSizes, &Size::depth, ResNetDepth(ours));
  facts.classes = SideOf(ours, "fc.weight");
  if (facts.size.empty() || facts.classes == 0) return std::nullopt;
  ReadHubClassifier(clues, facts);
  return facts;
}

}  // namespace

Family ResNetClassifier() {
  return {"resnet",    SizesOf(kSizes, {TaskId::kClassify}), nullptr, Define, Recognize, nullptr,
          ResNetRecipe};
}

}  // namespace libreyolo::models::resnet
