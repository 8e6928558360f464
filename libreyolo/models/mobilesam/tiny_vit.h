// MobileSAM's image encoder.
#ifndef LIBREYOLO_MODELS_MOBILESAM_TINY_VIT_H_
#define LIBREYOLO_MODELS_MOBILESAM_TINY_VIT_H_

#include "libreyolo/graph/layers.h"

namespace libreyolo::models::mobilesam {

// Gives the tokens at stride 16, with 256 features.
graph::Value TinyVit(const graph::Scope& s, graph::Value images);

}  // namespace libreyolo::models::mobilesam

#endif  // LIBREYOLO_MODELS_MOBILESAM_TINY_VIT_H_
