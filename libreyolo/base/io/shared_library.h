// Loads a C library when it is first needed, so that programs that never use it start sooner.
//
//   struct Zlib {
//     SharedLibrary library{"libz.so.1"};
//     LY_LIBRARY_FUNCTION(library, crc32);
//   };
//   static const Zlib zlib;
//   LY_RETURN_IF_ERROR(zlib.library.status());
//   zlib.crc32(...);
#ifndef LIBREYOLO_BASE_IO_SHARED_LIBRARY_H_
#define LIBREYOLO_BASE_IO_SHARED_LIBRARY_H_

#include "absl/status/status.h"

// Declares a member that points to the function of the same name.
#define LY_LIBRARY_FUNCTION(library, name) \
  decltype(&::name) const name = reinterpret_cast<decltype(&::name)>((library).Find(#name))

namespace libreyolo {

// Searches where the dynamic linker does, the program's own run path first. Never unloads.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file_name);

  // Null if the library or the function is missing.
  void* Find(const char* function);

  // OK if the library and every function asked for were found.
  const absl::Status& status() const { return status_; }

 private:
  void NoteFailure();

  void* handle_;
  absl::Status status_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_SHARED_LIBRARY_H_
