#include "tools/parity/expected.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_format.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/torch.h"
#include "nlohmann/json.hpp"

namespace libreyolo::parity {
namespace {

float Distance(const Box& a, const Box& b) {
  return std::max(
      {std::abs(a.x1 - b.x1), std::abs(a.y1 - b.y1), std::abs(a.x2 - b.x2), std::abs(a.y2 - b.y2)});
}

}  // namespace

Expected ParseExpected(std::string_view text) {
  const nlohmann::json json = nlohmann::json::parse(text);
  Expected expected = {{.conf = json["conf"], .iou = json["iou"], .max_det = json["max_det"]}};
  for (const auto& [name, rows] : json["images"].items()) {
    std::vector<Detection>& detections = expected.images[name];
    for (const nlohmann::json& row : rows) {
      const nlohmann::json& box = row["box"];
      detections.push_back({{box[0], box[1], box[2], box[3]}, row["score"], row["class"]});
    }
  }
  return expected;
}

Tolerance ToleranceOf(const ModelInfo& model) {
  return model.family.starts_with("yolo") ? Tolerance{0.15f, 0.001f, 1}
                                          : Tolerance{0.25f, 0.002f, 0.995};
}

void Agreement::Add(const std::vector<Detection>& got, const std::vector<Detection>& want,
                    double cutoff) {
  const auto clearly_kept = [&](const Detection& one) {
    return one.confidence > cutoff + tolerance_.score;
  };
  std::vector<Detection> spare = got;
  int missing = 0;
  for (const Detection& wanted : want) {
    const auto distance = [&](const Detection& other) {
      const bool alike = other.class_id == wanted.class_id &&
                         std::abs(other.confidence - wanted.confidence) <= tolerance_.score;
      return alike ? Distance(other.box, wanted.box) : INFINITY;
    };
    const auto partner = std::ranges::min_element(spare, {}, distance);
    if (partner == spare.end() || !(distance(*partner) <= tolerance_.pixels)) {
      missing += clearly_kept(wanted);
      continue;
    }
    ++paired_;
    worst_pixels_ = std::max(worst_pixels_, distance(*partner));
    worst_score_ = std::max(worst_score_, std::abs(partner->confidence - wanted.confidence));
    spare.erase(partner);
  }
  unpaired_ += std::max<int>(missing, std::ranges::count_if(spare, clearly_kept));
}

std::string Agreement::Summary() const {
  return absl::StrFormat("%d of %d detections paired, within %.4f px and %.6f", paired_,
                         paired_ + unpaired_, worst_pixels_, worst_score_);
}

void ExpectAgreement(const std::filesystem::path& checkpoint, const Expected& expected,
                     const std::filesystem::path& image_folder) {
  EnableTorch();
  for (const std::string backend : {"cpu", "torch"}) {
    const CapturedWarnings warnings;
    ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(checkpoint, {.backend = backend}));
    EXPECT_THAT(warnings.messages(), ::testing::IsEmpty());
    Agreement agreement(ToleranceOf(model.info()));
    for (const auto& [name, want] : expected.images) {
      ASSERT_OK_AND_ASSIGN(const Results got, model.Predict(image_folder / name, expected.options));
      const bool full = std::ssize(want) == expected.options.max_det;
      agreement.Add(got.detections, want, full ? want.back().confidence : expected.options.conf);
    }
    std::cout << checkpoint.filename().string() << " on " << backend << ": " << agreement.Summary()
              << "\n";
    EXPECT_TRUE(agreement.Holds()) << backend;
  }
}

}  // namespace libreyolo::parity
