#include "libreyolo/models/eomt/decode.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/tasks/dense/maps.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/segment/panoptic.h"

namespace libreyolo::models::eomt {

namespace {

struct Queries {
  const View& masks;
  std::vector<Proposal> best;  // The best class of each query.
  Taps down, across;
};

// The best of a query's first `classes` columns, by the softmax of all.
Proposal BestOf(const View& logits, int query, int classes) {
  int best = 0;
  for (int id = 1; id < classes; ++id) best = logits(query, id) > logits(query, best) ? id : best;
  double total = 0;
  for (int id = 0; id < logits.side(2); ++id)
    total += std::exp(double{logits(query, id)} - logits(query, best));
  return {static_cast<float>(1 / total), query, best};
}

absl::Status RunPadded(Runner& runner, const ImageView& image, bool with_no_class,
                       absl::FunctionRef<void(Queries&)> use) {
  const int side = runner.imgsz.width;
  const ImageSize inner = BoundedSize(image.size(), side, side);
  const auto fill = [&](float* input) {
    PlaceImage(TorchResized(image, inner), {}, false, 0, runner.imgsz, input, runner.pool);
  };
  return runner.Run(0, runner.imgsz, fill, [&](std::span<const View> outputs) {
    const Taps to_input = LinearTaps(outputs[1].side(2), side);
    Queries queries = {outputs[1],
                       {},
                       Chained(to_input, LinearTaps(inner.height, image.height)),
                       Chained(to_input, LinearTaps(inner.width, image.width))};
    for (int query = 0; query < outputs[0].side(1); ++query) {
      queries.best.push_back(BestOf(outputs[0], query, outputs[0].side(2) - !with_no_class));
      if (std::isnan(queries.best.back().confidence)) return NotANumber();
    }
    use(queries);
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status PredictInstances(Runner& runner, const ImageView& image, const PredictOptions& options,
                              Results& results) {
  return RunPadded(runner, image, false, [&](Queries& queries) {
    std::sort(queries.best.rbegin(), queries.best.rend());
    for (const auto [confidence, query, id] : queries.best) {
      if (confidence <= static_cast<float>(options.conf) ||
          std::ssize(results.masks) == options.max_det)
        break;
      if (!options.classes.empty() && std::ranges::count(options.classes, id) == 0) continue;
      results.masks.push_back(MaskAbove(queries.masks, query, queries.down, queries.across, 0));
      results.detections.push_back({BoundsOf(results.masks.back()), confidence, id});
    }
  });
}

absl::Status PredictPanoptic(const std::vector<bool>& is_thing, Runner& runner,
                             const ImageView& image, const PredictOptions&, Results& results) {
  return RunPadded(runner, image, true, [&](Queries& queries) {
    std::erase_if(queries.best, [&](const Proposal& one) {
      return one.class_id >= std::ssize(is_thing) || one.confidence <= 0.8f;
    });
    const int64_t side = queries.masks.side(2), count = std::ssize(queries.best);
    std::vector<float> kept;
    for (int64_t pixel = 0; pixel < side * side; ++pixel) {
      for (const Proposal& one : queries.best)
        kept.push_back(queries.masks(one.row, pixel / side, pixel % side));
    }
    std::vector<Segment> proposals;
    for (const Proposal& one : queries.best)
      proposals.push_back({0, one.class_id, one.confidence, is_thing[one.class_id]});
    FusePanoptic({kept.data(), {{1, count, side, side}, {0, 1, side * count, count}}}, proposals,
                 queries.down, queries.across, runner.pool, results);
  });
}

absl::Status PredictClassMap(Runner& runner, const ImageView& image, const PredictOptions&,
                             Results& results) {
  const int side = runner.imgsz.width;
  if (1.0 * side * std::max(image.height, image.width) / std::min(image.height, image.width) >
      kMaxInputSide)
    return Invalid("an image of ", image.width, "x", image.height, " would be longer than ",
                   kMaxInputSide, " pixels when resized. Crop it.");
  const ImageSize size = BoundedSize(image.size(), side, INT_MAX);
  const Image resized = TorchResized(image, size);
  const bool tall = size.height > size.width;
  const int length = std::max(size.height, size.width), squares = (length + side - 1) / side;
  const double overlap = squares > 1 ? (squares * side - length) / (squares - 1.0) : 0;
  std::vector<int> starts, covers(length);
  for (int i = 0; i < squares; ++i) {
    starts.push_back(static_cast<int>(i * (side - overlap)));
    for (int& cover : std::span(covers).subspan(starts.back(), side)) ++cover;
  }
  std::vector<float> means;
  int64_t classes = 0;
  for (const int start : starts) {
    const int left = tall ? 0 : start, top = tall ? start : 0;
    const auto fill = [&](float* input) {
      PlaceImage(resized, {.left = -left, .top = -top}, false, 0, runner.imgsz, input, runner.pool);
    };
    LY_RETURN_IF_ERROR(runner.Run(0, runner.imgsz, fill, [&](std::span<const View> outputs) {
      const View& scores = outputs[0];
      means.resize((classes = scores.side(1)) * size.height * size.width);
      runner.pool.ParallelFor(side, [&](int64_t y) {
        for (int x = 0; x < side; ++x) {
          const float share = 1 / static_cast<float>(covers[start + (tall ? y : x)]),
                      *from = scores.data() + y * scores.layout.strides[2] +
                              x * scores.layout.strides[3];
          float* const to = &means[((top + y) * size.width + left + x) * classes];
          for (int64_t c = 0, step = scores.layout.strides[1]; c < classes; ++c)
            to[c] += share * from[c * step];
        }
      });
      return absl::OkStatus();
    }));
  }
  const View all = {means.data(),
                    {{1, classes, size.height, size.width}, {0, 1, size.width * classes, classes}}};
  LY_ASSIGN_OR_RETURN(results.class_map,
                      BestChannels(all, LinearTaps(size.height, image.height),
                                   LinearTaps(size.width, image.width), runner.pool));
  return absl::OkStatus();
}

}  // namespace libreyolo::models::eomt
