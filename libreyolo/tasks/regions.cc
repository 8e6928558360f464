#include "libreyolo/tasks/regions.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace libreyolo {

std::vector<Detection> RegionsToSee(const PredictOptions& options, ImageSize image) {
  std::vector<Detection> regions = options.regions.value_or(std::vector<Detection>{
      {{0, 0, static_cast<float>(image.width), static_cast<float>(image.height)}, 1}});
  std::erase_if(regions, [&](const Detection& one) {
    return one.confidence < options.conf || one.box.width() <= 0 || one.box.height() <= 0;
  });
  std::ranges::stable_sort(regions, std::greater(), &Detection::confidence);
  regions.resize(std::min<size_t>(regions.size(), options.max_det));
  for (Detection& one : regions) one.class_id = 0;
  return regions;
}

}  // namespace libreyolo
