#include "libreyolo/eval/panoptic.h"

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace libreyolo::eval {

void AccumulatePanoptic(const Results& results, const PixelMap<int32_t>& map,
                        const PanopticLabel& label, const std::vector<bool>& is_thing,
                        MetricState& sums) {
  sums["things"].assign(is_thing.begin(), is_thing.end());
  std::map<std::pair<int32_t, int32_t>, double> shared;  // By the label's id and the result's.
  for (size_t i = 0; i < map.values.size(); ++i)
    ++shared[{map.values[i], results.segment_map.values[i]}];
  std::map<int32_t, double> labelled, found;
  for (const auto& [ids, area] : shared) {
    labelled[ids.first] += area;
    found[ids.second] += area;
  }
  std::set<int32_t> hit;
  for (const Segment& segment : results.segments) {
    const double unlabelled = shared[{0, segment.id}];
    double ignored = unlabelled, best = 0;
    for (const auto& [id, part] : label.parts) {
      if (id == 0 || part.class_id != segment.class_id) continue;
      const double both = shared[{id, segment.id}],
                   iou = Ratio(both, labelled[id] + found[segment.id] - both - unlabelled);
      if (part.crowd) ignored += both;
      if (part.crowd || iou <= 0.5) continue;
      best = iou;
      hit.insert(id);
    }
    Add(sums, "iou", best, segment.class_id);
    if (best > 0 || 2 * ignored <= found[segment.id])
      Add(sums, best > 0 ? "hits" : "errors", 1, segment.class_id);
  }
  for (const auto& [id, part] : label.parts) {
    if (!part.crowd && !hit.contains(id)) Add(sums, "errors", 1, part.class_id);
  }
}

NamedMetrics PanopticMetrics(const MetricState& sums) {
  double quality[2] = {}, seen[2] = {}, segmentation = 0, recognition = 0;  // Stuff, then things.
  for (size_t id = 0; id < CountOf(sums, "things"); ++id) {
    const double hits = SumOf(sums, "hits", id), all = hits + SumOf(sums, "errors", id) / 2,
                 iou = SumOf(sums, "iou", id);
    const bool thing = SumOf(sums, "things", id) > 0;
    seen[thing] += all > 0;
    quality[thing] += Ratio(iou, all);
    segmentation += Ratio(iou, hits);
    recognition += Ratio(hits, all);
  }
  const double classes = seen[0] + seen[1];
  return {{"PQ", Ratio(quality[0] + quality[1], classes)},
          {"SQ", Ratio(segmentation, classes)},
          {"RQ", Ratio(recognition, classes)},
          {"PQ_things", Ratio(quality[1], seen[1])},
          {"PQ_stuff", Ratio(quality[0], seen[0])},
          {"categories", classes}};
}

}  // namespace libreyolo::eval
