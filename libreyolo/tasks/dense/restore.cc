#include "libreyolo/tasks/dense/restore.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/tasks/detect/candidates.h"

namespace libreyolo {

namespace {

constexpr int kDefaultTile = 384;
constexpr int kMargin = 24;  // What a tile has of its neighbours, so that no seam shows.

// Along one side, a window begins at `start` and answers for `begin` to `end`.
struct Piece {
  int start, begin, end;
};

// All windows are as long, so that one plan serves them.
std::vector<Piece> Pieces(int side, int window) {
  const int margin = std::min(kMargin, window / 4);
  std::vector<Piece> pieces;
  for (int done = 0; done < side; done = pieces.back().end) {
    const int start = std::max(std::min(done - margin, side - window), 0);
    pieces.push_back({start, done, start + window >= side ? side : start + window - margin});
  }
  return pieces;
}

void Fill(const ImageView& image, int top, int left, ImageSize window, float* input) {
  const bool mirrors = window.height < 2 * image.height && window.width < 2 * image.width &&
                       std::min(image.height, image.width) > 1;
  const auto inside = [&](int index, int side) {
    return index < side ? index : mirrors ? 2 * side - 2 - index : side - 1;
  };
  const PixelLayout layout = LayoutOf(image.format);
  for (int y = top; y < top + window.height; ++y) {
    const uint8_t* row = image.data + inside(y, image.height) * RowBytes(image);
    for (int x = left; x < left + window.width; ++x) {
      for (const int byte : layout.rgb)
        *input++ = static_cast<float>(row[inside(x, image.width) * layout.bytes + byte]) / 255;
    }
  }
}

absl::Status Keep(const View& output, Piece rows, Piece columns, int scale,
                  PixelMap<uint8_t>& restored) {
  for (int y = rows.begin * scale; y < rows.end * scale; ++y) {
    uint8_t* to =
        &restored.values[3 * (int64_t{y} * restored.size.width + int64_t{columns.begin} * scale)];
    for (int x = columns.begin * scale; x < columns.end * scale; ++x) {
      for (int c = 0; c < 3; ++c) {
        const float value = output(c, y - rows.start * scale, x - columns.start * scale);
        if (std::isnan(value)) return NotANumber();
        *to++ = static_cast<uint8_t>(std::rint(std::clamp(value, 0.0f, 1.0f) * 255));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Restore(const Restoration& restoration, Runner& runner, const ImageView& image,
                     const PredictOptions& options, Results& results) {
  const int scale = restoration.scale, multiple = restoration.multiple;
  const ImageSize size = {image.height * scale, image.width * scale};
  LY_RETURN_IF_ERROR(About("the enlarged image", CheckImageSize(size.width, size.height)));
  const auto rounded = [&](int side) { return (side + multiple - 1) / multiple * multiple; };
  const bool small =
      int64_t{rounded(image.height)} * rounded(image.width) <= restoration.whole_pixels;
  const int tile = options.tile > 0 ? options.tile : small ? kMaxInputSide : kDefaultTile;
  const ImageSize window = runner.fixed ? runner.imgsz
                                        : ImageSize{rounded(std::min(image.height, tile)),
                                                    rounded(std::min(image.width, tile))};
  results.restored = {size, 3, std::vector<uint8_t>(int64_t{3} * size.height * size.width)};
  for (const Piece rows : Pieces(image.height, window.height)) {
    for (const Piece columns : Pieces(image.width, window.width)) {
      LY_RETURN_IF_ERROR(runner.Run(
          0, window, [&](float* input) { Fill(image, rows.start, columns.start, window, input); },
          [&](std::span<const View> outputs) {
            return Keep(outputs[0], rows, columns, scale, results.restored);
          }));
    }
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
