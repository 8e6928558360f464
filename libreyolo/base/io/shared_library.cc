#include "libreyolo/base/io/shared_library.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"

namespace libreyolo {

SharedLibrary::SharedLibrary(const char* file_name) : handle_(dlopen(file_name, RTLD_NOW)) {
  if (handle_ == nullptr) NoteFailure();
}

void* SharedLibrary::Find(const char* function) {
  if (!status_.ok()) return nullptr;
  void* const address = dlsym(handle_, function);
  if (address == nullptr) NoteFailure();
  return address;
}

void SharedLibrary::NoteFailure() {
  status_ = absl::FailedPreconditionError(absl::StrCat(
      "a library is missing: ", dlerror(), ". Install it, or add its folder to LD_LIBRARY_PATH"));
}

}  // namespace libreyolo
