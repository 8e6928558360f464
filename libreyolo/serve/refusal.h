// The errors of the server, and their HTTP statuses.
#ifndef LIBREYOLO_SERVE_REFUSAL_H_
#define LIBREYOLO_SERVE_REFUSAL_H_

#include <string>

#include "absl/status/status.h"
#include "libreyolo/options/errors.h"

namespace libreyolo::serve {

// The command's codes keep their names and mean 400. These are the server's own, and have their
// HTTP status in the place of an exit code.
inline constexpr ErrorCode kBadRequest = {"bad_request", 400};
inline constexpr ErrorCode kUnauthorized = {"unauthorized", 401};
inline constexpr ErrorCode kForbidden = {"forbidden", 403};
inline constexpr ErrorCode kNoSuchRoute = {"route_not_found", 404};
inline constexpr ErrorCode kNoSuchModel = {"model_not_found", 404};
inline constexpr ErrorCode kWrongMethod = {"method_not_allowed", 405};
inline constexpr ErrorCode kTooSlow = {"request_timeout", 408};
inline constexpr ErrorCode kTooLarge = {"too_large", 413};
inline constexpr ErrorCode kClientGone = {"client_gone", 499};  // As nginx logs it.
inline constexpr ErrorCode kInternal = {"internal_error", 500};
inline constexpr ErrorCode kBusy = {"busy", 503};

int HttpStatusOf(const Failure& failure);
// The message and the suggestion, for a protocol that has one place for both.
std::string InOneText(const Failure& failure);

// Gives a code to the error of decoding an image or predicting on it. OK stays OK.
absl::Status WithImageCode(const absl::Status& status);
absl::Status WithPredictionCode(const absl::Status& status);

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_REFUSAL_H_
