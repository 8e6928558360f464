#include "libreyolo/base/io/json_text.h"

#include "nlohmann/json.hpp"

namespace libreyolo {

std::string JsonText(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace libreyolo
