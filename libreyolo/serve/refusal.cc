#include "libreyolo/serve/refusal.h"

namespace libreyolo::serve {

int HttpStatusOf(const Failure& failure) {
  if (failure.exit_code >= 400) return failure.exit_code;
  if (failure.code == kCudaOom.name) return kBusy.exit_code;
  const bool is_the_clients = failure.exit_code == kConfigRangeError.exit_code ||
                              failure.exit_code == kDataInvalid.exit_code;
  return (is_the_clients ? kBadRequest : kInternal).exit_code;
}

std::string InOneText(const Failure& failure) {
  return failure.suggestion.empty() ? failure.message : failure.message + " " + failure.suggestion;
}

absl::Status WithImageCode(const absl::Status& status) {
  return WithCode(absl::IsResourceExhausted(status) ? kTooLarge : kDataInvalid, status);
}

absl::Status WithPredictionCode(const absl::Status& status) {
  return WithCode(absl::IsResourceExhausted(status) ? kTooLarge : CodeOfPredictError(status),
                  status);
}

}  // namespace libreyolo::serve
