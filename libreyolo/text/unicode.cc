#include "libreyolo/text/unicode.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "utf8proc.h"

namespace libreyolo::text {

namespace {

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

// Whether the nearest character that can have a case has one.
template <class Iterator>
bool MeetsCased(Iterator begin, Iterator end) {
  const auto found = std::find_if(begin, end, [](char32_t one) {
    const std::string_view kind = CategoryOf(one);
    return kind[0] != 'M' && kind != "Cf" && kind != "Lm" && kind != "Sk" &&
           std::u32string_view(U"'.:·‘’").find(one) == kind.npos;
  });
  return found != end &&
         (CategoryOf(*found) == "Lu" || CategoryOf(*found) == "Ll" || CategoryOf(*found) == "Lt");
}

}  // namespace

bool IsUtf8(std::string_view text) {
  return utf8proc_decompose(BytesOf(text), std::ssize(text), nullptr, 0, {}) >= 0;
}

std::u32string Decode(std::string_view text, Form form) {
  constexpr int kOptions[] = {0, UTF8PROC_COMPOSE, UTF8PROC_DECOMPOSE,
                              UTF8PROC_COMPOSE | UTF8PROC_COMPAT};
  uint8_t* mapped = nullptr;
  const auto length = utf8proc_map(
      BytesOf(text), std::ssize(text), &mapped,
      static_cast<utf8proc_option_t>(kOptions[static_cast<int>(form)] | UTF8PROC_STABLE));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(mapped, std::free);
  std::u32string characters;
  for (int64_t at = 0; at < length;) {
    int32_t one = 0;
    at += utf8proc_iterate(mapped + at, length - at, &one);
    characters += one;
  }
  return characters;
}

std::string Encode(std::u32string_view text) {
  std::string bytes;
  for (const char32_t character : text) {
    uint8_t buffer[4];
    bytes.append(buffer, buffer + utf8proc_encode_char(character, buffer));
  }
  return bytes;
}

std::string_view CategoryOf(char32_t character) { return utf8proc_category_string(character); }

bool IsSpace(char32_t character) {
  return CategoryOf(character)[0] == 'Z' || (character >= '\t' && character <= '\r') ||
         character == 0x85;
}

std::string Lowered(std::string_view text) {
  const std::u32string all = Decode(text);
  std::u32string lower;
  for (auto at = all.begin(); at != all.end(); ++at) {
    const bool ends_word = *at == U'Σ' && MeetsCased(std::make_reverse_iterator(at), all.rend()) &&
                           !MeetsCased(at + 1, all.end());
    lower += ends_word ? U'ς' : utf8proc_tolower(*at);
    if (*at == U'İ') lower += U'\u0307';
  }
  return Encode(lower);
}

std::string Stripped(std::string_view text) {
  const std::u32string all = Decode(text);
  const auto begin = std::ranges::find_if_not(all, IsSpace);
  return Encode(std::u32string(
      begin, std::find_if_not(all.rbegin(), std::make_reverse_iterator(begin), IsSpace).base()));
}

}  // namespace libreyolo::text
