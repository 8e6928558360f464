// YOLO-NAS, for boxes, poses and rotated boxes.
#ifndef LIBREYOLO_MODELS_YOLONAS_YOLONAS_H_
#define LIBREYOLO_MODELS_YOLONAS_YOLONAS_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::yolonas {

Family YoloNas();

}  // namespace libreyolo::models::yolonas

#endif  // LIBREYOLO_MODELS_YOLONAS_YOLONAS_H_
