// Prompting a Model with text, points and boxes.
#include <cstdint>
#include <filesystem>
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
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/model.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/text/unicode.h"
#include "libreyolo/weights/hub_layout.h"
#include "libreyolo/weights/lookup.h"

namespace libreyolo {

namespace {

namespace fs = std::filesystem;

constexpr size_t kMostTexts = 100'000, kMostBytes = 1000;
constexpr int64_t kMaxVocabularyBytes = 64 << 20;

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

absl::StatusOr<const text::Tokenizer*> TokenizerOf(const ModelParts& parts) {
  const std::lock_guard lock(parts.vocabulary->reading);
  std::unique_ptr<text::Tokenizer>& tokenizer = parts.vocabulary->tokenizer;
  if (tokenizer) return tokenizer.get();
  LY_ASSIGN_OR_RETURN(const std::string reference, FindVocabulary(parts));
  LY_ASSIGN_OR_RETURN(const WeightsLocation location, LocateWeights(reference));
  LY_RETURN_IF_ERROR(
      About(absl::StrCat("there is no ", parts.definition.text->files[0], " beside the weights"),
            FetchWeights(location)));
  LY_ASSIGN_OR_RETURN(const std::string file, ReadFile(location.path, kMaxVocabularyBytes));
  LY_ASSIGN_OR_RETURN(tokenizer,
                      About(location.path.string(), parts.definition.text->tokenizer(file)));
  return tokenizer.get();
}

}  // namespace

absl::StatusOr<std::string> FindVocabulary(const ModelParts& parts) {
  const models::TextSide& side = *parts.definition.text;
  std::error_code absent;
  const fs::path folder =
      fs::is_directory(parts.source, absent) ? parts.source : parts.source.parent_path();
  for (const std::string_view name : side.files) {
    if (!folder.empty() && fs::exists(folder / name, absent)) return (folder / name).string();
  }
  if (side.elsewhere.empty()) return IncompleteSnapshot(folder, absl::StrJoin(side.files, " or "));
  return std::string(side.elsewhere);
}

absl::StatusOr<Model> Model::WithClasses(const std::vector<std::string>& names,
                                         const std::vector<std::string>& templates) const {
  if (!info().takes_classes)
    return Invalid(info().family, "'s classes for the task ", info().task,
                   " are fixed. Use owlv2, grounding_dino, ov_deim or siglip2.");
  LY_RETURN_IF_ERROR(CheckClasses(names, templates));
  LY_ASSIGN_OR_RETURN(const text::Tokenizer* tokenizer, TokenizerOf(*state_));
  ModelParts parts = *state_;
  Speed unused;
  // On a copy, so that the text network's packed weights are freed before the image's are made.
  LY_RETURN_IF_ERROR(State(parts, nullptr).RunSteps({}, unused, [&](Runner& runner) {
    return state_->definition.text->seek({runner, *tokenizer, names, templates}, parts.definition);
  }));
  parts.info.names = parts.checkpoint.names = names;
  parts.has_classes = true;
  return ModelInternals::Make(std::move(parts));
}

absl::StatusOr<Model> ModelInternals::WithOwnClasses(const Model& model) {
  const std::lock_guard lock(model.state_->seeking);
  std::optional<Model>& seeker = model.state_->with_own_classes;
  if (!seeker) {
    LY_ASSIGN_OR_RETURN(seeker, model.WithClasses(model.info().names));
  }
  return *seeker;
}

absl::StatusOr<std::vector<std::vector<float>>> Model::EmbedText(
    const std::vector<std::string>& texts) const {
  const std::optional<models::TextSide>& side = state_->definition.text;
  if (!side || !side->embed) return Invalid(info().family, " cannot embed text. Use siglip2.");
  LY_RETURN_IF_ERROR(CheckTexts(texts, "text"));
  std::vector<std::vector<float>> vectors;
  if (texts.empty()) return vectors;
  LY_ASSIGN_OR_RETURN(const text::Tokenizer* tokenizer, TokenizerOf(*state_));
  Speed unused;
  LY_RETURN_IF_ERROR(state_->RunSteps({}, unused, [&](Runner& runner) {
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
  LY_RETURN_IF_ERROR(state_->RunSteps(info().input_size, unused, [&](Runner& runner) {
    LY_ASSIGN_OR_RETURN(*encoding, state_->definition.encode(runner, image));
    return absl::OkStatus();
  }));
  return EncodedImage(*this, image.size(), encoding);
}

absl::StatusOr<Results> EncodedImage::Predict(const PredictOptions& options) const {
  const Model::State& state = *model_.state_;
  LY_ASSIGN_OR_RETURN(const ImageSize size, state.InputSize(options));
  Results results = state.NoResults(size_);
  LY_RETURN_IF_ERROR(state.RunSteps(size, results.speed, [&](Runner& runner) {
    return state.definition.answer(runner, *encoding_, options, results);
  }));
  return results;
}

}  // namespace libreyolo
