#ifndef LIBREYOLO_BASE_VERSION_H_
#define LIBREYOLO_BASE_VERSION_H_

#include <string_view>

namespace libreyolo {

inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_VERSION_H_
