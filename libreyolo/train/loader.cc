#include "libreyolo/train/loader.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "libreyolo/base/cpu.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/tasks/detect/draw.h"

namespace libreyolo::train {

Loader::Loader(const Dataset& dataset, const Recipe& recipe, const TrainSettings& settings,
               Preprocessing preprocessing, World world)
    : dataset_(dataset),
      recipe_(recipe),
      settings_(settings),
      preprocessing_(preprocessing),
      world_(world),
      pool_(std::clamp(settings.workers, 1, DefaultThreadCount())),
      order_(dataset.samples.size()) {}

absl::StatusOr<TrainSample> Loader::Read(int64_t index) const {
  if (!cache_.empty() && cache_[index].image.width() > 0) return Scaled(cache_[index], 1);
  const Sample& sample = dataset_.samples[index];
  TrainSample picture;
  LY_ASSIGN_OR_RETURN(picture.image, ReadSample(sample));
  const ImageSize size = picture.image.size();
  for (const Label& label : dataset_.LabelsOf(sample, size)) {
    const auto cut = [](double value, int limit) {
      return static_cast<float>(std::clamp<double>(value, 0, limit));
    };
    const Box box = {cut(label.x, size.width), cut(label.y, size.height),
                     cut(label.x + label.width, size.width),
                     cut(label.y + label.height, size.height)};
    if (!label.crowd && box.width() > 0 && box.height() > 0)
      picture.objects.push_back({box, label.class_id});
  }
  // An image that will be stretched keeps enough pixels along both sides.
  const auto [fits, covers] = std::minmax(
      {1.0 * settings_.imgsz.height / size.height, 1.0 * settings_.imgsz.width / size.width});
  const double factor = preprocessing_.fit == Fit::kStretch ? covers : fits;
  return factor < 1 ? Scaled(picture, factor) : std::move(picture);
}

absl::Status Loader::Inspect(const std::atomic<bool>& stop) {
  const int64_t count = std::ssize(dataset_.samples);
  std::vector<absl::Status> outcomes(count);
  std::vector<TrainSample> kept(settings_.cache ? count : 0);
  ProgressBar bar("Checking images", count);
  std::mutex mutex;
  pool_.ParallelFor(count, [&](int64_t i) {
    if (stop) return;
    if (settings_.cache) {
      absl::StatusOr<TrainSample> picture = Read(i);
      outcomes[i] = picture.status();
      if (picture.ok()) kept[i] = *std::move(picture);
    } else if (i % world_.size == world_.rank) {
      outcomes[i] = ReadSample(dataset_.samples[i]).status();
    }
    const std::lock_guard lock(mutex);
    bar.Advance();
  });
  cache_ = std::move(kept);
  Faults faults;
  for (const absl::Status& outcome : outcomes) faults.Add(outcome);
  return faults.ToStatus();
}

// From three quarters of imgsz to five quarters, in strides.
ImageSize Loader::SizeAt(const Augmentation& how, int64_t step) const {
  if (!settings_.multi_scale || recipe_.base_size_repeat == 0 || !how.crops())
    return settings_.imgsz;
  const auto [height, width] = settings_.imgsz;
  const int reach = std::min(height, width) / 128;
  const int draw = Random(settings_.seed, Random::Use::kScale, how.epoch, step)
                       .Below(2 * reach + recipe_.base_size_repeat);
  const int change = draw <= 2 * reach ? 32 * (draw - reach) : 0;
  return {height + change, width + change};
}

absl::StatusOr<Batch> Loader::Make(int64_t step) {
  const Augmentation how = {recipe_, settings_, static_cast<int>(step / epoch_steps())};
  if (std::exchange(ordered_epoch_, how.epoch) != how.epoch) {
    std::iota(order_.begin(), order_.end(), 0);
    Random(settings_.seed, Random::Use::kOrder, how.epoch).Shuffle(order_);
  }
  const int count = settings_.batch / world_.size;
  const ImageSize size = SizeAt(how, step);
  Batch batch = {Tensor::Uninitialized(DType::kFloat32, {count, size.height, size.width, 3}),
                 std::vector<Targets>(count)};
  std::vector<absl::Status> outcomes(count);
  pool_.ParallelFor(count, [&](int64_t i) {
    const int64_t position =
        step % epoch_steps() * settings_.batch + int64_t{world_.rank} * count + i;
    Random random(settings_.seed, Random::Use::kImage, how.epoch, position);
    const auto read = [&](int64_t index) {
      absl::StatusOr<TrainSample> picture = Read(index);
      outcomes[i].Update(picture.status());
      return picture.ok() ? *std::move(picture) : Blank(size, 0);
    };
    const auto another = [&] {  // With objects, if they are not rare.
      int index = random.Below(std::ssize(order_));
      for (int left = 20; left > 0 && dataset_.samples[index].labels.empty(); --left)
        index = random.Below(std::ssize(order_));
      return read(index);
    };
    const TrainSample picture = how.Apply(read(order_[position]), another, random);
    const auto [scale_x, scale_y, left, top] =
        Preprocess(picture.image, preprocessing_, size,
                   &batch.images.floats()[i * size.height * size.width * 3], pool_);
    const auto x = static_cast<float>(left), y = static_cast<float>(top);
    for (const auto& [box, class_id] : picture.objects) {
      batch.objects[i].push_back(
          {{box.x1 * scale_x + x, box.y1 * scale_y + y, box.x2 * scale_x + x, box.y2 * scale_y + y},
           class_id});
    }
  });
  for (const absl::Status& outcome : outcomes) LY_RETURN_IF_ERROR(outcome);
  return batch;
}

absl::StatusOr<Batch> Loader::Take(int64_t step) {
  absl::StatusOr<Batch> batch = next_.valid() ? next_.get() : absl::UnknownError("");
  if (next_step_ != step) batch = Make(step);
  next_step_ = step + 1;
  next_ = std::async(settings_.workers > 0 ? std::launch::async : std::launch::deferred,
                     &Loader::Make, this, next_step_);
  return batch;
}

Image ShowBatch(const Batch& batch, const Preprocessing& preprocessing,
                const std::vector<std::string>& names) {
  const ImageSize size = batch.size();
  const int count = std::min(static_cast<int>(batch.objects.size()), 9),
            columns = std::min(count, 3);
  TrainSample sheet = Blank({(count + 2) / 3 * size.height, columns * size.width}, 255);
  const float* value = batch.images.floats().data();
  for (int i = 0; i < count; ++i) {
    TrainSample tile = {Image(size)};
    for (int64_t at = 0; at < int64_t{3} * size.height * size.width; at += 3) {
      for (int c = 0; c < 3; ++c, ++value) {
        const float plain =
            preprocessing.imagenet ? *value * kImageNetDeviations[c] + kImageNetMeans[c] : *value;
        tile.image.row(0)[at + (preprocessing.channel_order == ChannelOrder::kBgr ? 2 - c : c)] =
            static_cast<uint8_t>(std::lround(plain * preprocessing.divisor));
      }
    }
    std::vector<LabelledBox> boxes;
    for (const auto& [box, id] : batch.objects[i])
      boxes.push_back({box, names[id], PaletteColour(id)});
    DrawBoxes(boxes, tile.image);
    Paste(tile, i % 3 * size.width, i / 3 * size.height, sheet);
  }
  return std::move(sheet.image);
}

}  // namespace libreyolo::train
