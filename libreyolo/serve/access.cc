#include "libreyolo/serve/access.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/serve/refusal.h"

namespace libreyolo::serve {
namespace {

// Without the port, and without the brackets of an IPv6 address.
std::string NameIn(std::string_view authority) {
  const bool bracketed = authority.starts_with('[');
  if (bracketed) authority.remove_prefix(1);
  return absl::AsciiStrToLower(authority.substr(0, authority.find(bracketed ? ']' : ':')));
}

bool IsNumericAddress(const std::string& host) {
  in6_addr address;
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

// In a time that does not tell how much of it was right.
bool IsToken(std::string_view given, std::string_view token) {
  if (given.size() != token.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < token.size(); ++i) difference |= given[i] ^ token[i];
  return difference == 0;
}

}  // namespace

bool IsLoopback(const std::string& host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && IsNumericAddress(host));
}

absl::Status Access::CheckSite(const Request& request) const {
  const auto is_listed = [&](const std::string& name) {
    return std::ranges::any_of(allowed_hosts,
                               [&](const std::string& host) { return NameIn(host) == name; });
  };
  const std::string host = request.Header("Host"), name = NameIn(host);
  if (!host.empty() && name != "localhost" && !IsNumericAddress(name) && !is_listed(name) &&
      !is_listed("*")) {
    return Fail(kForbidden, absl::StrCat("This server does not answer to the name '", name, "'."),
                "Use its address, or start it with that name in allowed_hosts.");
  }
  const std::string origin = request.Header("Origin");
  const Url page(origin);
  if (origin.empty() || (!page.scheme.empty() &&
                         (absl::EqualsIgnoreCase(page.host, host) || is_listed(NameIn(page.host)))))
    return absl::OkStatus();
  return Fail(kForbidden, "A web page of another site may not use this server.",
              "Serve the page from the same host, or start the server with the page's host in "
              "allowed_hosts.");
}

absl::Status Access::CheckToken(const Request& request, std::string_view other) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string header = request.Header("Authorization");
  const std::string_view given =
      absl::StartsWithIgnoreCase(header, kScheme)
          ? absl::StripAsciiWhitespace(std::string_view(header).substr(kScheme.size()))
          : other;
  if (token.empty() || IsToken(given, token)) return absl::OkStatus();
  return Fail(kUnauthorized, given.empty() ? "This server needs its token." : "The token is wrong.",
              "Send the header 'Authorization: Bearer TOKEN'.");
}

}  // namespace libreyolo::serve
