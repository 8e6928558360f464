#include "libreyolo/models/ec/pose.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/models/blocks/distribution_decoder.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo::models::ec {

namespace {

using namespace graph;

constexpr int kQueries = 60, kKeypoints = kCocoKeypoints, kTokens = 1 + kKeypoints, kColumns = 2;

// Tokens are [batch, queries * tokens, features], with each query's own before its keypoints'.
Value Part(Value x, int begin, int end) {
  return Ungrouped(Slice(InGroups(x, kTokens), 1, begin, end));
}
Value Joined(Value own, Value keypoints) {
  return Ungrouped(Concat({InGroups(own, 1), InGroups(keypoints, kKeypoints)}));
}

// Exchanges the two axes that the tokens are counted by.
Value Transposed(Value x, int inner) {
  return Reshape(
      Permute(Reshape(x, {x.batch(), x.dim(1) / inner, inner, x.features(), 1}), {0, 2, 1, 3, 4}),
      x.dims());
}

Value AttendInGroups(const Scope& s, const std::string& name, Value x, int tokens) {
  const Value groups = InGroups(x, tokens);
  return LayerNorm(s / (name + "_norm"),
                   x + Ungrouped(MultiheadAttention(s / (name + "_attn"), groups, groups, groups)));
}

Value Layer(const Scope& s, Value x, Value positions, Value places, const Memory& memory,
            int feed_forward) {
  x = AttendInGroups(s, "within", x + positions, kTokens);
  x = Transposed(AttendInGroups(s, "across", Transposed(x, kTokens), x.dim(1) / kTokens),
                 x.dim(1) / kTokens) +
      positions;
  const Value seen =
      DeformableAttention(s / "cross_attn", x, places, memory,
                          {.points = {4, 4, 4}, .projects = false, .stores_scales = false});
  return LayerNorm(
      s / "norm2",
      AddFeedForward(s, LayerNorm(s / "gateway.norm", Gated(s / "gateway.gate", x, seen)),
                     feed_forward, {}));
}

// How strongly the finest map responds at the keypoints.
Value Quality(const Scope& s, Value keypoints, Value map) {
  const Dims samples = {map.batch(), keypoints.dim(1), 1, 1};
  const Value seen = Deform(
      SplitHeads(Tokens(map), 1), Reshape(keypoints, {map.batch(), keypoints.dim(1), 1, 1, 2}),
      Expand(Scalar(s.graph(), 1), samples), {{map.height(), map.width(), 1}});
  const Value peaks = TopValues(JoinHeads(seen), 4);
  return Mlp(s / "reg_conf",
             Reshape(Concat({peaks, RowSum(peaks) * 0.25f}, 2),
                     {map.batch(), keypoints.dim(1) / kKeypoints, 5 * kKeypoints}),
             {256, 1});
}

}  // namespace

void PoseDecoder(const Scope& s, const std::vector<Value>& maps, int layers, int feed_forward) {
  const Memory memory(maps);
  const int width = memory.tokens.features();
  const Dim batch = memory.tokens.batch();
  const Value candidates =
      LayerNorm(s / "enc_output_norm",
                Linear(s / "enc_output", memory.tokens * Anchors(memory).valid, width));
  const Value chosen =
      BestTokens(ClassScores(s / "enc_out_class_embed", candidates, kColumns), kQueries);
  const int queries = chosen.dim(1);
  const Value offsets = Mlp(s / "enc_pose_embed", Gather(candidates, chosen),
                            {2 * width, 2 * width, 2 * width, 2 * kKeypoints});
  const Value anchors = Concat(std::vector(kKeypoints, InverseSigmoid(CentresOf(memory))), 2);
  Value keypoints =
      Reshape(Sigmoid(offsets + Gather(anchors, chosen)), {batch, queries * kKeypoints, 2});

  const Value learned = Reshape(Slice(Embedding(s / "tgt_embed", kQueries, width), 0, 0, queries),
                                {queries, 1, width});
  const Value own = Expand(Embedding(s / "instance_embedding", 1, width), {queries, 1, width});
  Value x = ForEachImage(
      Reshape(Concat({own, learned + Embedding(s / "keypoint_embedding", kKeypoints, width)}),
              {1, queries * kTokens, width}),
      keypoints);
  const Value distances = DeclareBinDistances(s, 4),
              nowhere = Expand(Scalar(s.graph(), 0), {batch, queries, width});
  std::optional<Value> first, bins, logits;
  for (int i = 0; i < layers; ++i) {
    const Value positions = Mlp((s / "decoder.half_pose_ref_point_head").Again(i > 0),
                                PlaceEmbedding(keypoints, width / 2), {width, width});
    const Value centres =
        Reshape(RowSum(Permute(InGroups(keypoints, kKeypoints), {0, 2, 1})), {batch, queries, 2}) *
        (1.0f / kKeypoints);
    const Value previous = Part(x, 1, kTokens) + positions;
    x = Layer(s / "decoder.layers" / i, x, Joined(nowhere, positions), Joined(centres, keypoints),
              memory, feed_forward);
    const Value joints = Part(x, 1, kTokens);
    if (i == 0)
      first =
          Sigmoid(Mlp(s / "pre_pose_embed", joints, {width, width, 2}) + InverseSigmoid(keypoints));
    const Value change = Mlp(s / "pose_embed" / i, i == 0 ? joints : joints + previous,
                             {width, width, 2 * kDistanceBins});
    bins = i == 0 ? change : change + *bins;
    const Value shares = Softmax(Reshape(*bins, {batch, 2 * joints.dim(1), kDistanceBins}));
    keypoints = *first + Reshape(Linear(shares, distances, std::nullopt), keypoints.dims());
    const Value scores = ClassScores(s / "class_embed" / i, Part(x, 0, 1), kColumns);
    logits = scores + Quality(s / "lqe_embed" / i, keypoints, maps[0]);
  }
  s.graph().AddOutput("pred_logits", *logits);
  s.graph().AddOutput("pred_keypoints", Reshape(keypoints, {batch, queries, 2 * kKeypoints}));
}

// The box is that around the keypoints, which have no confidence of their own.
absl::Status DecodePoses(const RawOutputs& raw, const PredictOptions& options, Results& results) {
  std::vector<Proposal> proposals;
  for (int query = 0; query < raw.outputs[0].side(1); ++query) {
    const float confidence = 1 / (1 + std::exp(-raw.outputs[0](query, kColumns - 1)));
    if (std::isnan(confidence)) return NotANumber();
    if (confidence >= options.conf) proposals.push_back({confidence, query});
  }
  std::sort(proposals.rbegin(), proposals.rend());
  for (const Proposal& one :
       std::span(proposals).first(std::min<size_t>(proposals.size(), options.max_det))) {
    std::vector<Keypoint>& keypoints = results.keypoints.emplace_back();
    std::vector<Point> points;
    for (int i = 0; i < kKeypoints; ++i) {
      keypoints.push_back(
          {raw.outputs[1](one.row, 2 * i) * static_cast<float>(raw.original_size.width),
           raw.outputs[1](one.row, 2 * i + 1) * static_cast<float>(raw.original_size.height), 1});
      points.push_back({keypoints[i].x, keypoints[i].y});
    }
    results.detections.push_back({BoundsOf(points), one.confidence});
  }
  return absl::OkStatus();
}

}  // namespace libreyolo::models::ec
