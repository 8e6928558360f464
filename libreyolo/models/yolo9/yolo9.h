#ifndef LIBREYOLO_MODELS_YOLO9_YOLO9_H_
#define LIBREYOLO_MODELS_YOLO9_YOLO9_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::yolo9 {

Family Yolo9();
Family Yolo9EndToEnd();
Family Yolo9P2();

}  // namespace libreyolo::models::yolo9

#endif  // LIBREYOLO_MODELS_YOLO9_YOLO9_H_
