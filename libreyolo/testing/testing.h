// What every test needs: Status assertions, scratch folders, outside data and child processes.
#ifndef LIBREYOLO_TESTING_TESTING_H_
#define LIBREYOLO_TESTING_TESTING_H_

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"

#define ASSERT_OK(expression) ASSERT_EQ(::libreyolo::StatusOf(expression), ::absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(::libreyolo::StatusOf(expression), ::absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, expression) \
  LY_ASSERT_OK_AND_ASSIGN_AS(LY_JOIN(ly_result_, __COUNTER__), target, expression)
#define LY_ASSERT_OK_AND_ASSIGN_AS(result, target, expression) \
  auto result = (expression);                                  \
  ASSERT_OK(result);                                           \
  target = *std::move(result)

#define SKIP_WITHOUT_SHARED() \
  if (::libreyolo::SharedDir().empty()) GTEST_SKIP() << "LIBREYOLO_SHARED is not set"
#define SKIP_UNLESS_SLOW() \
  if (!std::getenv("LIBREYOLO_TEST_SLOW")) GTEST_SKIP() << "LIBREYOLO_TEST_SLOW is not set"
#define SKIP_WITHOUT_ORACLE() \
  if (::libreyolo::OraclePython().empty()) GTEST_SKIP() << "LIBREYOLO_ORACLE is not set"

namespace libreyolo {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <class T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or StatusOr that failed with a message containing `text`.
MATCHER_P(FailsWith, text, "") {
  *result_listener << "whose status is " << StatusOf(arg);
  return !StatusOf(arg).ok() && StatusOf(arg).message().find(text) != std::string_view::npos;
}

// A new, empty folder.
std::filesystem::path NewTempDir();

// The folder of real weights, photos and reference scripts, or an empty path.
std::filesystem::path SharedDir();
// A Python interpreter that has Python LibreYOLO 1.6.0, or an empty path.
std::filesystem::path OraclePython();

struct ProcessResult {
  int exit_code = 0;  // 128 + N after signal N.
  std::string out, err;
};

// Runs a program, without a shell, in `folder` if one is given.
ProcessResult RunProcess(const std::vector<std::string>& arguments,
                         const std::filesystem::path& folder = {}, std::string_view input = {});

// Collects the warnings given during its lifetime.
class CapturedWarnings {
 public:
  CapturedWarnings();
  ~CapturedWarnings();

  const std::vector<std::string>& messages() const { return messages_; }

 private:
  std::vector<std::string> messages_;
  WarningHandler previous_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TESTING_TESTING_H_
