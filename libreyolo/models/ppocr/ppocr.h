// PP-OCRv5: a network that finds lines of text, and one that reads each.
#ifndef LIBREYOLO_MODELS_PPOCR_PPOCR_H_
#define LIBREYOLO_MODELS_PPOCR_PPOCR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::ppocr {

Family PpOcr();

}  // namespace libreyolo::models::ppocr

#endif  // LIBREYOLO_MODELS_PPOCR_PPOCR_H_
