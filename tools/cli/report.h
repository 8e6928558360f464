// What `predict` and `track` print, as text or as JSON.
#ifndef TOOLS_CLI_REPORT_H_
#define TOOLS_CLI_REPORT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/pipeline/frame.h"
#include "tools/cli/console.h"
#include "tools/cli/streams_report.h"

namespace libreyolo::cli {

ErrorCode CodeOfSourceError(const absl::Status& status);

class Report {
 public:
  struct Run {
    RunDescription description;
    std::string output_path;  // Empty if nothing is saved.
    bool stream = false;      // Live sources always are.
    bool verbose = false;
    int vid_stride = 1;
  };

  Report(Console& console, const Sources& sources, Run run);

  // Fails only if standard output does.
  absl::Status Add(const Frame& frame);
  // Returns the run's outcome: an error if it left a source undone.
  absl::Status Finish(bool interrupted);

 private:
  Json Tail() const;
  void PrintJson(const Frame& frame);
  std::string Line(const Frame& frame) const;
  void LogSpeed();

  Console& console_;
  const Sources& sources_;
  Run run_;
  std::optional<ProgressBar> bar_;
  Stopwatch watch_;
  StreamsReport streams_;
  int64_t frames_ = 0, sources_begun_ = 0;
  bool live_ = false, list_begun_ = false;
  Speed total_;
  std::vector<std::pair<const Source*, absl::Status>> failures_;
};

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_REPORT_H_
