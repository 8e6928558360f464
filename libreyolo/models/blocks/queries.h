// What detectors that refine a set of queries share. Boxes are centre and size, in 0..1.
#ifndef LIBREYOLO_MODELS_BLOCKS_QUERIES_H_
#define LIBREYOLO_MODELS_BLOCKS_QUERIES_H_

#include <vector>

#include "libreyolo/graph/layers.h"
#include "libreyolo/models/family.h"
#include "libreyolo/tasks/detect/queries.h"

namespace libreyolo::models {

// The pixels of a few feature maps, one map after another.
struct Memory {
  explicit Memory(const std::vector<graph::Value>& maps);

  graph::Value tokens;
  std::vector<ImageSize> levels;
};

// A box around each token, larger on each level. Those at the image's edge are not valid.
struct Anchors {
  explicit Anchors(const Memory& memory);

  graph::Value valid;   // [1, tokens, 1], 0 or 1.
  graph::Value boxes;   // [1, tokens, 4], zeros if not valid.
  graph::Value logits;  // Box logits. An invalid box's are so large that their sigmoid is 1.
};

// The centre of each token, as [1, tokens, 2].
graph::Value CentresOf(const Memory& memory);

// The indices of the `count` tokens whose best class scores highest, or of all if there are fewer.
graph::Value BestTokens(graph::Value scores, int count);

graph::Value InverseSigmoid(graph::Value x, float eps = 1e-5f);

// A class head, which starts by finding nothing.
graph::Value ClassScores(const graph::Scope& s, graph::Value x, int classes);

struct DeformableOptions {
  std::vector<int> points;  // For each level.
  int heads = 8;
  bool projects = true;       // Has linear layers before and after the sampling.
  bool stores_scales = true;  // Checkpoints hold "num_points_scale".
};

// Each query sums a few samples of the memory around its box, or around its point, by pixels.
graph::Value DeformableAttention(const graph::Scope& s, graph::Value queries, graph::Value boxes,
                                 const Memory& memory, const DeformableOptions& options);

void AddQueryOutputs(graph::Value logits, graph::Value boxes);
// For training: "logits." and "boxes.", followed by the stage's name. A layer's is its number.
void AddStageOutputs(std::string_view stage, graph::Value logits, graph::Value boxes);

// Completes the definition of a detector with those outputs, which takes stretched RGB in 0..1.
Definition QueryDetector(decltype(Network::build) build, Preprocessing preprocessing,
                         QueryDecoding decoding);

// Adds, in the place of that one's decoding, what `complete` makes of each detection's query.
using Completion =
    std::function<void(const RawOutputs& raw, int query, Detection& detection, Results& results)>;
Definition WithMore(Definition detector, Completion complete);

// COCO's 80 classes keep the 91 columns of their category ids, unless the head shows otherwise.
int CocoColumns(const Config& config);
void InferCocoColumns(const Checkpoint& checkpoint, Config& config);
// A detector with those columns, ImageNet's colours, and at most `most` detections.
Definition CocoDetector(const Config& config,
                        void (*build)(const graph::Scope&, graph::Value, const Config&), int most);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_QUERIES_H_
