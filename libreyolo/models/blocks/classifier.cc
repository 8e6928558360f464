#include "libreyolo/models/blocks/classifier.h"

#include <functional>
#include <string>

#include "absl/strings/numbers.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/models/blocks/imagenet_names.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models {

using namespace graph;

Value Logits(const Scope& s, Value pooled, int outputs) {
  return Reshape(Linear(s, pooled, outputs), {pooled.batch(), outputs});
}

absl::StatusOr<Definition> Classifier(const Config& config,
                                      void (*build)(const Scope&, Value, const Config&),
                                      Classification how) {
  Definition definition = {.networks = OneNetwork(config, build), .stride = 1};
  if (config.exported)
    how = {.preprocessing = how.preprocessing, .rounds = true};  // The schema's defaults.
  const PyValue& share = config.extras["crop_pct"];
  if (!share.is_none() &&
      !(absl::SimpleAtod(share.Str(), &how.crop_pct) && how.crop_pct >= 0.1 && how.crop_pct <= 1))
    return Invalid("its \"crop_pct\" is ", share.Repr(), ". Use 0.1 to 1.");
  const std::string filter =
      config.extras.GetString("interpolation", how.bicubic ? "bicubic" : "bilinear");
  if (filter != "bicubic" && filter != "bilinear")
    return Invalid("its \"interpolation\" is ", config.extras["interpolation"].Repr(),
                   ". Use bilinear or bicubic.");
  how.bicubic = filter == "bicubic";
  how.squashes = config.extras.GetString("resize_mode") == "stretch";
  how.preprocessing.fit = Fit::kStretch;
  how.preprocessing.divisor = 255;
  definition.preprocessing = how.preprocessing;
  definition.predict = how;
  definition.additions = {{"crop_pct", how.crop_pct}, {"interpolation", filter}};
  if (how.squashes) definition.additions.Set("resize_mode", "stretch");
  if (how.preprocessing.around_zero) {
    for (const char* key : {"norm_mean", "norm_std"})
      definition.additions.Set(key, "[0.5, 0.5, 0.5]");
  }
  return definition;
}

void ReadHubClassifier(const Clues& clues, Recognized& facts) {
  const PyValue &config = clues.keys[kHubConfigKey], &timm = config["pretrained_cfg"];
  facts.names = HubLabels(config, facts.classes);
  if (!timm.is_none() && facts.classes == std::ssize(kImageNetNames))
    facts.names = {std::begin(kImageNetNames), std::end(kImageNetNames)};
  for (const char* key : {"crop_pct", "interpolation"}) {
    if (!timm[key].is_none()) facts.extras.Set(key, timm[key]);
  }
}

}  // namespace libreyolo::models
