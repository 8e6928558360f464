#ifndef KERNELS_RESIZE_REFERENCE_H_
#define KERNELS_RESIZE_REFERENCE_H_

#include "kernels/resize/resize.h"

namespace libreyolo::kernels {

// Defines the numbers that Resize must give, one value at a time.
void ResizeReference(ResizeFilter filter, const ResizeSource& source, const ResizeTarget& target);

}  // namespace libreyolo::kernels

#endif  // KERNELS_RESIZE_REFERENCE_H_
