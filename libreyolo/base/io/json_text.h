#ifndef LIBREYOLO_BASE_IO_JSON_TEXT_H_
#define LIBREYOLO_BASE_IO_JSON_TEXT_H_

#include <string>
#include <string_view>

namespace libreyolo {

// `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(std::string_view text);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_JSON_TEXT_H_
