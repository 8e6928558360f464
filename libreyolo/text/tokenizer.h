// Text as the ids that a network was trained on.
#ifndef LIBREYOLO_TEXT_TOKENIZER_H_
#define LIBREYOLO_TEXT_TOKENIZER_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace libreyolo::text {

class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  // With the marks of its start and end, if the network expects them. Thread-safe.
  virtual std::vector<int> Encode(std::string_view text) const = 0;
  virtual std::string Piece(int id) const = 0;
};

using Made = absl::StatusOr<std::unique_ptr<Tokenizer>>;

// Each takes the content of a file. The first two also take a tokenizer.json.

// Uncased BERT's WordPiece, from vocab.txt.
Made WordPieces(std::string_view file);
// CLIP's byte pairs, from merges.txt.
Made BytePairs(std::string_view file);
// From tokenizer.model.
Made SentencePieces(std::string_view file);

// What OpenCLIP does first: straightens quotes, and spells out ligatures and wide letters.
std::string Tidied(std::string_view text);

}  // namespace libreyolo::text

#endif  // LIBREYOLO_TEXT_TOKENIZER_H_
