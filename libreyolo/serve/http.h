// Requests and responses, as the routes see them, whatever library parses them.
#ifndef LIBREYOLO_SERVE_HTTP_H_
#define LIBREYOLO_SERVE_HTTP_H_

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace libreyolo::serve {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// A field of a form, or a whole body that is no form, which has no name.
struct Part {
  std::string name, file_name, content;
};

class Request {
 public:
  virtual ~Request() = default;

  // Empty if absent. The name may be in any case.
  virtual std::string Header(const std::string& name) const = 0;
  // Receives the body at the first call, so a request that is refused before costs no memory.
  virtual absl::StatusOr<const std::vector<Part>*> Body() = 0;
  // Whether the client has closed its connection.
  virtual bool Abandoned() const = 0;

  std::string method;
  std::string path;  // Percent-decoded, as is the query.
  Pairs query;
};

struct Response {
  std::string body;
  std::string content_type = "application/json";
  int status = 200;
  Pairs headers;
};

using Handler = std::function<Response(Request&)>;

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_HTTP_H_
