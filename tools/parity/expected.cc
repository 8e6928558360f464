#include "tools/parity/expected.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "libreyolo/tasks/distance.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/torch.h"
#include "nlohmann/json.hpp"

namespace libreyolo::parity {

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
  // It fails only if nothing is wanted, and then all that was found is spare.
  const Distance distance =
      ObjectDistance(want, got, {kMaxImageSide, kMaxImageSide}, [](size_t, size_t) {
        return DetailMatch();
      }).value_or(Distance());
  std::vector<bool> taken(got.size());
  int missing = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    const auto& [difference, weight, partner] = distance.items[i];
    if (!difference.Within({tolerance_.pixels, tolerance_.score}) || taken[partner]) {
      missing += clearly_kept(want[i]);
      continue;
    }
    taken[partner] = true;
    ++paired_;
    worst_pixels_ = std::max(worst_pixels_, difference.pixels);
    worst_score_ = std::max(worst_score_, difference.confidence);
  }
  int spare = 0;
  for (size_t i = 0; i < got.size(); ++i) spare += !taken[i] && clearly_kept(got[i]);
  unpaired_ += std::max(missing, spare);
}

std::string Agreement::Summary() const {
  return absl::StrFormat("%d of %d detections paired, within %.4f px and %.6f", paired_,
                         paired_ + unpaired_, worst_pixels_, worst_score_);
}

void ExpectAgreement(const std::filesystem::path& checkpoint, const std::vector<Expected>& answers,
                     const std::filesystem::path& image_folder) {
  EnableTorch();
  for (const std::string backend : {"cpu", "torch"}) {
    const CapturedWarnings warnings;
    ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(checkpoint, {.backend = backend}));
    EXPECT_THAT(warnings.messages(), ::testing::IsEmpty());
    const auto agrees_with = [&](const Expected& expected) {
      Agreement agreement(ToleranceOf(model.info()));
      for (const auto& [name, want] : expected.images) {
        const Results got = model.Predict(image_folder / name, expected.options).value();
        const bool full = std::ssize(want) == expected.options.max_det;
        agreement.Add(got.detections, want, full ? want.back().confidence : expected.options.conf);
      }
      std::cout << checkpoint.filename().string() << " on " << backend << ": "
                << agreement.Summary() << "\n";
      return agreement.Holds();
    };
    EXPECT_TRUE(std::ranges::any_of(answers, agrees_with)) << backend;
  }
}

}  // namespace libreyolo::parity
