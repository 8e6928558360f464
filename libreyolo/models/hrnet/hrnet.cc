#include "libreyolo/models/hrnet/hrnet.h"

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/hrnet/people.h"

namespace libreyolo::models::hrnet {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width;
};

constexpr Size kSizes[] = {{"w32", 256, 32}, {"w48", 384, 48}};
constexpr ConvLayerOptions kHalving = {.size = 3, .stride = 2};

// Branch `from` at the resolution and width of branch `to`.
Value Moved(const Scope& s, const std::vector<Value>& branches, int from, int to) {
  Value x = branches[from];
  const int width = branches[to].channels();
  if (from > to) return Upsample(NumberedConvBn(s, 0, x, width), 1 << (from - to));
  for (int i = 0; i < to - from; ++i)
    x = i + 1 < to - from ? Relu(NumberedConvBn(s / i, 0, x, x.channels(), kHalving))
                          : NumberedConvBn(s / i, 0, x, width, kHalving);
  return x;
}

std::vector<Value> Exchange(const Scope& s, std::vector<Value> branches, int outputs) {
  const int count = static_cast<int>(branches.size());
  for (int i = 0; i < 4 * count; ++i)
    branches[i / 4] = ResidualBlock(s / "branches" / (i / 4) / (i % 4), branches[i / 4],
                                    branches[i / 4].channels());
  std::vector<Value> fused;
  for (int to = 0; to < outputs; ++to) {
    Value sum = branches[to];
    for (int from = count - 1; from >= 0; --from) {
      if (from != to) sum = sum + Moved(s / "fuse_layers" / to / from, branches, from, to);
    }
    fused.push_back(Relu(sum));
  }
  return fused;
}

void Build(const Scope& s, Value x, const Config& config) {
  const int width = RowOf(kSizes, config).width;
  for (const std::string number : {"1", "2"})
    x = Relu(BatchNorm(s / ("bn" + number), Conv(s / ("conv" + number), x, 64, kHalving)));
  for (int i = 0; i < 4; ++i) x = ResidualBlock(s / "layer1" / i, x, 64, {.bottleneck = true});
  std::vector<Value> branches = {
      Relu(NumberedConvBn(s / "transition1.0", 0, x, width, {.size = 3}))};
  for (int stage = 1; stage < 4; ++stage, x = branches.back()) {
    branches.push_back(Relu(NumberedConvBn(s / absl::StrCat("transition", stage) / stage / 0, 0, x,
                                           width << stage, kHalving)));
    for (int i = 0; i < std::array{0, 1, 4, 3}[stage]; ++i)
      branches = Exchange(s / absl::StrCat("stage", stage + 1) / i, branches,
                          stage == 3 && i == 2 ? 1 : stage + 1);
  }
  s.graph().AddOutput("heatmaps", BiasedConv(s / "final_layer", branches[0], kCocoKeypoints));
}

Definition Define(const Config& config) {
  const int height = RowOf(kSizes, config).imgsz;
  return {
      .networks = OneNetwork(config, Build),
      .preprocessing = {.divisor = 255, .imagenet = true},
      .predict = FindPoses,
      .region_class = "person",
      .exports_rectangles = true,
      .canvas = ImageSize{height, height * 3 / 4},
      .additions = {
          {"num_keypoints", kCocoKeypoints}, {"keypoint_dim", 3}, {"pose_input", "person_crop"}}};
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!tensors.Find("transition1.0.0.weight") || !tensors.Find("final_layer.weight"))
    return std::nullopt;
  return Recognized{
      .size = SizeWith(kSizes, &Size::width, SideOf(tensors, "final_layer.weight", 1)),
      .classes = 1,
      .extras = {{"num_keypoints", kCocoKeypoints}, {"keypoint_dim", 3}}};
}

}  // namespace

Family HrNet() { return {"hrnet", SizesOf(kSizes, {TaskId::kPose}), nullptr, Define, Recognize}; }

}  // namespace libreyolo::models::hrnet
