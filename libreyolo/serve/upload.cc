#include "libreyolo/serve/upload.h"

#include "libreyolo/base/status.h"
#include "libreyolo/serve/refusal.h"

namespace libreyolo::serve {

absl::StatusOr<Upload> ReadUpload(Request& request) {
  LY_ASSIGN_OR_RETURN(const std::vector<Part>* parts, request.Body());
  Upload upload = {.keys = request.query};
  for (const Part& part : *parts) {
    const bool is_image =
        !part.file_name.empty() || part.name.empty() || part.name == "image" || part.name == "file";
    if (!is_image) {
      upload.keys.emplace_back(part.name, part.content);
    } else if (upload.name.empty()) {
      upload.bytes = part.content;
      upload.name = part.file_name.empty() ? "image" : part.file_name;
    } else {
      return Fail(kBadRequest, "The form has several files.", "Send one image in each request.");
    }
  }
  if (upload.bytes.empty())
    return Fail(kBadRequest, "The request has no image.",
                "Send it as the body, or as the file 'image' of a form.");
  return upload;
}

}  // namespace libreyolo::serve
