// Where published weights come from, and on what terms.
#ifndef LIBREYOLO_WEIGHTS_SOURCES_H_
#define LIBREYOLO_WEIGHTS_SOURCES_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/weights/catalog.h"
#include "libreyolo/weights/download.h"

namespace libreyolo {

// Fails with NotFound, saying what to supply, if nobody publishes those weights.
absl::StatusOr<RemoteFile> SourceOf(const WeightName& name);

// For the few files that go by their authors' own names, such as rf-detr-nano.pth.
std::optional<RemoteFile> SourceOfUpstreamName(std::string_view file_name);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_SOURCES_H_
