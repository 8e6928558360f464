// The body of an `infer` request of the Open Inference Protocol, with Triton's binary extension.
#ifndef LIBREYOLO_SERVE_INFERENCE_REQUEST_H_
#define LIBREYOLO_SERVE_INFERENCE_REQUEST_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/image/image.h"
#include "libreyolo/serve/http.h"

namespace libreyolo::serve {

inline constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";

struct InferenceRequest {
  struct Output {
    std::string name;
    bool binary = false;
  };

  std::string id;
  std::string encoded;  // An image file, or empty if `pixels` are given.
  Image pixels;
  Pairs keys;
  std::vector<Output> outputs;  // Empty for all.
  bool binary_outputs = false;
};

// `json_length` is the value of kJsonLengthHeader, or empty.
absl::StatusOr<InferenceRequest> ParseInferenceRequest(std::string_view body,
                                                       std::string_view json_length);

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_INFERENCE_REQUEST_H_
