// OpenCV's bilinear resizing of an image that was first turned into floats.
#ifndef LIBREYOLO_IMAGE_RESIZE_FLOATS_H_
#define LIBREYOLO_IMAGE_RESIZE_FLOATS_H_

#include "kernels/resize/resize.h"

namespace libreyolo {

void ResizeFloats(const kernels::ResizeSource& source, const kernels::ResizeTarget& target,
                  ThreadPool& pool);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_RESIZE_FLOATS_H_
