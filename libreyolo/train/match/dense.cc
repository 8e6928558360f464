#include "libreyolo/train/match/dense.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "libreyolo/tasks/detect/nms.h"

namespace libreyolo::train {
namespace {

constexpr size_t kMostCells = 10;

template <class T, class Order = std::less<>>
void KeepFirst(std::vector<T>& items, size_t count, Order order = {}) {
  count = std::min(count, items.size());
  std::partial_sort(items.begin(), items.begin() + static_cast<int>(count), items.end(), order);
  items.resize(count);
}

bool IsNear(const Cell& cell, const Box& box) {
  return std::abs(cell.x - (box.x1 + box.x2) / 2) < 1.5f * cell.stride &&
         std::abs(cell.y - (box.y1 + box.y2) / 2) < 1.5f * cell.stride;
}

double FlooredLog(double x) { return std::max(std::log(x), -100.0); }

// The overlap, less penalties for the distance of the centres and for another shape; at least 0.
float CompleteIou(const Box& a, const Box& b) {
  constexpr float kTiny = 1e-7f;
  const float iou = Iou(a, b);
  if (iou <= 0) return 0;
  const float apart = std::hypot(a.x1 + a.x2 - b.x1 - b.x2, a.y1 + a.y2 - b.y1 - b.y2) / 2,
              diagonal = std::hypot(std::max(a.x2, b.x2) - std::min(a.x1, b.x1),
                                    std::max(a.y2, b.y2) - std::min(a.y1, b.y1));
  const float turn =
      2 / std::numbers::pi_v<float> *
      (std::atan(a.width() / (a.height() + kTiny)) - std::atan(b.width() / (b.height() + kTiny)));
  const float shape = turn * turn;
  return std::max(iou - apart * apart / (diagonal * diagonal + kTiny) -
                      shape * shape / (shape - iou + 1 + kTiny),
                  0.0f);
}

// Whether the head's sixteen bins can reach each side of the box from the cell.
bool Reaches(const Cell& cell, const Box& box) {
  const auto [least, most] =
      std::minmax({cell.x - box.x1, cell.y - box.y1, box.x2 - cell.x, box.y2 - cell.y});
  return least >= 0 && most / cell.stride <= 14.99f;
}

}  // namespace

void AppendCells(ImageSize input, int stride, std::vector<Cell>& cells) {
  for (int y = stride / 2; y < input.height; y += stride) {
    for (int x = stride / 2; x < input.width; x += stride)
      cells.push_back({static_cast<float>(x), static_cast<float>(y), static_cast<float>(stride)});
  }
}

std::vector<CellMatch> MatchSimOta(const DensePredictions& predictions, const Targets& objects) {
  const auto& [cells, boxes, scores, classes] = predictions;
  std::map<int, double> candidates;  // With the cost of being no class at all.
  for (int cell = 0; cell < std::ssize(cells); ++cell) {
    if (std::ranges::none_of(objects,
                             [&](const Target& one) { return IsNear(cells[cell], one.box); }))
      continue;
    double& cost = candidates[cell];
    for (int c = 0; c < classes; ++c) cost -= FlooredLog(1 - scores[int64_t{cell} * classes + c]);
  }
  const auto cost = [&](int cell, const Target& one) {
    const double score = scores[int64_t{cell} * classes + one.class_id];
    return candidates[cell] + FlooredLog(1 - score) - FlooredLog(score) -
           3 * std::log(Iou(boxes[cell], one.box) + 1e-8);
  };
  std::map<int, std::vector<int>> takers;
  for (int object = 0; object < std::ssize(objects); ++object) {
    const Target& one = objects[object];
    std::vector<float> overlaps;
    std::vector<std::pair<double, int>> near;
    for (const auto& [cell, unused] : candidates) {
      overlaps.push_back(Iou(boxes[cell], one.box));
      if (IsNear(cells[cell], one.box)) near.emplace_back(cost(cell, one), cell);
    }
    KeepFirst(overlaps, kMostCells, std::greater());
    KeepFirst(near, static_cast<size_t>(
                        std::max(1.0f, std::accumulate(overlaps.begin(), overlaps.end(), 0.0f))));
    for (const auto& [unused, cell] : near) takers[cell].push_back(object);
  }
  std::vector<CellMatch> matches;
  for (const auto& [cell, all] : takers) {
    int best = all[0];
    // A contested cell goes to its cheapest object, even one that did not ask for it.
    for (int other = 0; all.size() > 1 && other < std::ssize(objects); ++other) {
      if (IsNear(cells[cell], objects[other].box) &&
          cost(cell, objects[other]) < cost(cell, objects[best]))
        best = other;
    }
    matches.push_back({cell, best, Iou(boxes[cell], objects[best].box)});
  }
  return matches;
}

std::vector<CellMatch> MatchTaskAligned(const DensePredictions& predictions, const Targets& objects,
                                        size_t most) {
  const auto& [cells, boxes, scores, classes] = predictions;
  struct Claim {
    float alignment, overlap;
    int cell, object;
  };
  std::map<int, Claim> winners;
  for (int object = 0; object < std::ssize(objects); ++object) {
    const Target& one = objects[object];
    std::vector<Claim> claims;
    for (const bool anywhere :
         {false, true}) {  // An object with no cell of its own takes the best.
      if (!claims.empty()) break;
      for (int cell = 0; cell < std::ssize(cells); ++cell) {
        if (!anywhere && !Reaches(cells[cell], one.box)) continue;
        const float overlap = CompleteIou(one.box, boxes[cell]);
        const float alignment =
            std::pow(overlap, 6.0f) * std::sqrt(scores[int64_t{cell} * classes + one.class_id]);
        if (alignment > 0) claims.push_back({alignment, overlap, cell, object});
      }
      KeepFirst(claims, anywhere ? 1 : most, [](const Claim& a, const Claim& b) {
        return std::pair(a.alignment, b.cell) > std::pair(b.alignment, a.cell);
      });
    }
    for (const Claim& claim : claims) {
      Claim& winner = winners.try_emplace(claim.cell, claim).first->second;
      if (claim.overlap > winner.overlap) winner = claim;
    }
  }
  std::vector<float> alignments(objects.size()), overlaps(objects.size());
  for (const auto& [cell, claim] : winners) {
    alignments[claim.object] = std::max(alignments[claim.object], claim.alignment);
    overlaps[claim.object] = std::max(overlaps[claim.object], claim.overlap);
  }
  std::vector<CellMatch> matches;
  for (const auto& [cell, claim] : winners)
    matches.push_back(
        {cell, claim.object,
         claim.alignment / (alignments[claim.object] + 1e-9f) * overlaps[claim.object]});
  return matches;
}

std::vector<CellMatch> MatchByFit(const Fits& fits, size_t most, double least) {
  const auto at = [&](int object, int cell) { return int64_t{object} * fits.cells + cell; };
  const auto alignment = [&](int object, int cell) {
    return fits.scores[at(object, cell)] * std::pow(fits.overlaps[at(object, cell)], 6);
  };
  std::map<int, int> owners;  // By cell.
  for (int object = 0; object < fits.objects; ++object) {
    std::vector<std::pair<double, int>> best;
    for (int cell = 0; cell < fits.cells; ++cell) {
      if (fits.inside[at(object, cell)] && alignment(object, cell) > 0)
        best.emplace_back(alignment(object, cell), cell);
    }
    KeepFirst(best, most, std::greater());
    if (best.empty() || best[0].first <= least) continue;
    for (const auto& [unused, cell] : best) {
      const auto [entry, is_first] = owners.try_emplace(cell, object);
      for (int other = 0; !is_first && other < fits.objects; ++other) {
        if (fits.overlaps[at(other, cell)] > fits.overlaps[at(entry->second, cell)])
          entry->second = other;
      }
    }
  }

  std::vector<double> alignments(fits.objects), overlaps(fits.objects);
  for (const auto& [cell, object] : owners) {
    alignments[object] = std::max(alignments[object], alignment(object, cell));
    overlaps[object] = std::max(overlaps[object], fits.overlaps[at(object, cell)]);
  }
  std::vector<CellMatch> matches;
  for (const auto& [cell, object] : owners)
    matches.push_back({cell, object,
                       static_cast<float>(alignment(object, cell) / (alignments[object] + 1e-9) *
                                          overlaps[object])});
  return matches;
}

}  // namespace libreyolo::train
