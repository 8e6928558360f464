// The error codes of the command and the server, which are Python's. A Status carries one to the
// top.
#ifndef LIBREYOLO_OPTIONS_ERRORS_H_
#define LIBREYOLO_OPTIONS_ERRORS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace libreyolo {

struct ErrorCode {
  std::string_view name;
  int exit_code;
};

inline constexpr ErrorCode kIoError = {"io_error", 1};  // What a Status with no code gets.
inline constexpr ErrorCode kDeviceNotAvailable = {"device_not_available", 1};
inline constexpr ErrorCode kCudaOom = {"cuda_oom", 1};
inline constexpr ErrorCode kTrainingDiverged = {"training_diverged", 1};
inline constexpr ErrorCode kDownloadFailed = {"download_failed", 1};
inline constexpr ErrorCode kConfigUnknownKey = {"config_unknown_key", 2};
inline constexpr ErrorCode kConfigTypeError = {"config_type_error", 2};
inline constexpr ErrorCode kConfigRangeError = {"config_range_error", 2};
inline constexpr ErrorCode kConfigRequiredKey = {"config_required_key", 2};
inline constexpr ErrorCode kConfigConflict = {"config_conflict", 2};
inline constexpr ErrorCode kConfigUnsupported = {"config_unsupported", 2};
inline constexpr ErrorCode kInvalidImgsz = {"invalid_imgsz", 2};
inline constexpr ErrorCode kSourceNotFound = {"source_not_found", 3};
inline constexpr ErrorCode kDataNotFound = {"data_not_found", 3};
inline constexpr ErrorCode kDataInvalid = {"data_invalid", 3};
inline constexpr ErrorCode kDataImagesMissing = {"data_images_missing", 3};
inline constexpr ErrorCode kModelNotFound = {"model_not_found", 4};
inline constexpr ErrorCode kModelLoadFailed = {"model_load_failed", 4};
inline constexpr ErrorCode kCheckpointNotFound = {"checkpoint_not_found", 4};
inline constexpr ErrorCode kExportFormatUnknown = {"export_format_unknown", 5};
inline constexpr ErrorCode kExportDepMissing = {"export_dep_missing", 5};
inline constexpr ErrorCode kFormatPrecisionUnsupported = {"format_precision_unsupported", 5};
inline constexpr ErrorCode kNmsUnsupportedFormat = {"nms_unsupported_format", 5};
inline constexpr ErrorCode kQuantizeFailed = {"quantize_failed", 5};
inline constexpr ErrorCode kSaveFailed = {"save_failed", 5};
inline constexpr ErrorCode kInterrupted = {"interrupted", 130};

absl::Status Fail(ErrorCode code, std::string_view message, std::string_view suggestion = {});

// Gives a library's error a code, unless it has one. OK stays OK.
absl::Status WithCode(ErrorCode code, absl::Status status);

template <class T>
absl::StatusOr<T> WithCode(ErrorCode code, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return WithCode(code, result.status());
}

// For an error of a job that reads a dataset.
ErrorCode CodeOfDataError(const absl::Status& status);

// For an error of a prediction, whose keys may not suit the image.
ErrorCode CodeOfPredictError(const absl::Status& status);

struct Failure {
  std::string code;
  int exit_code = 0;
  std::string message;
  std::string suggestion;
};

// Requires an error.
Failure FailureOf(const absl::Status& status);

}  // namespace libreyolo

#endif  // LIBREYOLO_OPTIONS_ERRORS_H_
