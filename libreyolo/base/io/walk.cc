#include "libreyolo/base/io/walk.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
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

}  // namespace

void Walk(const std::string& folder, absl::FunctionRef<void(const std::string&, Entry)> visit) {
  std::vector<std::pair<std::string, Entry>> entries;
  std::error_code error, broken_link;
  for (fs::directory_iterator it(folder.empty() ? "." : folder, error), end; it != end;
       it.increment(error)) {
    std::string name = it->path().filename();
    if (name.starts_with('.') || it->is_other(broken_link)) continue;
    if (!it->is_directory(broken_link)) {
      entries.emplace_back(std::move(name), Entry::kFile);
    } else if (!it->is_symlink(broken_link)) {
      entries.emplace_back(std::move(name), Entry::kFolder);
    }
  }
  if (error) visit(folder, Entry::kUnreadableFolder);
  std::ranges::sort(entries);
  const std::string prefix = folder.empty() || folder.ends_with('/') ? folder : folder + "/";
  for (const auto& [name, entry] : entries) {
    visit(prefix + name, entry);
    if (entry == Entry::kFolder) Walk(prefix + name, visit);
  }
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
