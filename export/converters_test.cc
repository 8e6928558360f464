// Each core detector goes through each vendor's converter, unless `formats` says that it cannot.
#include <cstdlib>
#include <filesystem>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "export/formats.h"
#include "libreyolo/export.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/torch.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

// TensorRT's converter needs a GPU.
constexpr std::string_view kConverted[] = {"openvino", "ncnn", "mnn", "executorch", "coreml"};

class Converters : public ::testing::TestWithParam<std::tuple<std::string_view, std::string_view>> {
};

TEST_P(Converters, DoWhatTheListOfFormatsSays) {
  if (!std::getenv("LIBREYOLO_PYTHON")) GTEST_SKIP() << "LIBREYOLO_PYTHON is not set";
  const auto [format_name, family] = GetParam();
  const exporting::Format& format = *exporting::FindFormat(format_name);
  EnableTorch();
  const fs::path file = WriteTemporary(SeededCheckpoint(QuickModel(family, TaskId::kDetect, 192)));
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(file));
  // Where its runtime is at hand, an export is compared with the model before it is kept.
  const absl::StatusOr<Exported> exported =
      Export(model, {.format = std::string(format_name), .out = file.parent_path()});
  if (const exporting::Support support = SupportOf(format, model.loaded().definition);
      support.tier == "blocked") {
    EXPECT_THAT(exported, FailsWith(std::string(support.reason)));
  } else {
    ASSERT_OK(exported);
    EXPECT_TRUE(fs::exists(exported->path));
    EXPECT_EQ(exported->difference.has_value(), format.runs_here);
  }
  fs::remove_all(file.parent_path());
}

INSTANTIATE_TEST_SUITE_P(, Converters,
                         ::testing::Combine(::testing::ValuesIn(kConverted),
                                            ::testing::ValuesIn(kCoreDetectors)),
                         [](const auto& test) {
                           return absl::StrCat(std::get<0>(test.param), "_",
                                               std::get<1>(test.param));
                         });

}  // namespace
}  // namespace libreyolo
