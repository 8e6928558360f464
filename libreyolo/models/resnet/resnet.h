// ResNet, as a classifier.
#ifndef LIBREYOLO_MODELS_RESNET_RESNET_H_
#define LIBREYOLO_MODELS_RESNET_RESNET_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::resnet {

Family ResNetClassifier();

}  // namespace libreyolo::models::resnet

#endif  // LIBREYOLO_MODELS_RESNET_RESNET_H_
