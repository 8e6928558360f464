// Results with a value for each pixel of the image.
#ifndef LIBREYOLO_TASKS_DENSE_MAPS_H_
#define LIBREYOLO_TASKS_DENSE_MAPS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/view.h"
#include "libreyolo/image/resample.h"

namespace libreyolo {

// These take [1, channels, height, width], and fail with DataLoss if they meet a NaN.

// Resized bilinearly.
absl::StatusOr<PixelMap<float>> MapAt(ImageSize size, const View& output, bool align_corners,
                                      ThreadPool& pool);
// The channel that is largest once resampled.
absl::StatusOr<PixelMap<int32_t>> BestChannels(const View& scores, const Taps& down,
                                               const Taps& across, ThreadPool& pool);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DENSE_MAPS_H_
