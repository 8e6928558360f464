#include "libreyolo/video/to_rgb.h"

#include <cmath>
#include <cstdlib>
#include <cstring>

#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/orientation.h"

namespace libreyolo {
namespace {

// The display matrix maps (x, y) to (a x + c y, b x + d y).
Orientation OrientationOf(const AVFrame& frame) {
  const AVFrameSideData* data = Av().av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  int32_t matrix[9];
  using enum Orientation;
  if (data == nullptr || data->size < sizeof matrix) return kKeep;
  std::memcpy(matrix, data->data, sizeof matrix);
  const int64_t a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
  if (std::abs(a) >= std::abs(b))
    return a < 0 ? (d < 0 ? kHalfTurn : kMirror) : d < 0 ? kFlip : kKeep;
  return b < 0 ? (c < 0 ? kTransverse : kTurnAnticlockwise) : c < 0 ? kTurnClockwise : kTranspose;
}

// Players keep the height, and take an absurd ratio for a damaged one.
int ShownWidth(const AVFrame& frame, AVRational pixel_aspect) {
  const double ratio = pixel_aspect.den > 0 ? av_q2d(pixel_aspect) : 0;
  if (ratio < 0.125 || ratio > 8) return frame.width;
  return static_cast<int>(std::max(std::lround(frame.width * ratio), 1L));
}

}  // namespace

bool IsHdr(const AVFrame& frame) {
  return frame.color_trc == AVCOL_TRC_SMPTE2084 || frame.color_trc == AVCOL_TRC_ARIB_STD_B67;
}

absl::StatusOr<Image> RgbConverter::Convert(const AVFrame& frame, AVRational pixel_aspect) {
  const int width = ShownWidth(frame, pixel_aspect);
  const bool hdr = IsHdr(frame);
  const auto layout = std::tuple(frame.width, frame.height, width, frame.format, frame.colorspace,
                                 frame.color_range, hdr);
  if (scaler_ == nullptr || layout != layout_) {
    LY_RETURN_IF_ERROR(CheckImageSize(width, frame.height));
    layout_ = layout;
    rgb_ = NewFrame(AV_PIX_FMT_RGB24, width, frame.height);
    if (hdr) {
      // A scaler that is left to set itself up maps tones and colours between its two frames.
      rgb_->color_trc = AVCOL_TRC_BT709;
      rgb_->color_primaries = AVCOL_PRI_BT709;
      scaler_.reset(Av().sws_alloc_context());
      scaler_->intent = SWS_INTENT_PERCEPTUAL;
    } else {
      scaler_ = NewScaler(frame, *rgb_, frame);
    }
  }
  const int code = scaler_ == nullptr ? -1
                   : hdr              ? Av().sws_scale_frame(scaler_.get(), rgb_.get(), &frame)
                                      : Av().sws_scale(scaler_.get(), frame.data, frame.linesize, 0,
                                                       frame.height, rgb_->data, rgb_->linesize);
  if (code < 0)
    return absl::DataLossError("its pixel format is not supported. Convert it to H.264.");
  const ImageView view = {rgb_->data[0], rgb_->width, rgb_->height, PixelFormat::kRgb,
                          rgb_->linesize[0]};
  return Upright(Image::CopyOf(view), OrientationOf(frame));
}

}  // namespace libreyolo
