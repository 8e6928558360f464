#include "libreyolo/image/tiff_samples.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "libreyolo/image/eight_bits.h"

namespace libreyolo {
namespace {

std::span<const uint16_t> ExtraSamples(TIFF* tiff) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
  return {kinds, count};
}

// The samples of a pixel, without alpha.
int CountBands(TIFF* tiff) {
  const auto is_alpha = [](uint16_t kind) { return kind != EXTRASAMPLE_UNSPECIFIED; };
  const auto alphas = static_cast<int>(std::ranges::count_if(ExtraSamples(tiff), is_alpha));
  return std::max(TiffTag<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) - alphas, 1);
}

// A strip is read as a tile that is as wide as the image.
template <class Sample>
absl::StatusOr<StoredImage> DecodeAs(TIFF* tiff, ImageSize size, const char* first_error) {
  const bool tiled = TIFFIsTiled(tiff);
  const bool planar = TiffTag<uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int64_t tile_width = tiled ? TiffTag<uint32_t>(tiff, TIFFTAG_TILEWIDTH) : size.width;
  const int64_t tile_height =
      TiffTag<uint32_t>(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const int64_t step = planar ? 1 : TiffTag<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL);
  const int64_t tile_bytes = tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
  if (tile_width == 0 || tile_height == 0 || tile_bytes <= 0 || tile_bytes > kMaxImageFileBytes)
    return DamagedImage("TIFF", "its strips or tiles have an impossible size");

  const int bands = CountBands(tiff);
  const int channels = bands >= 3 ? 3 : 1;
  const size_t count = size_t{1} * size.height * size.width * channels;
  const auto samples = std::make_unique_for_overwrite<Sample[]>(count);
  const auto tile = std::make_unique_for_overwrite<Sample[]>(tile_bytes / sizeof(Sample) + 1);
  const auto read_tile = [&](int64_t left, int64_t top, int plane) {
    const int64_t bytes =
        tiled
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), tile.get(), -1)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), tile.get(), -1);
    const int64_t rows = std::min(tile_height, size.height - top);
    const int64_t columns = std::min(tile_width, size.width - left);
    if (bytes < rows * tile_width * step * int64_t{sizeof(Sample)}) return false;
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t x = 0; x < columns; ++x) {
        std::copy_n(&tile[(y * tile_width + x) * step], planar ? 1 : channels,
                    &samples[((top + y) * size.width + left + x) * channels + plane]);
      }
    }
    return true;
  };
  for (int plane = 0; plane < (planar ? channels : 1); ++plane) {
    for (int64_t top = 0; top < size.height; top += tile_height) {
      for (int64_t left = 0; left < size.width; left += tile_width) {
        if (!read_tile(left, top, plane)) return DamagedImage("TIFF", first_error);
      }
    }
  }

  auto [image, stretched] = ToEightBits<Sample>({samples.get(), count}, size);
  if (TiffTag<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE) {
    for (uint8_t& level : std::span(image.row(0), image.row(size.height))) level = 255 - level;
  }
  StoredImage stored = {std::move(image),
                        OrientationFromTag(TiffTag<uint16_t>(tiff, TIFFTAG_ORIENTATION))};
  if (stretched) stored.notes.push_back(kStretchedNote);
  if (bands > channels) {
    stored.notes.push_back(channels == 3
                               ? "only its first three bands are read, as red, green and blue."
                               : "only the first of its two bands is read.");
  }
  return stored;
}

}  // namespace

bool HasRawSamples(TIFF* tiff) {
  const auto photometric = TiffTag<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC);
  const bool grey = photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE;
  if ((!grey && photometric != PHOTOMETRIC_RGB) ||
      std::ranges::count(ExtraSamples(tiff), EXTRASAMPLE_ASSOCALPHA) > 0) {
    return false;
  }
  return TiffTag<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE) > 8 || CountBands(tiff) > (grey ? 1 : 3) ||
         TiffTag<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT;
}

absl::StatusOr<StoredImage> DecodeRawSamples(TIFF* tiff, ImageSize size, const char* first_error) {
  constexpr struct {
    int format, bits;
    absl::StatusOr<StoredImage> (*decode)(TIFF*, ImageSize, const char*);
  } kTypes[] = {
      {SAMPLEFORMAT_UINT, 8, DecodeAs<uint8_t>},   {SAMPLEFORMAT_UINT, 16, DecodeAs<uint16_t>},
      {SAMPLEFORMAT_UINT, 32, DecodeAs<uint32_t>}, {SAMPLEFORMAT_INT, 8, DecodeAs<int8_t>},
      {SAMPLEFORMAT_INT, 16, DecodeAs<int16_t>},   {SAMPLEFORMAT_INT, 32, DecodeAs<int32_t>},
      {SAMPLEFORMAT_IEEEFP, 32, DecodeAs<float>},  {SAMPLEFORMAT_IEEEFP, 64, DecodeAs<double>}};
  const int stated = TiffTag<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  const int format = stated == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : stated;
  const int bits = TiffTag<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  for (const auto& type : kTypes) {
    if (type.format == format && type.bits == bits) return type.decode(tiff, size, first_error);
  }
  return UnsupportedImage("TIFF",
                          absl::StrCat("its samples are of an unusual ", bits, "-bit type"));
}

}  // namespace libreyolo
