#include "libreyolo/weights/hub.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/warning.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"

namespace libreyolo {
namespace {

constexpr char kHub[] = "https://huggingface.co";

std::string Variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

bool IsOn(const char* name) {
  return RE2::FullMatch(Variable(name), R"((?i)\s*(1|on|yes|true)\s*)");
}

std::string Endpoint() {
  return std::string(absl::StripSuffix(Variable("HF_ENDPOINT", kHub), "/"));
}

std::string Token() {
  std::string token = Variable("HF_TOKEN", Variable("HUGGING_FACE_HUB_TOKEN"));
  if (token.empty() && !IsOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
    const std::string cache = Variable("XDG_CACHE_HOME", Variable("HOME") + "/.cache");
    const std::string home = Variable("HF_HOME", cache + "/huggingface");
    token = ReadFile(Variable("HF_TOKEN_PATH", home + "/token"), 1 << 16).value_or("");
  }
  token = std::string(absl::StripAsciiWhitespace(absl::StripPrefix(token, "\xEF\xBB\xBF")));
  if (std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  Warn(
      "Ignoring the Hugging Face token, which is not one word of ASCII. Check HF_TOKEN or the "
      "token file.");
  return "";
}

bool StaysInFolder(std::string_view file) {
  return !RE2::PartialMatch(file, R"((^|/)\.{0,2}(/|$)|[\x00-\x1f\\])");
}

}  // namespace

DownloadOptions DownloadOptionsFromEnvironment() {
  return {.bearer = {kHub, Token()},
          .offline = IsOn("HF_HUB_OFFLINE") || IsOn("TRANSFORMERS_OFFLINE")};
}

std::string HubFile::Url() const {
  return absl::StrCat(Endpoint(), "/", repository, "/resolve/", revision, "/", EscapeUrlPath(file));
}

absl::StatusOr<HubFile> ParseHubReference(std::string_view text) {
  HubFile parts;
  if (!RE2::FullMatch(text, R"(hf://(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.%-]*))?(?:/(.*))?)",
                      &parts.repository, &parts.revision, &parts.file) ||
      !(parts.file.empty() || StaysInFolder(parts.file))) {
    return absl::InvalidArgumentError(absl::StrCat(
        text, " is not a reference to the Hub. Write hf://owner/repo[@revision][/file]."));
  }
  if (parts.revision.empty()) parts.revision = "main";
  return parts;
}

absl::StatusOr<std::vector<std::string>> ListRepository(const HubFile& where,
                                                        const DownloadOptions& options) {
  const auto failure = [&](std::string_view cause) {
    return absl::UnavailableError(absl::StrCat("cannot list the files of ", where.repository, ": ",
                                               cause, ". Check the name, or add the file: hf://",
                                               where.repository, "/FILE."));
  };
  if (options.offline) return failure("offline mode is on");
  const absl::StatusOr<std::string> text = FetchPatiently(
      absl::StrCat(Endpoint(), "/api/models/", where.repository, "/revision/", where.revision),
      32 << 20, options);
  if (!text.ok()) return failure(text.status().message());
  nlohmann::json facts = nlohmann::json::parse(*text, nullptr, /*allow_exceptions=*/false);
  if (!facts.is_object() || !facts["siblings"].is_array()) return failure("the answer is no list");
  std::vector<std::string> files;
  for (nlohmann::json& sibling : facts["siblings"]) {
    const auto* name =
        sibling.is_object() ? sibling["rfilename"].get_ptr<const std::string*>() : nullptr;
    if (name && StaysInFolder(*name)) files.push_back(*name);
  }
  return files;
}

}  // namespace libreyolo
