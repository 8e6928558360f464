// The part in which the trackers differ: deciding which detection continues which track.
#ifndef LIBREYOLO_TASKS_TRACK_LINKER_H_
#define LIBREYOLO_TASKS_TRACK_LINKER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "libreyolo/tasks/track/filter.h"
#include "libreyolo/tracker.h"

namespace libreyolo {

struct LinkerInput {
  std::span<const Detection> detections;  // With proper boxes and finite confidences.
  int steps = 1;                          // Frames since the last input.
  Affine camera;                          // How the scene has moved in the image since then.
};

struct Links {
  std::vector<int64_t> ids;    // For each detection; 0 if it is not reported.
  std::vector<int64_t> ended;  // May hold ids that were never reported, and 0.
};

class Linker {
 public:
  virtual ~Linker() = default;
  virtual Links Link(const LinkerInput& input) = 0;
  // Forgets the tracks, but not the ids that it has used.
  virtual void Clear() = 0;
};

// Also BoT-SORT, which is ByteTrack with another filter and a stricter rule for new tracks.
std::unique_ptr<Linker> NewByteTrack(const TrackerOptions& options);
std::unique_ptr<Linker> NewOcSort(const TrackerOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_LINKER_H_
