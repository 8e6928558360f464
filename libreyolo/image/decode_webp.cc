#include <memory>

#include "libreyolo/base/status.h"
#include "libreyolo/image/decoders.h"
#include "libreyolo/image/layout.h"
#include "webp/decode.h"
#include "webp/demux.h"

namespace libreyolo {

absl::StatusOr<StoredImage> DecodeWebP(std::string_view bytes) {
  const WebPData data = {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  int width = 0, height = 0;
  if (!WebPGetInfo(data.bytes, data.size, &width, &height)) {
    return DamagedImage("WebP", "its header is unreadable");
  }
  LY_RETURN_IF_ERROR(CheckImageSize(width, height));

  // To this decoder a still image is an animation of one frame.
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas;
  uint8_t* pixels = nullptr;
  int timestamp = 0;
  if (!decoder || !WebPAnimDecoderGetInfo(decoder.get(), &canvas) ||
      !WebPAnimDecoderGetNext(decoder.get(), &pixels, &timestamp)) {
    return DamagedImage("WebP", "its pixels are unreadable");
  }
  StoredImage stored = {
      Image::CopyOf({pixels, static_cast<int>(canvas.canvas_width),
                     static_cast<int>(canvas.canvas_height), PixelFormat::kRgba})};
  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif)) {
    stored.orientation =
        OrientationFromExif({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return stored;
}

}  // namespace libreyolo
