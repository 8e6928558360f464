// Prompting a Model with text, points and boxes.
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/cancel.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/model.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/text/unicode.h"

namespace libreyolo {

namespace {

constexpr size_t kMostTexts = 100'000, kMostBytes = 1000;

absl::Status CheckTexts(std::span<const std::string> texts, std::string_view kind) {
  if (texts.size() > kMostTexts)
    return Invalid("the prompt is too long: it has ", texts.size(), " parts, and the limit is ",
                   kMostTexts, ".");
  for (const std::string& one : texts) {
    const std::string place = absl::StrCat(kind, " ", &one - texts.data() + 1, " of the prompt");
    if (one.size() > kMostBytes)
      return Invalid(place, " is too long: it has ", one.size(), " bytes, and the limit is ",
                     kMostBytes, ". Shorten it.");
    if (!text::IsUtf8(one)) return Invalid(place, " is not UTF-8. Convert it.");
    if (text::Stripped(one).empty()) return Invalid(place, " is empty. Write it, or leave it out.");
  }
  return absl::OkStatus();
}

absl::Status CheckClasses(std::span<const std::string> names,
                          std::span<const std::string> templates) {
  if (names.empty()) return Invalid("the prompt is empty. Name at least one class.");
  LY_RETURN_IF_ERROR(CheckTexts(names, "class"));
  LY_RETURN_IF_ERROR(CheckTexts(templates, "template"));
  for (const std::string& one : templates) {
    if (!absl::StrContains(one, "{}"))
      return Invalid("the template '", one, "' has no {} for the name.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Model> LoadedModel::WithClasses(const std::vector<std::string>& names,
                                               const std::vector<std::string>& templates) const {
  if (exported())
    return Invalid("an export's classes are fixed. Name them when you export its checkpoint.");
  if (!info.takes_classes)
    return Invalid(info.family, "'s classes for the task ", info.task,
                   " are fixed. Use owlv2, grounding_dino, ov_deim or siglip2.");
  LY_RETURN_IF_ERROR(CheckClasses(names, templates));
  LY_ASSIGN_OR_RETURN(const text::Tokenizer* vocabulary, tokenizer());
  ModelParts parts = *this;
  Speed unused;
  // On a copy, so that the text network's packed weights are freed before the image's are made.
  LY_RETURN_IF_ERROR(LoadedModel(parts).WithRunner({}, unused, [&](Runner& runner) {
    return definition.text->set_classes({runner, *vocabulary, names, templates}, parts.definition);
  }));
  parts.info.names = names;
  parts.checkpoint.names = names;
  parts.has_classes = true;
  return MakeModel(std::move(parts));
}

absl::StatusOr<Model> LoadedModel::WithOwnClasses() const {
  const std::lock_guard lock(own_classes_mutex_);
  if (!with_own_classes_) {
    LY_ASSIGN_OR_RETURN(with_own_classes_, WithClasses(info.names, {}));
  }
  return *with_own_classes_;
}

absl::StatusOr<Model> Model::WithClasses(const std::vector<std::string>& names,
                                         const std::vector<std::string>& templates) const {
  return loaded_->WithClasses(names, templates);
}

absl::StatusOr<std::vector<std::vector<float>>> Model::EmbedText(
    const std::vector<std::string>& texts) const {
  const std::optional<models::TextEncoder>& side = loaded_->definition.text;
  if (loaded_->exported()) return Invalid("an export cannot embed text. Give its checkpoint.");
  if (!side || !side->embed) return Invalid(info().family, " cannot embed text. Use siglip2.");
  LY_RETURN_IF_ERROR(CheckTexts(texts, "text"));
  std::vector<std::vector<float>> vectors;
  if (texts.empty()) return vectors;
  LY_ASSIGN_OR_RETURN(const text::Tokenizer* tokenizer, loaded_->tokenizer());
  Speed unused;
  LY_RETURN_IF_ERROR(loaded_->WithRunner({}, unused, [&](Runner& runner) {
    LY_ASSIGN_OR_RETURN(const Tensor all, side->embed({runner, *tokenizer, texts}));
    for (int64_t i = 0; i < std::ssize(texts); ++i) {
      const std::span<float> row = all.Rows(i, 1).floats();
      vectors.emplace_back(row.begin(), row.end());
    }
    return absl::OkStatus();
  }));
  return vectors;
}

absl::StatusOr<EncodedImage> Model::Encode(const ImageView& image) const {
  if (!info().takes_prompts)
    return Invalid(info().family, " takes no prompts on an image. Use mobilesam.");
  LY_RETURN_IF_ERROR(ValidateImage(image));
  const auto encoding = std::make_shared<Tensor>();
  Speed unused;
  LY_RETURN_IF_ERROR(loaded_->WithRunner(info().input_size, unused, [&](Runner& runner) {
    LY_ASSIGN_OR_RETURN(*encoding, loaded_->definition.encode(runner, image));
    return absl::OkStatus();
  }));
  return EncodedImage(*this, image.size(), encoding);
}

absl::StatusOr<Results> EncodedImage::Predict(const PredictOptions& options) const {
  const LoadedModel& model = model_.loaded();
  LY_ASSIGN_OR_RETURN(const ImageSize size, model.InputSize(options));
  const ScopedCancel cancel(options.cancel);
  Results results = model.EmptyResults(size_);
  LY_RETURN_IF_ERROR(model.WithRunner(size, results.speed, [&](Runner& runner) {
    return model.definition.decode_prompts(runner, *encoding_, options, results);
  }));
  return results;
}

}  // namespace libreyolo
