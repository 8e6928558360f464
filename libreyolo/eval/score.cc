#include "libreyolo/eval/score.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

namespace libreyolo {
namespace {

constexpr int kOverlaps = 10, kRecalls = 101, kRanges = 4;
// Areas of all, small, medium and large objects. Both ends count.
constexpr double kAreas[kRanges][2] = {
    {0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};
constexpr unsigned kEveryOverlap = (1 << kOverlaps) - 1;

// Rounded as NumPy's linspace does, which decides exact ties.
double LeastOverlap(int i) {
  return i == kOverlaps - 1 ? 0.95 : i * ((0.95 - 0.5) / (kOverlaps - 1)) + 0.5;
}
double RecallStep(int i) { return i * 0.01; }

bool InRange(double area, int range) {
  return area >= kAreas[range][0] && area <= kAreas[range][1];
}
double AreaOf(const Box& box) { return (double{box.x2} - box.x1) * (double{box.y2} - box.y1); }

// What became of a detection. Each mask has a bit for each least overlap.
struct Verdict {
  float confidence;
  int rank;  // Within its image and class.
  uint16_t hit[kRanges], miss[kRanges];
};

struct Entry {
  int image;
  const Detection* detection;
};
struct Truth {
  int image;
  const Label* label;
  bool ignored;
};

bool Counts(const Truth& truth, int range) {
  return !truth.ignored && InRange(truth.label->area, range);
}

struct Rules {
  std::span<const ScoredImage> images;
  int max_detections;
  Matching matching;
};

// Matches the detections of one image and class, most confident first.
void Match(std::span<const Entry> entries, std::span<const Truth> truths, const Rules& rules,
           std::vector<Verdict>& verdicts) {
  const ScoredImage& image = rules.images[entries[0].image];
  const bool boxes = rules.matching == Matching::kBoxes;
  std::vector<std::array<uint16_t, kRanges>> taken(truths.size());
  std::vector<std::pair<size_t, double>> near;
  for (const Entry& entry : entries) {
    near.clear();
    const size_t row = entry.detection - image.detections.data();
    for (size_t i = 0; i < truths.size(); ++i) {
      const double overlap =
          boxes
              ? Overlap(entry.detection->box, *truths[i].label)
              : image.overlaps[row * image.labels.size() + (truths[i].label - image.labels.data())];
      if (overlap >= 0.5) near.emplace_back(i, overlap);
    }
    if (rules.matching == Matching::kRotated && !near.empty())
      near = {std::ranges::max(near, {}, &std::pair<size_t, double>::second)};
    Verdict verdict = {
        entry.detection->confidence, static_cast<int>(&entry - entries.data()), {}, {}};
    for (int range = 0; range < kRanges; ++range) {
      unsigned unmatched = kEveryOverlap;
      for (int level = 0; level < kOverlaps && !near.empty(); ++level) {
        // An object that counts beats one that is ignored, and of equals the last wins.
        std::optional<std::tuple<bool, double, size_t>> best;
        for (const auto& [i, overlap] : near) {
          const Label& label = *truths[i].label;
          if (overlap < LeastOverlap(level) || (taken[i][range] >> level & 1 && !label.crowd))
            continue;
          best = std::max(best, std::optional(std::tuple(Counts(truths[i], range), overlap, i)));
        }
        if (!best) continue;
        taken[std::get<2>(*best)][range] |= 1 << level;
        verdict.hit[range] |= std::get<0>(*best) << level;
        unmatched &= ~(1 << level);
      }
      verdict.miss[range] =
          InRange(boxes ? AreaOf(entry.detection->box) : image.areas[row], range) ? unmatched : 0;
    }
    verdicts.push_back(verdict);
  }
}

// From the precision at each hit, to the best precision at or beyond each step of recall.
std::vector<double> Interpolated(std::vector<double> precisions, int64_t objects) {
  for (int64_t i = std::ssize(precisions) - 2; i >= 0; --i)
    precisions[i] = std::max(precisions[i], precisions[i + 1]);
  std::vector<double> curve(kRecalls);
  size_t hit = 0;
  for (int step = 0; step < kRecalls; ++step) {
    while (hit < precisions.size() &&
           static_cast<double>(hit + 1) / static_cast<double>(objects) < RecallStep(step))
      ++hit;
    if (hit < precisions.size()) curve[step] = precisions[hit];
  }
  return curve;
}

double Mean(std::span<const double> values) {
  return values.empty()
             ? -1
             : std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// A detection at an overlap of 0.5, unless it is ignored.
struct Outcome {
  float confidence;
  bool hit;
};

// `outcomes` fall in confidence.
OperatingPoint BestPoint(std::span<const Outcome> outcomes, int64_t objects) {
  OperatingPoint best;
  double hits = 0;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    hits += outcomes[i].hit;
    if (i + 1 < outcomes.size() && outcomes[i + 1].confidence == outcomes[i].confidence) continue;
    const double kept = static_cast<double>(i + 1), wanted = static_cast<double>(objects),
                 f1 = 2 * hits / (kept + wanted);
    if (f1 > best.f1) best = {outcomes[i].confidence, hits / kept, hits / wanted, f1};
  }
  return best;
}

struct ClassScore {
  std::vector<Entry> entries;
  std::vector<Truth> truths;

  int64_t objects[kRanges] = {};
  double ap[kRanges][kOverlaps] = {};
  double recall[kRanges] = {}, recall_of_1 = 0, recall_of_10 = 0;
  std::vector<double> curve;
  std::vector<Outcome> outcomes;

  std::vector<Verdict> Verdicts(const Rules& rules) {
    std::vector<Verdict> verdicts;
    verdicts.reserve(entries.size());
    for (auto begin = entries.begin(), end = begin; begin != entries.end(); begin = end) {
      while (end != entries.end() && end->image == begin->image) ++end;
      const auto more_confident = [](const Entry& a, const Entry& b) {
        return a.detection->confidence > b.detection->confidence;
      };
      if (!std::is_sorted(begin, end, more_confident)) std::stable_sort(begin, end, more_confident);
      Match({begin, std::min<size_t>(end - begin, rules.max_detections)},
            std::ranges::equal_range(truths, begin->image, {}, &Truth::image), rules, verdicts);
    }
    std::ranges::stable_sort(verdicts, std::greater(), &Verdict::confidence);
    return verdicts;
  }

  void Accumulate(const std::vector<Verdict>& verdicts, int range) {
    objects[range] =
        std::ranges::count_if(truths, [&](const Truth& truth) { return Counts(truth, range); });
    if (objects[range] == 0) return;
    const double share = 1.0 / kOverlaps / static_cast<double>(objects[range]);
    std::vector<double> precisions[kOverlaps];
    int64_t misses[kOverlaps] = {}, misses_at_all_levels = 0;
    for (const Verdict& verdict : verdicts) {
      const unsigned hit = verdict.hit[range], miss = verdict.miss[range];
      misses_at_all_levels += miss == kEveryOverlap;
      if (miss == kEveryOverlap || (hit | miss) == 0) continue;
      for (int level = 0; level < kOverlaps; ++level) {
        misses[level] += miss >> level & 1;
        const double hits = static_cast<double>(precisions[level].size() + 1);
        if (hit >> level & 1)
          precisions[level].push_back(
              hits / (hits + static_cast<double>(misses[level] + misses_at_all_levels)));
      }
      const double found = std::popcount(hit) * share;
      recall[range] += found;
      if (range == 0 && verdict.rank < 1) recall_of_1 += found;
      if (range == 0 && verdict.rank < 10) recall_of_10 += found;
    }
    for (int level = 0; level < kOverlaps; ++level) {
      const std::vector<double> interpolated =
          Interpolated(std::move(precisions[level]), objects[range]);
      ap[range][level] = Mean(interpolated);
      if (range == 0 && level == 0) curve = interpolated;
    }
  }

  void Compute(const Rules& rules) {
    const std::vector<Verdict> verdicts = Verdicts(rules);
    for (int range = 0; range < kRanges; ++range) Accumulate(verdicts, range);
    for (const Verdict& verdict : verdicts) {
      if ((verdict.hit[0] | verdict.miss[0]) & 1)
        outcomes.push_back({verdict.confidence, (verdict.hit[0] & 1) != 0});
    }
  }
};

}  // namespace

double Overlap(const Box& box, const Label& label) {
  const double width =
      std::min<double>(box.x2, label.x + label.width) - std::max<double>(box.x1, label.x);
  const double height =
      std::min<double>(box.y2, label.y + label.height) - std::max<double>(box.y1, label.y);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  return shared / (label.crowd ? AreaOf(box) : AreaOf(box) + label.width * label.height - shared);
}

DetectionMetrics Score(std::span<const ScoredImage> images, std::span<const std::string> names,
                       int max_detections, ThreadPool& pool, Matching matching) {
  std::vector<ClassScore> scores(names.size());
  for (int i = 0; i < std::ssize(images); ++i) {
    for (const Detection& detection : images[i].detections)
      scores.at(detection.class_id).entries.push_back({i, &detection});
    for (const Label& label : images[i].labels) {
      const bool unseen = matching == Matching::kKeypoints &&
                          std::ranges::none_of(label.detail->keypoints, &Keypoint::confidence);
      scores.at(label.class_id).truths.push_back({i, &label, label.crowd || unseen});
    }
  }
  pool.ParallelFor(std::ssize(scores),
                   [&](int64_t i) { scores[i].Compute({images, max_detections, matching}); });

  const auto mean = [&](int range, auto value) {
    std::vector<double> values;
    for (const ClassScore& score : scores) {
      if (score.objects[range] > 0) values.push_back(value(score));
    }
    return Mean(values);
  };
  const auto ap = [&](int range) {
    return mean(range, [&](const ClassScore& s) { return Mean(s.ap[range]); });
  };
  const auto ap_at = [&](int level) {
    return mean(0, [&](const ClassScore& s) { return s.ap[0][level]; });
  };
  const auto ar = [&](int range) {
    return mean(range, [&](const ClassScore& s) { return s.recall[range]; });
  };
  DetectionMetrics metrics = {ap(0),
                              ap_at(0),
                              ap_at(5),
                              ap(1),
                              ap(2),
                              ap(3),
                              mean(0, std::mem_fn(&ClassScore::recall_of_1)),
                              mean(0, std::mem_fn(&ClassScore::recall_of_10)),
                              ar(0),
                              ar(1),
                              ar(2),
                              ar(3)};

  std::vector<Outcome> all;
  int64_t objects = 0;
  for (int id = 0; id < std::ssize(scores); ++id) {
    const ClassScore& score = scores[id];
    all.insert(all.end(), score.outcomes.begin(), score.outcomes.end());
    objects += score.objects[0];
    if (score.objects[0] == 0) continue;
    metrics.classes.push_back({id, names[id], score.objects[0], score.ap[0][0], Mean(score.ap[0]),
                               BestPoint(score.outcomes, score.objects[0]), score.curve});
  }
  std::ranges::sort(all, std::greater(), &Outcome::confidence);
  metrics.best = BestPoint(all, objects);
  return metrics;
}

std::array<std::pair<std::string_view, double>, 12> CocoStatistics(const DetectionMetrics& m) {
  return {{{"mAP50_95", m.map50_95},
           {"mAP50", m.map50},
           {"mAP75", m.map75},
           {"mAP_small", m.map_small},
           {"mAP_medium", m.map_medium},
           {"mAP_large", m.map_large},
           {"AR1", m.ar1},
           {"AR10", m.ar10},
           {"AR100", m.ar100},
           {"AR_small", m.ar_small},
           {"AR_medium", m.ar_medium},
           {"AR_large", m.ar_large}}};
}

}  // namespace libreyolo
