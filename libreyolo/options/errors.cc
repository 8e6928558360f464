#include "libreyolo/options/errors.h"

#include <utility>

#include "absl/strings/cord.h"
#include "libreyolo/base/gpu_memory.h"

namespace libreyolo {
namespace {

constexpr std::string_view kCodeKey = "libreyolo/code";
constexpr std::string_view kExitCodeKey = "libreyolo/exit_code";
constexpr std::string_view kSuggestionKey = "libreyolo/suggestion";

}  // namespace

absl::Status Fail(ErrorCode code, std::string_view message, std::string_view suggestion) {
  absl::Status status = absl::UnknownError(message);
  status.SetPayload(kSuggestionKey, absl::Cord(suggestion));
  return WithCode(code, std::move(status));
}

absl::Status WithCode(ErrorCode code, absl::Status status) {
  if (IsGpuOutOfMemory(status)) code = kCudaOom;
  if (!status.GetPayload(kCodeKey)) {
    status.SetPayload(kCodeKey, absl::Cord(code.name));
    status.SetPayload(kExitCodeKey, absl::Cord(std::to_string(code.exit_code)));
  }
  return status;
}

ErrorCode CodeOfDataError(const absl::Status& status) {
  if (absl::IsNotFound(status)) return kDataNotFound;
  if (absl::IsFailedPrecondition(status)) return kDataImagesMissing;
  if (absl::IsUnavailable(status)) return kDownloadFailed;
  return absl::IsInvalidArgument(status) || absl::IsDataLoss(status) ? kDataInvalid : kIoError;
}

ErrorCode CodeOfPredictError(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? kConfigRangeError : kIoError;
}

Failure FailureOf(const absl::Status& status) {
  const absl::Status coded = WithCode(kIoError, status);
  const auto payload = [&](std::string_view key) {
    return std::string(coded.GetPayload(key).value_or(absl::Cord()));
  };
  return {payload(kCodeKey), std::stoi(payload(kExitCodeKey)), std::string(status.message()),
          payload(kSuggestionKey)};
}

}  // namespace libreyolo
