#include "libreyolo/image/orientation.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/strip.h"
#include "libreyolo/image/decoders.h"

namespace libreyolo {

Orientation OrientationFromTag(int64_t value) {
  return value >= 1 && value <= 8 ? static_cast<Orientation>(value) : Orientation::kKeep;
}

Orientation OrientationFromExif(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112, kLongType = 4, kEntryBytes = 12;
  exif = absl::StripPrefix(exif, kExifPrefix);
  const auto number = [&](size_t at, int bytes) {
    return ReadUnsigned(exif, at, bytes, /*big_endian=*/exif.starts_with("MM"));
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0, entries = number(directory, 2); i < entries; ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) {
      return OrientationFromTag(number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2));
    }
  }
  return Orientation::kKeep;
}

Image Upright(Image stored, Orientation orientation) {
  using enum Orientation;
  if (orientation == kKeep) return stored;
  const auto is = [&](auto... choices) { return ((orientation == choices) || ...); };
  const uint8_t* corner = stored.row(0);
  ptrdiff_t x_step = 3, y_step = ptrdiff_t{3} * stored.width();
  if (is(kMirror, kHalfTurn, kTransverse, kTurnAnticlockwise)) {
    corner += x_step * (stored.width() - 1);
    x_step = -x_step;
  }
  if (is(kHalfTurn, kFlip, kTurnClockwise, kTransverse)) {
    corner += y_step * (stored.height() - 1);
    y_step = -y_step;
  }
  ImageSize size = stored.size();
  if (orientation >= kTranspose) {
    std::swap(x_step, y_step);
    std::swap(size.width, size.height);
  }

  Image upright(size);
  constexpr int kStripWidth = 64;  // So that a turn reads each cache line once.
  for (int left = 0; left < size.width; left += kStripWidth) {
    const int right = std::min(left + kStripWidth, size.width);
    for (int y = 0; y < size.height; ++y) {
      uint8_t* const out = upright.row(y);
      for (int x = left; x < right; ++x) {
        std::memcpy(out + 3 * x, corner + y * y_step + x * x_step, 3);
      }
    }
  }
  return upright;
}

}  // namespace libreyolo
