// Predicting on several images: side by side on a CPU, and as real batches on a GPU.
#include <algorithm>
#include <bit>
#include <climits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/cancel.h"
#include "libreyolo/base/status.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {

absl::StatusOr<std::vector<Results>> LoadedModel::PredictBatch(
    std::span<const ImageView> images, const PredictOptions& options) const {
  LY_ASSIGN_OR_RETURN(const ImageSize size, InputSize(options));
  const ScopedCancel cancel(options.cancel);
  if (decodes_on_gpu() && !awaits_classes()) {
    absl::StatusOr<std::vector<Results>> all = DetectInBatches(images, size, options);
    if (!absl::IsUnimplemented(all.status())) return all;
  }
  // An image for each thread needs no barrier between layers, and no data passes between cores.
  // Inside the job the pool is taken, so each prediction stays on its thread. The images that are
  // left over have all the threads in turn.
  const int threads = pool_.threads();
  const int64_t side_by_side = std::ssize(images) / threads * threads;
  std::vector<absl::StatusOr<Results>> outcomes(images.size());
  const auto predict = [&](int64_t i) { outcomes[i] = Predict(images[i], options); };
  pool_.ParallelFor(side_by_side, predict);
  for (int64_t i = side_by_side; i < std::ssize(images); ++i) predict(i);

  std::vector<Results> all;
  for (absl::StatusOr<Results>& outcome : outcomes) {
    if (!outcome.ok()) return About(absl::StrCat("image ", all.size()), outcome.status());
    if (std::ssize(all) < side_by_side) {
      auto& [preprocess, forward, postprocess] = outcome->speed;
      for (double* ms : {&preprocess, &forward, &postprocess}) *ms /= threads;
    }
    all.push_back(*std::move(outcome));
  }
  return all;
}

// Batches have 8, 4, 2 or 1 images, since each size needs a session, and the cache keeps four.
absl::StatusOr<std::vector<Results>> LoadedModel::DetectInBatches(
    std::span<const ImageView> images, ImageSize size, const PredictOptions& options) const {
  constexpr size_t kLargestBatch = size_t{1} << (SessionCache::kShapes - 1);
  std::vector<Results> all;
  for (const ImageView& image : images) {
    LY_RETURN_IF_ERROR(About(absl::StrCat("image ", all.size()), ValidateImage(image)));
    all.push_back(EmptyResults(image.size()));
  }
  for (size_t first = 0; first < images.size();) {
    const size_t count = std::bit_floor(std::min(images.size() - first, kLargestBatch));
    LY_RETURN_IF_ERROR(DetectOnGpu(images.subspan(first, count), size, options,
                                   std::span(all).subspan(first, count)));
    first += count;
  }
  return all;
}

absl::Status LoadedModel::DetectOnGpu(std::span<const ImageView> images, ImageSize size,
                                      const PredictOptions& options,
                                      std::span<Results> results) const {
  using enum DetectionJob::Rows;
  const std::optional<QueryDecoding>& queries = definition.queries;
  const auto class_of = [&](int column) {
    const int id = queries ? queries->ClassOf(column) : column;
    if (id < 0 && queries->skips_gaps) return DetectionJob::kUnwanted;
    if (id < 0 && queries->softmax) return DetectionJob::kNoClass;  // Never a query's best.
    return options.classes.empty() || std::ranges::count(options.classes, id) > 0
               ? id
               : DetectionJob::kUnwanted;
  };
  DetectionJob job = {.preprocessing = definition.preprocessing,
                      .class_of = class_of,
                      .max_candidates = options.max_det,
                      .options = options};
  if (queries) {
    job.rows = queries->softmax ? kQuerySoftmax : kQuerySigmoid;
    job.max_candidates = std::min(options.max_det, queries->most);
    job.boxes_first = queries->boxes_first;
  } else {
    const bool corners = definition.anchors->layout == RowLayout::kCorners;
    job.rows = corners ? kCorners : kCentreSizeObjectness;
    job.row_axis = definition.anchors->anchor_axis;
    job.max_candidates = corners ? std::max(options.max_det, kMaxCornerCandidates) : INT_MAX;
  }
  std::vector<DetectionJob> jobs;
  for (const ImageView& image : images) {
    job.image = image;
    jobs.push_back(job);
  }
  return NameInError(Use(
      0, size, [&](Session& session) { return session.Detect(jobs, results); },
      static_cast<int>(images.size())));
}

}  // namespace libreyolo
