// OWLv2: each patch of a CLIP image encoder proposes a box, and is compared with the names.
#ifndef LIBREYOLO_MODELS_OWLV2_OWLV2_H_
#define LIBREYOLO_MODELS_OWLV2_OWLV2_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::owlv2 {

Family OwlV2();

}  // namespace libreyolo::models::owlv2

#endif  // LIBREYOLO_MODELS_OWLV2_OWLV2_H_
