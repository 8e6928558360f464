#include "kernels/resize/taps.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace libreyolo::kernels {
namespace {

// A triangle that is one output pixel wide on each side, or one input pixel if that is wider.
void MakePillowTaps(int inputs, int outputs, Taps& taps) {
  const double step = static_cast<double>(inputs) / outputs;
  const double radius = std::max(step, 1.0), slope = 1 / radius;
  const auto window = [&](int output) {
    const double centre = (output + 0.5) * step;
    return std::pair(std::max(static_cast<int>(std::floor(centre - radius + 0.5)), 0),
                     std::min(static_cast<int>(std::floor(centre + radius + 0.5)), inputs));
  };
  taps.count = 0;
  taps.first.resize(outputs);
  for (int output = 0; output < outputs; ++output) {
    const auto [begin, end] = window(output);
    taps.first[output] = begin;
    taps.count = std::max(taps.count, end - begin);
  }
  taps.weights.assign(int64_t{outputs} * taps.count, 0);
  for (int output = 0; output < outputs; ++output) {
    const auto [begin, end] = window(output);
    const auto height = [&](int input) {
      return std::max(1 - std::abs((input - (output + 0.5) * step + 0.5) * slope), 0.0);
    };
    double total = 0;
    for (int input = begin; input < end; ++input) total += height(input);
    for (int input = begin; input < end; ++input) {
      taps.weights[int64_t{output} * taps.count + input - begin] =
          static_cast<int32_t>(std::floor(height(input) / total * (1 << kPillowWeightBits) + 0.5));
    }
  }
}

// Past an edge, OpenCV's horizontal pass puts all the weight on the edge pixel, while its vertical
// pass reads the edge row twice, which rounds differently.
void MakeOpenCvTaps(int inputs, int outputs, bool snap_to_edges, Taps& taps) {
  const double step = 1 / (static_cast<double>(outputs) / inputs);
  taps.count = 2;
  taps.first.resize(outputs);
  taps.weights.clear();
  for (int output = 0; output < outputs; ++output) {
    auto position = static_cast<float>((output + 0.5) * step - 0.5);
    if (snap_to_edges) position = std::clamp(position, 0.f, static_cast<float>(inputs - 1));
    const float whole = std::floor(position), fraction = position - whole;
    taps.first[output] = static_cast<int>(whole);
    for (const float weight : {1 - fraction, fraction}) {
      taps.weights.push_back(static_cast<int32_t>(std::rint(weight * (1 << kOpenCvWeightBits))));
    }
  }
}

}  // namespace

void PlanResize(ResizeFilter filter, const ResizeSource& source, const ResizeTarget& target,
                ResizePlan& plan) {
  if (filter == ResizeFilter::kPillowBilinear) {
    MakePillowTaps(source.width, target.width, plan.horizontal);
    MakePillowTaps(source.height, target.height, plan.vertical);
    // Pillow 13's rule.
    plan.vertical_first =
        source.height - target.height > std::max(0, 2 * (source.width - target.width));
  } else {
    MakeOpenCvTaps(source.width, target.width, /*snap_to_edges=*/true, plan.horizontal);
    MakeOpenCvTaps(source.height, target.height, /*snap_to_edges=*/false, plan.vertical);
    plan.vertical_first = false;
  }
}

}  // namespace libreyolo::kernels
