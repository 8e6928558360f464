#include "libreyolo/base/net/http.h"

// A host program may have loaded an older libcurl, which then serves us too. So this file keeps to
// what version 7.62 has.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "libreyolo/base/io/shared_library.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/version.h"

namespace libreyolo {
namespace {

constexpr size_t kMaxRedirects = 10;
constexpr long kConnectSeconds = 10;

// Linking libcurl and all that it needs would add a fifth to the time of one whole prediction.
struct Libcurl {
  SharedLibrary library{"libcurl.so.4"};
  LY_LIBRARY_FUNCTION(library, curl_easy_cleanup);
  LY_LIBRARY_FUNCTION(library, curl_easy_getinfo);
  LY_LIBRARY_FUNCTION(library, curl_easy_init);
  LY_LIBRARY_FUNCTION(library, curl_easy_perform);
  LY_LIBRARY_FUNCTION(library, curl_easy_setopt);
  LY_LIBRARY_FUNCTION(library, curl_easy_strerror);
  LY_LIBRARY_FUNCTION(library, curl_free);
  LY_LIBRARY_FUNCTION(library, curl_slist_append);
  LY_LIBRARY_FUNCTION(library, curl_slist_free_all);
  LY_LIBRARY_FUNCTION(library, curl_url);
  LY_LIBRARY_FUNCTION(library, curl_url_cleanup);
  LY_LIBRARY_FUNCTION(library, curl_url_get);
  LY_LIBRARY_FUNCTION(library, curl_url_set);
};

const Libcurl& Curl() {
  static const auto* const functions = new Libcurl;
  return *functions;
}

std::string TakeCurlString(char* text) {
  const absl::Cleanup owner = [text] { Curl().curl_free(text); };
  return text ? text : "";
}

// Empty if `url` is not a URL.
std::string Origin(const std::string& url) {
  if (!Curl().library.status().ok()) return "";
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(Curl().curl_url(),
                                                                   Curl().curl_url_cleanup);
  if (Curl().curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  std::string origin;
  for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    char* text = nullptr;
    Curl().curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT);
    absl::StrAppend(&origin, TakeCurlString(text), " ");
  }
  return absl::AsciiStrToLower(origin);
}

// libcurl leaves these variables to its callers.
void UseCertificateVariables(CURL* curl) {
  if (const std::string file = CertificateFile(reinterpret_cast<void*>(Curl().curl_easy_init));
      !file.empty()) {
    Curl().curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  }
  const char* folder = std::getenv("SSL_CERT_DIR");
  if (folder && *folder) Curl().curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
}

absl::Status TransferError(CURLcode code, std::string_view detail) {
  if (detail.empty()) detail = Curl().curl_easy_strerror(code);
  switch (code) {
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return absl::InvalidArgumentError(absl::StrCat("not an HTTP or HTTPS address: ", detail));
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot verify the server: ", detail, ". Set SSL_CERT_FILE to your certificate bundle"));
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
      return absl::UnavailableError(absl::StrCat("the connection was cut: ", detail));
    default:
      return absl::UnavailableError(detail);
  }
}

// One request, with no redirect followed: libcurl cannot choose our headers by origin.
class Exchange {
 public:
  Exchange(HttpResponses& responses,
           absl::FunctionRef<absl::Status(const HttpResponses&)> on_answer,
           absl::FunctionRef<absl::Status(std::string_view)> on_data)
      : responses_(responses), on_answer_(on_answer), on_data_(on_data) {}

  // Returns where a redirect leads, or nothing once the answer has been delivered.
  absl::StatusOr<std::optional<std::string>> Run(const HttpRequest& request, const std::string& url,
                                                 const std::vector<std::string>& headers) {
    CURL* const curl = curl_.get();
    curl_slist* header_list = nullptr;
    for (const std::string& line : headers)
      header_list = Curl().curl_slist_append(header_list, line.c_str());
    const absl::Cleanup list_owner = [header_list] { Curl().curl_slist_free_all(header_list); };
    char detail[CURL_ERROR_SIZE] = "";
    Curl().curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    Curl().curl_easy_setopt(curl, CURLOPT_HTTPHEADER, header_list);
    Curl().curl_easy_setopt(curl, CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
    Curl().curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    Curl().curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    Curl().curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    Curl().curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, long{request.silence_seconds});
    if (request.negotiates_password)
      Curl().curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BASIC | CURLAUTH_DIGEST);
    if (request.stopped) {
      Curl().curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
      Curl().curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Exchange::AskStopped);
      Curl().curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &request);
    }
    Curl().curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
    Curl().curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    Curl().curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Exchange::Receive);
    Curl().curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    Curl().curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Exchange::ReceiveHeader);
    Curl().curl_easy_setopt(curl, CURLOPT_HEADERDATA, this);
    UseCertificateVariables(curl);

    responses_.push_back({url});
    const CURLcode code = Curl().curl_easy_perform(curl);
    LY_RETURN_IF_ERROR(status_);
    if (code != CURLE_OK) return TransferError(code, detail);
    LY_RETURN_IF_ERROR(TakeHeaders());
    if (!IsRedirect()) return std::nullopt;
    const char* next = nullptr;
    Curl().curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
    return next ? next : "";
  }

 private:
  static int AskStopped(void* request, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<const HttpRequest*>(request)->stopped() ? 1 : 0;
  }

  static size_t Receive(char* data, size_t, size_t size, void* exchange) {
    auto& self = *static_cast<Exchange*>(exchange);
    self.status_ = self.TakeHeaders();
    if (self.status_.ok() && !self.IsRedirect()) self.status_ = self.on_data_({data, size});
    return self.status_.ok() ? size : CURL_WRITEFUNC_ERROR;
  }

  static size_t ReceiveHeader(char* data, size_t, size_t size, void* exchange) {
    auto& headers = static_cast<Exchange*>(exchange)->responses_.back().headers;
    const std::string_view line(data, size);
    if (line.starts_with("HTTP/")) {
      headers.clear();  // What came before was a proxy's answer, or an interim one.
    } else if (const size_t colon = line.find(':'); colon != line.npos) {
      headers[absl::AsciiStrToLower(line.substr(0, colon))] =
          absl::StripAsciiWhitespace(line.substr(colon + 1));
    }
    return size;
  }

  bool IsRedirect() const {
    return responses_.back().status / 100 == 3 && !responses_.back().header("location").empty();
  }

  absl::Status TakeHeaders() {
    HttpResponse& response = responses_.back();
    if (response.status != 0) return absl::OkStatus();
    long status = 0;
    Curl().curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
    return IsRedirect() ? absl::OkStatus() : on_answer_(responses_);
  }

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{Curl().curl_easy_init(),
                                                                  Curl().curl_easy_cleanup};
  HttpResponses& responses_;
  const absl::FunctionRef<absl::Status(const HttpResponses&)> on_answer_;
  const absl::FunctionRef<absl::Status(std::string_view)> on_data_;
  absl::Status status_;
};

}  // namespace

bool IsHttpUrl(std::string_view text) {
  return absl::StartsWithIgnoreCase(text, "http://") ||
         absl::StartsWithIgnoreCase(text, "https://");
}

std::string CertificateFile(const void* library_function) {
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    const char* file = std::getenv(name);
    if (file && *file) return file;
  }
  Dl_info library;
  if (!dladdr(library_function, &library)) return "";
  const std::filesystem::path beside =
      std::filesystem::path(library.dli_fname).replace_filename("cacert.pem");
  std::error_code absent;
  return exists(beside, absent) ? beside : "";
}

std::string ProxyFor(std::string_view scheme, std::string_view host) {
  const auto first_of = [](std::initializer_list<const char*> names) -> std::string {
    for (const char* name : names) {
      const char* value = std::getenv(name);
      if (value && *value) return value;
    }
    return "";
  };
  const std::string name = absl::AsciiStrToLower(host);
  const std::string exempt = absl::AsciiStrToLower(first_of({"no_proxy", "NO_PROXY"}));
  for (std::string_view entry : absl::StrSplit(exempt, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    absl::ConsumePrefix(&entry, ".");
    if (entry == "*" || name == entry || name.ends_with(absl::StrCat(".", entry))) return "";
  }
  const std::string proxy = scheme == "https"
                                ? first_of({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})
                                : first_of({"http_proxy", "all_proxy", "ALL_PROXY"});
  return proxy.empty() || absl::StrContains(proxy, "://") ? proxy : "http://" + proxy;
}

bool SameOrigin(const std::string& a, const std::string& b) {
  const std::string origin = Origin(a);
  return !origin.empty() && origin == Origin(b);
}

std::string EscapeUrlPath(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const bool is_plain = absl::ascii_isalnum(c) || absl::StrContains("/-._~", c);
    escaped += is_plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return escaped;
}

std::string_view HttpResponse::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

absl::Status HttpGet(const HttpRequest& request,
                     absl::FunctionRef<absl::Status(const HttpResponses&)> on_answer,
                     absl::FunctionRef<absl::Status(std::string_view)> on_data) {
  LY_RETURN_IF_ERROR(Curl().library.status());
  HttpResponses responses;
  // A browser's address bar shows spaces, and users paste them.
  std::optional<std::string> url = absl::StrReplaceAll(request.url, {{" ", "%20"}});
  while (url) {
    if (responses.size() > kMaxRedirects) {
      return absl::FailedPreconditionError(
          absl::StrCat("the server redirects in a loop, or more than ", kMaxRedirects, " times"));
    }
    std::vector<std::string> headers = request.headers;
    headers.push_back(absl::StrCat("User-Agent: libreyolo/", kVersion));
    headers.push_back("Accept-Encoding: identity");  // Servers ignore Range when they compress.
    if (!request.bearer.token.empty() && SameOrigin(*url, request.bearer.origin)) {
      headers.push_back("Authorization: Bearer " + request.bearer.token);
    }
    LY_ASSIGN_OR_RETURN(url, Exchange(responses, on_answer, on_data).Run(request, *url, headers));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Fetch(const HttpRequest& request, int64_t max_bytes,
                                  const std::function<void(const HttpResponses&)>& on_refusal) {
  const auto check = [&](const HttpResponses& responses) {
    const int status = responses.back().status;
    if (status == 200) return absl::OkStatus();
    if (on_refusal) on_refusal(responses);
    const std::string message = absl::StrCat("the server answered with HTTP status ", status);
    return status == 404 || status == 410 ? absl::NotFoundError(message)
                                          : absl::UnavailableError(message);
  };
  std::string body;
  const auto keep = [&](std::string_view piece) {
    body += piece;
    if (std::ssize(body) <= max_bytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the answer is too large; the limit is ", max_bytes, " bytes"));
  };
  LY_RETURN_IF_ERROR(About(request.url, HttpGet(request, check, keep)));
  return body;
}

}  // namespace libreyolo
