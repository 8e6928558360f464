#include "libreyolo/weights/download.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/net/test_server.h"
#include "libreyolo/checkpoint/fuzz/samples.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Reply = TestServer::Reply;
using Request = TestServer::Request;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// The second example of the SHA-2 standard, and `git hash-object` of the same text.
const std::string kContent = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
const std::string kSha256 = "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1";
const std::string kGitHash = "199f24ed041a6af4d09fa175444712eb1849af8d";
const std::string kTag = "\"v1\"";

// Answers as the HTTP standard asks.
Reply Serve(const Request& request, const std::string& content = kContent,
            const std::string& tag = kTag) {
  Reply reply = {.body = content, .headers = {{"ETag", tag}}};
  if (!request.headers.contains("Range") || request.headers.at("If-Range") != tag) return reply;
  const size_t start = std::stoi(request.headers.at("Range").substr(6)), size = content.size();
  reply.status = start < size ? 206 : 416;
  reply.body = start < size ? content.substr(start) : "out of range";
  reply.headers["Content-Range"] = start < size
                                       ? absl::StrCat("bytes ", start, "-", size - 1, "/", size)
                                       : absl::StrCat("bytes */", size);
  return reply;
}

Reply Cut(Reply reply, size_t bytes) {
  reply.cut_after = bytes;
  return reply;
}

class DownloadTest : public ::testing::Test {
 protected:
  absl::Status Get(const RemoteFile& remote, const BearerToken& bearer = {}) {
    const auto note = [this](std::chrono::seconds wait) {
      waits_.push_back(static_cast<int>(wait.count()));
    };
    return Download(remote, path_, {.bearer = bearer, .wait = note});
  }

  // As Python LibreYOLO leaves it.
  void LeavePart(const std::string& url, const std::string& bytes) {
    fs::remove(path_);
    ASSERT_OK(WriteFile(part_, bytes));
    ASSERT_OK(WriteFile(part_ + ".json",
                        absl::StrCat(R"({"url": ")", url, R"(", "validator": "\"v1\""})")));
  }

  void ExpectFinished(const std::string& content = kContent) {
    EXPECT_EQ(ReadFile(path_, 1000).value_or("absent"), content);
    EXPECT_FALSE(fs::exists(part_));
    EXPECT_FALSE(fs::exists(part_ + ".json"));
    fs::remove(path_);
  }

  // Gives each reply in turn, and then serves properly.
  static auto AtFirst(std::vector<Reply> replies) {
    return [replies, next = size_t{0}](const Request& request) mutable {
      return next < replies.size() ? replies[next++] : Serve(request);
    };
  }

  const fs::path path_ = NewTempDir() / "weights/model.pt";
  const std::string part_ = path_.string() + ".part";
  std::vector<int> waits_;
  CapturedWarnings warnings_;
};

TEST_F(DownloadTest, ResumesAfterACut) {
  const TestServer server([](const Request& request) { return Cut(Serve(request), 20); });
  ASSERT_OK(Get({server.Url("/file"), kSha256, "Not for sale."}));
  ExpectFinished();
  EXPECT_EQ(warnings_.messages().at(0), "Not for sale.");
  EXPECT_THAT(waits_, ElementsAre(1, 1));  // Progress starts the count of failures again.
  EXPECT_EQ(server.requests().at(2).headers.at("Range"), "bytes=40-");
  EXPECT_EQ(ReadFile(path_.string() + ".download.lock", 9).value(), std::string(1, '\0'));
}

TEST_F(DownloadTest, KeepsAndNamesThePartAfterFourAttemptsThatBringNothing) {
  std::atomic<int> requests = 0;
  const TestServer server([&](const Request& request) {
    return ++requests == 1 ? Cut(Serve(request), 40) : requests <= 4 ? Reply{503} : Serve(request);
  });
  EXPECT_THAT(Get({server.Url("/file")}),
              AllOf(FailsWith("503"), FailsWith("40 bytes so far are kept in " + part_)));
  EXPECT_THAT(waits_, ElementsAre(1, 2, 4));
  EXPECT_FALSE(fs::exists(path_));
  ASSERT_OK(Get({server.Url("/file")}));
  ExpectFinished();
}

TEST_F(DownloadTest, GoesOnAsLongAsItMakesProgress) {
  const TestServer server([](const Request& request) { return Cut(Serve(request), 10); });
  ASSERT_OK(Get({server.Url("/file")}));
  EXPECT_THAT(waits_, ElementsAre(1, 1, 1, 1, 1));
  ExpectFinished();
}

TEST_F(DownloadTest, AsksABusyServerAgainForASmallAnswer) {
  std::atomic<int> requests = 0;
  const TestServer server([&](const Request&) {
    return Reply{++requests == 1 ? 429 : requests == 2 ? 503 : 200, "list"};
  });
  EXPECT_EQ(FetchPatiently(server.Url("/api"), 99, {.wait = [](auto) {}}).value(), "list");
}

TEST_F(DownloadTest, StartsAgainUnlessTheAnswerContinuesThePart) {
  const Reply kAnswers[] = {
      {200, kContent, {{"ETag", kTag}}},
      {206, std::string(46, 'x'), {{"ETag", "\"v2\""}, {"Content-Range", "bytes 10-55/56"}}},
      {206, kContent.substr(5), {{"ETag", kTag}, {"Content-Range", "bytes 5-55/56"}}},
      {416, "", {{"ETag", "\"v2\""}, {"Content-Range", "bytes */10"}}},
  };
  for (const Reply& answer : kAnswers) {
    const TestServer server(AtFirst({answer}));
    LeavePart(server.Url("/file"), "0123456789");
    ASSERT_OK(Get({server.Url("/file")}));
    EXPECT_EQ(server.requests().at(0).headers.at("If-Range"), kTag);
    ExpectFinished();
  }
  EXPECT_THAT(waits_, IsEmpty());
}

TEST_F(DownloadTest, TakesAChangedObjectWhole) {
  const TestServer server(
      [](const Request& request) { return Serve(request, "newer and longer", "\"v2\""); });
  LeavePart(server.Url("/file"), "older");
  ASSERT_OK(Get({server.Url("/file")}));
  ExpectFinished("newer and longer");
}

TEST_F(DownloadTest, EndsWithTheRightFileWhateverThePartHolds) {
  const struct {
    std::string part;
    size_t requests;
  } kCases[] = {
      {kContent, 1}, {kContent + "more", 2}, {"X" + kContent.substr(1), 2}, {"Xbc", 2}, {"", 1}};
  for (const auto& [part, requests] : kCases) {
    const TestServer server([](const Request& request) { return Serve(request); });
    LeavePart(server.Url("/file"), part);
    ASSERT_OK(Get({server.Url("/file"), kSha256}));
    ExpectFinished();
    EXPECT_EQ(server.requests().size(), requests) << part;
  }
}

TEST_F(DownloadTest, FindsACorruptPartOfAZipWithoutAnyHash) {
  const std::string zip = samples::ZipArchive({{"a", kContent}});
  const TestServer server([&](const Request& request) { return Serve(request, zip); });
  LeavePart(server.Url("/file"), zip.substr(0, 50) + "X");
  ASSERT_OK(Get({server.Url("/file")}));
  ExpectFinished(zip);
}

TEST_F(DownloadTest, ResumesOnlyWithAValidatorOfTheSameAddress) {
  const std::string date = "Wed, 21 Oct 2015 07:28:00 GMT";
  const struct {
    TestServer::Headers headers;
    std::string if_range;
  } kCases[] = {{{}, ""},
                {{{"ETag", "W/\"v1\""}}, ""},
                {{{"ETag", "W/\"v1\""}, {"Last-Modified", date}}, date}};
  for (const auto& [headers, if_range] : kCases) {
    const TestServer server(AtFirst({{200, kContent, headers, 10}}));
    LeavePart(server.Url("/other"), "0123456789");
    ASSERT_OK(Get({server.Url("/file")}));
    ExpectFinished();
    EXPECT_FALSE(server.requests().at(0).headers.contains("Range"));
    EXPECT_EQ(server.requests().at(1).headers["If-Range"], if_range);
  }
}

TEST_F(DownloadTest, NeedsNoLength) {
  const TestServer server(
      AtFirst({{.body = kContent, .cut_after = 10, .chunked = true},
               {.body = "short", .headers = {{"X-Linked-Size", "56"}}, .chunked = true},
               {.body = kContent, .chunked = true}}));
  ASSERT_OK(Get({server.Url("/file")}));
  ExpectFinished();
  EXPECT_THAT(waits_, ElementsAre(1, 2));
}

TEST_F(DownloadTest, ChecksTheHubsHashAndKeepsTheTokenFromItsCdn) {
  std::string served = kContent, hash;
  const TestServer cdn([&](const Request& request) {
    return Serve(request, served, '"' + std::string(64, 'a') + '"');
  });
  const TestServer hub([&](const Request& request) {
    if (request.target == "/old") return Reply{307, "", {{"Location", "/mirror"}}};
    if (request.target == "/mirror")
      return Reply{308, "", {{"Location", "http://" + request.headers.at("Host") + "/new"}}};
    return Reply{302,
                 "Found",
                 {{"Location", cdn.Url("/signed")},
                  {"X-Linked-Etag", '"' + hash + '"'},
                  {"X-Linked-Size", "56"}}};
  });
  for (const std::string& linked : {kSha256, kGitHash}) {
    hash = linked;
    served = kContent;
    ASSERT_OK(Get({hub.Url("/old")}, {hub.Url(), "secret"}));
    ExpectFinished();
    served[0] = 'X';
    EXPECT_THAT(Get({hub.Url("/old")}, {hub.Url(), "secret"}), FailsWith("not " + linked));
    EXPECT_FALSE(fs::exists(path_) || fs::exists(part_));
  }
  for (const Request& request : hub.requests())
    EXPECT_EQ(request.headers.at("Authorization"), "Bearer secret");
  for (const Request& request : cdn.requests())
    EXPECT_FALSE(request.headers.contains("Authorization"));
}

TEST_F(DownloadTest, AsksTheHubAgainAfterItsCdnRefuses) {
  const TestServer cdn(AtFirst({{403}}));
  const TestServer hub(
      [&](const Request&) { return Reply{302, "", {{"Location", cdn.Url("/signed")}}}; });
  ASSERT_OK(Get({hub.Url("/file")}));
  ExpectFinished();
  EXPECT_EQ(hub.requests().size(), 2);
}

TEST_F(DownloadTest, NamesWhatAnotherAttemptCannotMend) {
  const struct {
    Reply reply;
    const char* want;
  } kCases[] = {
      {{401, "", {{"X-Error-Message", "Invalid credentials"}}},
       "401 (Invalid credentials). The repository does not exist"},
      {{403}, "403. Access is forbidden"},
      {{404, "", {{"X-Error-Code", "RevisionNotFound"}}}, "no such revision"},
      {{410}, "no such file"},
      {{429, "", {{"Retry-After", "3600"}}}, "too many requests"},
      {{302, "", {{"Location", "/file"}}}, "loop"},
      {{200, "<html>", {{"Content-Type", "text/html"}}}, "web page"},
      {{200, "other bytes"}, "its SHA-256 is"},
  };
  for (const auto& each : kCases) {
    const TestServer server([&](const Request&) { return each.reply; });
    EXPECT_THAT(Get({server.Url("/file"), kSha256}),
                AllOf(FailsWith(each.want), FailsWith(server.Url("/file"))));
    EXPECT_FALSE(fs::exists(path_) || fs::exists(part_));
  }
  EXPECT_THAT(waits_, IsEmpty());
}

TEST_F(DownloadTest, WaitsAsLongAsABusyServerAsks) {
  const TestServer server(AtFirst({{429, "", {{"RateLimit", "\"resolvers\";r=0;t=30"}}},
                                   {429, "", {{"Retry-After", "7"}}},
                                   {503}}));
  ASSERT_OK(Get({server.Url("/file")}));
  ExpectFinished();
  EXPECT_THAT(waits_, ElementsAre(31, 8, 4));
  const TestServer down([](const Request&) { return Reply{503}; });
  EXPECT_THAT(Get({down.Url("/file")}), FailsWith("503"));
  EXPECT_EQ(down.requests().size(), 4);
}

TEST_F(DownloadTest, StopsWhenTheDiskTakesNoMoreAndResumesLater) {
  const std::string content(900, 'x');
  const TestServer server([&](const Request& request) { return Serve(request, content); });
  rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight = {500, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const absl::Status status = Get({server.Url("/file")});
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(status, FailsWith("model.pt.part: cannot write it"));
  EXPECT_FALSE(fs::exists(path_));
  ASSERT_OK(Get({server.Url("/file")}));
  ExpectFinished(content);
  EXPECT_EQ(server.requests().at(1).headers.at("Range"), "bytes=500-");
}

TEST_F(DownloadTest, EightProcessesShareOneTransfer) {
  // The children start before the server's threads do, and learn its address from a file.
  const fs::path address = NewTempDir() / "address";
  std::vector<pid_t> children;
  while (children.size() < 8) {
    if (children.emplace_back(fork()) != 0) continue;
    while (!fs::exists(address)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    _exit(Get({*ReadFile(address, 99)}).ok() && ReadFile(path_, 99).value_or("") == kContent ? 0
                                                                                             : 1);
  }
  const TestServer server([](const Request& request) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    return Serve(request);
  });
  ASSERT_OK(WriteFile(address, server.Url("/file")));
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(server.requests().size(), 1);
}

}  // namespace
}  // namespace libreyolo
