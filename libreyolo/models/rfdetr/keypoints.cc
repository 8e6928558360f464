#include "libreyolo/models/rfdetr/keypoints.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models::rfdetr {

namespace {

using namespace graph;

// x, y, the logits of being findable and visible, three of the precision, and a term for the class.
constexpr int kNumbers = 8;
constexpr int kMostColumns = 256;

Value Repeated(Value x, int count) {
  return Ungrouped(Expand(InGroups(x, 1), {x.batch() * x.dim(1), count, x.features()}));
}

// Learned tokens, which each query scales, shifts and gates.
Value FirstTokens(const Scope& s, Value queries, int count) {
  const int width = queries.features();
  const Value learned = s.DeclareParameter("queries", {count, width}, {-1, 1}),
              rows = Reshape(learned, {1, count, width});
  const Value centred = rows - RowSum(rows) * (1 / static_cast<float>(width));
  const Value three =
      InGroups(Linear(s / "adaLN_modulation.2",
                      Gelu(Linear(s / "adaLN_modulation.0", queries, width)), 3 * width),
               1);
  const Value normed =
      centred / Sqrt(RowSum(centred * centred) * (1 / static_cast<float>(width)) + 1e-5f);
  const Value modulated =
      Ungrouped((Features(three, 0, width) + 1) * normed + Features(three, width, 2L * width));
  return Ungrouped(InGroups(Linear(s / "out_proj", modulated, width), count) *
                       Features(three, 2L * width, 3L * width) +
                   learned);
}

// Keypoints of different classes do not see each other.
Value ClassMask(Graph& graph, const std::vector<int>& counts) {
  std::vector<int> owners = {-1};
  for (int column = 0; column < std::ssize(counts); ++column)
    owners.insert(owners.end(), counts[column], column);
  const int all = static_cast<int>(owners.size());
  return Table(graph, {all, all}, [&](int i) {
    return i < all || i % all == 0 || owners[i / all] == owners[i % all] ? 0 : -1e4;
  });
}

// `change` is relative to `boxes`, which each keypoint has its own copy of. Returns the keypoints,
// with the same number of slots for each class, and adds each class's term to `logits`.
Value PlacedKeypoints(Value change, Value boxes, const std::vector<int>& counts, Value& logits) {
  const int all = std::reduce(counts.begin(), counts.end()), slots = std::ranges::max(counts),
            columns = static_cast<int>(counts.size()), queries = logits.dim(1);
  const Value zero = Scalar(change.graph(), 0);
  const Value numbers =
      InGroups(Concat({Features(change, 0, 2) * Features(boxes, 2, 4) + Features(boxes, 0, 2),
                       Features(change, 2, kNumbers)},
                      2),
               all);
  std::vector<Value> padded;
  for (int first = 0; const int count : counts) {
    if (count > 0) padded.push_back(Slice(numbers, 1, first, first + count));
    if (count < slots) padded.push_back(Expand(zero, {numbers.batch(), slots - count, kNumbers}));
    first += count;
  }
  const Value keypoints = Concat(padded);

  std::vector<Value> boosts = {Reshape(RowSum(Reshape(Features(keypoints, kNumbers - 1, kNumbers),
                                                      {numbers.batch(), columns, slots})),
                                       {logits.batch(), queries, columns})};
  if (logits.features() > columns)
    boosts.push_back(Expand(zero, {logits.batch(), queries, logits.features() - columns}));
  logits = logits + Concat(boosts, 2);
  return Reshape(keypoints, {logits.batch(), queries, columns * slots, kNumbers});
}

// In training, the proposals of each group guess keypoints too.
void AddProposedKeypoints(const Scope& s, Proposals proposals, const std::vector<int>& counts) {
  const int width = proposals.x.features(), all = std::reduce(counts.begin(), counts.end());
  const Value tokens = FirstTokens(s / "keypoint_query_initializer_enc", proposals.x, all);
  const int64_t each = tokens.dim(1) / kQueryGroups;
  std::vector<Value> changes;
  for (int i = 0; i < kQueryGroups; ++i)
    changes.push_back(Mlp(s / "enc_out_keypoint_embed" / i,
                          Slice(tokens, 1, i * each, (i + 1) * each), {width, width, kNumbers}));
  s.graph().AddOutput(
      "keypoints.encoder",
      PlacedKeypoints(Concat(changes), Repeated(proposals.boxes, all), counts, proposals.logits));
  AddStageOutputs("encoder", proposals.logits, proposals.boxes);
}

// Python lowers a score by how unsure the findable keypoints are of their places.
float Certainty(const View& keypoints, int query, int first, int count) {
  double spread = 0, total = 0;
  for (int i = first; i < first + count; ++i) {
    const double weight = std::max(1 / (1 + std::exp(-double{keypoints(query, i, 2)})), 1e-12),
                 shear = keypoints(query, i, 5);
    const double a = std::exp(-2.0 * keypoints(query, i, 4)),
                 b = std::exp(-2.0 * keypoints(query, i, 6));
    spread += weight * (a + b + shear * shear * a * b);
    total += weight;
  }
  return count == 0 ? 1 : static_cast<float>(std::pow(spread / total, -0.2));
}

}  // namespace

std::vector<int> KeypointCounts(const Config& config) {
  if (config.Setting("keypoint_columns", 0) == 0)
    return {0, config.Setting("keypoints", kCocoKeypoints)};
  std::vector<int> counts(config.Setting("keypoint_columns", 0));
  for (int i = 0; int& count : counts) count = config.Setting(absl::StrCat("keypoints.", i++), 0);
  return counts;
}

void InferKeypointCounts(const Checkpoint& checkpoint, Config& config) {
  std::vector<int64_t> counts;
  const Tensor* active = checkpoint.tensors.Find("_kp_active_mask");
  if (active && active->dtype() == DType::kBool && active->shape().size() == 2 &&
      active->size() > 0) {
    for (auto row = active->bytes().begin(); row != active->bytes().end();
         row += active->shape()[1])
      counts.push_back(std::count(row, row + active->shape()[1], std::byte{1}));
  } else if (const auto* stated = checkpoint.extras["num_keypoints_per_class"].As<PySequence>()) {
    for (const PyValue& count : stated->items)
      counts.push_back(count.As<int64_t>() ? std::clamp<int64_t>(*count.As<int64_t>(), 0, INT_MAX)
                                           : 0);
  }
  SetIfSane(config, "keypoints",
            SideOf(checkpoint.tensors, "transformer.decoder.keypoint_pos_embed"), kMaxKeypoints);
  const int64_t all = std::reduce(counts.begin(), counts.end());
  if (all == 0 || all > kMaxKeypoints || counts.size() > kMostColumns) return;
  config.settings["keypoint_columns"] = static_cast<int>(counts.size());
  for (size_t i = 0; i < counts.size(); ++i)
    SetIfSane(config, absl::StrCat("keypoints.", i), counts[i], kMaxKeypoints);
}

void KeypointDecoder(const Scope& s, ProposedQueries queries, const Memory& memory,
                     const Memory& own_memory, const ProposalOptions& options,
                     const std::vector<int>& counts) {
  const int width = queries.x.features(), all = std::reduce(counts.begin(), counts.end());
  const Scope decoder = s / "transformer.decoder";
  const Value zero = Scalar(s.graph(), 0), boxes = Repeated(queries.boxes, all),
              places = Repeated(queries.positions, all), mask = ClassMask(s.graph(), counts);
  const Value positions =
      Concat({Expand(zero, {1, width}),
              decoder.DeclareParameter("keypoint_pos_embed", {all, width}, {-1, 1})},
             0);
  Value x = FirstTokens(s / "transformer.keypoint_query_initializer", queries.x, all);
  for (int i = 0; i < options.layers; ++i) {
    const Scope at = decoder / "layers" / i;
    queries.x = ProposalLayer(at, queries, memory, options);
    const Value group = Concat({InGroups(queries.x, 1), InGroups(x, all)}),
                placed = group + positions;
    const Value mixed =
        MultiheadAttention(at / "kp_inst_self_attn", placed, placed, group, 8, mask);
    const Value share =
        at.DeclareParameter("instance_kp_layer_scale", {1}, Initializer::Constant(1e-6f));
    queries.x =
        LayerNorm(at / "kp_inst_norm", queries.x + Ungrouped(Slice(mixed, 1, 0, 1)) * share);
    x = LayerNorm(at / "kp_norm", x + Ungrouped(Slice(mixed, 1, 1, 1 + all)));
    x = LayerNorm(at / "kp_cross_attn_norm", x + ProposalAttention(at / "kp_cross_attn", x + places,
                                                                   boxes, own_memory, options));
    x = LayerNorm(
        at / "kp_norm5",
        x + Linear(at / "kp_linear3", Relu(Linear(at / "kp_linear1", x, 4 * width)), width));
    if (!s.training() && i + 1 < options.layers) continue;

    const Scope heads = s.Again(s.training() && i > 0);
    ProposedQueries finished = queries;
    Value logits = FinishQueries(heads, finished, options);
    const Value keypoints = PlacedKeypoints(
        Mlp(heads / "keypoint_embed", x, {width, width, kNumbers}), boxes, counts, logits);
    if (s.training()) {
      AddStageOutputs(absl::StrCat(i), logits, finished.boxes);
      s.graph().AddOutput(absl::StrCat("keypoints.", i), keypoints);
    } else {
      s.graph().AddOutput("dets", finished.boxes);
      s.graph().AddOutput("labels", logits);
      s.graph().AddOutput("keypoints", keypoints);
    }
  }
  if (s.training()) AddProposedKeypoints(s / "transformer", queries.proposals, counts);
}

absl::Status DecodeKeypoints(const std::vector<int>& counts, int most, const RawOutputs& raw,
                             const PredictOptions& options, Results& results) {
  std::vector<int> queries;
  LY_ASSIGN_OR_RETURN(
      const std::vector<Detection> best,
      DecodeQueries(raw.outputs[1], raw.outputs[0], {.classes = raw.outputs[1].side(2)},
                    raw.original_size, {.conf = 0, .max_det = std::min(most, options.max_det)},
                    &queries));
  const View& numbers = raw.outputs[2];
  const int slots = std::ranges::max(counts), background = counts.size() > 1 && counts[0] == 0;
  std::multimap<float, size_t, std::greater<>> ranked;
  for (size_t i = 0; i < best.size(); ++i) {
    const int column = best[i].class_id, id = column - background;
    if (id < 0 || column >= std::ssize(counts) || id >= std::ssize(*results.names) ||
        (!options.classes.empty() && std::ranges::count(options.classes, id) == 0))
      continue;
    if (const float score =
            best[i].confidence * Certainty(numbers, queries[i], column * slots, counts[column]);
        score > options.conf)
      ranked.emplace(score, i);
  }
  for (const auto& [score, i] : ranked) {
    const int column = best[i].class_id;
    results.detections.push_back({best[i].box, score, column - background});
    std::vector<Keypoint>& keypoints = results.keypoints.emplace_back(slots);
    for (int k = 0, slot = column * slots; k < counts[column]; ++k, ++slot) {
      keypoints[k] = {numbers(queries[i], slot, 0) * static_cast<float>(raw.original_size.width),
                      numbers(queries[i], slot, 1) * static_cast<float>(raw.original_size.height),
                      1 / (1 + std::exp(-numbers(queries[i], slot, 2)))};
    }
  }
  return absl::OkStatus();
}

}  // namespace libreyolo::models::rfdetr
