// usage: seeded_checkpoint FAMILY SIZE FILE [TASK]. Writes untrained weights, to be timed, and a
// vocabulary beside them if they need one.
#include <iostream>

#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"

int main(int argc, char** argv) {
  using namespace libreyolo;
  if (argc != 4 && argc != 5) return 2;
  const absl::StatusOr<const models::Family*> family = models::FindFamily(argv[1], argv[2]);
  absl::Status status = family.status();
  if (status.ok() && argc == 5) status = CheckTask(**family, argv[2], argv[4]);
  if (status.ok()) {
    const auto size = std::ranges::find_if((*family)->sizes, [&](const models::Family::Size& one) {
      return one.name == argv[2] && (argc == 4 || NameOf(one.task) == argv[4]);
    });
    SeededModel model = SmallModel(**family, *size, 80, size->imgsz);
    // These add up many branches. With the usual gain, each layer multiplies the rounding errors of
    // the last, until ONNX Runtime's optimized and plain runs disagree.
    if (model.family == "ppocr" || model.family == "zipdepth") model.gain = 1.1f;
    // It scales its output to unit length, which magnifies any error where that is near zero.
    if (model.family == "moge2") model.gain = 1.1f;
    const Checkpoint checkpoint = SeededCheckpoint(model);
    // DINO and Grounding DINO pair these with their proposals by rank. If they are all equal, a
    // near tie changes nothing but the order.
    for (const auto& [name, queries] : checkpoint.tensors) {
      if (!name.ends_with("tgt_embed.weight") &&
          !name.ends_with("query_position_embeddings.weight"))
        continue;
      const std::span<float> values = queries.floats();
      const size_t width = queries.shape()[1];
      for (size_t i = width; i < values.size(); ++i) values[i] = values[i - width];
    }
    status = WriteCheckpoint(argv[3], checkpoint);
    if (status.ok() && DefinitionOf(model).text)
      WriteVocabularies(std::filesystem::absolute(argv[3]).parent_path());
  }
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
