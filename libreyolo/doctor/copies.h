// Finding images that are copies of each other, even after resizing and compressing.
#ifndef LIBREYOLO_DOCTOR_COPIES_H_
#define LIBREYOLO_DOCTOR_COPIES_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "libreyolo/image/image.h"

namespace libreyolo::doctor {

// The mean colour of each cell of a 16x16 grid over the image.
using Thumbnail = std::array<uint8_t, size_t{16} * 16 * 3>;
Thumbnail ThumbnailOf(const ImageView& image);

// The indices of those that show the same picture, in groups of two or more.
std::vector<std::vector<int>> GroupCopies(std::span<const Thumbnail> thumbnails);

}  // namespace libreyolo::doctor

#endif  // LIBREYOLO_DOCTOR_COPIES_H_
