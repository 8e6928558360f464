// Grounding DINO reads its classes as one caption, and names a box by the words that it matches.
#ifndef LIBREYOLO_MODELS_GROUNDING_DINO_CAPTIONS_H_
#define LIBREYOLO_MODELS_GROUNDING_DINO_CAPTIONS_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/models/blocks/bert.h"

namespace libreyolo::models::grounding_dino {

struct Caption {
  BertText text;
  std::vector<std::string> pieces;
  std::vector<int> owners;  // The class of each token, or -1.
  Tensor encoded;           // [1, tokens, features]
};

// As many as the names need, since one has at most 256 tokens.
struct Captions {
  std::vector<Caption> all;
  std::vector<std::vector<std::string>> words;  // The words of each class name.

  // The class of a query with these scores for the caption's tokens; -1 if none or several match.
  int ClassOf(const Caption& caption, std::span<const float> scores, float threshold) const;
};

// Leaves `encoded` empty.
absl::StatusOr<Captions> WriteCaptions(const Texts& texts);

// For an export, whose graph holds the encoding: each caption as a list of [piece, owner] pairs.
PyValue DescribeCaptions(const Captions& captions);
// The inverse. Leaves `encoded` empty, and gives `text` no more than its length.
absl::StatusOr<Captions> ReadCaptions(const PyValue& described, int classes);

}  // namespace libreyolo::models::grounding_dino

#endif  // LIBREYOLO_MODELS_GROUNDING_DINO_CAPTIONS_H_
