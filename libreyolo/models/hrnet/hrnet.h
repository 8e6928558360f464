// HRNet, which finds the keypoints of one person at a time.
#ifndef LIBREYOLO_MODELS_HRNET_HRNET_H_
#define LIBREYOLO_MODELS_HRNET_HRNET_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::hrnet {

Family HrNet();

}  // namespace libreyolo::models::hrnet

#endif  // LIBREYOLO_MODELS_HRNET_HRNET_H_
