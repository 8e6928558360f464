#include "libreyolo/image/font.h"

#include <algorithm>
#include <locale>
#include <map>
#include <string>
#include <utility>

#include "absl/log/absl_check.h"
#include "freetype/freetype.h"
#include "libreyolo/image/label_font.h"

namespace libreyolo {
namespace {

// Ends at the first byte that is not UTF-8.
std::u32string CodePoints(std::string_view text) {
  const auto* const begin = reinterpret_cast<const char8_t*>(text.data());
  std::u32string points(text.size(), 0);
  std::mbstate_t state = {};
  const char8_t* read = nullptr;
  char32_t* written = nullptr;
  std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .in(state, begin, begin + text.size(), read, points.data(), points.data() + points.size(),
          written);
  points.resize(written - points.data());
  return points;
}

class Font {
 public:
  static Font& OfThisThread() {
    thread_local Font font;
    return font;
  }
  ~Font() { FT_Done_FreeType(library_); }

  bool Has(char32_t point) const { return FT_Get_Char_Index(face_, point) != 0; }

  std::vector<const Glyph*> Glyphs(std::string_view text, int size) {
    constexpr size_t kMaxCachedGlyphs = 1024;
    if (cache_.size() > kMaxCachedGlyphs) cache_.clear();
    std::vector<const Glyph*> glyphs;
    for (const char32_t point : CodePoints(text)) {
      const auto [entry, is_new] = cache_.try_emplace({point, size});
      if (is_new) entry->second = Render(point, size);
      glyphs.push_back(&entry->second);
    }
    return glyphs;
  }

 private:
  Font() {
    const std::string_view file = LabelFontFile();
    ABSL_CHECK_EQ(FT_Init_FreeType(&library_), 0);
    ABSL_CHECK_EQ(FT_New_Memory_Face(library_, reinterpret_cast<const FT_Byte*>(file.data()),
                                     std::ssize(file), 0, &face_),
                  0);
  }

  Glyph Render(char32_t point, int size) {
    if (FT_Set_Pixel_Sizes(face_, 0, size) != 0 ||
        FT_Load_Char(face_, point, FT_LOAD_RENDER) != 0) {
      return {};
    }
    const FT_GlyphSlotRec& slot = *face_->glyph;
    Glyph glyph = {slot.bitmap_left, slot.bitmap_top, static_cast<int>(slot.bitmap.width),
                   static_cast<int>(slot.bitmap.rows),
                   static_cast<int>((slot.advance.x + 32) / 64)};
    for (int y = 0; y < glyph.height; ++y) {
      const uint8_t* row = slot.bitmap.buffer + y * slot.bitmap.pitch;
      glyph.coverage.insert(glyph.coverage.end(), row, row + glyph.width);
    }
    return glyph;
  }

  FT_Library library_ = nullptr;
  FT_Face face_ = nullptr;
  std::map<std::pair<char32_t, int>, Glyph> cache_;
};

}  // namespace

std::vector<const Glyph*> GlyphsOf(std::string_view text, int size) {
  return Font::OfThisThread().Glyphs(text, size);
}

bool FontCovers(std::string_view text) {
  return std::ranges::all_of(CodePoints(text),
                             [](char32_t point) { return Font::OfThisThread().Has(point); });
}

}  // namespace libreyolo
