#include "libreyolo/base/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace libreyolo {
namespace {

constexpr std::string_view kOptionPayload = "libreyolo/option";

}  // namespace

absl::Status WithMessage(const absl::Status& status, std::string_view message) {
  absl::Status reworded(status.code(), message);
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) {
    reworded.SetPayload(key, absl::Cord(std::string(payload)));
  });
  return reworded;
}

absl::Status BlameOption(std::string_view option, absl::Status status) {
  status.SetPayload(kOptionPayload, absl::Cord(option));
  return status;
}

std::string BlamedOption(const absl::Status& status) {
  return std::string(status.GetPayload(kOptionPayload).value_or(absl::Cord()));
}

absl::Status About(std::string_view subject, const absl::Status& status) {
  if (status.ok()) return status;
  return WithMessage(status, absl::StrCat(subject, ": ", status.message()));
}

}  // namespace libreyolo
