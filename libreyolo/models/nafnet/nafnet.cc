#include "libreyolo/models/nafnet/nafnet.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"

namespace libreyolo::models::nafnet {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width;
};

constexpr Size kSizes[] = {{"s", 256, 32}, {"l", 256, 64}};
constexpr int kLevels = 4;
constexpr int kPoolSide = 384;  // Pixels of the input that a mean covers at most, as in training.

// The means of every window that fits along the last axis.
Value MovingMean(Value x, int window) {
  const int length = x.features(), places = length - window + 1;
  const Value band = Table(x.graph(), {places, length}, [&](int i) {
    return i % length >= i / length && i % length < i / length + window ? 1.0 / window : 0;
  });
  return Reshape(Linear(Reshape(x, {x.batch(), x.dim(1) * x.dim(2), length}), band, std::nullopt),
                 {x.batch(), x.dim(1), x.dim(2), places});
}

Value ChannelGates(const Scope& s, Value x, int window) {
  const int rows = std::min(window, x.height()), columns = std::min(window, x.width());
  if (rows == x.height() && columns == x.width()) return BiasedConv(s, Mean(x), x.channels());
  const Axes turn = {0, 1, 3, 2};
  const Value gates = BiasedConv(
      s, Permute(MovingMean(Permute(MovingMean(x, columns), turn), rows), turn), x.channels());
  return RepeatEdges(RepeatEdges(gates, 3, (columns - 1) / 2, columns / 2), 2, (rows - 1) / 2,
                     rows / 2);
}

Value Blocks(const Scope& s, Value x, int level, const Config& config, int usual_count) {
  const int width = x.channels();
  const auto gate = [&](Value both) {
    return Slice(both, 1, 0, width) * Slice(both, 1, width, both.channels());
  };
  for (int i = 0; i < config.Setting(s.name(), usual_count); ++i) {
    const Scope at = s / i;
    const auto add = [&](const char* conv, Value branch, const char* scale) {
      branch = BiasedConv(at / conv, branch, width);
      x = branch * at.DeclareParameter(scale, {1, width, 1, 1}, {}) + x;
    };
    const Value mixed =
        gate(Conv(at / "conv2", BiasedConv(at / "conv1", NormPixels(at / "norm1", x), 2 * width),
                  2 * width, {.size = 3, .groups = 2 * width, .bias = true}));
    add("conv3", mixed * ChannelGates(at / "sca.1", mixed, kPoolSide >> level), "beta");
    add("conv5", gate(BiasedConv(at / "conv4", NormPixels(at / "norm2", x), 2 * width)), "gamma");
  }
  return x;
}

void Build(const Scope& s, Value images, const Config& config) {
  Value x = BiasedConv(s / "intro", images, RowOf(kSizes, config).width, 3);
  std::vector<Value> skips;
  for (int i = 0; i < kLevels; ++i) {
    skips.push_back(Blocks(s / "encoders" / i, x, i, config, i == kLevels - 1 ? 28 : 1));
    x = PatchEmbedding(s / "downs" / i, skips[i], 2 * x.channels(), 2);
  }
  x = Blocks(s / "middle_blks", x, kLevels, config, 1);
  for (int i = 0, level = kLevels - 1; i < kLevels; ++i, --level)
    x = Blocks(s / "decoders" / i,
               PixelShuffle(Conv(s / "ups" / i / 0, x, 2 * x.channels()), 2) + skips[level], level,
               config, 1);
  s.graph().AddOutput("restored", BiasedConv(s / "ending", x, 3, 3) + images);
}

// The published models differ in how many blocks each level has.
void InferConfig(const Checkpoint& checkpoint, Config& config) {
  for (int i = 0; i <= 2 * kLevels; ++i) {
    const std::string name =
        i == 2 * kLevels ? "middle_blks"
                         : absl::StrCat(i < kLevels ? "encoders." : "decoders.", i % kLevels);
    SetIfSane(config, name, CountUnder(checkpoint.tensors, name + "."), 1000);
  }
}

Definition Define(const Config& config) {
  return Restorer(config, Build, {.multiple = 1 << kLevels, .whole_pixels = 1280 * 1024});
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!tensors.Find("intro.weight") || !tensors.Find("encoders.0.0.beta")) return std::nullopt;
  return Recognized{SizeWith(kSizes, &Size::width, SideOf(tensors, "intro.weight")), 1};
}

}  // namespace

Family NafNet() {
  return {"nafnet", SizesOf(kSizes, {TaskId::kRestore}), InferConfig, Define, Recognize};
}

}  // namespace libreyolo::models::nafnet
