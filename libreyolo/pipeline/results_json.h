// The results of any task as JSON, with Python LibreYOLO's fields, and as one line of text.
#ifndef LIBREYOLO_PIPELINE_RESULTS_JSON_H_
#define LIBREYOLO_PIPELINE_RESULTS_JSON_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "libreyolo/base/results.h"
#include "nlohmann/json_fwd.hpp"

namespace libreyolo {

using Json = nlohmann::ordered_json;

// Python has one form for a whole run, and another for a stream.
enum class JsonForm { kRun, kStream };

// Adds the members for one image to `object`. `track_ids` is empty, or has one for each detection.
void AddResultsJson(const Results& results, std::span<const int64_t> track_ids, JsonForm form,
                    Json& object);

// What ran, and on what.
struct RunDescription {
  std::string source, model, family, device;
  ImageSize input_size;
};

// The members that come before `results`.
Json RunJson(const RunDescription& run);
// The members of an item of `results` that come before those of AddResultsJson.
Json ImageJson(std::string_view path, const Results& results);

// On one line. A file name need not be UTF-8, but JSON must, so other bytes are replaced.
std::string JsonLine(const Json& value);

// `value` as Python's round() gives it, for printing.
double Rounded(double value, int decimals);

// Empty if the task's results are counted like boxes.
std::string Summary(const Results& results);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_RESULTS_JSON_H_
