#include <csetjmp>
#include <cstring>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "libreyolo/base/status.h"
#include "libreyolo/image/decoders.h"
#include "libreyolo/image/eight_bits.h"
#include "libreyolo/image/layout.h"
#include "png.h"

namespace libreyolo {
namespace {

class PngReader {
 public:
  // With `samples`, the pixels go there as they are stored.
  explicit PngReader(std::string_view bytes, PngSamples* samples = nullptr)
      : unread_(bytes),
        samples_(samples),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError, IgnoreWarning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
  }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // libpng reports errors by jumping here, so what needs a destructor lives in members.
  absl::StatusOr<StoredImage> Read() {
    if (setjmp(png_jmpbuf(png_)) == 0) {
      ReadHeader();
      LY_RETURN_IF_ERROR(
          CheckImageSize(png_get_image_width(png_, info_), png_get_image_height(png_, info_)));
      samples_ ? ReadSamples() : ReadPixels();
      has_all_pixels_ = true;
      png_read_end(png_, info_);  // EXIF data may follow the pixels.
    }
    if (!has_all_pixels_) return DamagedImage("PNG", error_);
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &exif)) {
      stored_.orientation = OrientationFromExif({reinterpret_cast<const char*>(exif), size});
    }
    return std::move(stored_);
  }

 private:
  static void OnError(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  static void IgnoreWarning(png_structp, const char*) {}

  static void TakeBytes(png_structp png, png_bytep out, size_t count) {
    auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (count > unread.size()) png_error(png, "it ends too early");
    std::memcpy(out, unread.data(), count);
    unread.remove_prefix(count);
  }

  void ReadHeader() {
    png_set_read_fn(png_, &unread_, TakeBytes);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours have a better message.
    // Skips text and colour profiles, which can inflate to any size.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png_, info_);
  }

  void ReadPixels() {
    png_set_expand(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    png_set_swap(png_);  // 16-bit samples are stored with their high byte first.
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const ImageSize size = {static_cast<int>(png_get_image_height(png_, info_)),
                            static_cast<int>(png_get_image_width(png_, info_))};
    const size_t row_bytes = png_get_rowbytes(png_, info_);
    const bool deep = png_get_bit_depth(png_, info_) == 16;
    if (deep) {
      deep_samples_ = std::make_unique_for_overwrite<uint16_t[]>(row_bytes / 2 * size.height);
    } else {
      stored_.image = Image(size);
    }
    uint8_t* const rows =
        deep ? reinterpret_cast<uint8_t*>(deep_samples_.get()) : stored_.image.row(0);
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < size.height; ++y) png_read_row(png_, rows + y * row_bytes, nullptr);
    }
    if (deep) NarrowDeepSamples(size);
  }

  void NarrowDeepSamples(ImageSize size) {
    EightBits narrowed =
        ToEightBits<uint16_t>({deep_samples_.get(), size_t{3} * size.height * size.width}, size);
    stored_.image = std::move(narrowed.image);
    if (narrowed.stretched) stored_.notes.push_back(kStretchedNote);
  }

  void ReadSamples() {
    const int bits = png_get_bit_depth(png_, info_);
    png_set_packing(png_);
    png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const size_t row_bytes = png_get_rowbytes(png_, info_),
                 height = png_get_image_height(png_, info_);
    rows_.resize(row_bytes * height);
    for (size_t y = 0; y < passes * height; ++y)
      png_read_row(png_, &rows_[y % height * row_bytes], nullptr);
    PixelMap<float>& map = samples_->map;
    map.size = {static_cast<int>(height), static_cast<int>(png_get_image_width(png_, info_))};
    map.channels = png_get_channels(png_, info_);
    samples_->largest = static_cast<float>((1 << bits) - 1);
    for (size_t i = 0; i < rows_.size(); i += bits == 16 ? 2 : 1)
      map.values.push_back(
          static_cast<float>(bits == 16 ? rows_[i] << 8 | rows_[i + 1] : rows_[i]));
  }

  std::string_view unread_;
  PngSamples* samples_;
  std::vector<uint8_t> rows_;
  std::unique_ptr<uint16_t[]> deep_samples_;
  std::string error_;
  png_structp png_;
  png_infop info_;
  bool has_all_pixels_ = false;
  StoredImage stored_;
};

}  // namespace

absl::StatusOr<PngSamples> DecodePngSamples(std::string_view bytes) {
  PngSamples samples;
  LY_RETURN_IF_ERROR(PngReader(bytes, &samples).Read().status());
  return samples;
}

absl::StatusOr<StoredImage> DecodePng(std::string_view bytes) { return PngReader(bytes).Read(); }

}  // namespace libreyolo
