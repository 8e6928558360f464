// YOLO9's tensors have three spellings in Python LibreYOLO's files. Ours is that of version 1.6.
#ifndef LIBREYOLO_MODELS_YOLO9_SPELLING_H_
#define LIBREYOLO_MODELS_YOLO9_SPELLING_H_

#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo::models::yolo9 {

// Earlier versions call the head "detect". Later ones rename most layers, in the quant manifest
// too.
void RespellYolo9(PyDict& file);

}  // namespace libreyolo::models::yolo9

#endif  // LIBREYOLO_MODELS_YOLO9_SPELLING_H_
