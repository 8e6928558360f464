#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/decoders.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/tiff_samples.h"
#include "tiffio.h"

namespace libreyolo {
namespace {

// The file that libtiff sees.
struct MemoryFile {
  std::string_view bytes;
  toff_t position = 0;
  char first_error[1024] = "";  // The size that TIFFRGBAImageBegin expects.

  static MemoryFile& Of(thandle_t handle) { return *static_cast<MemoryFile*>(handle); }
  static toff_t Size(thandle_t handle) { return Of(handle).bytes.size(); }
  static int Close(thandle_t) { return 0; }
  static tmsize_t Write(thandle_t, void*, tmsize_t) { return -1; }

  static tmsize_t Read(thandle_t handle, void* out, tmsize_t count) {
    MemoryFile& file = Of(handle);
    if (file.position >= file.bytes.size()) return 0;
    const size_t copied = file.bytes.copy(static_cast<char*>(out), count, file.position);
    file.position += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t Seek(thandle_t handle, toff_t offset, int whence) {
    toff_t& position = Of(handle).position;
    return position = offset + (whence == SEEK_CUR   ? position
                                : whence == SEEK_END ? Size(handle)
                                                     : 0);
  }

  static int OnError(TIFF*, void* handle, const char*, const char* format, va_list arguments) {
    auto& error = Of(handle).first_error;
    if (error[0] == '\0') std::vsnprintf(error, sizeof error, format, arguments);
    return 1;
  }
  static int IgnoreWarning(TIFF*, void*, const char*, const char*, va_list) { return 1; }
};

TIFF* Open(MemoryFile& file) {
  TIFFOpenOptions* const options = TIFFOpenOptionsAlloc();
  const absl::Cleanup free_options = [options] { TIFFOpenOptionsFree(options); };
  TIFFOpenOptionsSetErrorHandlerExtR(options, MemoryFile::OnError, &file);
  TIFFOpenOptionsSetWarningHandlerExtR(options, MemoryFile::IgnoreWarning, nullptr);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options, 8 * kMaxImagePixels);  // One strip of 16-bit RGBA.
  return TIFFClientOpenExt("TIFF", "rm", &file, MemoryFile::Read, MemoryFile::Write,
                           MemoryFile::Seek, MemoryFile::Close, MemoryFile::Size, nullptr, nullptr,
                           options);
}

enum class FourthSample { kIgnored, kPremultipliedAlpha, kBlackInk };

// libtiff multiplies colours by alpha and mixes inks in its own way, unless the file claims to be
// premultiplied RGBA. Relabels the file as that, and returns what its fourth sample really is.
FourthSample PassSamplesThrough(TIFF* tiff) {
  uint16_t extras = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  FourthSample fourth = extras > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA
                            ? FourthSample::kPremultipliedAlpha
                            : FourthSample::kIgnored;
  if (TiffTag<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_SEPARATED &&
      TiffTag<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) - extras == 4) {
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB);
    fourth = FourthSample::kBlackInk;
    ++extras;
  }
  if (extras > 0) {
    const std::vector<uint16_t> premultiplied(extras, EXTRASAMPLE_ASSOCALPHA);
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extras, premultiplied.data());
  }
  return fourth;
}

void ToRgb(const uint32_t* raster, FourthSample fourth, Image& image) {
  uint8_t* out = image.row(0);
  for (const uint8_t* end = image.row(image.height()); out != end; ++raster) {
    const int last = TIFFGetA(*raster);
    for (int value : {TIFFGetR(*raster), TIFFGetG(*raster), TIFFGetB(*raster)}) {
      if (fourth == FourthSample::kBlackInk) value = LightUnderInks(value, last);
      if (fourth == FourthSample::kPremultipliedAlpha) {
        value = last == 0 ? 0 : std::min(value * 255 / last, 255);
      }
      *out++ = static_cast<uint8_t>(value);
    }
  }
}

absl::StatusOr<StoredImage> DecodeColours(TIFF* tiff, ImageSize size, MemoryFile& file) {
  if (TiffTag<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT)
    return UnsupportedImage("TIFF", "its samples are signed");
  const FourthSample fourth = PassSamplesThrough(tiff);
  TIFFRGBAImage reader;
  if (!TIFFRGBAImageBegin(&reader, tiff, /*stop on errors=*/1, file.first_error)) {
    return UnsupportedImage("TIFF", file.first_error);
  }
  const absl::Cleanup end_reader = [&reader] { TIFFRGBAImageEnd(&reader); };
  reader.req_orientation = reader.orientation;  // libtiff can mirror, but not turn.
  // Pillow keeps the high byte, where libtiff would round.
  for (int value = 0; reader.Bitdepth16To8 != nullptr && value <= UINT16_MAX; ++value) {
    reader.Bitdepth16To8[value] = static_cast<uint8_t>(value >> 8);
  }
  const auto raster =
      std::make_unique_for_overwrite<uint32_t[]>(size_t{1} * size.width * size.height);
  if (!TIFFRGBAImageGet(&reader, raster.get(), size.width, size.height)) {
    return DamagedImage("TIFF", file.first_error);
  }
  StoredImage stored = {Image(size), OrientationFromTag(reader.orientation)};
  ToRgb(raster.get(), fourth, stored.image);
  return stored;
}

// Previews and masks are no pages. Leaves the first page.
bool HasSecondPage(TIFF* tiff) {
  constexpr int kMostPreviews = 32;
  for (int i = 0; i < kMostPreviews && TIFFReadDirectory(tiff); ++i) {
    const auto kind = TiffTag<uint32_t>(tiff, TIFFTAG_SUBFILETYPE);
    if ((kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<StoredImage> DecodeTiff(std::string_view bytes) {
  MemoryFile file = {bytes};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff(Open(file), TIFFClose);
  if (!tiff) return DamagedImage("TIFF", file.first_error);
  const auto width = TiffTag<uint32_t>(tiff.get(), TIFFTAG_IMAGEWIDTH);
  const auto height = TiffTag<uint32_t>(tiff.get(), TIFFTAG_IMAGELENGTH);
  LY_RETURN_IF_ERROR(CheckImageSize(width, height));
  const ImageSize size = {static_cast<int>(height), static_cast<int>(width)};
  LY_ASSIGN_OR_RETURN(StoredImage stored, HasRawSamples(tiff.get())
                                              ? DecodeRawSamples(tiff.get(), size, file.first_error)
                                              : DecodeColours(tiff.get(), size, file));
  if (HasSecondPage(tiff.get())) stored.notes.push_back("only the first of its pages is read.");
  return stored;
}

}  // namespace libreyolo
