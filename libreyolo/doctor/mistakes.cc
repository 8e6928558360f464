#include "libreyolo/doctor/mistakes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "libreyolo/tasks/detect/nms.h"

namespace libreyolo::doctor {
namespace {

constexpr float kSameObject = 0.5f, kNearby = 0.1f;  // Overlaps.
constexpr float kSure = 0.5f;                        // A confidence.

// How often the two sides agree about a class. Both start at one half.
struct Agreement {
  double recall() const { return (labels_found + 1.0) / (labels + 2); }
  double precision() const { return (sure_labelled + 1.0) / (sure + 2); }

  int labels = 0, labels_found = 0, sure = 0, sure_labelled = 0;
};

// The first of `others` that `fits`, which for detections is the most confident, or -1.
template <class Fits>
int FirstThat(const std::vector<Detection>& others, Fits fits) {
  const auto first = std::ranges::find_if(others, fits);
  return first == others.end() ? -1 : static_cast<int>(first - others.begin());
}

int PartnerOf(const Detection& one, const std::vector<Detection>& others) {
  return FirstThat(others, [&](const Detection& other) {
    return other.class_id == one.class_id && Iou(one.box, other.box) >= kSameObject;
  });
}

bool IsInCrowd(const Box& box, const Comparison& image) {
  const float x = (box.x1 + box.x2) / 2, y = (box.y1 + box.y2) / 2;
  return std::ranges::any_of(image.crowds, [&](const Box& crowd) {
    return x >= crowd.x1 && x <= crowd.x2 && y >= crowd.y1 && y <= crowd.y2;
  });
}

// The likeliest way in which one label is wrong.
Mistake Doubt(const Comparison& image, int index, const Agreement& agreement) {
  const Detection& label = image.labels[index];
  const auto confidence = [&](int found) {
    return found < 0 ? 0.0 : image.found[found].confidence;
  };
  const auto unlabelled = [&](const Detection& found) {
    return PartnerOf(found, image.labels) < 0;
  };
  const double own = confidence(PartnerOf(label, image.found));
  const int other_class = FirstThat(image.found, [&](const Detection& found) {
    return Iou(label.box, found.box) >= kSameObject && unlabelled(found);
  });
  const int beside = FirstThat(image.found, [&](const Detection& found) {
    return found.class_id == label.class_id && Iou(label.box, found.box) >= kNearby &&
           unlabelled(found);
  });
  // A faint detection still says that something is there.
  const double unsupported = agreement.recall() * (1 - std::sqrt(own));
  if (confidence(other_class) > std::max<double>(own, 0.25))
    return {0, "wrong_class", std::max(unsupported, confidence(other_class) - own), index,
            other_class};
  if (confidence(beside) > std::max<double>(own, kSure)) {
    // In a class whose objects often lack labels, the one beside it may simply be another.
    const double belongs = confidence(beside) * agreement.precision();
    return {0, "misplaced", unsupported * (1 + belongs) / 2, index, beside};
  }
  return {0, "spurious", unsupported, index};
}

// A kind of disagreement that is common for a class is more often the model's own weakness.
void DiscountCommonKinds(std::span<const Comparison> images, std::vector<Mistake>& mistakes) {
  constexpr double kStrong = 0.75;
  const auto group_of = [&](const Mistake& one) {
    const Comparison& image = images[one.image];
    const Detection& object = one.label >= 0 ? image.labels[one.label] : image.found[one.found];
    return std::pair(one.kind, object.class_id);
  };
  std::map<std::pair<std::string_view, int>, int> counts;
  for (const Mistake& one : mistakes) counts[group_of(one)] += one.score >= kStrong;
  for (Mistake& one : mistakes) one.score /= 1 + 0.05 * std::log1p(counts[group_of(one)]);
}

}  // namespace

std::vector<Mistake> RankMistakes(std::span<const Comparison> images) {
  std::map<int, Agreement> classes;
  for (const Comparison& image : images) {
    for (const Detection& label : image.labels) {
      ++classes[label.class_id].labels;
      classes[label.class_id].labels_found += PartnerOf(label, image.found) >= 0;
    }
    for (const Detection& found : image.found) {
      if (found.confidence < kSure) break;
      ++classes[found.class_id].sure;
      classes[found.class_id].sure_labelled += PartnerOf(found, image.labels) >= 0;
    }
  }

  std::vector<Mistake> mistakes;
  for (int index = 0; index < std::ssize(images); ++index) {
    const Comparison& image = images[index];
    std::vector<bool> explained(image.found.size());
    for (int i = 0; i < std::ssize(image.labels); ++i) {
      Mistake& doubt = mistakes.emplace_back(Doubt(image, i, classes[image.labels[i].class_id]));
      doubt.image = index;
      if (doubt.found >= 0) explained[doubt.found] = true;
    }
    for (int i = 0; i < std::ssize(image.found); ++i) {
      const Detection& found = image.found[i];
      if (explained[i] || IsInCrowd(found.box, image) ||
          FirstThat(image.labels, [&](const Detection& label) {
            return Iou(label.box, found.box) >= kSameObject;
          }) >= 0)
        continue;
      const double sure = std::sqrt(found.confidence) * classes[found.class_id].precision();
      if (found.confidence >= 0.25) mistakes.push_back({index, "missing", sure, -1, i});
    }
  }
  DiscountCommonKinds(images, mistakes);
  std::erase_if(mistakes, [](const Mistake& mistake) { return mistake.score < 0.25; });
  std::ranges::stable_sort(mistakes, std::greater(), &Mistake::score);
  return mistakes;
}

}  // namespace libreyolo::doctor
