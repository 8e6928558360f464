// From 8-bit pixels to a network's whole input: resized, padded and normalised, as on the CPU.
#ifndef KERNELS_RESIZE_CUDA_RESIZE_H_
#define KERNELS_RESIZE_CUDA_RESIZE_H_

#include <cuda_runtime_api.h>

namespace libreyolo::kernels::cuda {

struct Resize {
  enum class Filter { kPillow, kOpenCv, kOpenCvOnFloats };
  // As kernels::Taps, which the last filter does without.
  struct Taps {
    int count;
    const int *first, *weights;
  };

  const unsigned char* pixels;  // With no padding between rows.
  int width, height, pixel_bytes, channels[3];
  Filter filter;
  Taps across, down;
  bool down_first;
  int left, top, inner_width, inner_height;  // Where the image goes.
  float pad, divisor, means[3], deviations[3];
  int output_width, output_height;
  float* output;  // [height][width][3]
};

cudaError_t Launch(const Resize& job, cudaStream_t stream);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_RESIZE_CUDA_RESIZE_H_
