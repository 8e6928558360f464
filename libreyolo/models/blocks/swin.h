// The Swin transformer: attention inside windows, which every other block shifts.
#ifndef LIBREYOLO_MODELS_BLOCKS_SWIN_H_
#define LIBREYOLO_MODELS_BLOCKS_SWIN_H_

#include <string_view>
#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

struct SwinOptions {
  int window, heads;
  int ratio = 4;
  bool fused = false, shifts = true;
};

// How the pixels of a map, padded and then rolled by `shift`, fall into windows.
struct SwinWindows {
  SwinWindows(graph::Value map, int side, int shift);

  // The tokens, window by window.
  graph::Value Sorted(graph::Value tokens) const;

  int count;
  bool padded;
  graph::Value order, restored;
  std::optional<graph::Value> mask;
};

// Its tables are large, so all blocks on maps of one size share it.
struct SwinLayout {
  SwinLayout(graph::Value map, const SwinOptions& of)
      : options(of),
        plain(map, of.window, 0),
        shifted(map, of.window, of.shifts ? of.window / 2 : 0) {}

  SwinOptions options;
  SwinWindows plain, shifted;
};

// The modules "0", "1" and so on. It takes and gives a feature map.
graph::Value SwinBlocks(const graph::Scope& s, graph::Value map, int depth,
                        const SwinLayout& layout);
// Halves the sides and doubles the channels.
graph::Value MergePatches(const graph::Scope& s, graph::Value map);
graph::Value SwinStem(const graph::Scope& s, graph::Value images, int width);

// The backbone of detectors and matting networks, whose third stage has `depth` blocks. Gives each
// stage's normed output, from stage `first` on. Stage 0 is at stride 4.
std::vector<graph::Value> SwinBackbone(const graph::Scope& s, graph::Value images, int width,
                                       int depth, int window, int first = 0, bool fused = false);

// Parts of the names of the tables that checkpoints hold and we compute.
inline constexpr std::string_view kSwinIndices = ".relative_position_index",
                                  kSwinMasks = ".attn_mask";

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_SWIN_H_
