// Writing pixels as JPEG, PNG or WebP.
#ifndef LIBREYOLO_IMAGE_ENCODE_H_
#define LIBREYOLO_IMAGE_ENCODE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

// JPEG and WebP are written at quality 90.
enum class ImageFormat { kJpeg, kPng, kWebP };

// The format for an extension such as ".jpg", in any case.
std::optional<ImageFormat> FormatOfExtension(std::string_view extension);

absl::StatusOr<std::string> EncodeImage(const ImageView& image, ImageFormat format);

// Writes the format that the extension names. Creates missing folders.
absl::Status WriteImage(const std::filesystem::path& path, const ImageView& image);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_ENCODE_H_
