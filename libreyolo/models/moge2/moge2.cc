#include "libreyolo/models/moge2/moge2.h"

#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/vit.h"

namespace libreyolo::models::moge2 {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width, neck_blocks;
};

constexpr Size kSizes[] = {{"s", 518, 384, 1}, {"b", 518, 768, 1}, {"l", 518, 1024, 2}};

Value EdgePaddedConv(const Scope& s, Value x, int width) {
  return Conv(s, RepeatBorder(x), width, {.size = 3, .bias = true, .padding = 0});
}

// Each pixel's place on a plane whose diagonal is 2 long.
Value ViewPlane(Value like, int rows, int columns) {
  const double diagonal = std::hypot(rows, columns);
  const Value plane = Table(like.graph(), {1, 2, rows, columns}, [&](int i) {
    const auto [row, column] = std::div(i % (rows * columns), columns);
    return (i < rows * columns ? 2 * column + 1 - columns : 2 * row + 1 - rows) / diagonal;
  });
  return Expand(plane, {like.batch(), 2, rows, columns});
}

// Five levels, each twice as fine as the last, and each with an input of its own.
std::vector<Value> Stack(const Scope& s, const std::vector<Value>& inputs, int first_width,
                         int blocks) {
  std::vector<Value> levels = {BiasedConv(s / "input_blocks.0", inputs[0], first_width)};
  for (int i = 1; i < 5; ++i) {
    const int width = 512 >> i;
    const Scope up = s / "resamplers" / (i - 1);
    Value x = levels.back();
    x = EdgePaddedConv(
        up / 1,
        i < 4 ? TransposedConv(up / 0, x, width, 2) : Resize(x, 2 * x.height(), 2 * x.width()),
        width);
    x = x + BiasedConv(s / "input_blocks" / i, inputs[i], width);
    for (int block = 0; i < 4 && block < blocks; ++block) {
      const Scope at = s / "res_blocks" / i / block / "layers";
      x = EdgePaddedConv(at / 5, Relu(EdgePaddedConv(at / 2, Relu(x), width)), width) + x;
    }
    levels.push_back(x);
  }
  return levels;
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  std::optional<Value> sum;
  for (int i = 0; const Value map :
                  DinoV2(s / "encoder.backbone", ImageNetStandardized(images), size.width,
                         size.name == "l" ? std::vector{5, 11, 17, 23} : std::vector{5, 11})) {
    const Value projected = BiasedConv(s / "encoder.output_projections" / i++, map, size.width);
    sum = sum ? *sum + projected : projected;
  }
  std::vector<Value> inputs;
  for (int i = 0; i < 5; ++i)
    inputs.push_back(ViewPlane(images, sum->height() << i, sum->width() << i));
  inputs[0] = Concat({*sum, inputs[0]});
  Value x = Stack(s / "normal_head", Stack(s / "neck", inputs, size.width, size.neck_blocks),
                  size.width, 1)
                .back();
  x = Resize(BiasedConv(s / "normal_head.output_blocks.4", x, 3), images.height(), images.width());
  const Value squares = x * x;
  s.graph().AddOutput("normal", x / Sqrt(Slice(squares, 1, 0, 1) + Slice(squares, 1, 1, 2) +
                                         Slice(squares, 1, 2, 3) + 1e-24f));
}

Definition Define(const Config& config) {
  Definition definition = ProportionalMapper(config, Build, {.multiple = 14, .normals = true});
  definition.unused_tensors = {"encoder.image_", "points_head.", "mask_head.", "scale_head."};
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!tensors.Find("normal_head.output_blocks.4.weight")) return std::nullopt;
  return Recognized{
      SizeWith(kSizes, &Size::width, SideOf(tensors, "encoder.backbone.cls_token", 2)), 1};
}

}  // namespace

Family MoGe2() { return {"moge2", SizesOf(kSizes, {TaskId::kNormal}), nullptr, Define, Recognize}; }

}  // namespace libreyolo::models::moge2
