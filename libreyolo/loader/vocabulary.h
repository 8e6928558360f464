// The tokenizer of a model that reads text.
#ifndef LIBREYOLO_LOADER_VOCABULARY_H_
#define LIBREYOLO_LOADER_VOCABULARY_H_

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "libreyolo/models/family.h"

namespace libreyolo {

// Thread-safe.
class Vocabulary {
 public:
  // `weights` is the model's file or folder, and may be empty.
  Vocabulary(models::TextEncoder encoder, const std::filesystem::path& weights);

  // The tokenizer's file beside the weights, or else its place on the Hub. Reads neither.
  absl::StatusOr<std::string> Locate() const;

  // The first call reads the file, and may download it. This object owns the result.
  absl::StatusOr<const text::Tokenizer*> Tokenizer();

 private:
  const models::TextEncoder encoder_;
  std::filesystem::path weights_;  // Absolute, since the working directory may change.
  std::mutex mutex_;
  std::unique_ptr<text::Tokenizer> tokenizer_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_LOADER_VOCABULARY_H_
