// How the importer gives up. Its rules nest deeply, so they throw, and its entry points turn that
// into a Status.
#ifndef IMPORTERS_ONNX_REFUSAL_H_
#define IMPORTERS_ONNX_REFUSAL_H_

#include <new>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace libreyolo::importer {

struct Refusal {
  absl::Status status;
};

// The file or the input is malformed.
template <class... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  throw Refusal{absl::InvalidArgumentError(absl::StrCat(parts...))};
}

template <class... Parts>
void Require(bool condition, const Parts&... parts) {
  if (!condition) Refuse(parts...);
}

// The file may be valid, so another runtime is worth trying.
template <class... Parts>
[[noreturn]] void Unsupported(const Parts&... parts) {
  throw Refusal{absl::UnimplementedError(absl::StrCat(parts...))};
}

template <class... Parts>
[[noreturn]] void TooLarge(const Parts&... parts) {
  throw Refusal{absl::ResourceExhaustedError(absl::StrCat(parts...))};
}

template <class Work>
auto Catching(Work work) -> decltype(work()) try {
  return work();
} catch (const Refusal& refusal) {
  return refusal.status;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory. Use a smaller input or model.");
}

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_REFUSAL_H_
