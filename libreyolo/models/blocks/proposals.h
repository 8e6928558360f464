// The neck and decoder of LW-DETR, which RF-DETR shares. Its best tokens propose the queries'
// boxes.
#ifndef LIBREYOLO_MODELS_BLOCKS_PROPOSALS_H_
#define LIBREYOLO_MODELS_BLOCKS_PROPOSALS_H_

#include <vector>

#include "libreyolo/models/blocks/queries.h"

namespace libreyolo::models {

// A convolution, a norm of the family's choice and SiLU.
using Unit = graph::Value (*)(const graph::Scope& s, graph::Value x, int width, int size);
// Mixes the backbone's maps, which are of one size, into one level.
graph::Value ProjectLevel(const graph::Scope& s, const std::vector<graph::Value>& maps, int width,
                          Unit unit);

// Training uses so many groups of queries, each with its own first heads. Inference uses the first.
inline constexpr int kQueryGroups = 13;

struct ProposalOptions {
  int columns, queries, layers;
  int points = 2;  // On each level.
  bool fused = true;
  int table_rows = 0;  // The learned queries of all groups, if a file has another number of them.
  int groups = 1;      // Those that run. A query attends only to its own group.
};

// The best tokens of each group, and what they find by themselves.
struct Proposals {
  graph::Value x, logits, boxes;
};

struct ProposedQueries {
  graph::Value x, boxes, positions;
  Proposals proposals;
};

ProposedQueries ProposeQueries(const graph::Scope& s, const Memory& memory,
                               const ProposalOptions& options);
graph::Value ProposalAttention(const graph::Scope& s, graph::Value queries, graph::Value boxes,
                               const Memory& memory, const ProposalOptions& options);
graph::Value ProposalLayer(const graph::Scope& s, const ProposedQueries& queries,
                           const Memory& memory, const ProposalOptions& options);

// Norms `queries.x` and moves `queries.boxes` to their last places. Returns the class logits.
graph::Value FinishQueries(const graph::Scope& s, ProposedQueries& queries,
                           const ProposalOptions& options);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_PROPOSALS_H_
