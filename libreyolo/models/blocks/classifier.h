// What the families that classify share.
#ifndef LIBREYOLO_MODELS_BLOCKS_CLASSIFIER_H_
#define LIBREYOLO_MODELS_BLOCKS_CLASSIFIER_H_

#include "libreyolo/models/family.h"
#include "libreyolo/tasks/classify/classify.h"

namespace libreyolo::models {

// A linear layer on [batch, 1, features], as [batch, outputs].
graph::Value Logits(const graph::Scope& s, graph::Value pooled, int outputs);

// `how` is the family's way. A file's "crop_pct", "interpolation" and "resize_mode" win over it.
absl::StatusOr<Definition> Classifier(const Config& config,
                                      void (*build)(const graph::Scope&, graph::Value,
                                                    const Config&),
                                      Classification how);

// Takes the labels and the way of cropping from the config.json of timm or transformers.
void ReadHubClassifier(const Clues& clues, Recognized& facts);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_CLASSIFIER_H_
