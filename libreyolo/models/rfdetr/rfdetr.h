#ifndef LIBREYOLO_MODELS_RFDETR_RFDETR_H_
#define LIBREYOLO_MODELS_RFDETR_RFDETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::rfdetr {

Family RfDetr();

}  // namespace libreyolo::models::rfdetr

#endif  // LIBREYOLO_MODELS_RFDETR_RFDETR_H_
