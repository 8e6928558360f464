// What `predict` and `track` print about streams: events, counts and dropped frames.
#ifndef TOOLS_CLI_STREAMS_REPORT_H_
#define TOOLS_CLI_STREAMS_REPORT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "libreyolo/pipeline/frame.h"
#include "libreyolo/pipeline/results_json.h"

namespace libreyolo::cli {

// Adds the frame's stream, index and times, which are null for a lone image.
void AddPosition(const Frame& frame, Json& object);

Json EventJson(const Frame& frame, const CountEvent& event);
std::string EventLine(const Frame& frame, const CountEvent& event);

// Sums up the clips that are live or have lines or zones.
class StreamsReport {
 public:
  explicit StreamsReport(int vid_stride) : vid_stride_(vid_stride) {}

  void Add(const Frame& frame);

  // Requires a live clip that has had a frame.
  int64_t DroppedOf(const std::string& clip) const { return streams_.at(clip).dropped; }
  // Whether there are counts, or several streams.
  bool has_news() const;

  // Adds `streams`, and the sums of their `counts` and `counts_by_class`, if there are any.
  void AddTo(Json& object) const;
  std::vector<std::string> Lines() const;

 private:
  struct Stream {
    const Source* source = nullptr;
    bool live = false;
    int64_t frames = 0, dropped = 0, reconnections = 0;
    std::shared_ptr<const std::vector<Region>> regions;
    std::vector<RegionCount> counts;
  };

  const int vid_stride_;
  std::map<std::string, Stream> streams_;
  std::shared_ptr<const std::vector<std::string>> names_;
};

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_STREAMS_REPORT_H_
