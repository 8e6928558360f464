// The tokenizer of SigLIP 2.
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/base/invalid.h"
#include "libreyolo/text/tokenizer.h"
#include "sentencepiece_processor.h"

namespace libreyolo::text {

namespace {

struct Processor final : Tokenizer {
  std::vector<int> Encode(std::string_view text) const override {
    std::vector<int> ids = model.EncodeAsIds(text);
    ids.push_back(model.eos_id());
    return ids;
  }

  std::string Piece(int id) const override { return model.IdToPiece(id); }

  sentencepiece::SentencePieceProcessor model;
};

}  // namespace

Made SentencePieces(std::string_view file) {
  auto processor = std::make_unique<Processor>();
  if (!processor->model.LoadFromSerializedProto(file).ok() || processor->model.eos_id() < 0)
    return Invalid("it is not a SentencePiece model. Obtain it again.");
  return processor;
}

}  // namespace libreyolo::text
