// What the tasks other than detection add to the output of `predict`.
#ifndef TOOLS_CLI_TASK_REPORT_H_
#define TOOLS_CLI_TASK_REPORT_H_

#include <string>

#include "libreyolo/base/results.h"
#include "tools/cli/console.h"

namespace libreyolo::cli {

// To the object of the detection with this index.
void AddToDetection(const Results& results, size_t index, Json& detection);
// To the object of an image. Points are added to `detections`.
void AddToResult(const Results& results, Json& result, Json& detections);
// Empty if the task's results are counted like boxes.
std::string Summary(const Results& results);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_TASK_REPORT_H_
