// The glyphs of the built-in font, DejaVu Sans. Thread-safe: each thread has its own cache.
#ifndef LIBREYOLO_IMAGE_FONT_H_
#define LIBREYOLO_IMAGE_FONT_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace libreyolo {

struct Glyph {
  int left = 0;  // From the pen to the bitmap.
  int top = 0;   // From the baseline up to the bitmap.
  int width = 0;
  int height = 0;
  int advance = 0;
  std::vector<uint8_t> coverage;  // [height][width]
};

// The glyphs of UTF-8 `text` at `size` pixels to the em. They last until this thread's next call.
std::vector<const Glyph*> GlyphsOf(std::string_view text, int size);

// False if some of `text` would be drawn as empty boxes, as Chinese or Korean would.
bool FontCovers(std::string_view text);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_FONT_H_
