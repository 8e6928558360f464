#include "libreyolo/models/blocks/distribution_decoder.h"

#include <cstdlib>
#include <optional>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {
namespace {

using namespace graph;
using Options = DistributionDecoderOptions;

constexpr int kBins = kDistanceBins, kMiddle = kBins / 2;

// The distance that each bin stands for, as [1, kBins]. They grow geometrically from the middle up
// to `bound`, and the outermost are twice that.
Value BinDistances(Value bound) {
  const auto table = [&](auto value) {
    return Table(bound.graph(), {1, kBins}, [&](int i) {
      const int steps = std::abs(i - kMiddle);
      return value(steps, i < kMiddle ? -1.0 : 1.0, steps == kMiddle);
    });
  };
  const Value powers = table([](int steps, double, bool) { return steps / (kMiddle - 1.0); });
  const Value inner = table([](int, double sign, bool outermost) { return outermost ? 0 : sign; });
  const Value outer =
      table([](int, double sign, bool outermost) { return outermost ? 2 * sign : 0; });
  return (Exp(Log(bound + 1) * powers) + -1) * inner + bound * outer;
}

// `reach` is [batch, queries, 4]: how far the left, top, right and bottom sides move outwards.
Value MoveSides(Value boxes, Value reach) {
  const Value before = Features(reach, 0, 2), after = Features(reach, 2, 4),
              size = Features(boxes, 2, 4);
  return Concat(
      {Features(boxes, 0, 2) + (after - before) * size * 0.5f, (after + before + 1) * size}, 2);
}

// Sharp distributions mean a box that can be trusted.
Value Quality(const Scope& s, Value shares, const Options& options) {
  const Value peaks = TopValues(shares, 4);
  const Value statistics = Concat({peaks, RowSum(peaks) * 0.25f}, 2);
  return Mlp(s / "reg_conf", Reshape(statistics, {shares.batch(), shares.dim(1) / 4, 20}), {64, 1},
             {options.activation});
}

Value Layer(const Scope& s, Value x, Value positions, Value boxes, const Memory& memory,
            std::optional<Value> mask, const Options& options) {
  const int width = options.width;
  const auto norm = [&](const char* name, Value in) {
    return options.light ? RmsNorm(s / name, in) : LayerNorm(s / name, in);
  };
  DeclareDropouts(s, {"dropout1", "dropout2", "dropout4"});
  x = norm("norm1", AddSelfAttention(s, x, positions, mask));
  const Value seen = DeformableAttention(s / "cross_attn", x + positions, boxes, memory,
                                         {.points = options.points, .projects = false});
  if (options.tiny) {
    x = norm("norm2", x + seen);
  } else {
    x = norm("gateway.norm", Gated(s / "gateway.gate", x, seen));
  }
  if (!options.light) {
    DeclareDropouts(s, {"dropout3"});
    return norm(options.edge ? "norm2" : "norm3",
                AddFeedForward(s, x, options.feed_forward, {options.activation}));
  }
  const int half = options.feed_forward / 2;
  const Value both = Linear(s / "swish_ffn.w12", x, 2 * half);
  return norm("norm3",
              x + Linear(s / "swish_ffn.w3",
                         Silu(Features(both, 0, half)) * Features(both, half, 2 * half), width));
}

}  // namespace

Value DeclareBinDistances(const Scope& s, float reg_scale) {
  const Value up = s.Frozen().DeclareParameter("up", {1}, Initializer::Constant(0.5f));
  const Value fineness =
      Abs(s.Frozen().DeclareParameter("reg_scale", {1}, Initializer::Constant(reg_scale)));
  return BinDistances(Abs(up) * fineness) / fineness;
}

Value Gated(const Scope& s, Value x, Value seen) {
  const int width = x.features();
  const Value gates = Sigmoid(Linear(s, Concat({x, seen}, 2), 2 * width));
  return Features(gates, 0, width) * x + Features(gates, width, 2 * width) * seen;
}

std::vector<Value> DistributionDecoder(const Scope& s, std::vector<Value> maps,
                                       const Options& options) {
  const int width = options.width;
  const auto mlp = [&](const Scope& at, Value in, const std::vector<int>& widths) {
    return Mlp(at, in, widths, {options.activation});
  };
  for (int i = 0; i < std::ssize(maps); ++i)
    maps[i] = ProjectIfNeeded(s / "input_proj" / i, maps[i], width);
  const Memory memory(maps);
  const Anchors anchors(memory);
  anchors.logits.Named((s / "anchors").name());
  anchors.valid.Named((s / "valid_mask").name());
  const Value class_embedding = Embedding(s / "denoising_class_embed", options.classes + 1, width);
  (s / "integral").DeclareModule("Integral");
  const Value distances = DeclareBinDistances(s.TiedTo(s / "decoder"), options.reg_scale);
  const bool direct = options.light || options.edge;

  Value candidates = memory.tokens * anchors.valid;
  if (!direct)
    candidates = LayerNorm(s / "enc_output.norm", Linear(s / "enc_output.proj", candidates, width));
  const Value token_scores = ClassScores(s / "enc_score_head", candidates, options.classes);
  const Value chosen = BestTokens(token_scores, options.queries);
  Value x = Gather(candidates, chosen);
  Value boxes =
      Sigmoid(mlp(s / "enc_bbox_head", x, {width, width, 4}) + Gather(anchors.logits, chosen));
  if (s.training()) AddStageOutputs("encoder", Gather(token_scores, chosen), boxes);
  x = Detach(x);
  boxes = Detach(boxes);
  const std::optional<Value> mask = AddNoisyQueries(class_embedding, options.denoising, x, boxes);

  Scope shared_head = s / "dec_bbox_head" / 0;
  for (int i = 1; i < options.layers; ++i)
    shared_head = shared_head.TiedTo(s / "dec_bbox_head" / i);
  std::vector<Value> layers;
  std::optional<Value> positions, first_boxes, bins, logits;
  for (int i = 0; i < options.layers; ++i) {
    if (i == 0 || !direct) {
      const auto widths = direct ? std::vector{width, width, width} : std::vector{2 * width, width};
      positions = Clamp(mlp((s / "query_pos_head").Again(i > 0), boxes, widths), -10, 10);
    }
    const Value previous = Detach(x);
    x = Layer(s / "decoder.layers" / i, x, *positions, boxes, memory, mask, options);
    layers.push_back(x);
    if (i == 0)
      first_boxes = Sigmoid(mlp(s / "pre_bbox_head", x, {width, width, 4}) + InverseSigmoid(boxes));
    const Value change = mlp(options.tiny ? shared_head.Again(i > 0) : s / "dec_bbox_head" / i,
                             i == 0 ? x : x + previous, {width, width, 4 * kBins});
    bins = i == 0 ? change : change + *bins;
    const Value shares = Softmax(Reshape(*bins, {x.batch(), 4 * x.dim(1), kBins}));
    boxes =
        MoveSides(Detach(*first_boxes),
                  Reshape(Linear(shares, distances, std::nullopt).Named((s / "integral").name()),
                          boxes.dims()));
    const Value scores = ClassScores(s / "dec_score_head" / i, x, options.classes);
    logits = scores + Quality(s / "decoder.lqe_layers" / i, shares, options);
    if (!s.training()) continue;
    if (i == 0) AddStageOutputs("first", scores, *first_boxes);
    AddStageOutputs(absl::StrCat(i), *logits, boxes);
    s.graph().AddOutput(absl::StrCat("bins.", i), *bins);
    boxes = Detach(boxes);
  }
  if (s.training()) {
    s.graph().AddOutput("distances", distances);
  } else {
    AddQueryOutputs(*logits, boxes);
  }
  return layers;
}

}  // namespace libreyolo::models
