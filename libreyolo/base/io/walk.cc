#include "libreyolo/base/io/walk.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_replace.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> PlainGlob(const std::string& pattern) {
  glob_t found = {};
  glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string Escaped(const std::string& path) {
  return absl::StrReplaceAll(
      path, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"{", "\\{"}});
}

class Walker {
 public:
  Walker(const std::string& top, absl::FunctionRef<void(const std::string&, Entry)> visit)
      : visit_(visit), tops_{RealPath(top)} {}

  void Enter(const std::string& folder) {
    std::vector<std::pair<std::string, bool>> entries;  // With whether each is a link to a folder.
    std::set<std::string> folders;
    std::error_code error, broken_link;
    for (fs::directory_iterator it(folder.empty() ? "." : folder, error), end; it != end;
         it.increment(error)) {
      const std::string name = it->path().filename();
      if (name.starts_with('.') || it->is_other(broken_link)) continue;
      const bool is_folder = it->is_directory(broken_link);
      if (is_folder) folders.insert(name);
      entries.emplace_back(name, is_folder && it->is_symlink(broken_link));
    }
    if (error) visit_(folder, Entry::kUnreadableFolder);
    std::ranges::sort(entries);
    const std::string prefix = folder.empty() || folder.ends_with('/') ? folder : folder + "/";
    for (const auto& [name, is_link] : entries) {
      const std::string path = prefix + name;
      if (!folders.contains(name)) {
        visit_(path, Entry::kFile);
      } else if (is_link ? MayFollow(path) : tops_.size() == 1 || !tops_.contains(RealPath(path))) {
        visit_(path, Entry::kFolder);
        Enter(path);
      }
    }
  }

 private:
  static fs::path RealPath(const std::string& path) {
    std::error_code reported_when_read;
    return fs::canonical(path.empty() ? "." : path, reported_when_read);
  }

  bool MayFollow(const std::string& link) {
    const fs::path target = RealPath(link), holder = RealPath(fs::path(link).parent_path());
    if (std::ranges::mismatch(target, holder).in1 == target.end()) return false;
    for (fs::path above = target; above.has_relative_path(); above = above.parent_path()) {
      if (tops_.contains(above)) return false;
      if (above.filename().native().starts_with('.')) break;  // No walk from further up gets here.
    }
    tops_.insert(target);
    return true;
  }

  const absl::FunctionRef<void(const std::string&, Entry)> visit_;
  std::set<fs::path> tops_;  // The first folder and those that links led to, without links.
};

}  // namespace

void Walk(const std::string& folder, absl::FunctionRef<void(const std::string&, Entry)> visit) {
  Walker(folder, visit).Enter(folder);
}

std::vector<std::string> Glob(const std::string& pattern) {
  const size_t at = ("/" + pattern).find("/**/");
  std::vector<std::string> paths;
  if (at == pattern.npos) {
    paths = PlainGlob(pattern);
  } else {
    const auto search = [&](const std::string& folder) {
      std::ranges::move(Glob(Escaped(folder) + pattern.substr(at + 3)), std::back_inserter(paths));
    };
    for (const std::string& top :
         at == 0 ? std::vector<std::string>(1) : PlainGlob(pattern.substr(0, at))) {
      search(top);
      Walk(top, [&](const std::string& path, Entry entry) {
        if (entry == Entry::kFolder) search(path + "/");
      });
    }
  }
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

}  // namespace libreyolo
