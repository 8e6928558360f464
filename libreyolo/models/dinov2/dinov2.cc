#include "libreyolo/models/dinov2/dinov2.h"

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/classifier.h"
#include "libreyolo/models/blocks/dinov2.h"

namespace libreyolo::models::dinov2 {

namespace {

using namespace graph;

constexpr char kEncoder[] = "backbone.encoder.encoder";

// The sizes differ in their heads for other tasks alone.
constexpr struct Size {
  std::string_view name;
  int imgsz = 224;
} kSizes[] = {{"n"}, {"s"}, {"m"}, {"l"}};

void Build(const Scope& s, Value images, const Config& config) {
  s.graph().AddOutput(
      "output",
      DinoV2ClsToken(s / kEncoder, images, config.extras["antialias_positions"].Str() != "False"));
}

absl::StatusOr<Definition> Define(const Config& config) {
  LY_ASSIGN_OR_RETURN(Definition definition, Classifier(config, Build, {{.imagenet = true}}));
  definition.stride = 14;
  definition.unused_tensors = {"backbone.projector.", "linear.", "predict.", "laterals.",
                               "smooth."};
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues& clues) {
  Recognized facts = {.size = "s", .classes = 1, .extras = {{"imgsz", 224}}, .task = "embed"};
  if (tensors.Find("embeddings.mask_token") &&
      tensors.Find("encoder.layer.0.layer_scale1.lambda1")) {
    facts.renamed.emplace();
    for (const auto& [name, tensor] : tensors)
      facts.renamed->Set(absl::StrCat(kEncoder, ".", name), tensor);
    facts.extras.Set("interpolation", "bicubic");  // Both as in transformers.
    facts.extras.Set("antialias_positions", false);
    if (SideOf(tensors, "embeddings.mask_token", 1) != 384 ||
        tensors.Find("embeddings.register_tokens"))
      facts.objection =
          "of the DINOv2 models, only dinov2-small without registers can be run. Use that.";
    return facts;
  }
  if (SideOf(tensors, absl::StrCat(kEncoder, ".embeddings.position_embeddings"), 1) !=
          1 + 37 * 37 ||
      tensors.Find("class_embed.bias"))
    return std::nullopt;
  facts.size = clues.keys.GetString("size", "n");
  return facts;
}

}  // namespace

Family DinoV2Embedder() {
  return {"dinov2", SizesOf(kSizes, {TaskId::kEmbed}), nullptr, Define, Recognize};
}

}  // namespace libreyolo::models::dinov2
