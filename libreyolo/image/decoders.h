// A decoder for each format, and what they share. Each gives the RGB values that Pillow gives.
#ifndef LIBREYOLO_IMAGE_DECODERS_H_
#define LIBREYOLO_IMAGE_DECODERS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/image/image.h"
#include "libreyolo/image/orientation.h"

namespace libreyolo {

struct StoredImage {
  Image image;
  Orientation orientation = Orientation::kKeep;
  std::vector<std::string_view> notes;  // What the user should be told was changed or left out.
};

absl::StatusOr<StoredImage> DecodeBmp(std::string_view bytes);
absl::StatusOr<StoredImage> DecodeJpeg(std::string_view bytes);
absl::StatusOr<StoredImage> DecodePng(std::string_view bytes);
absl::StatusOr<StoredImage> DecodeTiff(std::string_view bytes);
absl::StatusOr<StoredImage> DecodeWebP(std::string_view bytes);

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

inline absl::Status DamagedImage(std::string_view format, std::string_view cause) {
  return absl::DataLossError(absl::StrCat("the ", format, " image is cut short or damaged (", cause,
                                          "). Copy or download it again."));
}

inline absl::Status UnsupportedImage(std::string_view format, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("this kind of ", format,
                                                 " image is not supported (", cause,
                                                 "). Save it as an ordinary PNG or JPEG."));
}

// The number in up to four bytes of `data`, or 0 if they lie past its end.
inline uint32_t ReadUnsigned(std::string_view data, size_t at, int bytes, bool big_endian = false) {
  if (at + bytes > data.size()) return 0;
  uint32_t value = 0;
  for (int i = 0; i < bytes; ++i) {
    value = value << 8 | static_cast<uint8_t>(data[at + (big_endian ? i : bytes - 1 - i)]);
  }
  return value;
}

// The red, green or blue that is left under one ink and black ink.
inline uint8_t LightUnderInks(int ink, int black) {
  return static_cast<uint8_t>(((255 - ink) * (255 - black) + 127) / 255);
}

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_DECODERS_H_
