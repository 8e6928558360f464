// What it means when a server, usually the Hugging Face Hub, does not send a file.
#ifndef LIBREYOLO_WEIGHTS_REFUSAL_H_
#define LIBREYOLO_WEIGHTS_REFUSAL_H_

#include <chrono>
#include <string>

#include "libreyolo/base/net/http.h"

namespace libreyolo {

struct Refusal {
  std::string message;  // The status, its likely cause and the way out.
  bool transient = false;
  std::chrono::seconds wait{0};  // What the server asks for before another try.
};

Refusal ExplainRefusal(const HttpResponses& responses);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_REFUSAL_H_
