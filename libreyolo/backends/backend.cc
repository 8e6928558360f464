#include "libreyolo/backends/backend.h"

#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"

namespace libreyolo {
namespace {

struct Registered {
  std::mutex mutex;
  std::map<std::string, Backend, std::less<>> backends;
};

Registered& TheRegistered() {
  static auto* const registered = new Registered;
  return *registered;
}

}  // namespace

void RegisterBackend(std::string_view name, Backend backend) {
  const std::lock_guard lock(TheRegistered().mutex);
  TheRegistered().backends[std::string(name)] = backend;
}

absl::StatusOr<Backend> FindBackend(std::string_view name) {
  const std::lock_guard lock(TheRegistered().mutex);
  const auto found = TheRegistered().backends.find(name);
  if (found != TheRegistered().backends.end()) return found->second;
  return absl::FailedPreconditionError(absl::StrCat(
      "this program has no back end \"", name,
      "\". Use \"cpu\", or for \"torch\" link //libreyolo:torch and call EnableTorch()."));
}

}  // namespace libreyolo
