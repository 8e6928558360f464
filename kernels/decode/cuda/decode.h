// From a detector's output to its detections, in two steps with a sort between them.
#ifndef KERNELS_DECODE_CUDA_DECODE_H_
#define KERNELS_DECODE_CUDA_DECODE_H_

#include <cuda_runtime_api.h>

namespace libreyolo::kernels::cuda {

// One image's output. A row is an anchor or a query.
struct Rows {
  enum class Kind { kCorners, kCentreSizeObjectness, kQuerySigmoid, kQuerySoftmax };
  static constexpr int kNoClass = -1, kUnwanted = -2;
  struct Matrix {
    const float* data;
    long row_stride, column_stride;
  };

  Kind kind;
  int count, columns;
  Matrix boxes;  // Objectness is its fifth column.
  Matrix scores;
  const int* classes;  // For each column of the scores.

  // Rows propose every class, or their best one.
  long proposals() const {
    return kind == Kind::kCorners || kind == Kind::kQuerySigmoid
               ? static_cast<long>(count) * columns
               : count;
  }
};

struct Found {
  float x1, y1, x2, y2, confidence;
  int class_id;
};

struct Counters {
  int found, met_nan;
};

// Gives each proposal a key that is larger the better it is, or 0 if it is not above the threshold.
struct Propose {
  Rows rows;
  float threshold;
  long* keys;
  Counters* counters;  // Zeros before.
};

// Maps the best proposals to the image, and suppresses overlaps.
struct Suppress {
  Rows rows;
  const long* keys;  // Falling.
  int count;
  float scale_x, scale_y, left, top, width, height;  // The image's placement, and its size.
  double iou;
  bool agnostic;
  int most;
  Found* candidates;  // [count], to work in.
  Found* found;       // [most]
  Counters* counters;
};

cudaError_t Launch(const Propose& job, cudaStream_t stream);
cudaError_t Launch(const Suppress& job, cudaStream_t stream);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_DECODE_CUDA_DECODE_H_
