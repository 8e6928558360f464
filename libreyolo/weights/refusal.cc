#include "libreyolo/weights/refusal.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

// The Hub counts requests over five minutes.
constexpr std::chrono::seconds kLongestWait{310};

std::chrono::seconds RequestedWait(const HttpResponse& answer) {
  const std::string_view retry_after = answer.header("retry-after");
  int seconds = 0;
  absl::Time date;
  if (RE2::PartialMatch(answer.header("ratelimit"), R"(\br=0;\s*t=(\d+))", &seconds) ||
      absl::SimpleAtoi(retry_after, &seconds)) {
    return std::chrono::seconds(int64_t{seconds} + 1);
  }
  if (absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", retry_after, &date, nullptr)) {
    return std::chrono::seconds(absl::ToInt64Seconds(date - absl::Now()) + 1);
  }
  return {};
}

std::string_view LikelyCause(const HttpResponse& answer) {
  const std::string_view code = answer.header("x-error-code");
  if (code == "GatedRepo") return "The repository is gated: accept its terms, and set HF_TOKEN.";
  if (code == "RevisionNotFound") return "The repository has no such revision. Check the name.";
  if (code == "EntryNotFound") return "The repository has no such file. Check the name.";
  switch (answer.status) {
    case 401:
      return "The repository does not exist, is private or is gated, or the token is bad. Check "
             "the name and HF_TOKEN.";
    case 403:
      return "Access is forbidden. Check the rights of HF_TOKEN, and any proxy or mirror.";
    case 404:
    case 410:
      return "There is no such file. Check the name.";
    case 407:
      return "The proxy wants a password. Put it in https_proxy.";
    case 429:
      return "There were too many requests. Try again later, or set HF_TOKEN.";
    default:
      return answer.status >= 500 ? "The server is in trouble. Try again later."
                                  : "Check the address.";
  }
}

}  // namespace

Refusal ExplainRefusal(const HttpResponses& responses) {
  const HttpResponse& answer = responses.back();
  const int status = answer.status;
  // Asking the Hub again gives a newly signed address.
  const bool signature_expired = status == 403 && !SameOrigin(answer.url, responses[0].url);
  const bool busy =
      std::ranges::count(std::initializer_list<int>{408, 429, 500, 502, 503, 504}, status) > 0;
  const std::chrono::seconds wait = RequestedWait(answer);
  const std::string_view detail = answer.header("x-error-message").substr(0, 300);
  return {absl::StrCat("the server answered with HTTP status ", status,
                       detail.empty() ? "" : absl::StrCat(" (", detail, ")"), ". ",
                       LikelyCause(answer)),
          (signature_expired || busy) && wait <= kLongestWait, wait};
}

}  // namespace libreyolo
