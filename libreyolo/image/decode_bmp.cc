#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "libreyolo/base/status.h"
#include "libreyolo/image/decoders.h"
#include "libreyolo/image/layout.h"

namespace libreyolo {
namespace {

constexpr size_t kFileHeaderBytes = 14, kOs2HeaderBytes = 12, kWindowsHeaderBytes = 40;

enum Compression : uint32_t { kNone = 0, kRunLength8 = 1, kRunLength4 = 2, kBitFields = 3 };

struct Bitmap {
  ImageSize size;
  bool top_down = false;
  int bits = 0;
  uint32_t compression = kNone;
  std::array<uint32_t, 3> masks{};                    // For 16 and 32 bits.
  std::array<std::array<uint8_t, 3>, 256> palette{};  // For up to 8.
  std::string_view pixels;

  uint8_t* Row(Image& image, int stored_row) const {
    return image.row(top_down ? stored_row : size.height - 1 - stored_row);
  }
  // Paints palette entry number `index` of the entries that are packed into `packed`.
  void Paint(std::string_view packed, int index, uint8_t* out) const {
    const int byte = static_cast<uint8_t>(packed[index * bits / 8]);
    std::memcpy(out, &palette[byte >> (8 - bits - index * bits % 8) & ((1 << bits) - 1)], 3);
  }
};

absl::Status CutShort() { return DamagedImage("BMP", "it ends too early"); }

bool IsSupported(int bits, uint32_t compression) {
  if (compression == kRunLength8) return bits == 8;
  if (compression == kRunLength4) return bits == 4;
  if (bits == 16 || bits == 24 || bits == 32)
    return compression == kNone || compression == kBitFields;
  return compression == kNone && (bits == 1 || bits == 2 || bits == 4 || bits == 8);
}

absl::StatusOr<Bitmap> ParseHeaders(std::string_view bytes) {
  const auto field = [&](size_t at, int count) {
    return ReadUnsigned(bytes, kFileHeaderBytes + at, count);
  };
  const size_t header_bytes = field(0, 4);
  const bool os2 = header_bytes == kOs2HeaderBytes;
  if (!os2 && header_bytes < kWindowsHeaderBytes)
    return DamagedImage("BMP", "its header is unreadable");
  if (kFileHeaderBytes + header_bytes > bytes.size()) return CutShort();
  const int64_t width = static_cast<int32_t>(os2 ? field(4, 2) : field(4, 4));
  const int64_t height = static_cast<int32_t>(os2 ? field(6, 2) : field(8, 4));
  LY_RETURN_IF_ERROR(CheckImageSize(width, std::abs(height)));
  Bitmap bitmap = {.size = {static_cast<int>(std::abs(height)), static_cast<int>(width)},
                   .top_down = height < 0,
                   .bits = static_cast<int>(field(os2 ? 10 : 14, 2)),
                   .compression = os2 ? kNone : field(16, 4)};
  if (!IsSupported(bitmap.bits, bitmap.compression)) {
    return UnsupportedImage(
        "BMP", absl::StrCat(bitmap.bits, " bits a pixel with compression ", bitmap.compression));
  }

  size_t headers_end = header_bytes;
  if (bitmap.compression == kBitFields) {
    bitmap.masks = {field(40, 4), field(44, 4), field(48, 4)};
    headers_end = std::max(headers_end, kWindowsHeaderBytes + sizeof bitmap.masks);
  } else if (bitmap.bits == 16) {
    bitmap.masks = {0x7C00, 0x3E0, 0x1F};
  } else if (bitmap.bits <= 8) {
    const uint32_t stated = os2 ? 0 : field(32, 4), most = 1 << bitmap.bits;
    for (uint32_t i = 0; i < (stated == 0 ? most : std::min(stated, most)); ++i) {
      for (int c = 0; c < 3; ++c) bitmap.palette[i][c] = field(headers_end + 2 - c, 1);
      headers_end += os2 ? 3 : 4;
    }
  }
  // Some writers leave the offset of the pixels at zero, or forget the palette in it.
  size_t offset = ReadUnsigned(bytes, 10, 4);
  if (offset <= kFileHeaderBytes + header_bytes) offset = kFileHeaderBytes + headers_end;
  if (offset > bytes.size()) return CutShort();
  bitmap.pixels = bytes.substr(offset);
  return bitmap;
}

uint8_t MaskedChannel(uint32_t pixel, uint32_t mask) {
  return mask == 0 ? 0 : static_cast<uint8_t>(uint64_t{pixel & mask} * 255 / mask);
}

absl::Status ReadRows(const Bitmap& bitmap, Image& image) {
  const int pixel_bytes = bitmap.bits / 8;
  const size_t row_bits = static_cast<size_t>(image.width()) * bitmap.bits;
  const size_t row_bytes = (row_bits + 31) / 32 * 4;
  if (bitmap.pixels.size() < row_bytes * (image.height() - 1) + (row_bits + 7) / 8)
    return CutShort();
  for (int y = 0; y < image.height(); ++y) {
    const std::string_view row = bitmap.pixels.substr(y * row_bytes);
    uint8_t* out = bitmap.Row(image, y);
    for (int x = 0; x < image.width(); ++x, out += 3) {
      if (bitmap.bits <= 8) {
        bitmap.Paint(row, x, out);
      } else if (bitmap.bits == 16 || bitmap.compression == kBitFields) {
        const uint32_t pixel = ReadUnsigned(row, x * pixel_bytes, pixel_bytes);
        for (int c = 0; c < 3; ++c) out[c] = MaskedChannel(pixel, bitmap.masks[c]);
      } else {
        std::reverse_copy(&row[x * pixel_bytes], &row[x * pixel_bytes] + 3, out);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ReadRuns(const Bitmap& bitmap, Image& image) {
  enum Escape { kEndOfRow, kEndOfImage, kJump };
  // Pixels that are jumped over have the first colour.
  for (uint8_t* out = image.row(0); out != image.row(image.height()); out += 3) {
    std::memcpy(out, &bitmap.palette[0], 3);
  }
  std::string_view rest = bitmap.pixels;
  int x = 0, y = 0;
  const auto paint = [&](std::string_view packed, int index) {
    if (x < image.width()) bitmap.Paint(packed, index, bitmap.Row(image, y) + 3 * x++);
  };
  while (y < image.height() - 1 || (y < image.height() && x < image.width())) {
    if (rest.size() < 2) return CutShort();
    const int count = static_cast<uint8_t>(rest[0]), code = static_cast<uint8_t>(rest[1]);
    const int operand_bytes = count > 0 || code < kJump ? 0
                              : code == kJump           ? 2
                                                        : (code * bitmap.bits + 15) / 16 * 2;
    if (std::ssize(rest) < 2 + operand_bytes) return CutShort();
    if (count > 0) {
      for (int i = 0; i < count; ++i) paint(rest.substr(1), i % (8 / bitmap.bits));
    } else if (code == kEndOfImage) {
      break;
    } else if (code == kEndOfRow) {
      x = 0;
      ++y;
    } else if (code == kJump) {
      x = std::min(x + static_cast<uint8_t>(rest[2]), image.width());
      y += static_cast<uint8_t>(rest[3]);
    } else {
      for (int i = 0; i < code; ++i) paint(rest.substr(2), i);
    }
    rest.remove_prefix(2 + operand_bytes);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<StoredImage> DecodeBmp(std::string_view bytes) {
  LY_ASSIGN_OR_RETURN(const Bitmap bitmap, ParseHeaders(bytes));
  StoredImage stored = {Image(bitmap.size)};
  const bool has_runs = bitmap.compression == kRunLength8 || bitmap.compression == kRunLength4;
  LY_RETURN_IF_ERROR(has_runs ? ReadRuns(bitmap, stored.image) : ReadRows(bitmap, stored.image));
  return stored;
}

}  // namespace libreyolo
