#include "libreyolo/base/text_file.h"

#include <iconv.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "libreyolo/base/text.h"

namespace libreyolo {

absl::StatusOr<std::string> DecodeText(std::string_view bytes) {
  std::string converted;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    converted.resize(bytes.size() / 2 * 3);
    char *in = const_cast<char*>(bytes.data()), *out = converted.data();
    size_t in_left = bytes.size(), out_left = converted.size();
    if (const iconv_t converter = iconv_open("UTF-8", "UTF-16"); converter != iconv_t(-1)) {
      iconv(converter, &in, &in_left, &out, &out_left);
      iconv_close(converter);
    }
    if (in_left > 0)
      return absl::InvalidArgumentError("cannot read it as UTF-16. Save it as UTF-8.");
    bytes = {converted.data(), out};
  }
  if (bytes.find('\0') != bytes.npos) {
    return absl::InvalidArgumentError(
        "it holds NUL characters, so it is not text. Save it as UTF-8.");
  }
  if (const size_t valid = Utf8PrefixLength(bytes); valid < bytes.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("line ", std::ranges::count(bytes.substr(0, valid), '\n') + 1,
                     " is in another encoding than UTF-8. Save the file as UTF-8."));
  }
  return absl::StrReplaceAll(absl::StripPrefix(bytes, "\xEF\xBB\xBF"),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace libreyolo
