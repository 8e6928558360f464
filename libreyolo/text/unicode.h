// Characters, their kinds and their cases.
#ifndef LIBREYOLO_TEXT_UNICODE_H_
#define LIBREYOLO_TEXT_UNICODE_H_

#include <string>
#include <string_view>

namespace libreyolo::text {

enum class Form { kAsItIs, kComposed, kDecomposed, kCompatible };  // NFC, NFD and NFKC.

bool IsUtf8(std::string_view text);
// Empty unless IsUtf8.
std::u32string Decode(std::string_view text, Form form = Form::kAsItIs);
std::string Encode(std::u32string_view text);

// The two letters of its general category, such as "Lu".
std::string_view CategoryOf(char32_t character);
bool IsSpace(char32_t character);

// As Python's str.lower and str.strip.
std::string Lowered(std::string_view text);
std::string Stripped(std::string_view text);

}  // namespace libreyolo::text

#endif  // LIBREYOLO_TEXT_UNICODE_H_
