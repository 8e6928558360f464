#include "libreyolo/train/show_batch.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "libreyolo/tasks/tasks.h"
#include "libreyolo/train/augment/sample.h"

namespace libreyolo::train {
namespace {

Mask RunsOf(const Patch& patch, ImageSize size) {
  Mask mask = {size, {0}};
  for (int x = 0; x < size.width; ++x) {
    for (int y = 0; y < size.height; ++y) {
      if (patch.At(x, y) != (mask.runs.size() % 2 == 0)) mask.runs.push_back(0);
      ++mask.runs.back();
    }
  }
  return mask;
}

// What a perfect model would give for one image.
Results PerfectResults(const Batch& batch, int image, const std::vector<std::string>& names,
                       TaskId task) {
  Results results = {.original_size = batch.size(),
                     .names = std::make_shared<std::vector<std::string>>(names),
                     .task = NameOf(task)};
  if (task == TaskId::kSemantic) results.class_map = batch.class_maps[image];
  for (const Target& one : batch.objects[image]) {
    if (task == TaskId::kClassify) {
      results.probabilities.resize(names.size());
      results.probabilities[one.class_id] = 1;
      continue;
    }
    results.detections.push_back({one.box, 1, one.class_id});
    if (task == TaskId::kSegment) results.masks.push_back(RunsOf(one.mask, batch.size()));
    if (task == TaskId::kPose) results.keypoints.push_back(one.keypoints);
    if (one.corners)
      results.rotated_boxes.push_back(SmallestBox({one.corners->begin(), one.corners->end()}));
  }
  return results;
}

}  // namespace

Image ShowBatch(const Batch& batch, const Preprocessing& preprocessing,
                const std::vector<std::string>& names, TaskId task) {
  const ImageSize size = batch.size();
  const int count = std::min(static_cast<int>(batch.objects.size()), 9),
            columns = std::min(count, 3);
  TrainSample sheet = Blank({(count + 2) / 3 * size.height, columns * size.width}, 255);
  const float* value = batch.images.floats().data();
  for (int i = 0; i < count; ++i) {
    TrainSample tile = {Image(size)};
    for (int64_t at = 0; at < int64_t{3} * size.height * size.width; at += 3) {
      for (int c = 0; c < 3; ++c, ++value) {
        const float plain = preprocessing.imagenet
                                ? *value * kImageNetDeviations[c] + kImageNetMeans[c]
                            : preprocessing.around_zero ? (*value + 1) / 2
                                                        : *value;
        tile.image.row(0)[at + (preprocessing.channel_order == ChannelOrder::kBgr ? 2 - c : c)] =
            static_cast<uint8_t>(std::lround(plain * preprocessing.divisor));
      }
    }
    DrawResults(PerfectResults(batch, i, names, task), tile.image);
    Paste(tile, i % 3 * size.width, i / 3 * size.height, sheet);
  }
  return std::move(sheet.image);
}

}  // namespace libreyolo::train
