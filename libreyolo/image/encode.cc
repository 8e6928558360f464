#include "libreyolo/image/encode.h"

#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"
#include "png.h"
#include "turbojpeg.h"
#include "webp/encode.h"

namespace libreyolo {
namespace {

constexpr int kQuality = 90;

absl::Status CannotEncode(std::string_view format, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("cannot encode the image as ", format, " (", cause,
                                                 "). PNG takes the largest images."));
}

absl::StatusOr<std::string> EncodeJpeg(const ImageView& rgb, int row_bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> encoder(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  tj3Set(encoder.get(), TJPARAM_QUALITY, kQuality);
  tj3Set(encoder.get(), TJPARAM_SUBSAMP, TJSAMP_444);  // Keeps thin coloured lines sharp.
  uint8_t* bytes = nullptr;
  size_t size = 0;
  const absl::Cleanup free_bytes = [&] { tj3Free(bytes); };
  if (tj3Compress8(encoder.get(), rgb.data, rgb.width, row_bytes, rgb.height, TJPF_RGB, &bytes,
                   &size) != 0) {
    return CannotEncode("JPEG", tj3GetErrorStr(encoder.get()));
  }
  return std::string(reinterpret_cast<const char*>(bytes), size);
}

absl::StatusOr<std::string> EncodePng(const ImageView& rgb, int row_bytes) {
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(rgb.width),
                   .height = static_cast<png_uint_32>(rgb.height),
                   .format = PNG_FORMAT_RGB,
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&png, bytes.data(), &size, 0, rgb.data, row_bytes, nullptr)) {
    return CannotEncode("PNG", png.message);
  }
  bytes.resize(size);
  return bytes;
}

absl::StatusOr<std::string> EncodeWebP(const ImageView& rgb, int row_bytes) {
  uint8_t* bytes = nullptr;
  const absl::Cleanup free_bytes = [&] { WebPFree(bytes); };
  const size_t size = WebPEncodeRGB(rgb.data, rgb.width, rgb.height, row_bytes, kQuality, &bytes);
  if (size == 0)
    return CannotEncode("WebP", absl::StrCat("at most ", WEBP_MAX_DIMENSION, " pixels a side"));
  return std::string(reinterpret_cast<const char*>(bytes), size);
}

}  // namespace

std::optional<ImageFormat> FormatOfExtension(std::string_view extension) {
  const std::string lower = absl::AsciiStrToLower(extension);
  if (lower == ".jpg" || lower == ".jpeg") return ImageFormat::kJpeg;
  if (lower == ".png") return ImageFormat::kPng;
  if (lower == ".webp") return ImageFormat::kWebP;
  return std::nullopt;
}

absl::StatusOr<std::string> EncodeImage(const ImageView& image, ImageFormat format) {
  LY_RETURN_IF_ERROR(ValidateImage(image));
  if (image.format != PixelFormat::kRgb) return EncodeImage(Image::CopyOf(image), format);
  const auto encode = format == ImageFormat::kJpeg  ? EncodeJpeg
                      : format == ImageFormat::kPng ? EncodePng
                                                    : EncodeWebP;
  return encode(image, static_cast<int>(RowBytes(image)));
}

absl::Status WriteImage(const std::filesystem::path& path, const ImageView& image) {
  const std::optional<ImageFormat> format = FormatOfExtension(path.extension().string());
  if (!format) {
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), ": the name must end in .jpg, .png or .webp."));
  }
  LY_ASSIGN_OR_RETURN(const std::string bytes, About(path.string(), EncodeImage(image, *format)));
  return WriteFile(path, bytes);
}

}  // namespace libreyolo
