// Who may use the server.
#ifndef LIBREYOLO_SERVE_ACCESS_H_
#define LIBREYOLO_SERVE_ACCESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/serve/http.h"

namespace libreyolo::serve {

// Whether only this machine can reach the address.
bool IsLoopback(const std::string& host);

struct Access {
  // A web page can make a browser send requests here: openly, which shows in Origin, or by pointing
  // its own domain at this address, which shows in Host. This refuses both.
  absl::Status CheckSite(const Request& request) const;
  // Takes `Authorization: Bearer`, or else `other`, which is a token from elsewhere in the request.
  absl::Status CheckToken(const Request& request, std::string_view other = {}) const;

  std::string token;  // Empty lets anyone in.
  // The names that clients may use beside localhost and numeric addresses. "*" allows any.
  std::vector<std::string> allowed_hosts;
};

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_ACCESS_H_
