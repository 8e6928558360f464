// HTTP and HTTPS GET, through libcurl. Proxies come from http_proxy, https_proxy and no_proxy, and
// certificates from REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, SSL_CERT_FILE and SSL_CERT_DIR.
#ifndef LIBREYOLO_BASE_NET_HTTP_H_
#define LIBREYOLO_BASE_NET_HTTP_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace libreyolo {

// Whether `text` starts with http:// or https://, in any case.
bool IsHttpUrl(std::string_view text);

// The certificates that the variables name, or else the cacert.pem beside the library that has this
// function, since a moved library still looks where it was installed. Empty if there are neither.
std::string CertificateFile(const void* library_function);

// The proxy that libcurl would take, for a library that does not read the variables. Empty if none.
std::string ProxyFor(std::string_view scheme, std::string_view host);

// Whether two URLs have the same scheme, host and port.
bool SameOrigin(const std::string& a, const std::string& b);

// Percent-encodes everything in a path but its slashes.
std::string EscapeUrlPath(std::string_view path);

// A token, and the only origin that may see it, whatever the redirects.
struct BearerToken {
  std::string origin;
  std::string token;  // Empty for none.
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  // Such as "Range: bytes=5-". Sent after redirects too.
  BearerToken bearer;
  // Sends the URL's password only when the server asks, by Digest if it offers that.
  bool negotiates_password = false;
  int silence_seconds = 60;  // The transfer fails after so long without data.
  std::function<bool()>
      stopped;  // If given, it is asked about once a second. True ends the transfer.
};

struct HttpResponse {
  std::string url;
  int status = 0;
  std::map<std::string, std::string, std::less<>> headers;  // Names are in lower case.

  // Empty if absent.
  std::string_view header(std::string_view name) const;
};

// The redirects in order, and then the answer.
using HttpResponses = std::vector<HttpResponse>;

// Follows up to ten redirects. Calls `on_answer` once, whatever the HTTP status, and then `on_data`
// with each piece of the body; an error from either ends the transfer and is returned. Its own
// errors, which do not name the URL, are Unavailable if trying again may help.
absl::Status HttpGet(const HttpRequest& request,
                     absl::FunctionRef<absl::Status(const HttpResponses&)> on_answer,
                     absl::FunctionRef<absl::Status(std::string_view)> on_data);

// Returns the body of a 200 answer. Errors name the URL; 404 and 410 are NotFound.
// `on_refusal` sees any other answer.
absl::StatusOr<std::string> Fetch(
    const HttpRequest& request, int64_t max_bytes,
    const std::function<void(const HttpResponses&)>& on_refusal = nullptr);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_NET_HTTP_H_
