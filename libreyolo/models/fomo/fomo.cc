#include "libreyolo/models/fomo/fomo.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/tasks/detect/candidates.h"

namespace libreyolo::models::fomo {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz;
  std::array<int, 4> widths;
};

constexpr Size kSizes[] = {
    {"s", 96, {16, 8, 8, 16}}, {"m", 192, {16, 8, 16, 16}}, {"l", 224, {32, 16, 24, 32}}};
constexpr BatchNormLayerOptions kNorm = {.eps = 1e-3f};

// Padded as in TensorFlow: when it halves, only at the end.
Value Unit(const Scope& s, Value x, int width, ConvLayerOptions options = {}) {
  if (options.stride == 2)
    options = {.size = 3, .stride = 2, .groups = options.groups, .padding = 0, .pads_end = true};
  return Minimum(Relu(BatchNorm(s / 1, Conv(s / "0.conv", x, width, options), kNorm)), 6);
}

Value InvertedResidual(const Scope& s, Value x, int width, int stride, bool expands = true) {
  Value wide = expands ? Unit(s / "conv.0", x, 6 * x.channels()) : x;
  wide = Unit(s / "conv" / (expands ? 1 : 0), wide, wide.channels(),
              {.size = 3, .stride = stride, .groups = wide.channels()});
  const Scope last = s / "conv" / (expands ? 2 : 1);
  const Value narrow = BatchNorm(last / 1, Conv(last / 0, wide, width), kNorm);
  return expands && stride == 1 ? narrow + x : narrow;
}

void Build(const Scope& s, Value images, const Config& config) {
  const std::array<int, 4>& widths = RowOf(kSizes, config).widths;
  const Scope backbone = s / "backbone";
  Value x = InvertedResidual(backbone / "expanded_conv",
                             Unit(backbone / "conv1", images, widths[0], {.stride = 2}), widths[1],
                             1, false);
  for (int i = 1; i <= 5; ++i)
    x = InvertedResidual(backbone / absl::StrCat("block_", i), x, widths[i < 3 ? 2 : 3],
                         i == 1 || i == 3 ? 2 : 1);
  s.graph().AddOutput("output",
                      BiasedConv(s / "head", Unit(backbone / "block_6_expand", x, 6 * widths[3]),
                                 1 + config.classes));
}

// The first channel is the background. A point hides the cells around it.
absl::Status Decode(const RawOutputs& raw, const PredictOptions& options, Results& results) {
  const View& logits = raw.outputs[0];
  const int rows = logits.side(2), columns = logits.side(3);
  std::vector<Proposal> proposals;
  for (int cell = 0; cell < rows * columns; ++cell) {
    const auto logit = [&](int channel) { return logits(channel, cell / columns, cell % columns); };
    int best = 1;
    for (int channel = 2; channel < logits.side(1); ++channel)
      best = logit(channel) > logit(best) ? channel : best;
    float total = 0;
    for (int channel = 0; channel < logits.side(1); ++channel)
      total += std::exp(logit(channel) - logit(best));
    if (std::isnan(total)) return NotANumber();
    if (1 / total > options.conf &&
        (options.classes.empty() || std::ranges::count(options.classes, best - 1) > 0))
      proposals.push_back({1 / total, cell, best - 1});
  }
  std::sort(proposals.rbegin(), proposals.rend());
  std::set<std::pair<int, int>> hidden;
  for (const auto [confidence, cell, id] : proposals) {
    const int y = cell / columns, x = cell % columns;
    if (std::ssize(results.points) == options.max_det || hidden.contains({y, x})) continue;
    for (int i = 0; i < 9; ++i) hidden.insert({y + i / 3 - 1, x + i % 3 - 1});
    results.points.push_back({static_cast<float>((x + 0.5) * raw.original_size.width / columns),
                              static_cast<float>((y + 0.5) * raw.original_size.height / rows),
                              confidence, id});
  }
  return absl::OkStatus();
}

Definition Define(const Config& config) {
  return {.networks = OneNetwork(config, Build),
          .preprocessing = {.fit = Fit::kStretch, .divisor = 255, .around_zero = true},
          .predict = SinglePass(Decode),
          .stride = 8};
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "backbone.block_6_expand.")) return std::nullopt;
  return Recognized{SizeBy(SideOf(tensors, "backbone.block_2.conv.0.0.conv.weight"),
                           {{48, "s"}, {96, "m"}, {144, "l"}}),
                    std::max<int64_t>(SideOf(tensors, "head.weight") - 1, 1)};
}

}  // namespace

Family Fomo() { return {"fomo", SizesOf(kSizes, {TaskId::kPoint}), nullptr, Define, Recognize}; }

}  // namespace libreyolo::models::fomo
