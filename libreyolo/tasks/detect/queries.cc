#include "libreyolo/tasks/detect/queries.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/detect/nms.h"
#include "libreyolo/tasks/detect/row_maxima.h"

namespace libreyolo {
namespace {

Proposal BestBySoftmax(std::span<const float> logits, float largest, int query,
                       const QueryDecoding& decoding) {
  float total = 0;
  Proposal best = {-1, query, -1};
  for (int column = 0; column < std::ssize(logits); ++column) {
    const float weight = std::exp(logits[column] - largest);
    total += weight;
    if (weight > best.confidence && decoding.ClassOf(column) >= 0)
      best = {weight, query, decoding.ClassOf(column)};
  }
  best.confidence /= total;
  return best;
}

}  // namespace

int CocoClassOf(int category_id) {
  static constexpr int kGaps[] = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83, kCocoCategoryIds};
  const int* next = std::ranges::lower_bound(kGaps, category_id);
  return next == std::end(kGaps) || *next == category_id
             ? -1
             : category_id - static_cast<int>(next - kGaps);
}

absl::StatusOr<std::vector<Detection>> DecodeQueries(const View& logits, const View& boxes,
                                                     const QueryDecoding& decoding,
                                                     ImageSize original_size,
                                                     const PredictOptions& options,
                                                     std::vector<int>* chosen) {
  const int queries = static_cast<int>(logits.layout.shape[1]),
            columns = static_cast<int>(logits.layout.shape[2]);
  DecodeScratch& scratch = DecodeScratch::Prepared(queries, decoding.classes, options);
  if (!RowMaxima(logits.data(), logits.layout.strides[1], columns, scratch.maxima))
    return NotANumber();
  const auto threshold = static_cast<float>(options.conf);  // PyTorch compares in single precision.
  const auto propose = [&](const Proposal& one) {
    const bool wanted = one.class_id < 0 ? options.classes.empty() && !decoding.skips_gaps
                                         : scratch.wanted[one.class_id];
    if (wanted && one.confidence > threshold) scratch.proposals.push_back(one);
  };
  const double hopeless =
      std::log(options.conf / (1 - options.conf)) - 0.1;  // Spares most sigmoids.
  for (int query = 0; query < queries; ++query) {
    const std::span<const float> row(logits.data() + query * logits.layout.strides[1], columns);
    if (decoding.softmax) {
      propose(BestBySoftmax(row, scratch.maxima[query], query, decoding));
    } else if (scratch.maxima[query] > hopeless) {
      for (int column = 0; column < columns; ++column) {
        if (row[column] > hopeless)
          propose({1 / (1 + std::exp(-row[column])), query, decoding.ClassOf(column)});
      }
    }
  }

  std::vector<Proposal>& heap = scratch.proposals;
  std::make_heap(heap.begin(), heap.end());
  Suppressor suppressor({.iou = options.agnostic_nms ? options.iou : 1,
                         .max_det = options.max_det,
                         .agnostic_nms = true});
  const auto width = static_cast<float>(original_size.width),
             height = static_cast<float>(original_size.height);
  for (int left = std::min(options.max_det, decoding.most); left > 0 && !heap.empty(); --left) {
    std::pop_heap(heap.begin(), heap.end());
    const auto [confidence, query, class_id] = heap.back();
    heap.pop_back();
    const float* box = boxes.data() + query * boxes.layout.strides[1];
    if (std::isnan(box[0] + box[1] + box[2] + box[3])) return NotANumber();
    if (class_id < 0) continue;
    const bool kept =
        suppressor.Offer({{(box[0] - box[2] / 2) * width, (box[1] - box[3] / 2) * height,
                           (box[0] + box[2] / 2) * width, (box[1] + box[3] / 2) * height},
                          confidence,
                          class_id});
    if (kept && chosen) chosen->push_back(query);
  }
  return std::move(suppressor).Finish();
}

Box BoxOf(const View& boxes, int query, ImageSize size) {
  const auto edge = [&](int axis, float side) {
    return (boxes(query, axis) + side * boxes(query, axis + 2)) *
           static_cast<float>(axis ? size.height : size.width);
  };
  return {edge(0, -0.5f), edge(1, -0.5f), edge(0, 0.5f), edge(1, 0.5f)};
}

absl::StatusOr<std::vector<Detection>> KeepBest(std::vector<Detection> found, ImageSize image,
                                                const PredictOptions& options) {
  for (auto& [box, confidence, id] : found) {
    if (std::isnan(box.width() + box.height() + confidence)) return NotANumber();
    for (float* x : {&box.x1, &box.x2}) *x = std::clamp(*x, 0.0f, static_cast<float>(image.width));
    for (float* y : {&box.y1, &box.y2}) *y = std::clamp(*y, 0.0f, static_cast<float>(image.height));
  }
  std::erase_if(found, [&](const Detection& one) {
    return one.confidence <= static_cast<float>(options.conf) || one.box.width() <= 0 ||
           one.box.height() <= 0 ||
           (!options.classes.empty() && std::ranges::count(options.classes, one.class_id) == 0);
  });
  std::ranges::stable_sort(found, std::greater(), &Detection::confidence);
  Suppressor suppressor({.iou = options.agnostic_nms ? options.iou : 1,
                         .max_det = options.max_det,
                         .agnostic_nms = true});
  for (size_t i = 0; i < found.size() && !suppressor.full(); ++i) suppressor.Offer(found[i]);
  return std::move(suppressor).Finish();
}

}  // namespace libreyolo
