#include "libreyolo/pipeline/track_tables.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/encode.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

// JSON, such as {"door":{"forward":1,"backward":0},"till":{"dwell":2.5}}.
std::string RegionsCell(const TrackSummary& track, const std::vector<Region>& regions) {
  std::vector<std::string> members;
  for (const auto& [index, tally] : track.tallies) {
    const Region& region = regions[index];
    members.push_back(
        JsonText(region.name) +
        (region.is_line()
             ? absl::StrFormat(R"(:{"forward":%d,"backward":%d})", tally.forward, tally.backward)
             : absl::StrFormat(R"(:{"dwell":%.3f})", tally.dwell_seconds)));
  }
  return members.empty() ? "" : CsvText("{" + absl::StrJoin(members, ",") + "}");
}

std::string TrackRow(const TrackSummary& track, const Frame& frame, const std::string& crop) {
  const TrackedObject& last = track.last;
  const auto [x1, y1, x2, y2] = track.best.box;
  return absl::StrFormat(
      "%s,%d,%d,%s,%d,%d,%.3f,%.3f,%d,%.4f,%.1f,%.1f,%.1f,%.1f,%s,%s\n", CsvText(frame.clip),
      last.id, last.track_class, CsvText((*frame.results.names)[last.track_class]),
      track.first_frame, track.last_frame, last.first_seconds, last.last_seconds, last.sightings,
      track.best.confidence, x1, y1, x2, y2, RegionsCell(track, *frame.following.regions),
      crop.empty() ? "" : CsvText(crop));
}

std::string EventRows(const Frame& frame) {
  std::string rows;
  for (const CountEvent& event : frame.following.events) {
    absl::StrAppendFormat(
        &rows, "%s,%d,%.3f,%s,%s,%s,%d,%d,%s,%s\n", CsvText(frame.clip), frame.index, frame.seconds,
        TimestampCell(frame), CsvText((*frame.following.regions)[event.region].name),
        NameOf(event.kind), event.track_id, event.class_id,
        CsvText((*frame.results.names)[event.class_id]),
        event.kind == CountEvent::Kind::kLeave ? absl::StrFormat("%.3f", event.dwell_seconds) : "");
  }
  return rows;
}

}  // namespace

NewSink NewTrackTable(const fs::path& path, const std::string& crop_extension,
                      const InputsGuard& guard) {
  const auto rows = [folder = path.parent_path(), crop_extension,
                     &guard](const Frame& frame) -> absl::StatusOr<std::string> {
    std::string text;
    for (const TrackSummary& track : frame.following.ended) {
      std::string crop;
      if (track.best_crop.width() > 0) {
        crop = absl::StrCat("tracks/", frame.clip, "/", track.last.id, crop_extension);
        LY_RETURN_IF_ERROR(guard.Check(folder / crop));
        LY_RETURN_IF_ERROR(WriteImage(folder / crop, track.best_crop));
      }
      text += TrackRow(track, frame, crop);
    }
    return text;
  };
  return NewRowTable(path,
                     "stream,track_id,class_id,class,first_frame,last_frame,first_time,last_time,"
                     "frames,confidence,x1,y1,x2,y2,regions,crop\n",
                     rows, /*sees_ends=*/true);
}

NewSink NewEventTable(const fs::path& path) {
  return NewRowTable(
      path, "stream,frame_index,time,timestamp,region,event,track_id,class_id,class,dwell\n",
      EventRows);
}

}  // namespace libreyolo
