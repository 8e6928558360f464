// The image that a request carries, as its body or in a form.
#ifndef LIBREYOLO_SERVE_UPLOAD_H_
#define LIBREYOLO_SERVE_UPLOAD_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/serve/http.h"

namespace libreyolo::serve {

struct Upload {
  std::string_view bytes;  // The request owns them.
  std::string name;        // The file's, or "image".
  Pairs keys;              // The query, and then the form's other fields.
};

// Refuses a request with no image, or with several.
absl::StatusOr<Upload> ReadUpload(Request& request);

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_UPLOAD_H_
