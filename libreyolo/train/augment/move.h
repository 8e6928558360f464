// Moving labels as their image is moved.
#ifndef LIBREYOLO_TRAIN_AUGMENT_MOVE_H_
#define LIBREYOLO_TRAIN_AUGMENT_MOVE_H_

#include <array>

#include "libreyolo/train/batch.h"

namespace libreyolo::train {

// x' = m[0] x + m[1] y + m[2], and y' = m[3] x + m[4] y + m[5].
using Affine = std::array<float, 6>;

Affine Inverse(const Affine& m);

// Appends what an image of `size` shows of the objects. A box becomes the bounds of its corners, or
// of what is left of its mask. Keypoints that leave the image become unlabelled, and a rotated box
// is dropped when its centre leaves.
void AppendMoved(const Targets& objects, const Affine& m, ImageSize size, Targets& to);

// Paints `map` over `to`, which is first made unlabelled and of `size` if it is empty. Does nothing
// if `map` is empty.
void PaintMoved(const PixelMap<int32_t>& map, const Affine& m, ImageSize size,
                PixelMap<int32_t>& to);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_AUGMENT_MOVE_H_
