// Pixels in memory, and reading them from JPEG, PNG, WebP, BMP and TIFF files.
#ifndef LIBREYOLO_IMAGE_IMAGE_H_
#define LIBREYOLO_IMAGE_IMAGE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"

namespace libreyolo {

// A larger image is refused from its header alone.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 28;
inline constexpr int kMaxImageSide = 1'000'000;
inline constexpr int64_t kMaxImageFileBytes = int64_t{1} << 31;

// Each channel is one byte. Alpha is ignored.
enum class PixelFormat { kRgb, kBgr, kGrey, kGreyAlpha, kRgba, kBgra };

// Pixels that someone else owns, from the top row down.
struct ImageView {
  const uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  PixelFormat format = PixelFormat::kRgb;
  ptrdiff_t row_bytes = 0;  // From one row to the next; 0 if rows have no padding.

  ImageSize size() const { return {.height = height, .width = width}; }
};

// Fails with InvalidArgument, or with ResourceExhausted past the limits above.
absl::Status ValidateImage(const ImageView& image);

// RGB pixels with no padding between rows.
class Image {
 public:
  Image() = default;
  // The pixels are left unset.
  explicit Image(ImageSize size);
  // Requires a valid view.
  static Image CopyOf(const ImageView& view);

  ImageSize size() const { return size_; }
  int width() const { return size_.width; }
  int height() const { return size_.height; }
  uint8_t* row(int y) { return pixels_.get() + ptrdiff_t{3} * y * width(); }
  const uint8_t* row(int y) const { return pixels_.get() + ptrdiff_t{3} * y * width(); }

  operator ImageView() const { return {pixels_.get(), width(), height()}; }

 private:
  ImageSize size_;
  std::unique_ptr<uint8_t[]> pixels_;
};

// Decodes a file of any of the five formats, whatever its name, and turns it upright as its EXIF
// orientation says. Of several pages or frames, reads the first. Deep samples are brought to 8
// bits. Thread-safe. Fails with DataLoss (cut short or damaged), InvalidArgument (not such an
// image) or ResourceExhausted (too large).
absl::StatusOr<Image> ReadImage(const std::filesystem::path& path);
absl::StatusOr<Image> DecodeImage(std::string_view bytes);

// Lets the two functions above read AVIF and GIF files, which need a video codec. Thread-safe.
using ImageDecoder = absl::StatusOr<Image> (*)(std::string_view bytes);
void SetVideoCodecDecoder(ImageDecoder decoder);

// The numbers that a PNG file holds, of up to 16 bits, and a palette's indices for its colours.
struct PngSamples {
  PixelMap<float> map;
  float largest = 0;  // The largest value at this bit depth, such as 255.
};
absl::StatusOr<PngSamples> DecodePngSamples(std::string_view bytes);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_IMAGE_H_
