// The tables of tracks and of counted events.
#ifndef LIBREYOLO_PIPELINE_TRACK_TABLES_H_
#define LIBREYOLO_PIPELINE_TRACK_TABLES_H_

#include <filesystem>
#include <string>

#include "libreyolo/pipeline/inputs_guard.h"
#include "libreyolo/pipeline/tables.h"

namespace libreyolo {

// A row for each track, when it ends. A best crop goes to `tracks/<clip>/<id>` beside the table.
// `guard` must outlive the sink.
NewSink NewTrackTable(const std::filesystem::path& path, const std::string& crop_extension,
                      const InputsGuard& guard);

// A row for each crossing of a line, and for entering or leaving a zone.
NewSink NewEventTable(const std::filesystem::path& path);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_TRACK_TABLES_H_
