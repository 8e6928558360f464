#include "libreyolo/tasks/distance.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/tasks/detect/nms.h"

namespace libreyolo {
namespace {

// Unlike std::max, it keeps a NaN in either place.
double Worse(double a, double b) { return std::isnan(b) ? b : std::max(a, b); }

Difference Worse(const Difference& a, const Difference& b) {
  return {Worse(a.pixels, b.pixels), Worse(a.confidence, b.confidence),
          Worse(a.content, b.content)};
}

// Maps a NaN to 0.
double InUnitRange(double similarity) { return similarity > 0 ? std::min(similarity, 1.0) : 0; }

DetailMatch MatchBoxes(const Detection& want, const Detection& got) {
  double shift = 0;
  for (const auto side : {&Box::x1, &Box::y1, &Box::x2, &Box::y2})
    shift = Worse(shift, std::abs(want.box.*side - got.box.*side));
  const double change = std::abs(want.confidence - got.confidence);
  const double larger = std::max({std::abs(want.confidence), std::abs(got.confidence), 1e-12f});
  // A box without area overlaps nothing, not even itself.
  const double overlap = shift < 1e-3 ? 1 : Iou(want.box, got.box);
  return {InUnitRange(overlap * (1 - change / larger)), {shift, change}};
}

}  // namespace

Difference Distance::Largest() const {
  Difference largest;
  for (const Item& item : items) largest = Worse(largest, item.difference);
  return largest;
}

double Distance::ShareWithin(const Difference& tolerance) const {
  double within = 0;
  double total = 0;
  for (const Item& item : items) {
    if (item.difference.Within(tolerance)) within += item.weight;
    total += item.weight;
  }
  return within / total;
}

absl::StatusOr<Distance> ObjectDistance(std::span<const Detection> want,
                                        std::span<const Detection> got, ImageSize image,
                                        MatchDetails details) {
  if (want.empty()) return NothingToCompare();
  Distance distance;
  double agreed = 0;
  double total = 0;
  for (size_t w = 0; w < want.size(); ++w) {
    const double weight = std::max(std::abs(want[w].confidence), 1e-12f);
    DetailMatch best = {0, {1.0 * std::max(image.height, image.width), weight, 1}};  // No partner.
    int partner = -1;
    for (size_t g = 0; g < got.size(); ++g) {
      if (got[g].class_id != want[w].class_id) continue;
      const auto beats_best = [&](const DetailMatch& match) {
        return match.similarity > best.similarity ||
               (match.similarity == best.similarity &&
                match.difference.pixels < best.difference.pixels);
      };
      const DetailMatch boxes = MatchBoxes(want[w], got[g]);
      if (!beats_best(boxes)) continue;  // Details are costly, and can only lower the similarity.
      const DetailMatch rest = details(w, g);
      const DetailMatch whole = {boxes.similarity * InUnitRange(rest.similarity),
                                 Worse(boxes.difference, rest.difference)};
      if (!beats_best(whole)) continue;
      best = whole;
      partner = static_cast<int>(g);
    }
    distance.items.push_back({best.difference, weight, partner});
    agreed += weight * weight * best.similarity;
    total += weight * weight;
  }
  distance.similarity = agreed / total;
  return distance;
}

double RelativeError(std::span<const float> want, std::span<const float> got, double least_spread) {
  if (want.size() != got.size()) return INFINITY;
  const auto count = static_cast<double>(want.size());
  double mean = 0;
  for (const float value : want) mean += std::isinf(value) ? 0 : value / count;
  double error = 0;
  double spread = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::isinf(want[i]) && got[i] == want[i]) continue;  // A logit that is masked out.
    error += std::abs(double{got[i]} - want[i]);
    spread += std::abs(want[i] - mean);
  }
  if (error == 0) return 0;
  return std::isnan(error) ? INFINITY : error / std::max(spread, least_spread * count);
}

Distance WholeImageDistance(double error) {
  return {InUnitRange(1 - error), {{{.content = error}}}};
}

absl::Status NothingToCompare() {
  return absl::FailedPreconditionError("the result is empty or constant, so it proves nothing.");
}

}  // namespace libreyolo
