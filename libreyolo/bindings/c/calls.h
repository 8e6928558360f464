// What every function of the C API needs: errors as codes, handles, and images.
#ifndef LIBREYOLO_BINDINGS_C_CALLS_H_
#define LIBREYOLO_BINDINGS_C_CALLS_H_

#include <cstring>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/c_api.h"
#include "libreyolo/image/image.h"
#include "libreyolo/model.h"

namespace libreyolo {

// Does `work` if the pointers of the call are `given`, and keeps the message of an error or
// exception.
ly_status Attempt(bool given, absl::FunctionRef<absl::Status()> work) noexcept;

// The same, and gives `handle` what `make` returns.
template <class Handle>
ly_status Produce(bool given, Handle** handle,
                  absl::FunctionRef<absl::StatusOr<Handle>()> make) noexcept {
  if (handle) *handle = nullptr;
  return Attempt(given && handle, [&]() -> absl::Status {
    LY_ASSIGN_OR_RETURN(Handle made, make());
    *handle = new Handle(std::move(made));
    return absl::OkStatus();
  });
}

// The fields that an older program lacks keep their defaults.
template <class Options>
absl::StatusOr<Options> Read(const Options* given, Options options) {
  if (!given) return options;
  if (given->size < sizeof(size_t) || given->size > sizeof(Options) || given->size % 4 != 0)
    return Invalid("the options' size is ", given->size,
                   ". Start them from their _INIT macro, or use a newer library.");
  std::memcpy(&options, given, given->size);
  return options;
}

absl::StatusOr<LoadOptions> LoadOptionsOf(const ly_load_options* given);

// Pixels that have to be converted or decoded are kept in `storage`.
absl::StatusOr<ImageView> ViewOf(const ly_image& image, Image& storage);

// The C structs have the fields of the C++ ones.
template <class C, class Cpp>
const C* AsC(const Cpp* one) {
  static_assert(sizeof(C) == sizeof(Cpp));
  return reinterpret_cast<const C*>(one);
}

template <class C, class Cpp>
const C* ListAsC(const std::vector<Cpp>* list, size_t* count) {
  if (count) *count = list ? list->size() : 0;
  return list && !list->empty() ? AsC<C>(list->data()) : nullptr;
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BINDINGS_C_CALLS_H_
