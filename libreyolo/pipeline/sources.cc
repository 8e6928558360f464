#include "libreyolo/pipeline/sources.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/walk.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/base/warning.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Kind = Source::Kind;

constexpr int64_t kMaxListBytes = int64_t{1} << 30;
constexpr std::string_view kStreamSchemes[] = {"rtmp",  "rtmps", "rtp", "rtsp",
                                               "rtsps", "tcp",   "udp"};

fs::file_status StatusOf(const fs::path& path) {
  std::error_code reported_when_read;
  return fs::status(path, reported_when_read);
}

bool Exists(const fs::path& path) { return fs::exists(StatusOf(path)); }
fs::path Absolute(const std::string& path) {
  return (fs::current_path() / path).lexically_normal();
}

Kind KindOfName(std::string_view path) {
  return HasImageExtension(path)   ? Kind::kImage
         : HasVideoExtension(path) ? Kind::kVideo
                                   : Kind::kUnknown;
}

bool NaturallyBefore(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

bool IsStream(const Url& url) {
  return std::ranges::count(kStreamSchemes, url.scheme) > 0 || ExtensionOf(url.path) == ".m3u8";
}

// Many cameras take their password as a parameter, in the query or even in the path.
std::string WithoutSecrets(std::string_view part_of_url) {
  static const LazyRE2 kSecret = {
      R"((?i)((?:pas|pass\w*|pwd?|psw|token|secret|key|auth|sig|signature)=)[^&]*)", RE2::Latin1};
  std::string text(part_of_url);
  RE2::GlobalReplace(&text, *kSecret, R"(\1***)");
  return text;
}

// Y4M is the one video format that starts as text.
bool StartsAsList(std::string_view head) {
  const auto binary = [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); };
  return head.starts_with("\xFF\xFE") ||
         (!head.starts_with("YUV4MPEG2") && std::ranges::none_of(head, binary));
}

// Files of one kind that are not among the sources.
struct LeftOut {
  void Add(const std::string& path) {
    if (count++ == 0) first = path;
  }

  std::string Hint(std::string_view what, std::string_view way_out) const {
    if (count == 0) return "";
    return absl::StrCat(count, " ", what, ", such as ", first, ", are left out. ", way_out);
  }

  int64_t count = 0;
  std::string first;
};

class Finder {
 public:
  Finder(Order order, const fs::path& run_folder) : order_(order) {
    for (const char* name : {"runs/detect", "runs/track", "runs/train", "runs/val"})
      run_folders_.push_back(Absolute(name));
    if (!run_folder.empty()) run_folders_.push_back(Absolute(run_folder / "").parent_path());
  }

  absl::Status AddTyped(const std::string& item, bool alone) {
    const fs::file_status status = StatusOf(item);
    if (alone && (item == "-" || fs::is_fifo(status))) return AddPipe(item);
    if (fs::is_regular_file(status) && ExtensionOf(item) == ".txt") {
      LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(item, kMaxListBytes));
      sources_.other_inputs.emplace_back(item);
      return About(item, AddList(bytes, fs::path(item).parent_path()));
    }
    if (fs::exists(status) || !Url(item).scheme.empty()) return Add(item);
    if (std::ranges::all_of(item, absl::ascii_isdigit)) return Add("/dev/video" + item);
    if (item.find_first_of("*?[{") != item.npos) return AddMatches(item);
    return alone && access(item.c_str(), F_OK) != 0 ? FileError(item, "open it") : Add(item);
  }

  absl::StatusOr<Sources> Finish(std::string_view first_item) && {
    const std::string hints[] = {
        videos_.Hint("video(s) in the folder",
                     "Name videos by path or by a pattern such as 'folder/*.mp4'."),
        other_formats_.Hint("image(s) of other formats", "Convert them to JPEG or PNG."),
        earlier_runs_.Hint("file(s) of earlier runs", "Name their own folder to read them.")};
    std::string all_hints;
    for (const std::string& hint : hints) {
      if (hint.empty()) continue;
      absl::StrAppend(&all_hints, " ", hint);
      if (!sources_.items.empty()) Warn(hint);
    }
    if (sources_.items.empty()) {
      return absl::NotFoundError(absl::StrCat(
          first_item, ": it holds no images.",
          all_hints.empty() ? " JPEG, PNG, WebP, BMP, TIFF and AVIF files are looked for."
                            : all_hints));
    }
    GiveStems();
    return std::move(sources_);
  }

 private:
  absl::Status Add(const std::string& item) {
    if (const Url url(item); !url.scheme.empty()) return AddUrl(item, url);
    if (item.starts_with("/dev/video") || item.starts_with("/dev/v4l/")) {
      sources_.items.push_back({Kind::kCamera, item, fs::path(item).filename()});
    } else if (fs::is_directory(StatusOf(item))) {
      AddFolder(item);
    } else {
      Enclose(Absolute(item).parent_path());
      sources_.items.push_back({KindOfName(item), item});
    }
    return absl::OkStatus();
  }

  absl::Status AddUrl(const std::string& item, const Url& url) {
    // Such a password would pass for a port and a path, and be shown.
    const std::string_view port = url.host.substr(std::min(url.host.rfind(':'), url.host.size()));
    if (port.find_first_not_of(":0123456789") != port.npos && !port.ends_with(']')) {
      return absl::InvalidArgumentError(
          absl::StrCat("A ", url.scheme,
                       ":// source has a port that is no number. In a password, write / as %2F."));
    }
    if (!IsStream(url) && url.scheme != "http" && url.scheme != "https") {
      return absl::UnimplementedError(
          absl::StrCat(DisplayName(item), ": ", url.scheme,
                       ":// is not supported. Use a path, http(s)://, rtsp:// or rtmp://."));
    }
    std::string stem = fs::path(WithoutSecrets(url.path)).stem();
    std::erase(stem, '*');
    sources_.items.push_back({IsStream(url) ? Kind::kStream : KindOfName(url.path),
                              url.scheme + item.substr(url.scheme.size()),
                              stem.empty() ? "stream" : SafeFileName(stem)});
    return absl::OkStatus();
  }

  bool IsInRunFolder(const std::string& path) const {
    const std::string absolute = (working_folder_ / path).lexically_normal();
    return std::ranges::any_of(run_folders_, [&](const std::string& folder) {
      if (!absolute.starts_with(folder)) return false;
      const size_t end = absolute.find_first_not_of("0123456789", folder.size());
      return end != absolute.npos && absolute[end] == '/';
    });
  }

  bool LeavesOutAsEarlierRun(const std::string& path, bool asked_for_runs) {
    if (asked_for_runs || !IsInRunFolder(path)) return false;
    earlier_runs_.Add(path);
    return true;
  }

  void AddFolder(const std::string& folder) {
    Enclose(Absolute(folder + "/").parent_path());
    const ptrdiff_t first = std::ssize(sources_.items);
    const bool among_runs = IsInRunFolder(folder + "/");
    Walk(folder, [&](const std::string& path, Entry entry) {
      if (entry == Entry::kFolder) return;
      // Reading an unreadable folder reports it, as for any other bad file.
      if (entry == Entry::kUnreadableFolder || HasImageExtension(path)) {
        if (!LeavesOutAsEarlierRun(path, among_runs))
          sources_.items.push_back({Kind::kImage, path});
      } else if (HasVideoExtension(path)) {
        videos_.Add(path);
      } else if (HasUnsupportedImageExtension(path)) {
        other_formats_.Add(path);
      }
    });
    if (order_ == Order::kNatural) {
      std::ranges::sort(sources_.items.begin() + first, sources_.items.end(), NaturallyBefore,
                        &Source::location);
    }
  }

  absl::Status AddMatches(const std::string& pattern) {
    std::vector<std::string> paths = Glob(pattern);
    // Beside files, `a/**/*` matches their folders, which would bring them in a second time.
    const bool has_files = std::ranges::any_of(
        paths, [](const std::string& path) { return KindOfName(path) != Kind::kUnknown; });
    const bool recursive = pattern.find("**/") != pattern.npos;
    std::erase_if(paths, [&](const std::string& path) {
      return fs::is_directory(StatusOf(path)) ? recursive && has_files
                                              : KindOfName(path) == Kind::kUnknown;
    });
    const bool among_runs = !recursive || IsInRunFolder(pattern);
    std::erase_if(paths,
                  [&](const std::string& path) { return LeavesOutAsEarlierRun(path, among_runs); });
    if (paths.empty())
      return absl::NotFoundError(
          absl::StrCat(pattern, ": no image or video has this name or pattern."));
    if (order_ == Order::kNatural) std::ranges::sort(paths, NaturallyBefore);
    for (const std::string& path : paths) LY_RETURN_IF_ERROR(Add(path));
    return absl::OkStatus();
  }

  absl::Status AddList(std::string_view bytes, const fs::path& folder) {
    LY_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
    for (std::string_view line : absl::StrSplit(text, '\n')) {
      line = absl::StripAsciiWhitespace(line);
      if (line.size() > 1 && line.starts_with('"') && line.ends_with('"'))
        line = line.substr(1, line.size() - 2);
      if (line.empty()) continue;
      // A path may be relative to the list or to the current folder, and be written on Windows.
      const std::string slashed = absl::StrReplaceAll(line, {{"\\", "/"}});
      const std::string meanings[] = {folder / line, std::string(line), folder / slashed, slashed};
      const auto* const found = std::ranges::find_if(meanings, Exists);
      if (found != std::end(meanings)) {
        LY_RETURN_IF_ERROR(Add(*found));
      } else if (!line.starts_with('#')) {
        if (std::ranges::all_of(line, absl::ascii_isdigit)) {
          LY_RETURN_IF_ERROR(Add(absl::StrCat("/dev/video", line)));
          continue;
        }
        LY_RETURN_IF_ERROR(Add(meanings[Url(line).scheme.empty() ? 0 : 1]));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddPipe(const std::string& item) {
    const std::string name = item == "-" ? "stdin" : item;
    if (item == "-" && isatty(STDIN_FILENO)) {
      return absl::NotFoundError(
          "stdin: nothing is piped in. Pipe an image, a video or a list of paths.");
    }
    LY_ASSIGN_OR_RETURN(std::unique_ptr<Pipe> pipe, Pipe::Open(item));
    if (StartsAsList(pipe->Peek(1024))) {
      const std::string_view list = pipe->Peek(kMaxListBytes + 1);
      if (list.empty()) return absl::NotFoundError(name + ": it is empty.");
      if (std::ssize(list) > kMaxListBytes)
        return absl::ResourceExhaustedError(name + ": the list is over 1 GiB.");
      return About(name, AddList(list, ""));
    }
    if (item == "-" && fs::is_regular_file(StatusOf("/dev/stdin"))) {
      sources_.items.push_back({Kind::kUnknown, "/dev/stdin", name});  // Where a video can seek.
    } else {
      sources_.items.push_back({Kind::kPipe, name, fs::path(name).stem()});
      sources_.pipe = std::move(pipe);
    }
    return absl::OkStatus();
  }

  // Makes the root shallow enough to hold `folder`.
  void Enclose(const fs::path& folder) {
    fs::path& root = sources_.root;
    if (root.empty()) root = folder;
    while (std::ranges::mismatch(root, folder).in1 != root.end()) root = root.parent_path();
  }

  // Outputs mirror the folders below the root. Stems that still clash are numbered.
  void GiveStems() {
    std::set<std::string> folders;
    for (Source& source : sources_.items) {
      if (!source.stem.empty()) continue;
      const fs::path path = Absolute(source.location).lexically_relative(sources_.root);
      source.stem = (path.parent_path() / ShortEnoughForAName(path.stem().string())).string();
      folders.insert(path.parent_path());
    }
    std::set<std::string_view> taken;
    std::vector<Source*> clashing;
    for (Source& source : sources_.items) {
      // The labels and crops of a video go into a folder of its stem.
      const bool like_a_folder = source.kind != Kind::kImage && folders.contains(source.stem);
      if (like_a_folder || !taken.insert(source.stem).second) clashing.push_back(&source);
    }
    std::map<std::string, int> copies;
    for (Source* source : clashing) {
      const std::string stem = source->stem;
      do {
        source->stem = absl::StrCat(stem, "_", 2 + copies[stem]++);
      } while (folders.contains(source->stem) || !taken.insert(source->stem).second);
    }
  }

  const Order order_;
  Sources sources_;
  const fs::path working_folder_ = fs::current_path();
  std::vector<std::string> run_folders_;
  LeftOut videos_, other_formats_, earlier_runs_;
};

}  // namespace

bool Source::is_file() const {
  return (kind == Kind::kImage || kind == Kind::kVideo || kind == Kind::kUnknown) &&
         Url(location).scheme.empty();
}

bool Source::may_be_live() const {
  const Url url(location);
  const std::string extension = ExtensionOf(url.path);
  return live() || (!url.scheme.empty() &&
                    (kind == Kind::kUnknown || extension == ".ts" || extension == ".flv"));
}

std::string DisplayName(std::string_view location) {
  const Url url(location);
  if (url.scheme.empty()) return std::string(location);
  return absl::StrCat(url.scheme, "://", url.credentials.substr(0, url.credentials.find(':')),
                      url.credentials.empty() ? "" : ":***@", url.host, WithoutSecrets(url.path),
                      IsStream(url) ? "" : WithoutSecrets(url.query));
}

absl::StatusOr<Sources> FindSources(std::span<const std::string> items, Order order,
                                    const fs::path& run_folder) {
  if (items.empty()) return absl::NotFoundError("The list of sources is empty.");
  Finder finder(order, run_folder);
  for (const std::string& item : items)
    LY_RETURN_IF_ERROR(finder.AddTyped(item, items.size() == 1));
  return std::move(finder).Finish(items[0]);
}

Sources SampleSource() { return {{{Kind::kSample, "sample.jpg", "sample"}}}; }

void KeepShard(int shard, int count, Sources& sources) {
  std::vector<Source> kept;
  for (int64_t i = 0; Source& source : sources.items) {
    if (i++ % count == shard % count) {
      kept.push_back(std::move(source));
    } else if (source.is_file()) {
      sources.other_inputs.emplace_back(source.location);
    }
  }
  sources.items = std::move(kept);
}

}  // namespace libreyolo
