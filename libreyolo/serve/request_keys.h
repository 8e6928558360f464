// The keys that a request may give, and the limits on what they ask for.
#ifndef LIBREYOLO_SERVE_REQUEST_KEYS_H_
#define LIBREYOLO_SERVE_REQUEST_KEYS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/options/arguments.h"
#include "libreyolo/pipeline/predictor.h"
#include "libreyolo/serve/http.h"

namespace libreyolo::serve {

struct RequestLimits {
  static constexpr int kPrompts = 100;  // Points, boxes, or the texts of `classes`.
  static constexpr int kPointsPerSide = 32;
  static constexpr int kDetections = 10'000;
  static constexpr int kTiles = 400;
  static constexpr int kValueBytes = 8192;

  int64_t pixels = 50'000'000;
  int imgsz = 1280;     // A model whose own size is larger may still have that.
  double seconds = 30;  // For waiting and predicting.
};

// None of these names a file, a URL or a model.
const Options& RequestKeys();

// Later pairs win. Checks all that can be checked without a model.
absl::StatusOr<Arguments> ParseRequestKeys(const Pairs& pairs);

// `model` must have been given its `classes`, if it takes them.
absl::StatusOr<Predictor> ReadPredictor(const Arguments& keys, const Model& model,
                                        const RequestLimits& limits);

absl::Status CheckTileCount(const Predictor& predictor, ImageSize image);

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_REQUEST_KEYS_H_
