// Completing the definition of a family whose result has a value for each pixel.
#ifndef LIBREYOLO_MODELS_BLOCKS_DENSE_MAPS_H_
#define LIBREYOLO_MODELS_BLOCKS_DENSE_MAPS_H_

#include "libreyolo/models/family.h"
#include "libreyolo/tasks/dense/restore.h"

namespace libreyolo::models {

using BuildFunction = void (*)(const graph::Scope&, graph::Value images, const Config&);

// Stretches the image to the input. With `sigmoid`, the output holds logits.
Definition StretchedMapper(const Config& config, BuildFunction build, Preprocessing preprocessing,
                           bool sigmoid);

struct Proportional {
  int multiple;        // Each side of the input is a multiple of this.
  bool cubic = false;  // On floats. Otherwise it resizes as OpenCV does bytes.
  bool normals = false;
};
// Keeps the image's proportions, with imgsz as its shorter side. For depth, or normals.
Definition ProportionalMapper(const Config& config, BuildFunction build, Proportional how);

// From 64 channels to RGB at four times the size, as ESRGAN ends.
graph::Value EnlargeFourfold(const graph::Scope& s, graph::Value x);

Definition Restorer(const Config& config, BuildFunction build, Restoration restoration);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_DENSE_MAPS_H_
