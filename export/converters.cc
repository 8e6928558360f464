#include "export/converters.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "export/converters_script.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"

namespace libreyolo::exporting {
namespace {

namespace fs = std::filesystem;

constexpr int kMissingPackage = 3;
constexpr int64_t kMaxReplyBytes = int64_t{1} << 31;

absl::StatusOr<Json> CallConverter(const Format& format, const char* action,
                                   const fs::path& folder) {
  const char* chosen = std::getenv("LIBREYOLO_PYTHON");
  const char* python = chosen && *chosen ? chosen : "python3";
  // From a file, so that nothing in the working directory can shadow a package.
  const fs::path script = folder / "converters.py", log = folder / "log.txt";
  LY_RETURN_IF_ERROR(WriteFile(script, ConvertersScript()));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  const char* const arguments[] = {python, "-u", script.c_str(), action, folder.c_str(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, python, &files, nullptr, const_cast<char**>(arguments), environ);
  posix_spawn_file_actions_destroy(&files);
  int outcome = 0;
  while (error == 0 && waitpid(child, &outcome, 0) < 0 && errno == EINTR) {
  }
  const std::string output = error ? absl::StrCat(python, ": ", std::strerror(error))
                                   : ReadFile(log, kMaxReplyBytes).value_or("");
  const std::string_view text = absl::StripAsciiWhitespace(output),
                         last_line = text.substr(text.rfind('\n') + 1, 600);
  if (error != 0 || (WIFEXITED(outcome) && WEXITSTATUS(outcome) == kMissingPackage)) {
    return absl::FailedPreconditionError(
        absl::StrCat(format.name, " needs its vendor's Python package (", last_line,
                     "). Run: ", python, " -m pip install ", format.packages,
                     "  (or set LIBREYOLO_PYTHON to a Python that has it)"));
  }
  if (outcome != 0) {
    return absl::InternalError(absl::StrCat(
        format.name, "'s own tools could not ", action,
        " the model: ", WIFSIGNALED(outcome) ? strsignal(WTERMSIG(outcome)) : last_line));
  }
  LY_ASSIGN_OR_RETURN(const std::string reply, ReadFile(folder / "reply.json", kMaxReplyBytes));
  return Json::parse(reply);
}

class ConvertedSession : public Session {
 public:
  ConvertedSession(const Format& format, fs::path folder, std::span<const int64_t> input)
      : format_(format),
        folder_(std::move(folder)),
        image_(Tensor::Zeros(DType::kFloat32, {1, input[2], input[3], 3})) {
    inputs_ = {{image_.dtype(), image_.bytes().data(),
                Layout::RowMajor(image_.shape()).Permuted(std::array{0, 3, 1, 2})}};
  }

  absl::Status Run(ThreadPool&, std::span<double>) override {
    LY_RETURN_IF_ERROR(
        WriteFile(folder_ / "input.bin",
                  {reinterpret_cast<const char*>(image_.bytes().data()), image_.bytes().size()}));
    LY_ASSIGN_OR_RETURN(const Json reply, CallConverter(format_, "run", folder_));
    LY_ASSIGN_OR_RETURN(results_, ReadFile(folder_ / "outputs.bin", kMaxReplyBytes));
    outputs_.clear();
    auto* next = reinterpret_cast<float*>(results_.data());
    for (const Json& shape : reply["shapes"]) {
      outputs_.push_back(TensorView::Of({next, Layout::RowMajor(shape.get<Shape>())}));
      next += ElementCount(outputs_.back().layout.shape);
    }
    return absl::OkStatus();
  }

 private:
  const Format& format_;
  fs::path folder_;
  Tensor image_;
  std::string results_;
};

class Converted : public Executable {
 public:
  Converted(const Format& format, fs::path folder) : format_(format), folder_(std::move(folder)) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs, ThreadPool&) override {
    return std::make_unique<ConvertedSession>(format_, folder_, inputs[0]);
  }

 private:
  const Format& format_;
  const fs::path folder_;
};

}  // namespace

absl::StatusOr<Json> Convert(const Format& format, const Json& job, const fs::path& folder) {
  LY_RETURN_IF_ERROR(WriteFile(folder / "job.json", SidecarText(job)));
  return CallConverter(format, "convert", folder);
}

std::unique_ptr<Executable> ConvertedModel(const Format& format, const fs::path& folder) {
  return std::make_unique<Converted>(format, folder);
}

}  // namespace libreyolo::exporting
