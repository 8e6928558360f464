// ResNet, as a classifier.
#ifndef LIBREYOLO_MODELS_RESNET_RESNET_H_
#define LIBREYOLO_MODELS_RESNET_RESNET_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family ResNetClassifier();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_RESNET_RESNET_H_
