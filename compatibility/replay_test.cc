// Holds the command to what each release promised: its keys, its JSON and its stored files.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "tools/parity/task_cases.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Reply {
  int exit_code;
  Json json;
};

// In the form that record_release.py writes: "/results/*/path string".
void AddFields(const Json& value, const std::string& path, std::set<std::string>& fields) {
  if (value.is_primitive()) {
    fields.insert(path + " " + value.type_name());
    return;
  }
  for (const auto& [key, item] : value.items())
    AddFields(item, path + "/" + (value.is_array() ? "*" : key), fields);
}

bool IsSameObject(const Json& want, const Json& got, double tolerance) {
  const char* place = want.contains("bbox_xyxy") ? "bbox_xyxy" : "point_xy";
  const auto near = [&](double a, double b) { return std::abs(a - b) <= 100 * tolerance; };
  return got["class"] == want["class"] &&
         std::abs(got["confidence"].get<double>() - want["confidence"].get<double>()) <=
             tolerance &&
         std::equal(want[place].begin(), want[place].end(), got[place].begin(), got[place].end(),
                    near);
}

std::vector<std::string> BrokenPromises(const Json& promise, const Reply& reply) {
  if (reply.exit_code != promise["exit_code"]) return {"another exit code: " + reply.json.dump()};
  std::vector<std::string> broken;
  std::set<std::string> fields;
  AddFields(reply.json, "", fields);
  for (const std::string field : promise["fields"]) {
    if (!fields.contains(field)) broken.push_back("lost field " + field);
  }
  if (!broken.empty()) return broken;
  for (const Json& want : promise.value("objects", Json::array())) {
    const auto same = [&](const Json& got) {
      return IsSameObject(want, got, promise["tolerance"]);
    };
    const Json& found = reply.json["results"][0]["detections"];
    if (std::none_of(found.begin(), found.end(), same))
      broken.push_back("lost object " + want.dump());
  }
  return broken;
}

class Release : public ::testing::TestWithParam<std::string> {
 protected:
  Release() {
    EXPECT_EQ(
        RunProcess({"tar", "xf", record_ / "stored.tar.xz", "--no-same-owner"}, folder_).exit_code,
        0);
  }
  ~Release() override { fs::remove_all(folder_); }

  Reply Run(const std::string& call) const {
    std::vector<std::string> words = absl::StrSplit(call + " --json", ' ');
    words.insert(words.begin(), fs::absolute("tools/libreyolo"));
    const ProcessResult result = RunProcess(words, folder_);
    return {result.exit_code, Json::parse(result.out.substr(0, result.out.find('\n')))};
  }

  // The key at the end is always refused, so the command never runs.
  bool Accepts(const std::string& command, const std::string& key) const {
    const Json error = Run(command + " " + key + "=1 not_a_key=1").json;
    return error["error"] != "config_unknown_key" ||
           error["message"].get<std::string>().find("not_a_key") != std::string::npos;
  }

  void WriteSeededModel(const std::string& name) const {
    const std::vector<parity::TaskCase> cases = parity::TaskCases();
    const auto one = std::ranges::find(cases, name, &parity::TaskCase::name);
    ASSERT_NE(one, cases.end()) << name;
    ASSERT_OK(WriteCheckpoint(folder_ / "model.pt", SeededCheckpoint(one->model)));
    ASSERT_OK(WriteImage(folder_ / "image.png", ImageFor(*one)));
  }

  const fs::path record_ = fs::absolute("compatibility") / GetParam();
  const fs::path folder_ = NewTempDir();
  const Json promises_ = Json::parse(ReadFile(record_ / "promises.json", 1 << 22).value());
};

TEST_P(Release, ItsKeysAreAccepted) {
  for (const auto& [command, keys] : promises_["keys"].items()) {
    for (const std::string key : keys) EXPECT_TRUE(Accepts(command, key)) << command << " " << key;
  }
}

TEST_P(Release, ItsCallsAndStoredFilesGiveTheSameReplies) {
  for (const Json& promise : promises_["calls"]) {
    if (promise.contains("seeded_model")) WriteSeededModel(promise["seeded_model"]);
    EXPECT_THAT(BrokenPromises(promise, Run(promise["call"])), IsEmpty())
        << promise["call"] << promise.value("seeded_model", "");
  }
}

TEST_P(Release, ItsCallersAndRecordsAreUnedited) {
  const ProcessResult sums = RunProcess({"sha256sum", "--check", "SHA256SUMS"}, record_);
  EXPECT_EQ(sums.exit_code, 0) << sums.out;
}

TEST_P(Release, ItsCppAndCCallersRun) {
  for (const char* caller : {"cpp_caller", "c_caller"}) {
    const ProcessResult result = RunProcess({record_ / caller}, folder_);
    EXPECT_EQ(result.exit_code, 0) << caller << ": " << result.err;
  }
}

TEST_P(Release, EachKindOfBreakIsNoticed) {
  EXPECT_FALSE(Accepts("predict", "a_key_that_was_removed"));
  const Json& promise = promises_["calls"][0];
  const Reply good = Run(promise["call"]);
  const auto broken_by = [&](const auto& change) {
    Reply reply = good;
    for (Json& detection : reply.json["results"][0]["detections"]) change(detection);
    return BrokenPromises(promise, reply);
  };
  EXPECT_THAT(broken_by([](Json& one) { one.erase("class_id"); }),
              Contains(HasSubstr("lost field")));
  EXPECT_THAT(broken_by([](Json& one) { one["class_id"] = "0"; }),
              Contains(HasSubstr("lost field")));
  EXPECT_THAT(
      broken_by([](Json& one) { one["bbox_xyxy"][2] = one["bbox_xyxy"][2].get<double>() + 1; }),
      Contains(HasSubstr("lost object")));
  fs::resize_file(folder_ / "float.pt", 1000);
  EXPECT_THAT(BrokenPromises(promise, Run(promise["call"])), Contains(HasSubstr("exit code")));
}

INSTANTIATE_TEST_SUITE_P(, Release, ::testing::Values("0.1.0"),
                         [](const auto& test) { return std::to_string(test.index); });

}  // namespace
}  // namespace libreyolo
