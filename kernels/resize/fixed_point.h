// The precision of each resize filter's weights.
#ifndef KERNELS_RESIZE_FIXED_POINT_H_
#define KERNELS_RESIZE_FIXED_POINT_H_

namespace libreyolo::kernels {

inline constexpr int kPillowWeightBits = 22;
inline constexpr int kOpenCvWeightBits = 11;
// OpenCV drops these bits between its passes, to fit 16-bit lanes.
inline constexpr int kOpenCvDroppedBits = 4;

}  // namespace libreyolo::kernels

#endif  // KERNELS_RESIZE_FIXED_POINT_H_
