// OV-DEIM: DEIMv2's network, whose class heads are MobileCLIP's vectors of the names.
#ifndef LIBREYOLO_MODELS_OV_DEIM_OV_DEIM_H_
#define LIBREYOLO_MODELS_OV_DEIM_OV_DEIM_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::ov_deim {

Family OvDeim();

}  // namespace libreyolo::models::ov_deim

#endif  // LIBREYOLO_MODELS_OV_DEIM_OV_DEIM_H_
