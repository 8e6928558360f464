#include "libreyolo/testing/testing.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/log/absl_check.h"
#include "libreyolo/base/files.h"

namespace libreyolo {
namespace {

std::filesystem::path PathFromEnvironment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

std::filesystem::path NewTempDir() {
  const std::filesystem::path bazels = PathFromEnvironment("TEST_TMPDIR");
  std::string pattern =
      (bazels.empty() ? std::filesystem::temp_directory_path() : bazels) / "XXXXXX";
  ABSL_CHECK(mkdtemp(pattern.data()));
  return std::filesystem::canonical(pattern);
}

std::filesystem::path SharedDir() { return PathFromEnvironment("LIBREYOLO_SHARED"); }

std::filesystem::path OraclePython() { return PathFromEnvironment("LIBREYOLO_ORACLE"); }

ProcessResult RunProcess(const std::vector<std::string>& arguments,
                         const std::filesystem::path& folder, std::string_view input) {
  const std::filesystem::path streams = NewTempDir();
  ABSL_CHECK_OK(WriteFile(streams / "in", input));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, (streams / "in").c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, (streams / "out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, 2, (streams / "err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  pid_t child = 0;
  ABSL_CHECK_EQ(posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ), 0)
      << argv[0];
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  ABSL_CHECK_EQ(waitpid(child, &status, 0), child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          ReadFile(streams / "out", 1 << 30).value(), ReadFile(streams / "err", 1 << 30).value()};
}

CapturedWarnings::CapturedWarnings()
    : previous_(
          SetWarningHandler([this](std::string_view text) { messages_.emplace_back(text); })) {}

CapturedWarnings::~CapturedWarnings() { SetWarningHandler(previous_); }

}  // namespace libreyolo
