// The TIFF files that libtiff's own RGBA reader refuses or misreads: those of scientific cameras
// and satellites, with deep, signed or floating-point samples, or with several bands.
#ifndef LIBREYOLO_IMAGE_TIFF_SAMPLES_H_
#define LIBREYOLO_IMAGE_TIFF_SAMPLES_H_

#include <cstdint>

#include "libreyolo/image/decoders.h"
#include "tiffio.h"

namespace libreyolo {

// A tag's value or default, or else 0.
template <class T>
T TiffTag(TIFF* tiff, uint32_t tag) {
  T value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

bool HasRawSamples(TIFF* tiff);

// Requires HasRawSamples. Three or more bands are red, green and blue. libtiff's error handler
// writes to `first_error`.
absl::StatusOr<StoredImage> DecodeRawSamples(TIFF* tiff, ImageSize size, const char* first_error);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_TIFF_SAMPLES_H_
