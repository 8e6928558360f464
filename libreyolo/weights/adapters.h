// Fine-tunes that hold LoRA or DoRA adapters (Hu et al., 2021; Liu et al., 2024), as PEFT names
// them.
#ifndef LIBREYOLO_WEIGHTS_ADAPTERS_H_
#define LIBREYOLO_WEIGHTS_ADAPTERS_H_

#include "libreyolo/base/tensor.h"

namespace libreyolo {

// Adds each adapter to its layer's weights, and gives all tensors their plain names. A file does
// not state an adapter's scale, so only those of Python LibreYOLO's rank, whose scale is 1, are
// merged. Any other layer keeps PEFT's names, and is then reported as missing.
StateDict WithAdaptersMerged(const StateDict& tensors);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_ADAPTERS_H_
