// What the decoders of dense and of query detectors share.
#ifndef LIBREYOLO_TASKS_DETECT_CANDIDATES_H_
#define LIBREYOLO_TASKS_DETECT_CANDIDATES_H_

#include <cstdint>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/predict_options.h"

namespace libreyolo {

struct Proposal {
  float confidence;
  int row;  // Its anchor or query.
  int class_id;

  // The greatest is taken first.
  friend bool operator<(const Proposal& a, const Proposal& b) {
    return std::tie(a.confidence, b.row, b.class_id) < std::tie(b.confidence, a.row, a.class_id);
  }
};

// Each thread keeps one, so that decoding allocates nothing but its result.
struct DecodeScratch {
  static DecodeScratch& Prepared(int rows, int classes, const PredictOptions& options) {
    thread_local DecodeScratch scratch;
    scratch.maxima.resize(rows);
    scratch.proposals.clear();
    scratch.wanted.assign(classes, options.classes.empty());
    for (const int class_id : options.classes) scratch.wanted[class_id] = true;
    return scratch;
  }

  std::vector<float> maxima;    // By row.
  std::vector<uint8_t> wanted;  // By class.
  std::vector<Proposal> proposals;
};

inline absl::Status NotANumber() {
  return absl::DataLossError(
      "the network's output holds NaN, so its weights are damaged or its training diverged. Use "
      "another checkpoint.");
}

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_CANDIDATES_H_
