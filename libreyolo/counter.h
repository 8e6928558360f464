// Counts tracked objects that cross lines or stay in zones.
//
//   absl::StatusOr<libreyolo::Counter> counter = libreyolo::Counter::Create({{"door", {{0, 0.5},
//   {1, 0.5}}}}); for (const libreyolo::CountEvent& event :
//   counter->Update(tracker->Advance(frame), size)) Show(event);
#ifndef LIBREYOLO_COUNTER_H_
#define LIBREYOLO_COUNTER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/tracker.h"

namespace libreyolo {

// A line, with two points, or a zone, with three or more. They are pixels, or fractions of the
// frame's width and height if all lie in 0..1.
struct Region {
  std::string name;
  std::vector<Point> points;

  bool is_line() const { return points.size() == 2; }
  std::vector<Point> PixelsIn(ImageSize frame) const;
};

struct CountEvent {
  // Forward is towards the right hand of someone who walks the line from its first point. For a
  // line from left to right, that is down the image.
  enum class Kind { kForward, kBackward, kEnter, kLeave };

  Kind kind = Kind::kForward;
  int region = 0;  // Its index.
  int64_t track_id = 0;
  int class_id = 0;          // The track's voted class. In a zone, that is the one it entered with.
  double dwell_seconds = 0;  // For kLeave.
};

// "forward", "backward", "enter" or "leave".
std::string_view NameOf(CountEvent::Kind kind);

struct Tally {
  int64_t forward = 0, backward = 0;  // For a line; the rest is for a zone.
  int64_t entered = 0, occupancy = 0;
  // The stays of all that entered, and the longest one. Those that last count as far as they have
  // come.
  double dwell_seconds = 0, longest_dwell_seconds = 0;

  void Add(const Tally& other);
};

struct RegionCount {
  Tally all;
  std::map<int, Tally> by_class;
};

// An object is where the centre of its box is. Once it has crossed a line or entered a zone, it
// must move on by a quarter of its size before going back counts, so one that jitters counts once.
// Use one for each tracker, from one thread at a time.
class Counter {
 public:
  // Fails with InvalidArgument if a region has no length or area, or shares its name.
  static absl::StatusOr<Counter> Create(std::vector<Region> regions);

  Counter(Counter&&) noexcept;
  Counter& operator=(Counter&&) noexcept;
  ~Counter();

  // Takes each update of the tracker. An object leaves a zone at the latest when its track ends.
  std::vector<CountEvent> Update(const TrackUpdate& tracks, ImageSize frame);

  const std::vector<Region>& regions() const;
  const std::vector<RegionCount>& counts() const;  // One for each region.

 private:
  struct State;
  explicit Counter(std::vector<Region> regions);

  std::unique_ptr<State> state_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_COUNTER_H_
