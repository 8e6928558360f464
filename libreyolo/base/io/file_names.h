// What a path or URL says about a source, and file names made from users' text.
#ifndef LIBREYOLO_BASE_IO_FILE_NAMES_H_
#define LIBREYOLO_BASE_IO_FILE_NAMES_H_

#include <string>
#include <string_view>

namespace libreyolo {

// In lower case, with its dot; empty if the last part of `path` has none.
std::string ExtensionOf(std::string_view path);

// Also true of formats that are refused when read, such as HEIC, so that they are not overlooked.
bool HasImageExtension(std::string_view path);
bool HasVideoExtension(std::string_view path);
// True of formats such as camera raw files, which a folder's listing leaves out with a warning.
bool HasUnsupportedImageExtension(std::string_view path);

// `text` with each %XX of a URL replaced by its byte.
std::string PercentDecoded(std::string_view text);

// The parts of scheme://user:password@host/path?query. Empty if `text` is not a URL.
struct Url {
  explicit Url(std::string_view text);

  std::string scheme;  // In lower case.
  std::string_view credentials, host, path, query;
};

// At most 200 bytes of `text`, cut between characters, which leaves room for a suffix.
std::string_view ShortEnoughForAName(std::string_view text);

// `text` as one part of a path. What a file system would obey or refuse is written as %XX.
std::string SafeFileName(std::string_view text);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_FILE_NAMES_H_
