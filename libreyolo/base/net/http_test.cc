#include "libreyolo/base/net/http.h"

#include <cstdlib>

#include "libreyolo/base/net/test_server.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using Reply = TestServer::Reply;
using Request = TestServer::Request;

TEST(Http, ComparesOriginsExactly) {
  const std::string hub = "https://huggingface.co";
  EXPECT_TRUE(SameOrigin("https://HuggingFace.co:443/a?b", hub));
  for (const char* other :
       {"http://huggingface.co", "https://huggingface.co:8443", "https://myhuggingface.co",
        "https://cdn.huggingface.co", "https://huggingface.co.example",
        "https://huggingface.co@example.invalid", "https://example.invalid/huggingface.co", ""}) {
    EXPECT_FALSE(SameOrigin(other, hub)) << other;
  }
}

TEST(Http, EscapesPaths) { EXPECT_EQ(EscapeUrlPath("a b/é?#%.pt"), "a%20b/%C3%A9%3F%23%25.pt"); }

TEST(Http, KeepsTheTokenToItsOriginAtEveryRedirect) {
  const TestServer second([](const Request&) { return Reply{.body = "content"}; });
  const TestServer first([&](const Request& request) {
    if (request.target == "/a%20b") return Reply{307, "moved", {{"Location", "next"}}};
    return Reply{308, "", {{"Location", second.Url("/file")}}};
  });
  ASSERT_OK_AND_ASSIGN(const std::string body,
                       Fetch({.url = first.Url("/a b"), .bearer = {first.Url(), "secret"}}, 100));
  EXPECT_EQ(body, "content");
  ASSERT_EQ(first.requests().size(), 2);
  EXPECT_EQ(first.requests()[1].headers.at("Authorization"), "Bearer secret");
  EXPECT_FALSE(second.requests().at(0).headers.contains("Authorization"));
}

TEST(Http, NamesEachFailure) {
  const struct {
    Reply reply;
    const char* want;
  } kCases[] = {
      {{404}, "status 404"},
      {{302, "", {{"Location", "/"}}}, "loop"},
      {{302, "", {{"Location", "file:///absent"}}}, "not an HTTP or HTTPS address"},
      {{.body = "0123456789", .cut_after = 4}, "connection was cut"},
      {{.body = std::string(101, 'x'), .chunked = true}, "too large"},
  };
  for (const auto& each : kCases) {
    const TestServer server([&](const Request&) { return each.reply; });
    EXPECT_THAT(Fetch({server.Url("/")}, 100), FailsWith(each.want));
  }
}

TEST(Http, GoesThroughTheProxyOfTheEnvironment) {
  const TestServer origin([](const Request&) { return Reply{.body = "direct"}; });
  const TestServer proxy([](const Request&) { return Reply{.body = "proxied"}; });
  setenv("http_proxy", proxy.Url().c_str(), 1);
  const absl::StatusOr<std::string> body = Fetch({origin.Url("/file")}, 100);
  unsetenv("http_proxy");
  EXPECT_EQ(body.value_or(""), "proxied");
}

}  // namespace
}  // namespace libreyolo
