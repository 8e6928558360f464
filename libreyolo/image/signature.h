// Telling an image's format from its first bytes.
#ifndef LIBREYOLO_IMAGE_SIGNATURE_H_
#define LIBREYOLO_IMAGE_SIGNATURE_H_

#include <cstddef>
#include <string_view>

namespace libreyolo {

enum class Signature { kNone, kJpeg, kPng, kWebP, kBmp, kTiff, kAvif, kHeic, kJpegXl };

inline constexpr size_t kSignatureBytes = 12;

inline Signature SignatureOf(std::string_view bytes) {
  using std::string_view_literals::operator""sv;
  if (bytes.starts_with("\xFF\xD8\xFF")) return Signature::kJpeg;
  if (bytes.starts_with("\x89PNG")) return Signature::kPng;
  if (bytes.starts_with("RIFF") && bytes.substr(0, 12).ends_with("WEBP")) return Signature::kWebP;
  if (bytes.starts_with("BM")) return Signature::kBmp;
  for (const std::string_view tiff : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(tiff)) return Signature::kTiff;
  }
  if (bytes.starts_with("\xFF\x0A") || bytes.starts_with("\0\0\0\x0CJXL "sv))
    return Signature::kJpegXl;
  // AVIF and HEIC share MP4's container. Its first box names a main brand, and then others.
  if (bytes.size() >= kSignatureBytes && bytes.substr(4, 4) == "ftyp") {
    for (const std::string_view brand : {"avif", "heic", "heim", "heis", "heix", "mif1", "mif2"}) {
      if (bytes.substr(8, 4) != brand) continue;
      return bytes.substr(8, 32).find("avif") != bytes.npos ? Signature::kAvif : Signature::kHeic;
    }
  }
  return Signature::kNone;
}

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_SIGNATURE_H_
