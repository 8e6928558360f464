// Untrained checkpoints and a picture, the same on every machine, for tests that need a model.
#ifndef LIBREYOLO_TESTING_SEEDED_MODEL_H_
#define LIBREYOLO_TESTING_SEEDED_MODEL_H_

#include <filesystem>
#include <string>

#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/image/image.h"
#include "libreyolo/models/family.h"

namespace libreyolo {

struct SeededModel {
  std::string family = "yolox";
  models::Config config = {.size = "n", .classes = 3};  // Named "class_0" and so on.
  ImageSize imgsz = {96, 96};
};

// The weights keep activations from vanishing, so that any image gives detections that depend on
// its pixels.
Checkpoint SeededCheckpoint(const SeededModel& model = {});

// Writes a checkpoint into a new folder.
std::filesystem::path WriteTemporary(const Checkpoint& checkpoint);

// Overlapping rectangles of random colours.
Image SeededImage(ImageSize size, unsigned seed = 1);

}  // namespace libreyolo

#endif  // LIBREYOLO_TESTING_SEEDED_MODEL_H_
