#include "libreyolo/train/loader.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "libreyolo/base/cpu.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"

namespace libreyolo::train {

Loader::Loader(const TrainingSet& set, const Recipe& recipe, const TrainSettings& settings,
               Preprocessing preprocessing, World world, int stride)
    : set_(set),
      recipe_(recipe),
      settings_(settings),
      preprocessing_(preprocessing),
      world_(world),
      stride_(stride),
      pool_(std::clamp(settings.workers, 1, DefaultThreadCount())),
      order_(set.size()) {}

absl::StatusOr<TrainSample> Loader::Read(int64_t index) const {
  if (!cache_.empty() && cache_[index].image.width() > 0) return Scaled(cache_[index], 1);
  LY_ASSIGN_OR_RETURN(TrainSample picture, set_.Read(index));
  const ImageSize size = picture.image.size();
  // An image that will be stretched keeps enough pixels along both sides.
  const auto [fits, covers] = std::minmax(
      {1.0 * settings_.imgsz.height / size.height, 1.0 * settings_.imgsz.width / size.width});
  const double factor = preprocessing_.fit == Fit::kStretch ? covers : fits;
  return factor < 1 ? Scaled(picture, factor) : std::move(picture);
}

absl::Status Loader::Inspect(const std::atomic<bool>& stop) {
  const int64_t count = set_.size();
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
      outcomes[i] = set_.Check(i);
    }
    const std::lock_guard lock(mutex);
    bar.Advance();
  });
  cache_ = std::move(kept);
  Faults faults;
  for (const absl::Status& outcome : outcomes) faults.Add(outcome);
  return faults.ToStatus();
}

ImageSize Loader::SizeAt(const Augmentation& how, int64_t step) const {
  if (!settings_.multi_scale || recipe_.base_size_repeat == 0 || !how.crops())
    return settings_.imgsz;
  const auto [height, width] = settings_.imgsz;
  const int reach = static_cast<int>(std::min(height, width) * recipe_.size_reach) / stride_;
  const int draw = Random(settings_.seed, Random::Use::kScale, how.epoch, step)
                       .Below(2 * reach + recipe_.base_size_repeat);
  const int change = draw <= 2 * reach ? stride_ * (draw - reach) : 0;
  return {height + change, width + change};
}

absl::StatusOr<Batch> Loader::Make(int64_t step, bool plain) {
  const Augmentation how = {recipe_, settings_, static_cast<int>(step / epoch_steps()),
                            set_.flip_order()};
  if (std::exchange(ordered_epoch_, how.epoch) != how.epoch) {
    std::iota(order_.begin(), order_.end(), 0);
    Random(settings_.seed, Random::Use::kOrder, how.epoch).Shuffle(order_);
  }
  const int count = settings_.batch / world_.size;
  const ImageSize size = plain ? settings_.imgsz : SizeAt(how, step);
  Batch batch = {Tensor::Uninitialized(DType::kFloat32, {count, size.height, size.width, 3}),
                 std::vector<Targets>(count), std::vector<PixelMap<int32_t>>(count)};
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
      for (int left = 20; left > 0 && set_.dataset().samples[index].labels.empty(); --left)
        index = random.Below(std::ssize(order_));
      return read(index);
    };
    TrainSample picture = read(order_[position]);
    if (!plain) picture = how.Apply(std::move(picture), another, random);
    const auto [scale_x, scale_y, left, top] =
        Preprocess(picture.image, preprocessing_, size,
                   &batch.images.floats()[i * size.height * size.width * 3], pool_);
    const Affine placed = {scale_x, 0,       static_cast<float>(left),
                           0,       scale_y, static_cast<float>(top)};
    AppendMoved(picture.objects, placed, size, batch.objects[i]);
    PaintMoved(picture.class_map, placed, size, batch.class_maps[i]);
  });
  for (const absl::Status& outcome : outcomes) LY_RETURN_IF_ERROR(outcome);
  return batch;
}

absl::StatusOr<Batch> Loader::Take(int64_t step) {
  absl::StatusOr<Batch> batch = next_.valid() ? next_.get() : absl::UnknownError("");
  if (next_step_ != step) batch = Make(step, false);
  next_step_ = step + 1;
  next_ = std::async(settings_.workers > 0 ? std::launch::async : std::launch::deferred,
                     &Loader::Make, this, next_step_, false);
  return batch;
}

absl::StatusOr<Batch> Loader::TakePlain(int epoch, int64_t index) {
  if (next_.valid()) next_.wait();  // Its thread uses the order of the images.
  return Make(epoch * epoch_steps() + index, true);
}

}  // namespace libreyolo::train
