// Noisy copies of the labels, from which a decoder learns to correct boxes.
#ifndef LIBREYOLO_MODELS_BLOCKS_DENOISING_H_
#define LIBREYOLO_MODELS_BLOCKS_DENOISING_H_

#include <optional>

#include "libreyolo/graph/graph.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models {

// In training, groups of noisy copies of the labels come before the queries, as the inputs
// "noisy_classes" and "noisy_boxes". No query sees a group other than its own.
struct DenoisingShape {
  int groups = 0, group_size = 0;

  static DenoisingShape Of(const Config& config) {
    return {config.Setting("denoising_groups", 0), config.Setting("denoising_group_size", 0)};
  }
};

// Puts the noisy labels before the queries `x` and their `boxes`, and returns the mask for their
// attention. Does nothing if there are no groups.
std::optional<graph::Value> AddNoisyQueries(graph::Value class_embedding, DenoisingShape shape,
                                            graph::Value& x, graph::Value& boxes);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_DENOISING_H_
