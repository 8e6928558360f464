#include "libreyolo/tasks/detect/merge_tiles.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/functional/function_ref.h"
#include "libreyolo/tasks/detect/nms.h"

namespace libreyolo {
namespace {

// Finds the boxes that may meet a given one.
class BoxGrid {
 public:
  BoxGrid(ImageSize image, int cell_side)
      : cell_side_(static_cast<float>(cell_side)),
        rows_(image.height / cell_side + 1),
        columns_(image.width / cell_side + 1),
        cells_(int64_t{rows_} * columns_) {}

  // Boxes are numbered from 0, in this order.
  void Add(const Box& box) {
    ForEachCell(box, [&](std::vector<size_t>& cell) { cell.push_back(last_query_.size()); });
    last_query_.push_back(0);
  }

  // Visits each at most once.
  void ForEachNear(const Box& box, absl::FunctionRef<void(size_t)> visit) {
    ++queries_;
    ForEachCell(box, [&](std::vector<size_t>& cell) {
      for (const size_t index : cell) {
        if (std::exchange(last_query_[index], queries_) != queries_) visit(index);
      }
    });
  }

 private:
  void ForEachCell(const Box& box, absl::FunctionRef<void(std::vector<size_t>&)> visit) {
    const auto cell_of = [&](float pixel, int count) {
      return static_cast<int>(
          std::fmin(std::fmax(pixel / cell_side_, 0.0f), static_cast<float>(count - 1)));
    };
    for (int64_t row = cell_of(box.y1, rows_); row <= cell_of(box.y2, rows_); ++row) {
      for (int column = cell_of(box.x1, columns_); column <= cell_of(box.x2, columns_); ++column)
        visit(cells_[row * columns_ + column]);
    }
  }

  const float cell_side_;
  const int rows_, columns_;
  std::vector<std::vector<size_t>> cells_;
  std::vector<int64_t> last_query_;
  int64_t queries_ = 0;
};

Box Widened(const Box& box, float margin) {
  return {box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin};
}

Box Intersection(const Box& a, const Box& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

float Area(const Box& box) { return std::max(box.width(), 0.0f) * std::max(box.height(), 0.0f); }

// What one tile saw of an object, in the image's pixels.
struct Sighting {
  Detection detection;
  Box tile;
  bool cut = false;  // Whether it reaches an edge of the tile that lies inside the image.
};

class TileMerger {
 public:
  TileMerger(ImageSize image, int tile_side, const PredictOptions& options)
      : image_(image),
        options_(options),
        cell_side_(std::max(tile_side / 8, 8)),
        margin_(std::max(2.0f, static_cast<float>(tile_side) / 100)) {}

  void Add(const Rect& rect, const Detection& in_tile) {
    const Box tile = {static_cast<float>(rect.left), static_cast<float>(rect.top),
                      static_cast<float>(rect.right), static_cast<float>(rect.bottom)};
    const Box box = {in_tile.box.x1 + tile.x1, in_tile.box.y1 + tile.y1, in_tile.box.x2 + tile.x1,
                     in_tile.box.y2 + tile.y1};
    const Box inner = Widened(tile, -margin_);
    const bool cut = (rect.left > 0 && box.x1 < inner.x1) || (rect.top > 0 && box.y1 < inner.y1) ||
                     (rect.right < image_.width && box.x2 > inner.x2) ||
                     (rect.bottom < image_.height && box.y2 > inner.y2);
    sightings_.push_back({{box, in_tile.confidence, in_tile.class_id}, tile, cut});
  }

  std::vector<Detection> Merge() const { return Suppress(MendSeams()); }

 private:
  bool MayBeOneObject(const Detection& a, const Detection& b) const {
    return options_.agnostic_nms || a.class_id == b.class_id;
  }

  // A faint whole must not take the place of a confident part.
  static bool IsPartOf(const Detection& part, const Detection& whole) {
    return Area(Intersection(part.box, whole.box)) > 0.7f * Area(part.box) &&
           whole.confidence > 0.5f * part.confidence;
  }

  // Whether two parts look alike where both tiles can see.
  bool Continue(const Sighting& a, const Sighting& b) const {
    const Box shared = Widened(Intersection(a.tile, b.tile), margin_);
    return Iou(Intersection(Widened(a.detection.box, margin_), shared),
               Intersection(Widened(b.detection.box, margin_), shared)) > 0.5f;
  }

  std::vector<Detection> MendSeams() const {
    BoxGrid grid(image_, cell_side_);
    for (const Sighting& one : sightings_) grid.Add(one.detection.box);
    const auto for_each_rival = [&](const Sighting& one, absl::FunctionRef<void(size_t)> visit) {
      grid.ForEachNear(Widened(one.detection.box, 2 * margin_), [&](size_t index) {
        const Sighting& other = sightings_[index];
        if (other.tile != one.tile && MayBeOneObject(one.detection, other.detection)) visit(index);
      });
    };
    std::vector<bool> seen_whole(sightings_.size());
    for (size_t i = 0; i < sightings_.size(); ++i) {
      if (!sightings_[i].cut) continue;
      for_each_rival(sightings_[i], [&](size_t other) {
        if (!sightings_[other].cut &&
            IsPartOf(sightings_[i].detection, sightings_[other].detection))
          seen_whole[i] = true;
      });
    }

    // Each part that is left gathers those that continue it, the most confident part first.
    std::vector<size_t> order(sightings_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t i) { return sightings_[i].detection.confidence; });
    std::vector<bool> taken = std::move(seen_whole);
    std::vector<Detection> objects;
    for (const size_t first : order) {
      if (taken[first]) continue;
      taken[first] = true;
      Box& box = objects.emplace_back(sightings_[first].detection).box;
      std::vector<size_t> parts = {first};
      for (size_t i = 0; i < parts.size() && sightings_[first].cut; ++i) {
        const Sighting& part = sightings_[parts[i]];
        for_each_rival(part, [&](size_t index) {
          const Sighting& other = sightings_[index];
          const auto in_its_tile = [&](size_t one) { return sightings_[one].tile == other.tile; };
          if (taken[index] || !other.cut || !Continue(part, other) ||
              std::ranges::any_of(parts, in_its_tile))
            return;
          taken[index] = true;
          parts.push_back(index);
          const Box& more = other.detection.box;
          box = {std::min(box.x1, more.x1), std::min(box.y1, more.y1), std::max(box.x2, more.x2),
                 std::max(box.y2, more.y2)};
        });
      }
    }
    return objects;
  }

  // `objects` come most confident first.
  std::vector<Detection> Suppress(const std::vector<Detection>& objects) const {
    BoxGrid grid(image_, cell_side_);
    std::vector<Detection> kept;
    for (const Detection& object : objects) {
      if (std::ssize(kept) == options_.max_det) break;
      bool suppressed = false;
      grid.ForEachNear(object.box, [&](size_t index) {
        suppressed |=
            MayBeOneObject(object, kept[index]) && Iou(object.box, kept[index].box) > options_.iou;
      });
      if (suppressed) continue;
      kept.push_back(object);
      grid.Add(object.box);
    }
    return kept;
  }

  const ImageSize image_;
  const PredictOptions& options_;
  const int cell_side_;
  const float margin_;  // A box that ends this near an edge is taken to be cut by it.
  std::vector<Sighting> sightings_;
};

}  // namespace

std::vector<Detection> MergeTiles(std::span<const Rect> tiles, std::span<const Results> parts,
                                  ImageSize image, const PredictOptions& options) {
  TileMerger merger(image, std::max(tiles[0].right, tiles[0].bottom), options);
  for (size_t i = 0; i < tiles.size(); ++i) {
    for (const Detection& detection : parts[i].detections) merger.Add(tiles[i], detection);
  }
  return merger.Merge();
}

}  // namespace libreyolo
