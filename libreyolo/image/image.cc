#include "libreyolo/image/image.h"

#include <atomic>
#include <cstring>
#include <new>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/image/decoders.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/orientation.h"
#include "libreyolo/image/signature.h"

namespace libreyolo {
namespace {

std::atomic<ImageDecoder> video_codec_decoder = nullptr;

absl::Status MustBeConverted(std::string_view format, std::string_view command) {
  return absl::InvalidArgumentError(absl::StrCat(
      "the image is in the format ", format,
      ", which cannot be read here. Convert it to JPEG, such as with `", command, "`."));
}

absl::StatusOr<StoredImage> DecodeWithVideoCodec(std::string_view format, std::string_view bytes) {
  const ImageDecoder decoder = video_codec_decoder;
  if (!decoder) return MustBeConverted(format, "ffmpeg -i IN OUT.jpg");
  LY_ASSIGN_OR_RETURN(Image image, About(absl::StrCat("as ", format), decoder(bytes)));
  return StoredImage{std::move(image)};
}

absl::StatusOr<StoredImage> DecodeByContent(std::string_view bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("the file is empty. Copy it again.");
  switch (SignatureOf(bytes)) {
    case Signature::kJpeg:
      return DecodeJpeg(bytes);
    case Signature::kPng:
      return DecodePng(bytes);
    case Signature::kWebP:
      return DecodeWebP(bytes);
    case Signature::kBmp:
      return DecodeBmp(bytes);
    case Signature::kTiff:
      return DecodeTiff(bytes);
    case Signature::kAvif:
      return DecodeWithVideoCodec("AVIF", bytes);
    case Signature::kHeic:
      return MustBeConverted("HEIC", "heif-convert IN OUT.jpg");
    case Signature::kJpegXl:
      return MustBeConverted("JPEG XL", "djxl IN OUT.jpg");
    case Signature::kNone:
      break;
  }
  // It has no Signature, since a source that may be a video should be read as one.
  if (bytes.starts_with("GIF8")) return DecodeWithVideoCodec("GIF", bytes);
  return absl::InvalidArgumentError(
      "the file is not a JPEG, PNG, WebP, BMP or TIFF image. If it is a picture, convert it to one "
      "of those.");
}

absl::StatusOr<Image> DecodeUpright(std::string_view bytes, std::string_view name) try {
  LY_ASSIGN_OR_RETURN(StoredImage stored, DecodeByContent(bytes));
  for (const std::string_view note : stored.notes) WarnOnce(name, note);
  return Upright(std::move(stored.image), stored.orientation);
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("there is not enough memory for the image. Shrink it.");
}

}  // namespace

absl::Status ValidateImage(const ImageView& image) {
  LY_RETURN_IF_ERROR(CheckImageSize(image.width, image.height));
  if (image.data == nullptr) return absl::InvalidArgumentError("the image's `data` is null.");
  const int pixel_bytes = LayoutOf(image.format).bytes;
  if (pixel_bytes == 0) {
    return absl::InvalidArgumentError("the image's `format` is not a PixelFormat.");
  }
  if (RowBytes(image) < image.width * pixel_bytes) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the image's `row_bytes` is %d, but a row of %d pixels takes %d. Use 0 if rows have no "
        "padding.",
        image.row_bytes, image.width, image.width * pixel_bytes));
  }
  return absl::OkStatus();
}

Image::Image(ImageSize size)
    : size_(size),
      pixels_(std::make_unique_for_overwrite<uint8_t[]>(size_t{3} * size.width * size.height)) {}

Image Image::CopyOf(const ImageView& view) {
  const PixelLayout layout = LayoutOf(view.format);
  Image image(view.size());
  for (int y = 0; y < view.height; ++y) {
    const uint8_t* in = view.data + y * RowBytes(view);
    uint8_t* out = image.row(y);
    if (view.format == PixelFormat::kRgb) {
      std::memcpy(out, in, size_t{3} * view.width);
      continue;
    }
    for (int x = 0; x < view.width; ++x, in += layout.bytes) {
      for (const int byte : layout.rgb) *out++ = in[byte];
    }
  }
  return image;
}

void SetVideoCodecDecoder(ImageDecoder decoder) { video_codec_decoder = decoder; }

absl::StatusOr<Image> DecodeImage(std::string_view bytes) {
  return DecodeUpright(bytes, "An image");
}

absl::StatusOr<Image> ReadImage(const std::filesystem::path& path) {
  LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxImageFileBytes));
  return About(path.string(), DecodeUpright(bytes, path.native()));
}

}  // namespace libreyolo
