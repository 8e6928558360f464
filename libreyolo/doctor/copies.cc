#include "libreyolo/doctor/copies.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "libreyolo/image/resample.h"

namespace libreyolo::doctor {
namespace {

constexpr int kSide = 16;
constexpr int kMostDifference =
    20;                     // At any one cell, so that a small object tells two images apart.
constexpr double kBin = 3;  // Copies' quarters differ in brightness by less than this.

using Bins = std::array<int, 4>;

// Copies fall into the same or neighbouring bins, so few pairs have to be compared.
Bins BinsOf(const Thumbnail& thumbnail) {
  Bins sums = {};
  for (int i = 0; i < std::ssize(thumbnail); ++i)
    sums[i / 3 / kSide / 8 * 2 + i / 3 % kSide / 8] += thumbnail[i];
  for (int& sum : sums) sum = static_cast<int>(sum / (8 * 8 * 3 * kBin));
  return sums;
}

// They must differ by little, and by much less than the picture's own contrast.
bool AreCopies(const Thumbnail& a, const Thumbnail& b) {
  int difference = 0, contrast = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::abs(a[i] - b[i]) > kMostDifference) return false;
    difference += std::abs(a[i] - b[i]);
    contrast += std::abs(a[i] - a[(i + a.size() / 2 + 3 * kSide / 2) % a.size()]);
  }
  return difference <= std::min(kBin, 0.5 + 0.2 * contrast / std::ssize(a)) * std::ssize(a);
}

}  // namespace

Thumbnail ThumbnailOf(const ImageView& image) {
  const Image small = PillowCrop(image, {kSide, kSide}, false, 0, 0, {kSide, kSide});
  Thumbnail thumbnail;
  std::copy_n(small.row(0), thumbnail.size(), thumbnail.begin());
  return thumbnail;
}

std::vector<std::vector<int>> GroupCopies(std::span<const Thumbnail> thumbnails) {
  std::vector<std::vector<int>> groups;
  // Each group is filed under the bins of its first member.
  std::map<Bins, std::vector<size_t>> groups_by_bins;
  const auto group_of = [&](const Thumbnail& thumbnail, const Bins& own) {
    for (int neighbour = 0; neighbour < 3 * 3 * 3 * 3; ++neighbour) {
      Bins bins = own;
      for (int rest = neighbour; int& bin : bins) bin += std::exchange(rest, rest / 3) % 3 - 1;
      const auto found = groups_by_bins.find(bins);
      if (found == groups_by_bins.end()) continue;
      for (const size_t group : found->second) {
        if (AreCopies(thumbnail, thumbnails[groups[group][0]])) return group;
      }
    }
    return groups.size();
  };
  for (int i = 0; i < std::ssize(thumbnails); ++i) {
    const Bins bins = BinsOf(thumbnails[i]);
    const size_t group = group_of(thumbnails[i], bins);
    if (group == groups.size()) {
      groups.emplace_back();
      groups_by_bins[bins].push_back(group);
    }
    groups[group].push_back(i);
  }
  std::erase_if(groups, [](const std::vector<int>& group) { return group.size() < 2; });
  return groups;
}

}  // namespace libreyolo::doctor
