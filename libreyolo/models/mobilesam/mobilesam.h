// MobileSAM: Segment Anything's decoder on a small image encoder.
#ifndef LIBREYOLO_MODELS_MOBILESAM_MOBILESAM_H_
#define LIBREYOLO_MODELS_MOBILESAM_MOBILESAM_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::mobilesam {

Family MobileSam();

}  // namespace libreyolo::models::mobilesam

#endif  // LIBREYOLO_MODELS_MOBILESAM_MOBILESAM_H_
