#include "libreyolo/train/match/queries.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/tasks/detect/nms.h"
#include "libreyolo/tasks/track/assignment.h"

namespace libreyolo::train {
namespace {

constexpr int kDenoisedObjects = 100;  // Small sets of objects are repeated up to this.

Box BoxAround(const UnitBox& box) {
  const float x = std::max(box[2], 0.0f) / 2, y = std::max(box[3], 0.0f) / 2;
  return {box[0] - x, box[1] - y, box[0] + x, box[1] + y};
}

float GeneralizedIou(const Box& a, const Box& b) {
  const float iou = Iou(a, b), both = (a.width() * a.height() + b.width() * b.height()) / (1 + iou);
  const float hull =
      (std::max(a.x2, b.x2) - std::min(a.x1, b.x1)) * (std::max(a.y2, b.y2) - std::min(a.y1, b.y1));
  return iou - 1 + both / hull;
}

// What the focal loss gains if the query's class is there.
float ClassCost(float score) {
  return 0.75f * score * score * std::log(1 - score + 1e-8f) -
         0.25f * (1 - score) * (1 - score) * std::log(score + 1e-8f);
}

}  // namespace

RotatedBox UnitRotatedBoxOf(const Target& object, ImageSize size) {
  std::vector<Point> corners;
  for (const auto [x, y] : *object.corners) corners.push_back({x / size.width, y / size.height});
  return SmallestBox(std::move(corners));
}

UnitBox UnitBoxOf(const Target& object, ImageSize size) {
  if (object.corners) {
    const RotatedBox box = UnitRotatedBoxOf(object, size);
    return {box.x, box.y, box.width, box.height};
  }
  const Box& box = object.box;
  const auto width = static_cast<float>(size.width), height = static_cast<float>(size.height);
  return {(box.x1 + box.x2) / 2 / width, (box.y1 + box.y2) / 2 / height, box.width() / width,
          box.height() / height};
}

QueryMatches MatchQueries(const QueryPredictions& predictions, const Targets& objects,
                          ImageSize size, MatchCost kind) {
  const int queries = static_cast<int>(predictions.boxes.size()),
            count = static_cast<int>(objects.size());
  std::vector<double> costs;
  costs.reserve(int64_t{count} * queries);
  for (const Target& one : objects) {
    const UnitBox wanted = UnitBoxOf(one, size);
    const float* logits = predictions.logits + predictions.first_column + one.class_id;
    for (int64_t query = 0; query < queries; ++query) {
      const UnitBox& box = predictions.boxes[query];
      const float logit = logits[query * predictions.columns], score = 1 / (1 + std::exp(-logit));
      float cost =
          predictions.costs ? predictions.costs[query * count + (&one - objects.data())] : 0;
      if (kind == MatchCost::kOverlap) {
        cost -= score * std::pow(Iou(BoxAround(box), BoxAround(wanted)), 4.0f);
      } else {
        float distance = 0;
        for (int i = 0; i < 4; ++i) distance += std::abs(box[i] - wanted[i]);
        cost += 5 * distance +
                (kind == MatchCost::kFocal ? 2 * ClassCost(score) : -std::exp(logit)) -
                2 * GeneralizedIou(BoxAround(box), BoxAround(wanted));
      }
      costs.push_back(std::isfinite(cost) ? cost : 1);
    }
  }
  QueryMatches matches;
  int object = 0;
  for (const int query : CheapestAssignment(costs, count, queries)) {
    if (query != kUnassigned) matches.push_back({query, object});
    ++object;
  }
  return matches;
}

QueryMatches Consensus(QueryMatches all) {
  std::ranges::sort(all);
  QueryMatches agreed;
  ptrdiff_t most = 0;
  for (auto run = all.begin(); run != all.end();) {
    const auto end = std::upper_bound(run, all.end(), *run);
    if (agreed.empty() || agreed.back().query != run->query) {
      agreed.push_back(*run);
      most = 0;
    }
    if (end - run > most) agreed.back() = *run;
    most = std::max(most, end - run);
    run = end;
  }
  return agreed;
}

Denoising::Denoising(const Batch& batch, int classes, absl::FunctionRef<float()> unit) {
  const int images = static_cast<int>(batch.objects.size());
  const int most = static_cast<int>(std::ranges::max(batch.objects, {}, &Targets::size).size());
  groups = most > 0 ? std::max(kDenoisedObjects / most, 1) : 0;
  group_size = 2 * most;
  class_ids = Tensor::Uninitialized(DType::kInt64, {images, count()});
  boxes = Tensor::Uninitialized(DType::kFloat32, {images, count(), 4});
  auto* id = reinterpret_cast<int64_t*>(class_ids.bytes().data());
  float* next = boxes.floats().data();
  for (int image = 0; image < images; ++image) {
    for (int i = 0; i < count(); ++i, ++id) {
      UnitBox noisy = {};
      *id = classes;
      if (i % most < std::ssize(batch.objects[image])) {
        const Target& one = batch.objects[image][i % most];
        *id = unit() < 0.25f
                  ? std::min(static_cast<int>(unit() * static_cast<float>(classes)), classes - 1)
                  : one.class_id;
        const UnitBox box = UnitBoxOf(one, batch.size());
        const auto side = [&](int axis, float direction) {
          const float sign = unit() < 0.5f ? -1 : 1,
                      reach = unit() + (i % group_size < most ? 0.0f : 1.0f);
          return std::clamp(box[axis] + (direction + sign * reach) * box[axis + 2] / 2, 0.0f, 1.0f);
        };
        for (const int axis : {0, 1}) {
          const float low = side(axis, -1), high = side(axis, 1);
          noisy[axis] = (low + high) / 2;
          noisy[axis + 2] = std::abs(high - low);
        }
      }
      for (const float value : noisy) *next++ = std::clamp(value, 1e-5f, 1 - 1e-5f);
    }
  }
}

QueryMatches Denoising::MatchesOf(const Targets& objects) const {
  QueryMatches matches;
  for (int group = 0; group < groups; ++group) {
    for (int object = 0; object < std::ssize(objects); ++object)
      matches.push_back({group * group_size + object, object});
  }
  return matches;
}

}  // namespace libreyolo::train
