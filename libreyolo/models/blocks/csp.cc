#include "libreyolo/models/blocks/csp.h"

#include "absl/strings/str_cat.h"

namespace libreyolo::models {

using namespace graph;

Value ConvBn(const Scope& s, Value x, int width, const ConvLayerOptions& options) {
  return BatchNorm(s / "bn", Conv(s / "conv", x, width, options),
                   {.eps = 1e-3f, .momentum = 0.03f});
}

Value ConvBnSilu(const Scope& s, Value x, int width, const ConvLayerOptions& options) {
  return Silu(s / "act", ConvBn(s, x, width, options));
}

Value Csp(const Scope& s, Value x, int width, int depth, std::string_view prefix,
          absl::FunctionRef<Value(const Scope&, Value)> bottleneck) {
  Value deep = ConvBnSilu(s / absl::StrCat(prefix, 1), x, width / 2);
  const Value shallow = ConvBnSilu(s / absl::StrCat(prefix, 2), x, width / 2);
  for (int i = 0; i < depth; ++i) deep = bottleneck(s / "m" / i, deep);
  return ConvBnSilu(s / absl::StrCat(prefix, 3), Concat({deep, shallow}), width);
}

Value PyramidPool(const Scope& s, Value x, const PyramidNames& names) {
  std::vector<Value> scales = {ConvBnSilu(s / names.squeeze, x, x.channels() / 2)};
  for (int i = 0; i < 3; ++i)
    scales.push_back(MaxPool(s / names.pools / i, scales.back(), {5, 1, 2}));
  return ConvBnSilu(s / names.join, Concat(scales), x.channels());
}

}  // namespace libreyolo::models
