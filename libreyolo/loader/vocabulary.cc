#include "libreyolo/loader/vocabulary.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/loader/from_checkpoint.h"
#include "libreyolo/weights/hub_layout.h"
#include "libreyolo/weights/lookup.h"

namespace libreyolo {

namespace fs = std::filesystem;

Vocabulary::Vocabulary(models::TextEncoder encoder, const fs::path& weights)
    : encoder_(std::move(encoder)) {
  std::error_code empty;
  weights_ = fs::absolute(weights, empty);
}

absl::StatusOr<std::string> Vocabulary::Locate() const {
  std::error_code absent;
  const fs::path folder = fs::is_directory(weights_, absent) ? weights_ : weights_.parent_path();
  for (const std::string_view name : encoder_.files) {
    if (!folder.empty() && fs::exists(folder / name, absent)) return (folder / name).string();
  }
  if (encoder_.elsewhere.empty())
    return IncompleteSnapshot(folder, absl::StrJoin(encoder_.files, " or "));
  return std::string(encoder_.elsewhere);
}

absl::StatusOr<const text::Tokenizer*> Vocabulary::Tokenizer() {
  constexpr int64_t kMaxBytes = 64 << 20;
  const std::lock_guard lock(mutex_);
  if (tokenizer_) return tokenizer_.get();
  LY_ASSIGN_OR_RETURN(const std::string reference, Locate());
  LY_ASSIGN_OR_RETURN(const WeightsLocation location, LocateWeights(reference));
  LY_RETURN_IF_ERROR(About(absl::StrCat("there is no ", encoder_.files[0], " beside the weights"),
                           FetchWeights(location)));
  LY_ASSIGN_OR_RETURN(const std::string file, ReadFile(location.path, kMaxBytes));
  LY_ASSIGN_OR_RETURN(tokenizer_, About(location.path.string(), encoder_.tokenizer(file)));
  return tokenizer_.get();
}

absl::Status AttachTokenizer(ModelParts& parts) {
  const auto vocabulary = std::make_shared<Vocabulary>(*parts.definition.text, parts.info.path);
  parts.tokenizer = [vocabulary] { return vocabulary->Tokenizer(); };
  return absl::OkStatus();
}

}  // namespace libreyolo
