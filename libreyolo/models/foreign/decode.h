// From the outputs of another trainer's detector to results.
#ifndef LIBREYOLO_MODELS_FOREIGN_DECODE_H_
#define LIBREYOLO_MODELS_FOREIGN_DECODE_H_

#include "libreyolo/models/foreign/layouts.h"

namespace libreyolo::models::foreign {

absl::Status Decode(const Reading& reading, const RawOutputs& raw, const PredictOptions& options,
                    Results& results);

}  // namespace libreyolo::models::foreign

#endif  // LIBREYOLO_MODELS_FOREIGN_DECODE_H_
