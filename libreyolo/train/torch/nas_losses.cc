// YOLO-NAS's losses.
#include <ATen/core/grad_mode.h>
#include <numeric>

#include "libreyolo/train/torch/dense_head.h"

namespace libreyolo::train::loss {
namespace {

constexpr int64_t kNasBins = 17;

double QualitySum(const LossInputs& in, const Picks& picks) {
  return in.normalizer(std::accumulate(picks.qualities.begin(), picks.qualities.end(), 0.0));
}

// Unlike in the losses on queries, the gradient passes through the weights of these two.
Tensor Varifocal(const Tensor& logits, const Picks& picks) {
  const Tensor quality = picks.Spread(Uploaded(picks.qualities, logits), logits);
  return CrossEntropies(logits, quality)
      .mul(logits.sigmoid().square().mul(0.75).mul(OneMinus(picks.Marks(logits))).add(quality))
      .sum();
}

Tensor Focal(const Tensor& logits, const Tensor& targets) {
  return CrossEntropies(logits, targets).mul(logits.sigmoid().sub(targets).square());
}

// `fit` gives, for an image that has objects, the overlaps and which cells are inside each.
Picks PickByFit(const DenseHead& head, const Tensor& logits, size_t most, double least,
                absl::FunctionRef<std::pair<Tensor, Tensor>(int64_t image, const Targets&)> fit) {
  const at::NoGradGuard no_gradients;
  return head.Pick([&](int64_t image) {
    const Targets& objects = head.batch.objects[image];
    if (objects.empty()) return std::vector<CellMatch>();
    std::vector<int64_t> classes;
    for (const Target& one : objects) classes.push_back(one.class_id);
    const auto on_host = [](const Tensor& x, at::ScalarType type) {
      return x.to(at::kCPU, type).contiguous();
    };
    const auto [overlap, is_inside] = fit(image, objects);
    const Tensor overlaps = on_host(overlap, at::kDouble), inside = on_host(is_inside, at::kBool),
                 scores =
                     on_host(logits[image].index_select(1, Uploaded(classes, logits)).t().sigmoid(),
                             at::kDouble);
    return MatchByFit(
        {static_cast<int>(objects.size()), static_cast<int>(head.cells.size()),
         overlaps.data_ptr<double>(), scores.data_ptr<double>(), inside.data_ptr<bool>()},
        most, least);
  });
}

// COCO's similarity of each keypoint, and 0 for those that are not labelled. An object is taken to
// fill 53% of its box.
Tensor Closeness(const Tensor& found, const Tensor& wanted, const Tensor& boxes,
                 const Tensor& sigmas) {
  const Tensor area = Area(Sides(boxes)).mul(0.53).add(1e-9).unsqueeze(-1);
  return found.sub(First(wanted))
      .square()
      .sum(-1)
      .div(sigmas.square().mul(-8).mul(area))
      .exp()
      .mul(wanted.select(-1, 2).gt(0));
}

// With keypoints if there are sigmas.
Terms UprightLoss(const LossInputs& in, const DenseHead& head) {
  const int64_t keypoints = std::ssize(in.options.sigmas),
                classes = head.rows.size(2) - 4 * kNasBins - 3 * keypoints;
  const std::vector<Tensor> parts =
      head.rows.split_with_sizes({4 * kNasBins, classes, keypoints, 2 * keypoints}, 2);
  const Tensor &bins = parts[0], &logits = parts[1], places = parts[3].unflatten(2, {keypoints, 2});
  const Tensor centres = head.centres.div(head.strides), sigmas = Uploaded(in.options.sigmas, bins);
  const Tensor corners = BoxesOfBins(bins.detach(), centres).mul(head.strides);
  const Picks picks = PickByFit(head, logits, 13, 0, [&](int64_t image, const Targets& objects) {
    std::vector<float> numbers;
    for (const Target& one : objects)
      numbers.insert(numbers.end(), {one.box.x1, one.box.y1, one.box.x2, one.box.y2});
    const Tensor boxes = Uploaded(numbers, bins).view({-1, 1, 4}), cells = head.centres[image];
    Tensor overlap = Overlap(boxes, corners[image], 1e-9).iou;
    if (keypoints > 0) {
      const Tensor wanted = KeypointsOf(PointersTo(objects), keypoints, {1, 1}, bins).unsqueeze(1),
                   labelled = wanted.select(3, 2).gt(0).sum(2);
      overlap = overlap.mul(Closeness(places[image], wanted, boxes, sigmas)
                                .sum(2)
                                .div(labelled.clamp_min(1))
                                .add(labelled.eq(0)));
    }
    return std::pair(overlap,
                     cells.sub(First(boxes)).minimum(Second(boxes).sub(cells)).amin(2).gt(1e-9));
  });

  const double count = QualitySum(in, picks);
  const Tensor quality = Uploaded(picks.qualities, bins), weight = quality.div(count),
               centre = picks.Of(centres);
  const Tensor found = BoxesOfBins(picks.Of(bins), centre),
               wanted = picks.Boxes(bins).div(picks.Of(head.strides));
  const Tensor distributions =
      DistributionLoss(picks.Of(bins), ReachOf(wanted, centre)).dot(weight);
  if (keypoints == 0) {
    return {{"cls", Varifocal(logits, picks).div(count)},
            {"iou", OneMinus(Overlap(found, wanted, 1e-10).Generalized()).dot(weight).mul(2.5)},
            {"dfl", distributions.mul(0.5)}};
  }
  const Tensor poses = KeypointsOf(picks.objects, keypoints, {1, 1}, bins),
               labelled = poses.select(2, 2).gt(0).to(bins.scalar_type());
  const Tensor misses = labelled.sub(Closeness(picks.Of(places), poses, picks.Boxes(bins), sigmas));
  return {
      {"cls", Focal(logits, picks.Spread(quality, logits)).sum().div(count)},
      {"iou", OneMinus(CompleteIou(found, wanted, 1e-10)).dot(weight).mul(2.5)},
      {"dfl", distributions.mul(0.01)},
      {"pose_cls",
       Focal(picks.Of(parts[2]), labelled).mul(labelled.mul(-0.5).add(0.75)).mean(1).dot(weight)},
      {"pose_reg", misses.sum(1).div(labelled.sum(1).clamp_min(1)).dot(weight).mul(34)}};
}

// A rotated box as the normal distribution of the same mean and covariance.
struct Gaussian {
  // Each row is a centre, a size and an angle.
  explicit Gaussian(const Tensor& boxes) : x(boxes.select(-1, 0)), y(boxes.select(-1, 1)) {
    const Tensor along = boxes.select(-1, 2).square().div(12),
                 across = boxes.select(-1, 3).square().div(12);
    const Tensor cosine = boxes.select(-1, 4).cos(), sine = boxes.select(-1, 4).sin();
    xx = along.lerp(across, sine.square());
    yy = across.lerp(along, sine.square());
    xy = along.sub(across).mul(cosine).mul(sine);
    determinant = along.mul(across);
  }

  Tensor x, y, xx, yy, xy, determinant;
};

// One less the Hellinger distance, by way of the Bhattacharyya distance.
Tensor ProbableIou(const Gaussian& a, const Gaussian& b, double tiny) {
  const Tensor xx = a.xx.add(b.xx), yy = a.yy.add(b.yy), xy = a.xy.add(b.xy), dx = a.x.sub(b.x),
               dy = a.y.sub(b.y);
  const Tensor determinant = xx.mul(yy).sub(xy.square());
  const Tensor apart = xx.mul(dy.square())
                           .add(yy.mul(dx.square()))
                           .sub(xy.mul(dx).mul(dy), 2)
                           .div(determinant.add(tiny))
                           .div(4);
  const Tensor unlike =
      determinant.div(a.determinant.mul(b.determinant).add(tiny).sqrt().mul(4).add(tiny))
          .add(tiny)
          .log()
          .div(2);
  return OneMinus(apart.add(unlike).clamp(tiny, 9).neg().expm1().neg().sqrt());
}

Tensor RotatedBoxesOf(const std::vector<const Target*>& objects, const Tensor& like) {
  std::vector<float> numbers;
  for (const Target* one : objects) {
    const auto [x, y, width, height, angle] =
        SmallestBox({one->corners->begin(), one->corners->end()});
    numbers.insert(numbers.end(), {x, y, width, height, angle});
  }
  return Uploaded(numbers, like).view({std::ssize(objects), 5});
}

Terms RotatedLoss(const LossInputs& in, const DenseHead& head) {
  const std::vector<Tensor> parts =
      head.rows.split_with_sizes({2 * kNasBins, head.rows.size(2) - 2 * kNasBins - 3, 2, 1}, 2);
  const Tensor &bins = parts[0], &logits = parts[1];
  const Tensor boxes = at::cat({parts[2], Expected(bins, 2).mul(head.strides), parts[3]}, 2);
  const Picks picks = PickByFit(head, logits, 12, 1e-9, [&](int64_t image, const Targets& objects) {
    // Inside means within the circle that touches the longer sides.
    const Tensor wanted = RotatedBoxesOf(PointersTo(objects), bins).unsqueeze(1),
                 radius = Second(wanted).amin(2).div(2);
    return std::pair(ProbableIou(Gaussian(wanted), Gaussian(boxes[image]), 1e-7),
                     head.centres[image].sub(First(wanted)).square().sum(2).le(radius.square()));
  });
  const double count = QualitySum(in, picks);
  const Tensor weight = Uploaded(picks.qualities, bins).div(count),
               wanted = RotatedBoxesOf(picks.objects, bins);
  return {
      {"cls", Varifocal(logits, picks).mul(2.5 / count)},
      {"iou",
       OneMinus(ProbableIou(Gaussian(picks.Of(boxes)), Gaussian(wanted), 1e-5)).dot(weight).mul(2)},
      {"dfl", DistributionLoss(picks.Of(bins), Second(wanted).div(picks.Of(head.strides)))
                  .dot(weight)
                  .mul(0.5)}};
}

}  // namespace

Terms AlignedFocal(const LossInputs& in) {
  const DenseHead head(in, 0);
  return in.options.loss.rotated ? RotatedLoss(in, head) : UprightLoss(in, head);
}

}  // namespace libreyolo::train::loss
