#include "libreyolo/options/arguments.h"

#include <string>
#include <vector>

#include "libreyolo/options/errors.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

absl::StatusOr<Arguments> Parse(const Words& words, bool takes_operands = false) {
  return Arguments::Parse(words,
                          {{"source"},
                           {"save", Option::Type::kFlag},
                           {"max_det", Option::Type::kInteger, "300", "", 1},
                           {"conf", Option::Type::kNumber, "0.25", "", 0, 1}},
                          takes_operands);
}

TEST(Arguments, MixesPythonsSpellings) {
  for (const Words& words :
       std::vector<Words>{{"max_det=5", "save", "source=a=b-c"},
                          {"--max-det", "5", "--save", "--source=a=b-c"},
                          {"max-det=9", "--max_det=5", "save=TRUE", "--source", "a=b-c"},
                          {"max_det=5", "--no-save", "save=1", "source=a=b-c", "conf=None"}}) {
    ASSERT_OK_AND_ASSIGN(const Arguments arguments, Parse(words));
    EXPECT_EQ(arguments.Integer("max_det"), 5);
    EXPECT_TRUE(arguments.Flag("save"));
    EXPECT_EQ(arguments.Text("source"), "a=b-c");
    EXPECT_FALSE(arguments.Has("conf"));
    EXPECT_EQ(arguments.Number("conf"), 0.25);
  }
  EXPECT_FALSE(Parse({"save", "--no-save"})->Flag("save"));
  EXPECT_THAT(Parse({"yolox-s", "save"}, true)->operands(), ElementsAre("yolox-s"));
}

TEST(Arguments, SplitsLists) {
  EXPECT_THAT(Parse({"source=[0, 2]"})->List("source"), ElementsAre("0", "2"));
  EXPECT_THAT(Parse({"source=0,traffic light,"})->List("source"),
              ElementsAre("0", "traffic light"));
  EXPECT_THAT(Parse({R"(source=['a, b', "c", it's])"})->List("source"),
              ElementsAre("a, b", "c", "it's"));
  EXPECT_THAT(Parse({"source=[]"})->List("source"), ElementsAre());
}

TEST(Arguments, NamesEachMistake) {
  const struct {
    Words words;
    std::string code, text;
  } kCases[] = {
      {{"cnof=0.5"}, "config_unknown_key", "Did you mean 'conf'?"},
      {{"photo.jpg"}, "config_unknown_key", "Write key=value"},
      {{"conf=0,5"}, "config_type_error", "such as 0.5"},
      {{"conf=nan"}, "config_type_error", "a number"},
      {{"conf=25"}, "config_range_error", "from 0 to 1"},
      {{"max_det=1.5"}, "config_type_error", "whole number"},
      {{"max_det=99999999999"}, "config_range_error", "from 1 to 2147483647"},
      {{"save=maybe"}, "config_type_error", "true or false"},
      {{"--source", "--save"}, "config_type_error", "needs a value"},
      {{"source="}, "config_type_error", "empty"},
  };
  for (const auto& [words, code, text] : kCases) {
    const absl::Status status = Parse(words).status();
    ASSERT_FALSE(status.ok()) << words[0];
    const Failure failure = FailureOf(status);
    EXPECT_EQ(failure.code, code);
    EXPECT_EQ(failure.exit_code, 2);
    EXPECT_THAT(failure.message + failure.suggestion, HasSubstr(text));
  }
  EXPECT_THAT(Arguments::Parse({}, {{.key = "model", .required = true}}),
              FailsWith("'model' is required"));
}

}  // namespace
}  // namespace libreyolo
