// Holding a model to the detections that Python LibreYOLO gave, as expected.py prints them.
#ifndef TOOLS_PARITY_EXPECTED_H_
#define TOOLS_PARITY_EXPECTED_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/model.h"

namespace libreyolo::parity {

struct Expected {
  PredictOptions options;
  std::map<std::string, std::vector<Detection>> images;  // By file name.
};

Expected ParseExpected(std::string_view json);

struct Tolerance {
  float pixels, score;
  double share;  // The least fraction of detections that must have a partner.
};

// Detectors that select queries get more: near-equal scores there can swap a whole query.
Tolerance ToleranceOf(const ModelInfo& model);

// Pairs detections as sets, since near-equal scores may swap places.
class Agreement {
 public:
  explicit Agreement(Tolerance tolerance) : tolerance_(tolerance) {}

  // A detection whose score is within the tolerance of `cutoff` may lack a partner.
  void Add(const std::vector<Detection>& got, const std::vector<Detection>& want, double cutoff);

  bool Holds() const { return paired_ > 0 && paired_ >= tolerance_.share * (paired_ + unpaired_); }
  std::string Summary() const;

 private:
  Tolerance tolerance_;
  int paired_ = 0, unpaired_ = 0;
  double worst_pixels_ = 0, worst_score_ = 0;
};

// Predicts each image that `answers` name on both back ends, and fails the test unless they
// agree. Where a tie leaves Python with several answers, each back end must give one of them.
void ExpectAgreement(const std::filesystem::path& checkpoint, const std::vector<Expected>& answers,
                     const std::filesystem::path& image_folder);

}  // namespace libreyolo::parity

#endif  // TOOLS_PARITY_EXPECTED_H_
