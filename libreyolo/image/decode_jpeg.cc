#include <csetjmp>
#include <cstdio>  // jpeglib.h needs FILE.
#include <utility>
#include <vector>

#include "jpeglib.h"
// After jpeglib.h, whose configuration decides how the messages are numbered.
#include "jerror.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/decoders.h"
#include "libreyolo/image/layout.h"

namespace libreyolo {
namespace {

// Encoders write about ten scans. Each costs a pass over the image, however few its bytes.
constexpr int kMaxScans = 100;

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Abandon;
    errors_.emit_message = OnMessage;
  }
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  // libjpeg reports errors by jumping here, so what needs a destructor lives in members.
  absl::StatusOr<StoredImage> Read(std::string_view bytes) {
    if (setjmp(abandoned_)) return Failure();
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg_, TRUE);
    LY_RETURN_IF_ERROR(CheckImageSize(jpeg_.image_width, jpeg_.image_height));
    needs_end_marker_ = jpeg_has_multiple_scans(&jpeg_) || jpeg_.arith_code;
    if (ran_out_) return DamagedImage("JPEG", "it ends in its header");
    ReadOrientation();
    ReadPixels();
    return std::move(stored_);
  }

 private:
  static JpegReader& Of(j_common_ptr jpeg) { return *static_cast<JpegReader*>(jpeg->client_data); }

  [[noreturn]] static void Abandon(j_common_ptr jpeg) { std::longjmp(Of(jpeg).abandoned_, 1); }

  // libjpeg only warns when it makes pixels up. Its other warnings are about harmless quirks.
  static void OnMessage(j_common_ptr jpeg, int /*level*/) {
    switch (jpeg->err->msg_code) {
      case JWRN_JPEG_EOF:  // A plain JPEG that lacks only its end marker is whole.
        Of(jpeg).ran_out_ = true;
        if (Of(jpeg).needs_end_marker_) Abandon(jpeg);
        break;
      case JWRN_ARITH_BAD_CODE:
      case JWRN_HIT_MARKER:
      case JWRN_HUFF_BAD_CODE:
      case JWRN_MUST_RESYNC:
        Abandon(jpeg);
    }
  }

  static void OnProgress(j_common_ptr jpeg) {
    if (Of(jpeg).jpeg_.input_scan_number > kMaxScans) Abandon(jpeg);
  }

  absl::Status Failure() {
    if (jpeg_.input_scan_number > kMaxScans) {
      return UnsupportedImage("JPEG", absl::StrCat("it has more than ", kMaxScans, " scans"));
    }
    if (ran_out_) return DamagedImage("JPEG", "it ends too early");
    char cause[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), cause);
    switch (errors_.msg_code) {
      case JERR_BAD_PRECISION:
      case JERR_CONVERSION_NOTIMPL:
      case JERR_IMAGE_TOO_BIG:
      case JERR_SOF_UNSUPPORTED:
        return UnsupportedImage("JPEG", cause);
      case JERR_OUT_OF_MEMORY:
        return absl::ResourceExhaustedError(cause);
      default:
        return DamagedImage("JPEG", cause);
    }
  }

  void ReadOrientation() {
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifPrefix)) {
        stored_.orientation = OrientationFromExif(data);
        return;
      }
    }
  }

  void ReadPixels() {
    const bool has_inks = jpeg_.out_color_space == JCS_CMYK;
    if (!has_inks) jpeg_.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    Image& image = stored_.image;
    image = Image({static_cast<int>(jpeg_.output_height), static_cast<int>(jpeg_.output_width)});
    if (has_inks) inks_.resize(4 * image.width());
    for (int y = 0; y < image.height(); ++y) {
      uint8_t* row = has_inks ? inks_.data() : image.row(y);
      jpeg_read_scanlines(&jpeg_, &row, 1);
      // Inks are stored inverted, as Adobe's programs began and everyone followed.
      for (int x = 0; has_inks && x < image.width(); ++x) {
        for (int c = 0; c < 3; ++c) {
          image.row(y)[3 * x + c] = LightUnderInks(255 - row[4 * x + c], 255 - row[4 * x + 3]);
        }
      }
    }
  }

  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = OnProgress};
  std::jmp_buf abandoned_;
  bool needs_end_marker_ = false;
  bool ran_out_ = false;
  std::vector<uint8_t> inks_;
  StoredImage stored_;
};

}  // namespace

absl::StatusOr<StoredImage> DecodeJpeg(std::string_view bytes) { return JpegReader().Read(bytes); }

}  // namespace libreyolo
