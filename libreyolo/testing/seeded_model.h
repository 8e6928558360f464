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
  float gain = 2.2f;  // Scales each filter's weights.
  // Some detectors pair each proposal with a learned query by its rank, and seeded scores are full
  // of near ties. This makes neighbouring queries alike, so that a swap changes little.
  bool smooth_queries = false;
};

// The detectors that are also compared in every size by their boxes alone, and on a GPU.
inline constexpr std::string_view kCoreDetectors[] = {"yolo9", "yolox",    "deimv2", "dfine",
                                                      "deim",  "rtdetrv4", "rtdetr", "rtdetrv2",
                                                      "detr",  "rfdetr"};

// With `classes` if its task has any to choose, and an input of about `side` unless that is fixed.
SeededModel SmallModel(const models::Family& family, const models::Family::Size& size, int classes,
                       int side);

// The smallest size of a family for one task, made as quick to run as SmallModel and Shortened
// allow.
SeededModel QuickModel(std::string_view family, TaskId task, int side);

// For a family that is slow at any input size: fewer layers, patches or queries, and a small
// vocabulary.
SeededModel Shortened(SeededModel model);
// A small vocabulary for each of the three tokenizers, under its usual name.
void WriteVocabularies(const std::filesystem::path& folder);

models::Definition DefinitionOf(const SeededModel& model);

// The parameters of all its networks.
graph::Declarations DeclarationsOf(const SeededModel& model);

// The weights keep activations from vanishing, so that any image gives detections that depend on
// its pixels.
Checkpoint SeededCheckpoint(const SeededModel& model = {});

// Writes a checkpoint and the vocabularies into a new folder.
std::filesystem::path WriteTemporary(const Checkpoint& checkpoint);

// Overlapping rectangles of random colours.
Image SeededImage(ImageSize size, unsigned seed = 1);

}  // namespace libreyolo

#endif  // LIBREYOLO_TESTING_SEEDED_MODEL_H_
