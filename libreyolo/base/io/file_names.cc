#include "libreyolo/base/io/file_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace libreyolo {
namespace {

constexpr std::string_view kImageExtensions[] = {".avif", ".bmp",  ".heic", ".heif", ".jfif",
                                                 ".jpe",  ".jpeg", ".jpg",  ".jxl",  ".png",
                                                 ".tif",  ".tiff", ".webp"};
constexpr std::string_view kUnsupportedImageExtensions[] = {
    ".arw", ".cr2", ".cr3", ".dcm", ".dng", ".exr", ".j2k", ".jp2", ".mpo", ".nef",
    ".orf", ".pbm", ".pfm", ".pgm", ".pnm", ".ppm", ".psd", ".raf", ".rw2", ".tga"};
constexpr std::string_view kVideoExtensions[] = {
    ".3g2",  ".3gp",  ".asf",  ".avi", ".dav", ".f4v",  ".flv", ".gif",  ".h264",
    ".h265", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov",  ".mp4", ".mpeg", ".mpg",
    ".mts",  ".mxf",  ".ogv",  ".ts",  ".vob", ".webm", ".wmv", ".y4m"};

// Removes and returns what comes before the first of `delimiters`.
std::string_view TakeUntil(std::string_view& text, std::string_view delimiters) {
  const std::string_view taken = text.substr(0, text.find_first_of(delimiters));
  text.remove_prefix(taken.size());
  return taken;
}

}  // namespace

std::string ExtensionOf(std::string_view path) {
  const size_t at = path.find_last_of("./");
  return at == path.npos || path[at] == '/' ? "" : absl::AsciiStrToLower(path.substr(at));
}

bool HasImageExtension(std::string_view path) {
  return std::ranges::count(kImageExtensions, ExtensionOf(path)) > 0;
}

bool HasVideoExtension(std::string_view path) {
  return std::ranges::count(kVideoExtensions, ExtensionOf(path)) > 0;
}

bool HasUnsupportedImageExtension(std::string_view path) {
  return std::ranges::count(kUnsupportedImageExtensions, ExtensionOf(path)) > 0;
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    int byte = 0;
    if (text[i] == '%' && digits.size() == 2 && std::ranges::all_of(digits, absl::ascii_isxdigit) &&
        absl::SimpleHexAtoi(digits, &byte) && byte != 0) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

Url::Url(std::string_view text) {
  const std::string_view before = TakeUntil(text, ":");
  if (!text.starts_with("://") || !std::ranges::all_of(before, absl::ascii_isalnum)) return;
  scheme = absl::AsciiStrToLower(before);
  text.remove_prefix(3);
  // Cameras' passwords are often typed with a bare @ or #.
  if (const size_t at = text.substr(0, text.find('/')).rfind('@'); at != text.npos) {
    credentials = text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  host = TakeUntil(text, "/?#");
  path = TakeUntil(text, "?#");
  query = text;
}

std::string_view ShortEnoughForAName(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 200);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  return text.substr(0, size);
}

std::string SafeFileName(std::string_view text) {
  constexpr std::string_view kReserved = R"(/\:*?"<>|)";
  std::string name;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c) || kReserved.find(c) != kReserved.npos ||
        (c == '.' && name.empty())) {
      absl::StrAppendFormat(&name, "%%%02X", c);
    } else {
      name += c;
    }
  }
  return name.empty() ? "_" : std::string(ShortEnoughForAName(name));
}

}  // namespace libreyolo
